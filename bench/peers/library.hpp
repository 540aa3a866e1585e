// Peers' libraries are opened at run time, so the benchmarks also run where one is missing.
#pragma once

#include "skipped.hpp"

#include <concepts>
#include <dlfcn.h>
#include <stdexcept>
#include <string>

namespace lathe::bench {

inline void* find_function(const char* library, const char* name) {
    void* handle = dlopen(library, RTLD_NOW);
    if (!handle) {
        // One that is there but will not load has failed, unless it only lacks a library of its own.
        const std::string reason = dlerror();
        if (reason.find("No such file") == std::string::npos) throw std::runtime_error(reason);
        throw Skipped("there is no " + reason.substr(0, reason.find(": ")));
    }
    void* function = dlsym(handle, name);
    if (!function) throw std::runtime_error(std::string("there is no ") + name + " in " + library);
    return function;
}

/// Calls a C function that returns 0 for success, with exactly the types of its parameters.
template <std::regular... A>
void call(const char* library, const char* name, A... arguments) {
    if (const int result = reinterpret_cast<int (*)(A...)>(find_function(library, name))(arguments...))
        throw std::runtime_error(name + (" failed with " + std::to_string(result)));
}

} // namespace lathe::bench
