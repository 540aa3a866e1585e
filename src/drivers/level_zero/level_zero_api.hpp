// The part of Level Zero that Lathe calls, all of it from version 1.0 of the specification.
#pragma once

#include <level_zero/ze_api.h>

#include <memory>
#include <string_view>
#include <type_traits>

namespace lathe::detail::level_zero {

#define LATHE_LEVEL_ZERO_FUNCTIONS(X)                                                                        \
    X(zeInit)                                                                                                \
    X(zeDriverGet)                                                                                           \
    X(zeDriverGetProperties)                                                                                 \
    X(zeDriverGetExtensionProperties)                                                                        \
    X(zeDeviceGet)                                                                                           \
    X(zeDeviceGetProperties)                                                                                 \
    X(zeDeviceGetComputeProperties)                                                                          \
    X(zeDeviceGetModuleProperties)                                                                           \
    X(zeDeviceGetMemoryProperties)                                                                           \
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
};

/// Throws a `DeviceError` that names the call and the cause, unless it succeeded.
void check(ze_result_t result, const char* call, std::string_view detail = {});

#define LATHE_ZE(function, ...) check(Api::get().function(__VA_ARGS__), #function)

} // namespace lathe::detail::level_zero
