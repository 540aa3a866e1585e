// The part of the CUDA Driver API that Lathe calls, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The same tags as in cuda.h, so that a test can compare the two.
struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
struct CUtensorMap_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUgraphExec_st;
struct CUuserObject_st;
struct CUDA_KERNEL_NODE_PARAMS_v2_st;
struct CUDA_MEMCPY3D_st;

namespace lathe::detail::cuda {

using Result = int;
using Pointer = unsigned long long;

/// Each constant's name here, its name in cuda.h, and its value.
#define LATHE_CUDA_CONSTANTS(X)                                                                              \
    X(tensor_of_bytes, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                     \
    X(tensor_of_shorts, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                                   \
    X(tensor_of_words, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                                    \
    X(tensor_of_longs, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                                    \
    X(tensor_not_interleaved, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                                              \
    X(tensor_promotes_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                                            \
    X(tensor_fills_zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                                              \
    X(swizzle_none, CU_TENSOR_MAP_SWIZZLE_NONE, 0)                                                           \
    X(swizzle_32, CU_TENSOR_MAP_SWIZZLE_32B, 1)                                                              \
    X(swizzle_64, CU_TENSOR_MAP_SWIZZLE_64B, 2)                                                              \
    X(swizzle_128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                                                            \
    X(success, CUDA_SUCCESS, 0)                                                                              \
    X(invalid_value, CUDA_ERROR_INVALID_VALUE, 1)                                                            \
    X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                            \
    X(stub_library, CUDA_ERROR_STUB_LIBRARY, 34)                                                             \
    X(no_device, CUDA_ERROR_NO_DEVICE, 100)                                                                  \
    X(not_ready, CUDA_ERROR_NOT_READY, 600)                                                                  \
    X(threads_per_multiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                    \
    X(function_local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                           \
    X(function_registers, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                                     \
    X(event_without_timing, CU_EVENT_DISABLE_TIMING, 2)                                                      \
    X(pinned_for_all, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP, 3)                               \
    X(registered_for_all, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP, 3)                     \
    X(registered_to_read, CU_MEMHOSTREGISTER_READ_ONLY, 8)                                                   \
    X(pointer_memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                              \
    X(pointer_is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                \
    X(host_memory, CU_MEMORYTYPE_HOST, 1)                                                                    \
    X(pointer_on_device, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                                             \
    X(unified_memory, CU_MEMORYTYPE_UNIFIED, 4)                                                              \
    X(max_threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                   \
    X(max_block_x, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                                   \
    X(max_block_y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                                                   \
    X(max_block_z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4)                                                   \
    X(max_grid_x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                     \
    X(max_grid_y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                                                     \
    X(max_grid_z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                                                     \
    X(multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                         \
    X(capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                    \
    X(capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                    \
    X(max_shared_with_opt_in, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                     \
    X(function_max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                      \
    X(function_static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                        \
    X(function_max_dynamic_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                       \
    X(jit_error_log, CU_JIT_ERROR_LOG_BUFFER, 5)                                                             \
    X(jit_error_log_size, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                             \
    X(jit_line_info, CU_JIT_GENERATE_LINE_INFO, 13)                                                          \
    X(stream_blocking, CU_STREAM_DEFAULT, 0)                                                                 \
    X(not_capturing, CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                       \
    X(capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                    \
    X(no_destructor_sync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)                                              \
    X(move_to_graph, CU_GRAPH_USER_OBJECT_MOVE, 1)                                                           \
    X(launch_buffer_pointer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                                       \
    X(launch_buffer_size, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

/// Each function's symbol, which fixes its version, and its parameters. Enumerations are `int`.
#define LATHE_CUDA_FUNCTIONS(X)                                                                              \
    X(cuInit, (unsigned))                                                                                    \
    X(cuDriverGetVersion, (int*))                                                                            \
    X(cuGetErrorName, (int, const char**))                                                                   \
    X(cuGetErrorString, (int, const char**))                                                                 \
    X(cuDeviceGetCount, (int*))                                                                              \
    X(cuDeviceGet, (int*, int))                                                                              \
    X(cuDeviceGetName, (char*, int, int))                                                                    \
    X(cuDeviceTotalMem_v2, (std::size_t*, int))                                                              \
    X(cuDeviceGetAttribute, (int*, int, int))                                                                \
    X(cuDevicePrimaryCtxRetain, (CUctx_st**, int))                                                           \
    X(cuDevicePrimaryCtxRelease_v2, (int))                                                                   \
    X(cuCtxPushCurrent_v2, (CUctx_st*))                                                                      \
    X(cuCtxPopCurrent_v2, (CUctx_st**))                                                                      \
    X(cuCtxSynchronize, ())                                                                                  \
    X(cuThreadExchangeStreamCaptureMode, (int*))                                                             \
    X(cuStreamGetCaptureInfo, (CUstream_st*, int*, std::uint64_t*))                                          \
    X(cuStreamCreate, (CUstream_st**, unsigned))                                                             \
    X(cuStreamDestroy_v2, (CUstream_st*))                                                                    \
    X(cuStreamSynchronize, (CUstream_st*))                                                                   \
    X(cuMemAlloc_v2, (unsigned long long*, std::size_t))                                                     \
    X(cuMemFree_v2, (unsigned long long))                                                                    \
    X(cuMemsetD8Async, (unsigned long long, unsigned char, std::size_t, CUstream_st*))                       \
    X(cuMemcpyAsync, (unsigned long long, unsigned long long, std::size_t, CUstream_st*))                    \
    X(cuMemHostAlloc, (void**, std::size_t, unsigned))                                                       \
    X(cuMemFreeHost, (void*))                                                                                \
    X(cuMemHostRegister_v2, (void*, std::size_t, unsigned))                                                  \
    X(cuMemHostUnregister, (void*))                                                                          \
    X(cuPointerGetAttribute, (void*, int, unsigned long long))                                               \
    X(cuEventCreate, (CUevent_st**, unsigned))                                                               \
    X(cuEventDestroy_v2, (CUevent_st*))                                                                      \
    X(cuEventRecord, (CUevent_st*, CUstream_st*))                                                            \
    X(cuEventQuery, (CUevent_st*))                                                                           \
    X(cuEventSynchronize, (CUevent_st*))                                                                     \
    X(cuEventElapsedTime, (float*, CUevent_st*, CUevent_st*))                                                \
    X(cuStreamWaitEvent, (CUstream_st*, CUevent_st*, unsigned))                                              \
    X(cuGraphCreate, (CUgraph_st**, unsigned))                                                               \
    X(cuGraphDestroy, (CUgraph_st*))                                                                         \
    X(cuGraphAddMemcpyNode, (CUgraphNode_st**, CUgraph_st*, CUgraphNode_st* const*, std::size_t,             \
                             const CUDA_MEMCPY3D_st*, CUctx_st*))                                            \
    X(cuGraphLaunch, (CUgraphExec_st*, CUstream_st*))                                                        \
    X(cuGraphExecDestroy, (CUgraphExec_st*))                                                                 \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int*, CUfunc_st*, int, std::size_t))                     \
    X(cuModuleLoadDataEx, (CUmod_st**, const void*, unsigned, int*, void**))                                 \
    X(cuModuleUnload, (CUmod_st*))                                                                           \
    X(cuModuleGetFunction, (CUfunc_st**, CUmod_st*, const char*))                                            \
    X(cuFuncGetAttribute, (int*, int, CUfunc_st*))                                                           \
    X(cuFuncSetAttribute, (CUfunc_st*, int, int))                                                            \
    X(cuLaunchKernel, (CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,     \
                       CUstream_st*, void**, void**))

/// Null in older drivers: the first three need CUDA 11.3, the last 12.4, and the others 12.0.
#define LATHE_CUDA_OPTIONAL_FUNCTIONS(X)                                                                     \
    X(cuStreamGetCaptureInfo_v2,                                                                             \
      (CUstream_st*, int*, std::uint64_t*, CUgraph_st**, CUgraphNode_st* const**, std::size_t*))             \
    X(cuUserObjectCreate, (CUuserObject_st**, void*, void (*)(void*), unsigned, unsigned))                   \
    X(cuGraphRetainUserObject, (CUgraph_st*, CUuserObject_st*, unsigned, unsigned))                          \
    X(cuGraphAddKernelNode_v2, (CUgraphNode_st**, CUgraph_st*, CUgraphNode_st* const*, std::size_t,          \
                                const CUDA_KERNEL_NODE_PARAMS_v2_st*))                                       \
    X(cuGraphExecKernelNodeSetParams_v2,                                                                     \
      (CUgraphExec_st*, CUgraphNode_st*, const CUDA_KERNEL_NODE_PARAMS_v2_st*))                              \
    X(cuGraphInstantiateWithFlags, (CUgraphExec_st**, CUgraph_st*, unsigned long long))                      \
    X(cuTensorMapEncodeTiled,                                                                                \
      (CUtensorMap_st*, int, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,               \
       const std::uint32_t*, const std::uint32_t*, int, int, int, int))                                      \
    X(cuFuncGetParamInfo, (CUfunc_st*, std::size_t, std::size_t*, std::size_t*))

#define LATHE_DECLARE(name, official, value) inline constexpr int name = value;
LATHE_CUDA_CONSTANTS(LATHE_DECLARE)
#undef LATHE_DECLARE

/// Laid out as CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
    CUfunc_st* function;
    std::array<unsigned, 3> groups;
    std::array<unsigned, 3> group_size;
    unsigned shared_bytes;
    void** each;
    void** extra;
    std::array<void*, 2> unused = {};
};

/// Laid out as CUDA_MEMCPY3D, for one row.
struct CopyNode {
    struct End {
        std::array<std::size_t, 4> origin = {};
        int kind = unified_memory;
        void* host = nullptr;
        Pointer address = 0;
        std::array<std::size_t, 4> unused = {};
    };

    End from, to;
    std::size_t bytes;
    std::size_t height = 1;
    std::size_t depth = 1;
};

struct Api {
    /// Loads and starts the driver. Throws a `DeviceError` that says why it cannot.
    static const Api& get();

    /// Throws a `DeviceError` that names the call and the cause, unless it succeeded.
    void check(Result result, const char* call, const char* detail = "") const;

#define LATHE_DECLARE(name, parameters)                                                                      \
    Result(*name) parameters = nullptr; // NOLINT(bugprone-macro-parentheses)
    LATHE_CUDA_FUNCTIONS(LATHE_DECLARE)
    LATHE_CUDA_OPTIONAL_FUNCTIONS(LATHE_DECLARE)
#undef LATHE_DECLARE
};

} // namespace lathe::detail::cuda
