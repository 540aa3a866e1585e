// The stand-in for libcuda, on PTX from NVIDIA's own compiler, so that it cannot share Lathe's mistakes.
#include "support/catch.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

namespace {

/// A kernel `void k(long long* a)`, loaded in the primary context, with a buffer of zeros.
class Loaded {
public:
    explicit Loaded(const std::string& body) {
        const std::string source =
            "extern \"C\" __global__ void k(long long* a) { const int t = threadIdx.x; " + body + " }";
        nvrtcProgram program = nullptr;
        nvrtcCreateProgram(&program, source.c_str(), "k.cu", 0, nullptr, nullptr);
        const char* options[] = {"--gpu-architecture=compute_90",
                                 "--no-cache"}; // Its cache is in the real driver.
        REQUIRE(nvrtcCompileProgram(program, 2, options) == NVRTC_SUCCESS);
        std::size_t size = 0;
        nvrtcGetPTXSize(program, &size);
        std::string ptx(size, 0);
        nvrtcGetPTX(program, ptx.data());
        nvrtcDestroyProgram(&program);
        cuInit(0);
        cuDevicePrimaryCtxRetain(&context_, 0);
        CHECK(cuStreamCreate(&stream_, 0) == CUDA_ERROR_INVALID_CONTEXT);
        cuCtxPushCurrent(context_);
        cuStreamCreate(&stream_, 0);
        REQUIRE(cuModuleLoadDataEx(&module_, ptx.c_str(), 0, nullptr, nullptr) == CUDA_SUCCESS);
        cuModuleGetFunction(&function, module_, "k");
        cuMemAlloc(&buffer_, bytes);
        cuMemsetD8Async(buffer_, 0, bytes, stream_);
    }

    ~Loaded() {
        cuStreamDestroy(stream_);
        cuMemFree(buffer_);
        cuModuleUnload(module_);
        cuCtxPopCurrent(&context_);
        cuDevicePrimaryCtxRelease(0);
    }

    Loaded(const Loaded&) = delete;
    Loaded& operator=(const Loaded&) = delete;

    CUresult launch(unsigned threads, unsigned shared = 0) {
        void* arguments[] = {&buffer_};
        return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, stream_, arguments, nullptr);
    }

    /// Empty if the launch failed.
    std::vector<long long> run() {
        REQUIRE(launch(64) == CUDA_SUCCESS);
        std::vector<long long> result(64, -7);
        cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(result.data()), buffer_, bytes, stream_);
        CHECK(result[0] == -7);
        return cuStreamSynchronize(stream_) == CUDA_SUCCESS ? result : std::vector<long long>{};
    }

    CUfunction function = nullptr;

private:
    static constexpr std::size_t bytes = 64 * sizeof(long long);
    CUcontext context_ = nullptr;
    CUstream stream_ = nullptr;
    CUmodule module_ = nullptr;
    CUdeviceptr buffer_ = 0;
};

/// The same text, compiled by NVRTC and by this file's compiler.
#define CHECK_SAME(...)                                                                                      \
    {                                                                                                        \
        std::vector<long long> want(64);                                                                     \
        for (int t = 0; t < 64; ++t) want[t] = static_cast<long long>(__VA_ARGS__);                          \
        CHECK(Loaded("a[t] = " #__VA_ARGS__ ";").run() == want);                                             \
    }

} // namespace

TEST_CASE("arithmetic", "[nvrtc]"){
    CHECK_SAME((t - 30) * 1234567LL * t / (t % 5 + 1) % 1000003 + (t * 7 - 200) / 3 +
               static_cast<signed char>(t * 37) + (0xF0000000U >> t % 32))
        CHECK_SAME((t * 0x9E3779B97F4A7C15ULL / 1001 >> 7 & 0xFFF0) + (t * 99U << 28 | t * 99U >> 4) +
                   (t > 20 && t < 40 ? -t : t >> 1 & 5))
            CHECK_SAME(floorf((t - 20.5f) / 3) + sqrt(t * 1e6) + rintf(t * 0.5f) + fminf(t, 9.f))
                CHECK_SAME(round(1e4 * (sin(t * 1e12) + exp(t / 9.0) + powf(t, 0.25f))) / 10)}

TEST_CASE("shared memory, barriers, warps and atomics", "[nvrtc]") {
    std::vector<long long> want(64);
    for (int t = 0; t < 64; ++t)
        want[t] =
            (63 - t) + (t < 32 ? 496 : 1520) * 100 + (t % 32 < 2 ? t : t - 2) * 1000000LL + 16 * 1000000000LL;
    want[0] += 64;
    CHECK(Loaded(R"(
        __shared__ int s[64];
        s[t] = t;
        __syncthreads();
        int sum = t;
        for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
        a[t] = s[63 - t] + sum * 100 + __shfl_up_sync(~0u, t, 2) * 1000000LL + __popc(__ballot_sync(~0u, t & 1)) * 1000000000LL;
        __syncthreads();
        atomicAdd((unsigned long long*)a, 1);)")
              .run() == want);
}

TEST_CASE("a missing barrier reads poison, and a bad address is fatal", "[nvrtc]") {
    CHECK(Loaded("__shared__ volatile int s[64]; s[t] = t; a[t] = s[63 - t];").run().at(0) ==
          static_cast<int>(0xCDCDCDCD));
    CHECK(Loaded("a[t + 1] = 0;").run().empty());
    CHECK(Loaded("*(int*)((char*)a + t) = 0;").run().empty());
}

TEST_CASE("launch limits are enforced", "[nvrtc]") {
    Loaded kernel("a[0] = t;");
    CHECK(kernel.launch(1025) == CUDA_ERROR_INVALID_VALUE);
    CHECK(kernel.launch(1, 48 * 1024 + 4) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuFuncSetAttribute(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 * 1024) ==
          CUDA_SUCCESS);
    CHECK(kernel.launch(1, 48 * 1024 + 4) == CUDA_SUCCESS);
}
