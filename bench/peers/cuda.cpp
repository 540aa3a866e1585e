// Twins as CUDA C++, through NVRTC and the driver.
#include "peers/library.hpp"
#include "race.hpp"

#include <cstring>

namespace lathe::bench {
namespace {

constexpr const char* prelude = R"(
typedef unsigned char uchar;
typedef unsigned uint;
#define PICK(v, d) (d == 0 ? v.x : d == 1 ? v.y : v.z)
#define get_local_id(d) PICK(threadIdx, d)
#define get_group_id(d) PICK(blockIdx, d)
#define get_global_id(d) (get_group_id(d) * PICK(blockDim, d) + get_local_id(d))
#define clamp(v, low, high) min(max(v, low), high)
#define barrier(flags) __syncthreads()
#define atomic_add atomicAdd
#define KERNEL(...) extern "C" __global__ void k(__VA_ARGS__, int nx, int ny)
#define SUBGROUP_KERNEL KERNEL
#define intel_sub_group_shuffle_xor(v, mask) __shfl_xor_sync(~0u, v, mask)
#define atomic_add_float atomicAdd
#define restrict __restrict__
#define local __shared__
)";

template <std::regular... A>
void driver(const char* name, A... arguments) {
    call("libcuda.so.1", name, arguments...);
}

template <std::regular... A>
void nvrtc(const char* name, A... arguments) {
    call("libnvrtc.so", name, arguments...);
}

class CudaTwin final : public Twin {
public:
    explicit CudaTwin(const TwinJob& job)
        : job_{job}, extents_{static_cast<int>(job.size[0]), static_cast<int>(job.size[1])} {
        constexpr int capability_major = 75;
        constexpr int capability_minor = 76;
        constexpr unsigned non_blocking = 1;
        int major = 0;
        int minor = 0;
        driver("cuDeviceGetAttribute", &major, capability_major, 0);
        driver("cuDeviceGetAttribute", &minor, capability_minor, 0);
        // The tests' stand-in for the driver runs PTX, and no cubin.
        const bool is_stand_in = device().info().name.starts_with("Simulator");
        const std::string code =
            nvrtc_compile(job, (is_stand_in ? "compute_" : "sm_") + std::to_string(10 * major + minor));
        if (is_stand_in && code.find("dp4a") != std::string::npos) throw Skipped("the stand-in lacks dp4a");
        driver("cuDevicePrimaryCtxRetain", &context_, 0);
        driver("cuCtxPushCurrent_v2", context_);
        driver("cuStreamCreate", &stream_, non_blocking);
        driver("cuModuleLoadDataEx", &module_, code.c_str(), 0U, nullptr, nullptr);
        driver("cuModuleGetFunction", &function_, module_, "k");
        buffers_.reserve(job.arguments.size());
        for (auto& [kind, bytes] : job_.arguments) {
            pointers_.push_back(bytes.data());
            if (kind != TwinArgument::Kind::buffer) continue;
            pointers_.back() = &buffers_.emplace_back();
            driver("cuMemAlloc_v2", &buffers_.back(), bytes.size());
            copy(buffers_.back(), reinterpret_cast<std::uint64_t>(bytes.data()), bytes.size());
        }
        pointers_.insert(pointers_.end(), {&extents_[0], &extents_[1]});
    }

    ~CudaTwin() override {
        try {
            for (const std::uint64_t buffer : buffers_) driver("cuMemFree_v2", buffer);
            driver("cuModuleUnload", module_);
            driver("cuStreamDestroy_v2", stream_);
            driver("cuCtxPopCurrent_v2", &context_);
            driver("cuDevicePrimaryCtxRelease_v2", 0);
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next call fails too
        }
    }

    CudaTwin(const CudaTwin&) = delete;
    CudaTwin& operator=(const CudaTwin&) = delete;

    void run_and_wait() override {
        static const auto wait =
            reinterpret_cast<int (*)(void*)>(find_function("libcuda.so.1", "cuStreamSynchronize"));
        launch();
        if (wait(stream_)) throw std::runtime_error("the CUDA twin failed");
    }

    double device_microseconds(int launches) override {
        void* start = nullptr;
        void* end = nullptr;

        driver("cuEventCreate", &start, 0U);
        driver("cuEventCreate", &end, 0U);
        launch();
        driver("cuEventRecord", start, stream_);
        for (int i = 0; i < launches; ++i) launch();
        driver("cuEventRecord", end, stream_);
        driver("cuEventSynchronize", end);
        float milliseconds = 0;
        driver("cuEventElapsedTime", &milliseconds, start, end);
        driver("cuEventDestroy_v2", start);
        driver("cuEventDestroy_v2", end);
        return 1e3 * milliseconds / launches;
    }

    void read_results(void* to) override {
        copy(reinterpret_cast<std::uint64_t>(to), buffers_[0], job_.arguments[0].bytes.size());
    }

private:
    void copy(std::uint64_t to, std::uint64_t from, std::size_t bytes) {
        driver("cuMemcpyAsync", to, from, bytes, stream_);
        driver("cuStreamSynchronize", stream_);
    }

    void launch() {
        using Launch = int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                           void**, void**);
        static const auto start = reinterpret_cast<Launch*>(find_function("libcuda.so.1", "cuLaunchKernel"));
        const auto [x, y, z] = job_.groups_of();
        if (start(function_, job_.group_count(0), job_.group_count(1), job_.group_count(2), x, y, z, 0,
                  stream_, pointers_.data(), nullptr))
            throw std::runtime_error("the CUDA twin could not be launched");
    }

    TwinJob job_;
    int extents_[2];
    void* context_ = nullptr;
    void* stream_ = nullptr;
    void* module_ = nullptr;
    void* function_ = nullptr;
    std::vector<std::uint64_t> buffers_;
    std::vector<void*> pointers_;
};

} // namespace

std::string nvrtc_compile(const TwinJob& job, const std::string& architecture) {
    if (!job.is_portable()) throw Skipped("it has no form in CUDA C++");
    // CUDA's own macros use the word `global`, so it cannot be one here.
    std::string source = job.source;
    for (std::size_t at = 0; (at = source.find("global ")) != std::string::npos;)
        source.erase(at, std::strlen("global "));
    source = prelude + job.item_macro() + source;
    const std::string target = fmt::format("--gpu-architecture={}", architecture);
    const char* options[] = {target.c_str(), "--no-cache"};
    int major = 0;
    int minor = 0;
    nvrtc("nvrtcVersion", &major, &minor);
    void* program = nullptr;
    nvrtc("nvrtcCreateProgram", &program, source.c_str(), "k.cu", 0, nullptr, nullptr);
    nvrtc("nvrtcCompileProgram", program, 100 * major + minor >= 1209 ? 2 : 1, +options);
    const bool to_cubin = architecture.starts_with("sm_");
    std::size_t size = 0;
    nvrtc(to_cubin ? "nvrtcGetCUBINSize" : "nvrtcGetPTXSize", program, &size);
    std::string code(size, 0);
    nvrtc(to_cubin ? "nvrtcGetCUBIN" : "nvrtcGetPTX", program, code.data());
    nvrtc("nvrtcDestroyProgram", &program);
    if (!to_cubin) code.resize(std::strlen(code.c_str()));
    return code;
}

std::unique_ptr<Twin> cuda_twin(const TwinJob& job) { return std::make_unique<CudaTwin>(job); }

} // namespace lathe::bench
