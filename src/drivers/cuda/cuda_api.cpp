// Loads libcuda.
#include "drivers/cuda/cuda_api.hpp"

#include "drivers/driver.hpp"
#include "drivers/shared_library.hpp"

#include <fmt/format.h>

namespace lathe::detail::cuda {

const Api& Api::get() {
    static const Api loaded = [] {
        const SharedLibrary library("libcuda.so.1");
        Api api;
#define LATHE_BIND(name, parameters) library.bind(api.name, #name);
        LATHE_CUDA_FUNCTIONS(LATHE_BIND)
#undef LATHE_BIND

#define LATHE_BIND(name, parameters) library.bind_optional(api.name, #name);
        LATHE_CUDA_OPTIONAL_FUNCTIONS(LATHE_BIND)
#undef LATHE_BIND
        api.check(api.cuInit(0), "cuInit");
        return api;
    }();
    return loaded;
}

void Api::check(Result result, const char* call, const char* detail) const {
    if (result == success) return;
    const char* name = nullptr;
    const char* meaning = nullptr;
    cuGetErrorName(result, &name);
    cuGetErrorString(result, &meaning);
    const std::string message =
        fmt::format("{} failed with {} ({}){}{}", call, name ? name : std::to_string(result),
                    meaning ? meaning : "unknown", *detail ? ": " : "", detail);
    if (result == no_device || result == stub_library) throw NoDevice(message);
    throw DeviceError(message);
}

} // namespace lathe::detail::cuda
