// The stand-in's device, contexts and memory.
#include "simulators/cuda/context.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

using namespace lathe::simulator;

namespace {

int attribute_value(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability() / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability() % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return most_shared_bytes();
    default: stop("unknown attribute " + std::to_string(attribute));
    }
}

const char* name_of(CUresult error) {
    switch (error) {
#define LATHE_NAME(name)                                                                                     \
    case CUDA_ERROR_##name: return "CUDA_ERROR_" #name;
        LATHE_NAME(INVALID_VALUE)
        LATHE_NAME(OUT_OF_MEMORY)
        LATHE_NAME(NOT_INITIALIZED)
        LATHE_NAME(NO_DEVICE)
        LATHE_NAME(INVALID_CONTEXT)
        LATHE_NAME(INVALID_PTX)
        LATHE_NAME(UNSUPPORTED_PTX_VERSION)
        LATHE_NAME(INVALID_HANDLE)
        LATHE_NAME(NOT_FOUND)
        LATHE_NAME(NOT_SUPPORTED)
        LATHE_NAME(HOST_MEMORY_ALREADY_REGISTERED)
        LATHE_NAME(ILLEGAL_ADDRESS)
        LATHE_NAME(LAUNCH_OUT_OF_RESOURCES)
        LATHE_NAME(STREAM_CAPTURE_UNSUPPORTED)
        LATHE_NAME(STREAM_CAPTURE_INVALIDATED)
        LATHE_NAME(STREAM_CAPTURE_ISOLATION)
        LATHE_NAME(STREAM_CAPTURE_IMPLICIT)
        LATHE_NAME(UNKNOWN)
#undef LATHE_NAME
    default: return nullptr;
    }
}

/// They go with the context, as they must after a fault, when no call can free them.
std::set<void*>& host_allocations() {
    static auto* const all = new std::set<void*>;
    return *all;
}

void release_primary() {
    CUctx_st& context = primary();
    require(context.references > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--context.references > 0) return;
    if (context.sticky == CUDA_SUCCESS && (context.memory.used() > 0 || context.objects > 0 ||
                                           !context.memory.mapped.empty() || !context.modules.empty()))
        stop("the context was released with memory, objects or modules still in it");
    // Work that was queued behind a fault never runs.
    for (CUstream_st& stream : context.streams) stream.drop_work();
    context.legacy_stream.drop_work();
    for (void* pointer : std::exchange(host_allocations(), {})) std::free(pointer);
    context.memory = {};
    context.objects = 0;
    context.modules.clear();
    context.sticky = CUDA_SUCCESS;
}

CUcontext context_of(CUdevice device) {
    static auto* const second = new CUctx_st;
    return device == 0 ? &primary() : second;
}

void map(void* pointer, std::size_t bytes) {
    const auto start = reinterpret_cast<std::uint64_t>(pointer);
    for (const auto& [first, end] : primary().memory.mapped)
        require(start >= end || start + bytes <= first, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    primary().memory.mapped[start] = start + bytes;
}

/// The kernel refuses to read into memory that the process may not write.
bool is_writable(void* pointer) {
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], pointer, 1) != 1) stop("cannot try the memory");
    const bool has_read = read(ends[0], pointer, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return has_read;
}

void* allocate_on_host(std::size_t bytes) {
    require(bytes <= memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    void* pointer = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xCD, bytes);
    map(pointer, bytes);
    host_allocations().insert(pointer);
    return pointer;
}

void free_on_host(void* pointer) {
    host_allocations().erase(pointer);
    std::free(pointer);
}

void unmap(void* pointer) {
    finish_all_work();
    require(primary().memory.mapped.erase(reinterpret_cast<std::uint64_t>(pointer)) == 1);
}

} // namespace

CUresult cuInit(unsigned flags) {
    LATHE_SIM_CALL(nothing, require(flags == 0), primary().initialised = true);
}
CUresult cuDriverGetVersion(int* version) { LATHE_SIM_CALL(nothing, *version = driver_version()); }
CUresult cuGetErrorName(CUresult error, const char** name) {
    LATHE_SIM_CALL(nothing, require((*name = name_of(error))));
}
CUresult cuGetErrorString(CUresult, const char** text) { LATHE_SIM_CALL(nothing, *text = "simulated"); }

