// Loads Level Zero, and names its errors.
#include "drivers/level_zero/level_zero_api.hpp"

#include "drivers/shared_library.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

namespace lathe::detail::level_zero {
namespace {

std::string name_of(ze_result_t result) {
    switch (result) {
#define LATHE_NAME(name)                                                                                     \
    case ZE_RESULT_ERROR_##name: return "ZE_RESULT_ERROR_" #name;
        LATHE_NAME(DEVICE_LOST)
        LATHE_NAME(OUT_OF_HOST_MEMORY)
        LATHE_NAME(OUT_OF_DEVICE_MEMORY)
        LATHE_NAME(MODULE_BUILD_FAILURE)
        LATHE_NAME(MODULE_LINK_FAILURE)
        LATHE_NAME(INSUFFICIENT_PERMISSIONS)
        LATHE_NAME(DEPENDENCY_UNAVAILABLE)
        LATHE_NAME(UNINITIALIZED)
        LATHE_NAME(UNSUPPORTED_VERSION)
        LATHE_NAME(UNSUPPORTED_FEATURE)
        LATHE_NAME(INVALID_ARGUMENT)
        LATHE_NAME(UNSUPPORTED_SIZE)
        LATHE_NAME(INVALID_GROUP_SIZE_DIMENSION)
        LATHE_NAME(INVALID_KERNEL_ARGUMENT_SIZE)
        LATHE_NAME(INVALID_MODULE_UNLINKED)
        LATHE_NAME(UNKNOWN)
#undef LATHE_NAME
    default: return fmt::format("error {:#x}", static_cast<unsigned>(result));
    }
}

/// `zeInit` obeys only its first caller in the process, so one library's choice of drivers hides the rest
/// from all others. `zeInitDrivers` has no such fault, but needs a new loader and a new driver. Without them
/// Lathe asks for every kind of driver, and so hides none itself.
std::vector<ze_driver_handle_t> start_drivers(const SharedLibrary& library, const Api& api) {
    ze_result_t (*init_drivers)(std::uint32_t*, ze_driver_handle_t*, GpuDriversRequest*) = nullptr;
    library.bind_optional(init_drivers, "zeInitDrivers");
    std::vector drivers = list(ze_driver_handle_t{}, [&](std::uint32_t* count, ze_driver_handle_t* handles) {
        GpuDriversRequest request;
        if (!init_drivers || init_drivers(count, handles, &request) != ZE_RESULT_SUCCESS) *count = 0;
    });
    if (!drivers.empty()) return drivers;
    const ze_result_t result = api.zeInit(0);
    check(result, "zeInit",
          result == ZE_RESULT_ERROR_UNINITIALIZED
              ? "no driver found a GPU, or an earlier zeInit in this process left GPUs out"
              : "");
    return list(ze_driver_handle_t{}, [&](std::uint32_t* count, ze_driver_handle_t* handles) {
        check(api.zeDriverGet(count, handles), "zeDriverGet");
    });
}

} // namespace

const Api& Api::get() {
    static const Api loaded = [] {
        require_safe_for_intel_driver("ZE_ENABLE_ALT_DRIVERS");
        const SharedLibrary library("libze_loader.so.1");
        Api api;
#define LATHE_BIND(name) library.bind(api.name, #name);
        LATHE_LEVEL_ZERO_FUNCTIONS(LATHE_BIND)
#undef LATHE_BIND
        library.bind_optional(api.zeCommandListGetContextHandle, "zeCommandListGetContextHandle");
        library.bind_optional(api.zeCommandListIsImmediate, "zeCommandListIsImmediate");
        api.drivers = start_drivers(library, api);
        return api;
    }();
    return loaded;
}

void check(ze_result_t result, const char* call, std::string_view detail) {
    if (result != ZE_RESULT_SUCCESS)
        throw DeviceError(
            fmt::format("{} failed with {}{}{}", call, name_of(result), detail.empty() ? "" : ": ", detail));
}

} // namespace lathe::detail::level_zero
