// Counts the calls that some work makes of the driver, on either simulator.
#pragma once

#include "support/kernels.hpp"

#include <sstream>

namespace lathe::test {

struct Calls {
    int launches = 0;
    int waits = 0;
    int copies = 0;          ///< Fills too.
    int pageable_copies = 0; ///< Only CUDA's stand-in tells.
    int allocations = 0;

    bool operator==(const Calls&) const = default;
};

/// Of the second run of `work`.
template <std::invocable Work>
Calls warm_calls(Work work) {
    work();
    device().synchronize();
    setenv("LATHE_SIM_CALLS", "", 1);
    work();
    const char* noted = std::getenv("LATHE_SIM_CALLS");
    std::istringstream names(noted ? noted : "");
    unsetenv("LATHE_SIM_CALLS");
    UNSCOPED_INFO(names.str());
    Calls calls;
    for (std::string name; names >> name;) {
        const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
        calls.launches += has("Launch");
        calls.waits += has("Synchronize");
        calls.copies += has("Memcpy") || has("Memset") || has("MemoryCopy") || has("MemoryFill");
        calls.pageable_copies += has("pageable");
        calls.allocations += has("Alloc") && !has("Properties");
    }
    return calls;
}

} // namespace lathe::test
