// The few functions of the null driver that must answer something.
#include "drivers/cuda/cuda_api.hpp"

#include <cstdio>
#include <cstdlib>

using namespace lathe::detail::cuda;

extern "C" {

int cuDriverGetVersion(int* version) { return *version = 13000, success; }
int cuDeviceGetCount(int* count) { return *count = 1, success; }
int cuDeviceGetName(char* name, int length, int) {
    return std::snprintf(name, length, "null driver"), success;
}
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return *bytes = std::size_t{1} << 36, success; }
int cuFuncGetAttribute(int* value, int which, CUfunc_st*) {
    return *value = which == function_max_threads ? 1024 : 0, success;
}

int cuMemAlloc_v2(Pointer* address, std::size_t) {
    static Pointer next = 0;
    return *address = next += Pointer{1} << 36, success;
}

int cuMemHostAlloc(void** address, std::size_t bytes, unsigned) {
    *address = std::calloc(bytes, 1);
    return success;
}
int cuMemFreeHost(void* address) {
    std::free(address);
    return success;
}

int cuDeviceGetAttribute(int* value, int which, int) {
    *value = which == capability_major   ? 9
             : which == capability_minor ? 0
             : which == multiprocessors  ? 132
             : which <= max_block_z      ? 1024
                                         : 65535;
    return success;
}
}
