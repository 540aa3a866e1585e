// The part of OpenCL 2.1 that Lathe calls, and the devices that have it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lathe::detail::opencl {

#define LATHE_OPENCL_FUNCTIONS(X)                                                                            \
    X(clGetPlatformIDs)                                                                                      \
    X(clGetDeviceIDs)                                                                                        \
    X(clGetDeviceInfo)                                                                                       \
    X(clCreateContext)                                                                                       \
    X(clReleaseContext)                                                                                      \
    X(clCreateCommandQueueWithProperties)                                                                    \
    X(clReleaseCommandQueue)                                                                                 \
    X(clSVMAlloc)                                                                                            \
    X(clSVMFree)                                                                                             \
    X(clEnqueueSVMMemcpy)                                                                                    \
    X(clEnqueueSVMMigrateMem)                                                                                \
    X(clEnqueueSVMMemFill)                                                                                   \
    X(clCreateProgramWithIL)                                                                                 \
    X(clCreateProgramWithBinary)                                                                             \
    X(clGetProgramInfo)                                                                                      \
    X(clBuildProgram)                                                                                        \
    X(clGetProgramBuildInfo)                                                                                 \
    X(clReleaseProgram)                                                                                      \
    X(clCreateKernel)                                                                                        \
    X(clGetKernelWorkGroupInfo)                                                                              \
    X(clReleaseKernel)                                                                                       \
    X(clSetKernelArg)                                                                                        \
    X(clSetKernelArgSVMPointer)                                                                              \
    X(clEnqueueNDRangeKernel)                                                                                \
    X(clEnqueueMarkerWithWaitList)                                                                           \
    X(clEnqueueBarrierWithWaitList)                                                                          \
    X(clGetCommandQueueInfo)                                                                                 \
    X(clGetEventInfo)                                                                                        \
    X(clGetEventProfilingInfo)                                                                               \
    X(clWaitForEvents)                                                                                       \
    X(clReleaseEvent)                                                                                        \
    X(clFlush)                                                                                               \
    X(clFinish)

struct Api {
    /// Loads the loader. Throws a `DeviceError` that says why it cannot.
    static const Api& get();

#define LATHE_DECLARE(name) decltype(&::name) name = nullptr; // NOLINT(bugprone-macro-parentheses)
    LATHE_OPENCL_FUNCTIONS(LATHE_DECLARE)
#undef LATHE_DECLARE
};

/// Throws a `DeviceError` that names the call and the cause, unless it succeeded.
void check(cl_int result, const char* call, std::string_view detail = {});

#define LATHE_CL(function, ...) check(Api::get().function(__VA_ARGS__), #function)

/// The elements of a property; none if the device does not have it.
template <class T>
    requires std::is_arithmetic_v<T>
std::vector<T> device_list(cl_device_id device, cl_device_info property) {
    std::size_t bytes = 0;
    if (Api::get().clGetDeviceInfo(device, property, 0, nullptr, &bytes) != CL_SUCCESS || bytes == 0)
        return {};
    std::vector<T> values((bytes + sizeof(T) - 1) / sizeof(T));
    LATHE_CL(clGetDeviceInfo, device, property, bytes, values.data(), nullptr);
    return values;
}

/// A property that is a number or a set of flags; zero if the device does not have it.
cl_ulong device_number(cl_device_id device, cl_device_info property);
std::string device_text(cl_device_id device, cl_device_info property);

/// Those of every platform that take SPIR-V 1.2 and have 64-bit shared virtual memory.
std::vector<cl_device_id> find_devices();

} // namespace lathe::detail::opencl
