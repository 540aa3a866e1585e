// The few functions of the null driver that must answer something.
//
// A link, a module and a function are each just the PTX that they were given, so a launch can tell which code
// it would have run.
#include "drivers/cuda/cuda_api.hpp"
#include "null_driver/last_launch.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace lathe::detail::cuda;

struct CUlinkState_st {
    std::string ptx;
};

struct CUmod_st {
    std::string ptx;
};

extern "C" {

lathe::bench::LastLaunch lathe_last_launch;

int cuDriverGetVersion(int* version) {
    *version = 13000;
    return success;
}

int cuDeviceGetCount(int* count) {
    *count = 1;
    return success;
}

int cuDeviceGetName(char* name, int length, int) {
    std::snprintf(name, length, "null driver");
    return success;
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int) {
    *bytes = std::size_t{1} << 36;
    return success;
}

int cuDeviceGetAttribute(int* value, int which, int) {
    *value = which == capability_major             ? 9
             : which == capability_minor           ? 0
             : which == multiprocessors            ? 132
             : which == threads_per_multiprocessor ? 2048
             : which == max_shared_with_opt_in     ? 227 * 1024
             : which <= max_block_z                ? 1024
             : which == max_grid_x                 ? 0x7FFFFFFF
                                                   : 65535;
    return success;
}

int cuMemAlloc_v2(Pointer* address, std::size_t) {
    static Pointer next = 0;
    next += Pointer{1} << 36;
    *address = next;
    return success;
}

int cuMemHostAlloc(void** memory, std::size_t bytes, unsigned) {
    constexpr std::size_t page = 4096;
    *memory = std::aligned_alloc(page, (bytes / page + 1) * page);
    if (!*memory) return out_of_memory;
    std::memset(*memory, 0, bytes);
    return success;
}

int cuMemFreeHost(void* memory) {
    std::free(memory);
    return success;
}

/// Addresses are unified, so the device's address for pinned memory is the host's.
int cuPointerGetAttribute(void* value, int which, Pointer address) {
    if (which != pointer_on_device) return invalid_value;
    std::memcpy(value, &address, sizeof address);
    return success;
}

int cuLinkCreate_v2(unsigned, int*, void**, CUlinkState_st** link) {
    *link = new CUlinkState_st;
    return success;
}

int cuLinkAddData_v2(CUlinkState_st* link, int, void* ptx, std::size_t size, const char*, unsigned, int*,
                     void**) {
    link->ptx.assign(static_cast<const char*>(ptx), size);
    return success;
}

int cuLinkComplete(CUlinkState_st* link, void** code, std::size_t* size) {
    *code = link->ptx.data();
    *size = link->ptx.size() + 1;
    return success;
}

int cuLinkDestroy(CUlinkState_st* link) {
    delete link;
    return success;
}

int cuModuleLoadData(CUmod_st** module, const void* ptx) {
    *module = new CUmod_st{static_cast<const char*>(ptx)};
    return success;
}

int cuModuleLoadDataEx(CUmod_st** module, const void* ptx, unsigned, int*, void**) {
    return cuModuleLoadData(module, ptx);
}

int cuModuleUnload(CUmod_st* module) {
    delete module;
    return success;
}

int cuModuleGetFunction(CUfunc_st** function, CUmod_st* module, const char*) {
    *function = reinterpret_cast<CUfunc_st*>(&module->ptx);
    return success;
}

int cuFuncGetAttribute(int* value, int which, CUfunc_st*) {
    *value = which == function_max_threads ? 1024 : 0;
    return success;
}

int cuLaunchKernel(CUfunc_st* function, unsigned groups_x, unsigned groups_y, unsigned groups_z, unsigned x,
                   unsigned y, unsigned z, unsigned shared_bytes, CUstream_st*, void**, void**) {
    lathe_last_launch = {reinterpret_cast<const std::string*>(function),
                         {groups_x, groups_y, groups_z},
                         {x, y, z},
                         shared_bytes};
    return success;
}
}
