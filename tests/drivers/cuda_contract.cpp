// Lathe's use of the CUDA Driver API, against cuda.h and the stand-in.
#include "drivers/cuda/cuda_api.hpp"
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <cuda.h>

// The first version is the one that every driver has. Its parameters are the same.
#undef cuEventElapsedTime
extern "C" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
// Every driver has these two as well, though this cuda.h has only the third version.
#undef cuStreamGetCaptureInfo
extern "C" CUresult cuStreamGetCaptureInfo(CUstream, CUstreamCaptureStatus*, cuuint64_t*);
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                              const CUgraphNode**, std::size_t*);

using namespace lathe;
using namespace lathe::test;

namespace {

/// A type of cuda.h as Lathe declares it.
template <class T>
struct Declared : std::type_identity<T> {};
template <class T>
    requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Declared<T> : std::type_identity<int> {};
template <class T>
struct Declared<T*> : std::add_pointer<typename Declared<T>::type> {};
template <class Result, class... Parameters>
struct Declared<Result(Parameters...)>
    : std::type_identity<typename Declared<Result>::type(typename Declared<Parameters>::type...)> {};

#define SAME_FUNCTION(name, parameters)                                                                      \
    static_assert(std::same_as<Declared<decltype(&::name)>::type, decltype(detail::cuda::Api::name)>);
LATHE_CUDA_FUNCTIONS(SAME_FUNCTION)
LATHE_CUDA_OPTIONAL_FUNCTIONS(SAME_FUNCTION)
#define SAME_CONSTANT(name, official, value) static_assert((official) == (value));
LATHE_CUDA_CONSTANTS(SAME_CONSTANT)

using detail::cuda::CopyNode;
using detail::cuda::KernelNode;
static_assert(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2) &&
              offsetof(KernelNode, extra) == offsetof(CUDA_KERNEL_NODE_PARAMS_v2, extra));
static_assert(sizeof(CopyNode) == sizeof(CUDA_MEMCPY3D) &&
              offsetof(CopyNode, to.address) == offsetof(CUDA_MEMCPY3D, dstDevice));

/// The PTX that a launch sends to a device and a driver of these versions.
std::string ptx_for(int capability, int driver) {
    const TemporaryFile dump;
    setenv("LATHE_SIM_SM", std::to_string(capability).c_str(), 1);
    setenv("LATHE_SIM_DRIVER", std::to_string(driver).c_str(), 1);
    setenv("LATHE_DUMP", dump.folder().c_str(), 1);
    const std::shared_ptr<void> restore(nullptr, [](void*) {
        for (const char* name : {"LATHE_SIM_SM", "LATHE_SIM_DRIVER", "LATHE_DUMP"}) unsetenv(name);
    });
    Device{"cuda:0"}.launch(Kernel{"k", [] {}}, Range{1});
    for (const auto& file : std::filesystem::directory_iterator(dump.folder()))
        if (file.path().extension() == ".ptx") return read_file(file.path());
    return {};
}

} // namespace

TEST_CASE("PTX is never too new for the driver", "[cuda]") {
    CHECK_THAT(ptx_for(90, 12000), contains(".version 8.0") && contains(".target sm_90"));
    CHECK_THAT(ptx_for(120, 12060), contains(".version 8.5") && contains(".target sm_90"));
    CHECK_THAT(ptx_for(89, 14000), contains(".version 9.0") && contains(".target sm_89"));
    CHECK_THAT(message_of<DeviceError>([] { ptx_for(75, 10020); }), contains("10.2"));
    CHECK_THAT(message_of<DeviceError>([] { ptx_for(61, 12000); }), contains("6.1"));
}

TEST_CASE("a GPU that is too old is not listed", "[cuda]") {
    setenv("LATHE_SIM_SM", "61", 1);
    CHECK(devices().at(0).info().id != "cuda:0");
    unsetenv("LATHE_SIM_SM");
    CHECK(devices().at(0).info().id == "cuda:0");
}

