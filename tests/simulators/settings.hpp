// How a test steers a simulator, through the environment, which is read afresh each time.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

namespace lathe::simulator {

inline int setting(const char* variable, int otherwise) {
    const char* value = std::getenv(variable);
    return value ? std::stoi(value) : otherwise;
}

/// Whether LATHE_SIM_FAIL names this function of the driver, or is the number of this call. The count starts
/// when the variable changes, and leaves out the calls that a destructor makes. The name of the call that
/// fails goes in LATHE_SIM_FAILED.
inline bool told_to_fail(const char* function) {
    static std::string latest;
    static int calls = 0;
    const char* wanted = std::getenv("LATHE_SIM_FAIL");
    if (!wanted) return false;
    if (std::exchange(latest, wanted) != wanted) calls = 0;
    const std::string_view name = function;
    bool releases = false;
    for (const char* part :
         {"Destroy", "Free", "Unload", "Release", "Unregister", "cuCtx", "cuGetError", "cuThread"})
        releases |= name.find(part) != std::string_view::npos;
    if (name != wanted && (releases || std::to_string(++calls) != wanted)) return false;
    setenv("LATHE_SIM_FAILED", function, 1);
    return true;
}

/// While LATHE_SIM_CALLS is set, each call adds its name and a space to it.
inline void note_call(const char* name) {
    if (const char* earlier = std::getenv("LATHE_SIM_CALLS"))
        setenv("LATHE_SIM_CALLS", (std::string(earlier) + name + ' ').c_str(), 1);
}

/// For what a real driver would not report, but would turn into a leak or undefined behaviour.
[[noreturn]] inline void stop(const std::string& problem) {
    std::fprintf(stderr, "simulator: %s\n", problem.c_str());
    std::abort();
}

} // namespace lathe::simulator
