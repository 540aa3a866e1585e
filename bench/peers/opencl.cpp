// Twins on an OpenCL runtime.
#include "peers/library.hpp"
#include "race.hpp"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include <map>

namespace lathe::bench {
namespace {

#define CL(name)                                                                                             \
    ([] {                                                                                                    \
        static const auto function =                                                                         \
            reinterpret_cast<decltype(&(name))>(find_function("libOpenCL.so.1", #name));                     \
        return function;                                                                                     \
    }())

constexpr const char* prelude = R"(
#define KERNEL(...) kernel void k(__VA_ARGS__, int nx, int ny)
#define SUBGROUP_KERNEL __attribute__((intel_reqd_sub_group_size(32))) KERNEL
#ifdef __opencl_c_ext_fp32_global_atomic_add
#define atomic_add_float(p, v) atomic_fetch_add_explicit((volatile global atomic_float*)(p), v, memory_order_relaxed)
#else
#define atomic_add_float(p, v) for (int seen = as_int(*(p)), found; \
    (found = atomic_cmpxchg((volatile global int*)(p), seen, as_int(as_float(seen) + (v)))) != seen;) seen = found
#endif
)";

void check(cl_int result, const char* what) {
    if (result != CL_SUCCESS)
        throw std::runtime_error("OpenCL failed with " + std::to_string(result) + " in " + what);
}

/// A context is made once, as a program would make it.
struct Runtime {
    cl_device_id device = nullptr;
    cl_context context = nullptr;
    cl_command_queue queue = nullptr;
    cl_command_queue timed_queue = nullptr;
    bool has_intel_subgroups = false;
    bool has_pipes = false;
};

Runtime open(const Device& ours, const std::string& wanted) {
    cl_platform_id platforms[16] = {};
    cl_uint count = 0;
    const cl_int listed = CL(clGetPlatformIDs)(std::size(platforms), platforms, &count);
    if (listed != CL_PLATFORM_NOT_FOUND_KHR) check(listed, "clGetPlatformIDs");
    for (cl_platform_id platform : std::span(platforms, std::min<std::size_t>(count, std::size(platforms)))) {
        Runtime runtime;
        char name[1024] = {};
        const cl_int found = CL(clGetDeviceIDs)(
            platform, wanted.empty() ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU, 1, &runtime.device, nullptr);
        if (found == CL_DEVICE_NOT_FOUND) continue;
        check(found, "clGetDeviceIDs");
        if (wanted.empty())
            CL(clGetDeviceInfo)(runtime.device, CL_DEVICE_NAME, sizeof name - 1, name, nullptr);
        else
            CL(clGetPlatformInfo)(platform, CL_PLATFORM_NAME, sizeof name - 1, name, nullptr);
        if (std::string_view(name).find(wanted.empty() ? ours.info().name : wanted) == std::string_view::npos)
            continue;
        runtime.context = CL(clCreateContext)(nullptr, 1, &runtime.device, nullptr, nullptr, nullptr);
        runtime.queue =
            CL(clCreateCommandQueueWithProperties)(runtime.context, runtime.device, nullptr, nullptr);
        const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
        runtime.timed_queue =
            CL(clCreateCommandQueueWithProperties)(runtime.context, runtime.device, timed, nullptr);
        std::string extensions(1 << 14, 0);
        CL(clGetDeviceInfo)(runtime.device, CL_DEVICE_EXTENSIONS, extensions.size(), extensions.data(),
                            nullptr);
        runtime.has_intel_subgroups = extensions.find("cl_intel_subgroups") != std::string::npos;
        cl_uint pipes = 0;
        CL(clGetDeviceInfo)(runtime.device, CL_DEVICE_MAX_PIPE_ARGS, sizeof pipes, &pipes, nullptr);
        runtime.has_pipes = pipes > 0;
        return runtime;
    }
    throw Skipped("there is no such OpenCL runtime");
}

class OpenClTwin final : public Twin {
public:
    OpenClTwin(const TwinJob& job, const Runtime& runtime, Style style)
        : runtime_{runtime}, size_{job.size}, group_{job.group_size},
          result_bytes_{job.arguments[0].bytes.size()} {
        build(opencl_source(job, style),
              job.options + (style.edge == Style::Edge::ragged ? " -cl-std=CL2.0" : ""));
        cl_uint index = 0;
        for (const TwinArgument& argument : job.arguments) bind(index++, argument);
        if (!job.is_portable()) return;
        for (std::size_t d = 0; d < 2; ++d) {
            const auto extent = static_cast<int>(job.size[d]);
            check(CL(clSetKernelArg)(kernels_[0].get(), index++, sizeof extent, &extent), "clSetKernelArg");
        }
        if (style.edge != Style::Edge::runtime) group_ = job.groups_of();
        if (style.edge != Style::Edge::guarded) return;
        for (std::size_t d = 0; d < 3; ++d) size_[d] = job.group_count(d) * group_[d];
    }

