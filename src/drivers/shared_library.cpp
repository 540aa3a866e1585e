// A driver's library, loaded at run time.
#include "drivers/shared_library.hpp"

#include "drivers/driver.hpp"

#include <cstdlib>
#include <dlfcn.h>
#include <fmt/format.h>

namespace lathe::detail {

SharedLibrary::SharedLibrary(std::string name)
    : name_{std::move(name)}, handle_{dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)} {
    if (!handle_) throw NoDevice{fmt::format("cannot load {} ({})", name_, dlerror())};
}

void SharedLibrary::Close::operator()(void* handle) const noexcept { dlclose(handle); }

void* SharedLibrary::find(const char* symbol) const noexcept { return dlsym(handle_.get(), symbol); }

void* SharedLibrary::require(const char* symbol) const {
    if (void* address = find(symbol)) return address;
    throw NoDevice{fmt::format("{} has no function {}; it may be too old", name_, symbol)};
}

void require_safe_for_intel_driver(const char* chooser) {
    const bool sanitized = dlsym(RTLD_DEFAULT, "__asan_init") || dlsym(RTLD_DEFAULT, "__tsan_init") ||
                           dlsym(RTLD_DEFAULT, "__msan_init");
    if (sanitized && !std::getenv(chooser) && !std::getenv("DisableDeepBind"))
        throw NoDevice("Intel's GPU driver would end a process that runs under a sanitizer; set "
                       "NEOReadDebugKeys=1 and DisableDeepBind=1");
}

} // namespace lathe::detail