CUresult cuDeviceGetCount(int* count) {
    LATHE_SIM_CALL(initialisation, *count = setting("LATHE_SIM_DEVICES", 1));
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    LATHE_SIM_CALL(initialisation, require(ordinal < setting("LATHE_SIM_DEVICES", 1)), *device = ordinal);
}
CUresult cuDeviceGetName(char* name, int length, CUdevice) {
    LATHE_SIM_CALL(initialisation, std::snprintf(name, length, "Simulator, not a GPU"));
}
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice) {
    LATHE_SIM_CALL(initialisation, *bytes = memory_bytes);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    LATHE_SIM_CALL(initialisation, *value = attribute_value(attribute));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    LATHE_SIM_CALL(initialisation, *context = context_of(device), ++primary().references);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { LATHE_SIM_CALL(initialisation, release_primary()); }
CUresult cuCtxPushCurrent(CUcontext context) {
    LATHE_SIM_CALL(initialisation, require(context && depth < std::ssize(current)),
                   current[depth++] = context);
}
CUresult cuCtxPopCurrent(CUcontext* context) {
    LATHE_SIM_CALL(initialisation, require(depth > 0, CUDA_ERROR_INVALID_CONTEXT),
                   *context = current[--depth]);
}
CUresult cuCtxGetCurrent(CUcontext* context) {
    LATHE_SIM_CALL(initialisation, *context = depth > 0 ? current[depth - 1] : nullptr);
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
    LATHE_SIM_CALL(no_capture, require(bytes > 0),
                   require(bytes <= memory_bytes - primary().memory.used(), CUDA_ERROR_OUT_OF_MEMORY),
                   *address = primary().memory.allocate(bytes));
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned) {
    LATHE_SIM_CALL(no_capture, {
        *address = reinterpret_cast<CUdeviceptr>(allocate_on_host(bytes));
        primary().managed.insert(*address);
    });
}

CUresult cuMemFree(CUdeviceptr address) {
    LATHE_SIM_CALL(no_capture, {
        finish_all_work();
        if (!primary().managed.erase(address)) return primary().memory.free(address);
        unmap(reinterpret_cast<void*>(address));
        free_on_host(reinterpret_cast<void*>(address));
    });
}

CUresult cuMemGetInfo(std::size_t* left, std::size_t* total) {
    LATHE_SIM_CALL(context, {
        *total = memory_bytes;
        *left = memory_bytes - primary().memory.used();
    });
}

CUresult cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned) {
    LATHE_SIM_CALL(no_capture, *pointer = allocate_on_host(bytes));
}
CUresult cuMemFreeHost(void* pointer) { LATHE_SIM_CALL(no_capture, unmap(pointer), free_on_host(pointer)); }
CUresult cuMemHostRegister(void* pointer, std::size_t bytes, unsigned flags) {
    LATHE_SIM_CALL(no_capture, {
        require((flags & CU_MEMHOSTREGISTER_READ_ONLY) ? setting("LATHE_SIM_READ_ONLY", 1) != 0
                                                       : is_writable(pointer));
        map(pointer, bytes);
    });
}
CUresult cuMemHostUnregister(void* pointer) { LATHE_SIM_CALL(no_capture, unmap(pointer)); }

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
    LATHE_SIM_CALL(context, {
        const bool is_on_host = address < Memory::first_window;
        require(!is_on_host || primary().memory.is_mapped(address, 1));
        const bool is_managed =
            is_on_host &&
            primary().managed.contains(std::prev(primary().memory.mapped.upper_bound(address))->first);
        if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
            *static_cast<CUdeviceptr*>(value) = address;
        else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *static_cast<unsigned*>(value) = is_managed;
        else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *static_cast<unsigned*>(value) =
                is_on_host && !is_managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        else
            stop("unknown attribute " + std::to_string(attribute));
    });
}