    void run_and_wait() override {
        launch(runtime_.queue, nullptr);
        check(CL(clFinish)(runtime_.queue), "clFinish");
    }

    double device_microseconds(int launches) override {
        cl_event before = nullptr;
        cl_event last = nullptr;
        launch(runtime_.timed_queue, &before);
        for (int i = 1; i <= launches; ++i) launch(runtime_.timed_queue, i == launches ? &last : nullptr);
        check(CL(clFinish)(runtime_.timed_queue), "clFinish");
        const auto end_of = [](cl_event event) {
            cl_ulong time = 0;
            check(CL(clGetEventProfilingInfo)(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr),
                  "clGetEventProfilingInfo");
            CL(clReleaseEvent)(event);
            return time;
        };
        return 1e-3 * static_cast<double>(end_of(last) - end_of(before)) / launches;
    }

    void read_results(void* to) override {
        check(CL(clEnqueueReadBuffer)(runtime_.queue, buffers_[0].get(), CL_TRUE, 0, result_bytes_, to, 0,
                                      nullptr, nullptr),
              "a read");
    }

private:
    void launch(cl_command_queue queue, cl_event* done) {
        const cl_uint rank = size_[2] > 1 ? 3 : size_[1] > 1 ? 2 : 1;
        for (const auto& kernel : kernels_)
            check(CL(clEnqueueNDRangeKernel)(queue, kernel.get(), rank, nullptr, size_.data(),
                                             group_[0] ? group_.data() : nullptr, 0, nullptr,
                                             kernel == kernels_.back() ? done : nullptr),
                  "a launch");
    }

    void build(const std::string& source, const std::string& options) {
        const char* lines = source.c_str();
        const std::shared_ptr<_cl_program> program(
            CL(clCreateProgramWithSource)(runtime_.context, 1, &lines, nullptr, nullptr),
            CL(clReleaseProgram));
        if (const cl_int result =
                CL(clBuildProgram)(program.get(), 1, &runtime_.device, options.c_str(), nullptr, nullptr)) {
            std::vector<char> log(1 << 16);
            CL(clGetProgramBuildInfo)(program.get(), runtime_.device, CL_PROGRAM_BUILD_LOG, log.size() - 1,
                                      log.data(), nullptr);
            check(result, log.data());
        }
        for (const char* name : {"k", "k2"})
            if (cl_kernel kernel = CL(clCreateKernel)(program.get(), name, nullptr))
                kernels_.emplace_back(kernel, CL(clReleaseKernel));
    }

    void bind(cl_uint index, const TwinArgument& argument) {
        using enum TwinArgument::Kind;
        const auto& [kind, bytes] = argument;
        cl_int result = CL_SUCCESS;
        cl_mem memory = nullptr;
        if (kind == buffer && device().info().is_gpu)
            memory = CL(clCreateBuffer)(runtime_.context, CL_MEM_COPY_HOST_PTR, bytes.size(),
                                        const_cast<std::uint8_t*>(bytes.data()), &result);
        else if (kind == buffer)
            memory = CL(clCreateBuffer)(runtime_.context, CL_MEM_USE_HOST_PTR, bytes.size(),
                                        host_memory_.emplace_back(host_copy_of(bytes)).get(), &result);
        if (kind == pipe)
            memory = CL(clCreatePipe)(runtime_.context, 0, sizeof(int),
                                      static_cast<cl_uint>(bytes.size() / sizeof(int)), nullptr, &result);
        check(result, "an allocation");
        if (memory) buffers_.emplace_back(memory, CL(clReleaseMemObject));
        for (const auto& kernel : kernels_)
            check(memory ? CL(clSetKernelArg)(kernel.get(), index, sizeof(cl_mem),
                                              static_cast<const void*>(&memory))
                         : CL(clSetKernelArg)(kernel.get(), index, bytes.size(),
                                              kind == shared ? nullptr : bytes.data()),
                  "clSetKernelArg");
    }

    Runtime runtime_;
    std::array<std::size_t, 3> size_, group_;
    std::size_t result_bytes_;
    std::vector<std::shared_ptr<void>> host_memory_;
    std::vector<std::shared_ptr<_cl_kernel>> kernels_;
    std::vector<std::shared_ptr<_cl_mem>> buffers_;
};

} // namespace

std::string opencl_source(const TwinJob& job, Style style) {
    return job.item_macro(style) + prelude + job.source;
}

std::unique_ptr<Twin> opencl_twin(const TwinJob& job, const Device& device, const std::string& platform,
                                  Style style) {
    static std::map<std::string, Runtime> runtimes;
    if (!runtimes.contains(platform)) runtimes[platform] = open(device, platform);
    const Runtime& runtime = runtimes[platform];
    if (job.mentions("sub_group") && !runtime.has_intel_subgroups)
        throw Skipped("it lacks Intel's subgroups");
    if (job.mentions("write_pipe") && !runtime.has_pipes) throw Skipped("it lacks pipes");
    return std::make_unique<OpenClTwin>(job, runtime, style);
}

} // namespace lathe::bench