TEST_CASE("a GPU that fails is an error, and one that is too old or absent is not", "[cuda]") {
    const Setting unnamed("LATHE_DEVICE", "");
    {
        const Setting too_old("LATHE_SIM_SM", "61");
        CHECK(default_device().info().id == "cpu");
    }
    const Setting failing("LATHE_SIM_FAIL", "cuDevicePrimaryCtxRetain");
    const Setting error("LATHE_SIM_ERROR", std::to_string(CUDA_ERROR_OUT_OF_MEMORY));
    CHECK_THAT(message_of<DeviceError>([] { default_device(); }),
               contains("CUDA_ERROR_OUT_OF_MEMORY") && contains("LATHE_DEVICE=cpu"));
    const Setting counting("LATHE_SIM_FAIL", "cuDeviceGetCount");
    CHECK_THROWS_AS(default_device(), DeviceError);
    const Setting absent("LATHE_SIM_ERROR", std::to_string(CUDA_ERROR_NO_DEVICE));
    CHECK(default_device().info().id == "cpu");
}

TEST_CASE("the caller's context is unchanged", "[cuda]") {
    const Device gpu{"cuda:0"};
    CUcontext primary = nullptr;
    REQUIRE(cuDevicePrimaryCtxRetain(&primary, 0) == CUDA_SUCCESS);
    for (CUcontext own : {CUcontext{}, primary}) {
        if (own) cuCtxPushCurrent(own);
        gpu.launch(Kernel{"k", [](Span<int> a) { a[0] = 1; }}, Range{1}, Buffer<int>{gpu, 1});
        gpu.synchronize();
        CUcontext now = nullptr;
        cuCtxGetCurrent(&now);
        CHECK(now == own);
    }
    cuCtxPopCurrent(&primary);
    cuDevicePrimaryCtxRelease(0);
}

TEST_CASE("bad PTX gives the assembler's message", "[cuda]") {
    const Kernel kernel{"k", [](Span<int> a) { a[0] = inline_ptx<int>("frobnicate %0;", [] { return 0; }); }};
    const Device gpu{"cuda:0"};
    CHECK_THAT(message_of<DeviceError>([&] { gpu.launch(kernel, Range{1}, Buffer<int>{gpu, 1}); }),
               contains("cuModuleLoadDataEx") && contains("frobnicate"));
}

TEST_CASE("a poisoned context fails each call, and still closes", "[cuda]") {
    const Device gpu{"cuda:0"};
    gpu.launch(Kernel{"k", Options{.checked = false}, [](Span<int> a) { a[1000] = 1; }}, Range{1},
               Buffer<int>{gpu, 1});
    CHECK_THAT(message_of<DeviceError>([&] { gpu.synchronize(); }), contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
    CHECK_THAT(message_of<DeviceError>([&] { Buffer<int>(gpu, 1); }), contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST_CASE("two GPUs copy between each other, and keep their own streams", "[cuda]") {
    setenv("LATHE_SIM_DEVICES", "2", 1);
    const Device first{"cuda:0"};
    const Device second{"cuda:1"};
    unsetenv("LATHE_SIM_DEVICES");
    const Kernel twice{"twice(a)", [](Span<int> a) { a[0] *= 2; }};
    Buffer a{first, std::vector{3}};
    Buffer<int> b{second, 1};
    first.launch(twice, Range{1}, a);
    b = a;
    first.launch(twice, Range{1}, a);
    second.launch(twice, Range{1}, b);
    Stream{first}.wait_for(Stream::default_of(second).record());
    CHECK(a.to_vector() == b.to_vector());
    CHECK(b.to_vector() == std::vector{12});
    CHECK_THROWS_AS(second.launch(twice, Range{1}, a), LaunchError);
}

TEST_CASE("the application's own work on an adopted stream is ordered with Lathe's", "[cuda]") {
    const Device gpu{"cuda:0"};
    Buffer a{gpu, std::vector<std::uint8_t>{1, 1}};
    const Stream legacy = Stream::adopt(gpu, nullptr);
    auto* context = static_cast<CUcontext>(gpu.native().context);
    cuCtxPushCurrent(context);
    cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(legacy.use(a)), 7, 1, nullptr);
    cuCtxPopCurrent(&context);
    CHECK(a.to_vector() == std::vector<std::uint8_t>{7, 1});
}
