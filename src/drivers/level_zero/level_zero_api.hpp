// The part of Level Zero that Lathe calls. All that it cannot do without is from version 1.0.
#pragma once

#include "drivers/level_zero/level_zero_later.hpp"

#include <concepts>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lathe::detail::level_zero {

#define LATHE_LEVEL_ZERO_FUNCTIONS(X)                                                                        \
    X(zeInit)                                                                                                \
    X(zeDriverGet)                                                                                           \
    X(zeDriverGetApiVersion)                                                                                 \
    X(zeDriverGetProperties)                                                                                 \
    X(zeDriverGetExtensionProperties)                                                                        \
    X(zeDeviceGet)                                                                                           \
    X(zeDeviceGetProperties)                                                                                 \
    X(zeDeviceGetComputeProperties)                                                                          \
    X(zeDeviceGetModuleProperties)                                                                           \
    X(zeDeviceGetMemoryProperties)                                                                           \
    X(zeDeviceGetMemoryAccessProperties)                                                                     \
    X(zeDeviceGetCommandQueueGroupProperties)                                                                \
    X(zeContextCreate)                                                                                       \
    X(zeContextDestroy)                                                                                      \
    X(zeCommandListCreateImmediate)                                                                          \
    X(zeCommandListCreate)                                                                                   \
    X(zeCommandListReset)                                                                                    \
    X(zeCommandListClose)                                                                                    \
    X(zeCommandListAppendWriteGlobalTimestamp)                                                               \
    X(zeCommandQueueCreate)                                                                                  \
    X(zeCommandQueueDestroy)                                                                                 \
    X(zeCommandQueueExecuteCommandLists)                                                                     \
    X(zeCommandQueueSynchronize)                                                                             \
    X(zeCommandListDestroy)                                                                                  \
    X(zeCommandListAppendBarrier)                                                                            \
    X(zeCommandListAppendMemoryCopy)                                                                         \
    X(zeCommandListAppendMemoryFill)                                                                         \
    X(zeCommandListAppendLaunchKernel)                                                                       \
    X(zeEventPoolCreate)                                                                                     \
    X(zeEventPoolDestroy)                                                                                    \
    X(zeEventCreate)                                                                                         \
    X(zeEventDestroy)                                                                                        \
    X(zeEventHostSynchronize)                                                                                \
    X(zeEventHostSignal)                                                                                     \
    X(zeEventHostReset)                                                                                      \
    X(zeEventQueryStatus)                                                                                    \
    X(zeMemAllocHost)                                                                                        \
    X(zeMemGetAllocProperties)                                                                               \
    X(zeMemAllocDevice)                                                                                      \
    X(zeMemFree)                                                                                             \
    X(zeModuleCreate)                                                                                        \
    X(zeModuleDestroy)                                                                                       \
    X(zeModuleGetNativeBinary)                                                                               \
    X(zeModuleBuildLogGetString)                                                                             \
    X(zeModuleBuildLogDestroy)                                                                               \
    X(zeKernelCreate)                                                                                        \
    X(zeKernelDestroy)                                                                                       \
    X(zeKernelGetProperties)                                                                                 \
    X(zeKernelSetGroupSize)                                                                                  \
    X(zeKernelSetArgumentValue)

struct Api {
    /// Loads the loader, and starts its GPU drivers. Throws a `DeviceError` that says why it cannot.
    static const Api& get();

#define LATHE_DECLARE(name) decltype(&::name) name = nullptr; // NOLINT(bugprone-macro-parentheses)
    LATHE_LEVEL_ZERO_FUNCTIONS(LATHE_DECLARE)
#undef LATHE_DECLARE

    // From version 1.9. They are null with an older loader, and fail with an older driver.
    ze_result_t (*zeCommandListGetContextHandle)(ze_command_list_handle_t, ze_context_handle_t*) = nullptr;
    ze_result_t (*zeCommandListIsImmediate)(ze_command_list_handle_t, ze_bool_t*) = nullptr;

    std::vector<ze_driver_handle_t> drivers;
};

/// Throws a `DeviceError` that names the call and the cause, unless it succeeded.
void check(ze_result_t result, const char* call, std::string_view detail = {});

#define LATHE_ZE(function, ...) check(Api::get().function(__VA_ARGS__), #function)

/// Calls a function that first gives a count, and then fills that many copies of `blank`.
template <std::copyable T, std::invocable<std::uint32_t*, T*> Query>
std::vector<T> list(const T& blank, Query query) {
    std::uint32_t count = 0;
    query(&count, nullptr);
    std::vector<T> items(count, blank);
    if (count > 0) query(&count, items.data());
    items.resize(count);
    return items;
}

} // namespace lathe::detail::level_zero
