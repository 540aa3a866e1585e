// What Level Zero's specification and Intel's driver ask of Lathe, on the stand-in. Each test opens the
// device afresh, as the kind of GPU that it needs. A kernel keeps a device open, so none may outlive its
// `Gpu`.
#include "support/catch.hpp"
#include "support/process.hpp"

#include <lathe/dlpack.hpp>
#include <lathe/lathe.hpp>

#include <level_zero/ze_api.h>

#include <dlfcn.h>

using namespace lathe;
using namespace lathe::test;

namespace {

struct Gpu {
    explicit Gpu(bool is_recent) : recent{"LATHE_SIM_RECENT", is_recent ? "1" : "0"} {}

    Setting recent;
    Device device{"level_zero:0"};
};

template <class Function>
    requires std::is_function_v<Function>
Function* find_in(const char* library, const char* name) {
    void* handle = dlopen(library, RTLD_NOW);
    REQUIRE(handle);
    return reinterpret_cast<Function*>(dlsym(handle, name));
}

#define ZE(name) find_in<decltype(name)>("libze_loader.so.1", #name)

/// The calls that `work` makes of the driver, with the stand-in's remarks on them.
template <std::invocable Work>
std::string calls_of(Work work) {
    const Setting noting("LATHE_SIM_CALLS", "");
    work();
    const char* noted = std::getenv("LATHE_SIM_CALLS");
    return noted ? noted : "";
}

auto increment() {
    return Kernel{"increment(a)", [](Span<int> a) { a[global_id()] += 1; }};
}

} // namespace

TEST_CASE("another library's zeInit does not hide the GPU", "[first-call]") {
    REQUIRE(ZE(zeInit)(ZE_INIT_FLAG_VPU_ONLY) != ZE_RESULT_SUCCESS);
    const Device gpu{"level_zero:0"};
    CHECK(Buffer{gpu, std::vector{1, 2}}.to_vector() == std::vector{1, 2});
}

TEST_CASE("the remedy for a missing GPU names Debian's package and Ubuntu's", "[stand-in]") {
    const Setting failing("LATHE_SIM_FAIL", "zeContextCreate");
    std::string remedies;
    for (const Unavailable& device : unavailable_devices())
        if (device.id == "level_zero:0") remedies += device.remedy;
    CHECK_THAT(remedies, contains("intel-opencl-icd") && contains("libze-intel-gpu1"));
}

TEST_CASE("float atomics are instructions where the driver offers them", "[stand-in]") {
    const auto body = [](Span<float> a, Span<double> b) {
        const SharedArray<float> lowest{1};
        if_(local_id() == 0, [&] { lowest[0] = 0.f; });
        barrier();
        atomic_min(lowest[0], -cast<float>(local_id()));
        barrier();
        atomic_add(a[0], lowest[0]);
        atomic_max(b[0], cast<double>(local_id()));
    };
    for (const bool offered : {false, true}) {
        const Gpu gpu{offered};
        const TemporaryFile dump;
        const Setting dumping("LATHE_DUMP", dump.folder());
        Buffer<float> a{gpu.device, 1};
        Buffer<double> b{gpu.device, 1};
        gpu.device.launch(Kernel{"k(a, b)", body}, Grid{2, 8}, a, b);
        CHECK(a.to_vector()[0] == -7 * 16);
        CHECK(b.to_vector()[0] == 7);
        std::string dumped;
        for (const auto& file : std::filesystem::directory_iterator(dump.folder()))
            dumped += read_file(file.path());
        const auto has = [&](const char* text) { return dumped.find(text) != std::string::npos; };
        CHECK(has("SPV_EXT_shader_atomic_float_add") == offered);
        CHECK(has("SPV_EXT_shader_atomic_float_min_max") == offered);
        CHECK(has("cmpxchg") == !offered);
    }
}

TEST_CASE("atomics are refused on the memory that has none, and only there", "[stand-in]") {
    const auto count = [] {
        return Kernel{"count(in, total, seen)",
                      [](Span<const int> in, Span<int> total, Span<const int> seen) {
            for (auto i : range(in.size())) atomic_add(total[in[i]], 1 + atomic_load(seen[0]));
        }};
    };
    const TemporaryFile file;
    save(count(), file.path(), {Target::spirv()});
    const Setting caching("LATHE_CACHE", "1");
    const Setting folder("LATHE_CACHE_DIR", file.folder());
    // The second round finds the code in the cache.
    for (const bool is_saved : {false, false, true}) {
        const Gpu gpu{true};
        const AnyKernel kernel = is_saved ? load(file.path()) : count();
        PinnedBuffer<int> pinned{gpu.device, 3};
        Buffer<int> total{gpu.device, 3};
        const Buffer<int> zeros{gpu.device, 3};
        gpu.device.launch(kernel, Range{1}, pinned, total, zeros);
        CHECK(total.to_vector() == std::vector{3, 0, 0});
        CHECK_THAT(
            message_of<LaunchError>([&] { gpu.device.launch(kernel, Range{1}, zeros, pinned, zeros); }),
            contains("atomics on 'total'"));
        const std::span<int> host = pinned.host();
        const auto wrapped = wrap_host(gpu.device, host);
        Graph graph{gpu.device};
        CHECK_THAT(message_of<LaunchError>([&] { graph.launch(kernel, Range{1}, zeros, total, wrapped); }),
                   contains("atomics on 'seen'"));
    }
    const Gpu integrated{false};
    PinnedBuffer<int> total{integrated.device, 3};
    const Buffer<int> zeros{integrated.device, 3};
    integrated.device.launch(count(), Range{1}, zeros, total, zeros);
    CHECK(total.host()[0] == 3);
}

TEST_CASE("only a kernel without fast_math pays for exact division", "[stand-in]") {
    const Gpu gpu{true};
    const Setting caching("LATHE_CACHE", "0");
    for (const bool fast : {false, true}) {
        const Kernel kernel{"k(a)", Options{.fast_math = fast}, [](Span<float> a) { a[0] /= a[1]; }};
        const std::string calls =
            calls_of([&] { gpu.device.launch(kernel, Range{1}, Buffer<float>{gpu.device, 2}); });
        CHECK((calls.find("exact") == std::string::npos) == fast);
    }
}

TEST_CASE("the limit of a group is the kernel's own", "[stand-in]") {
    const Gpu gpu{true};
    const Kernel narrow{"k(a)", Options{.subgroup_size = 8},
                        [](Span<int> a) { a[global_id()] = subgroup_sum(a[global_id()]); }};
    Buffer<int> a{gpu.device, 1024};
    CHECK(gpu.device.resources(narrow, Grid{1, 512}, a).max_group_size == 512);
    CHECK_THAT(message_of<LaunchError>([&] { gpu.device.launch(narrow, Grid{1, 1024}, a); }),
               contains("past the 512"));
}

TEST_CASE("the driver is asked for matrix units, if it can tell", "[stand-in]") {
    const auto lanes = [](bool is_recent, int chip, const char* has_units) {
        const Setting id("LATHE_SIM_DEVICE_ID", std::to_string(chip));
        const Setting units("LATHE_SIM_DPAS", has_units);
        return Gpu{is_recent}.device.info().matrix_subgroup_size;
    };
    constexpr int arrow_lake_h = 0x7D51;
    constexpr int meteor_lake = 0x7D55;
    constexpr int alchemist = 0x56A0;
    CHECK(lanes(true, arrow_lake_h, "1") == 8);
    CHECK(lanes(true, meteor_lake, "0") == 0);
    CHECK(lanes(false, alchemist, "1") == 8);
}

TEST_CASE("no copy waits for the list inside the driver's append", "[stand-in]") {
    for (const bool is_recent : {false, true}) {
        const Gpu gpu{is_recent};
        const Kernel kernel = increment();
        // Several blocks of staging, and then an upload that is too large for that.
        for (const int size : {3, 200'000, 300'000}) {
            std::vector<Buffer<int>> buffers;
            Buffer<int> last{gpu.device, size};
            const std::string calls = calls_of([&] {
                for (int value = 0; value < 6; ++value) {
                    gpu.device.launch(kernel, Range{1}, last);
                    buffers.emplace_back(gpu.device, std::vector(size, value));
                }
                for (int value = 0; value < 6; ++value)
                    CHECK((buffers[value].to_vector() == std::vector(size, value)));
                gpu.device.launch(kernel, Range{1}, last);
                CHECK(last.subspan(0, 1).to_vector()[0] == 7);
            });
            CHECK_THAT(calls, !contains("drained"));
        }
    }
}

TEST_CASE("launches on an in-order list need no barriers", "[stand-in][new-loader]") {
    const Gpu gpu{true};
    const Kernel kernel{"k(a, digit)", [](Span<int> a, Var<int> digit) { a[0] = 10 * a[0] + digit; }};
    Buffer<int> a{gpu.device, 1};
    const std::string calls = calls_of([&] {
        for (const int digit : {1, 2, 3}) gpu.device.launch(kernel, Range{1}, a, digit);
    });
    CHECK_THAT(calls, contains("LaunchKernel") && !contains("Barrier"));
    CHECK(a.to_vector()[0] == 123);
}

TEST_CASE("a list to adopt must be immediate, and of the device's context", "[stand-in][new-loader]") {
    const Gpu gpu{true};
    const NativeDevice native = gpu.device.native();
    const ze_command_list_desc_t description{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_command_list_handle_t regular = nullptr;
    REQUIRE(ZE(zeCommandListCreate)(static_cast<ze_context_handle_t>(native.context),
                                    static_cast<ze_device_handle_t>(native.device), &description,
                                    &regular) == ZE_RESULT_SUCCESS);
    CHECK_THAT(message_of<DeviceError>([&] { static_cast<void>(Stream::adopt(gpu.device, regular)); }),
               contains("immediate"));
    ZE(zeCommandListDestroy)(regular);

    std::uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    ZE(zeInit)(0);
    ZE(zeDriverGet)(&count, &driver);
    const ze_context_desc_t plain{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context = nullptr;
    REQUIRE(ZE(zeContextCreate)(driver, &plain, &context) == ZE_RESULT_SUCCESS);
    const auto destroy = [](ze_context_handle_t own) { ZE(zeContextDestroy)(own); };
    const Device other{"level_zero:0", std::shared_ptr<void>(context, destroy)};
    const Stream stream{gpu.device};
    CHECK_THAT(message_of<DeviceError>([&] { static_cast<void>(Stream::adopt(other, stream.native())); }),
               contains("context"));
}

TEST_CASE("a DLPack tensor has the number that SYCL gives its device", "[stand-in]") {
    const Gpu gpu{true};
    Buffer a{gpu.device, std::vector{1, 2}};
    {
        const Setting selector("ONEAPI_DEVICE_SELECTOR", "level_zero:1");
        CHECK_THAT(message_of<Error>([&] { to_dlpack(a); }), contains("ONEAPI_DEVICE_SELECTOR"));
    }
    const auto list_gpu = find_in<void(void*)>(LATHE_SYCL_STAND_IN, "lathe_sim_list_gpu");
    CHECK_THAT(message_of<Error>([&] { to_dlpack(a); }), contains("SYCL does not list it"));
    list_gpu(gpu.device.native().device);
    DLManagedTensor* tensor = to_dlpack(a);
    CHECK(tensor->dl_tensor.device.device_id == 2);
    tensor->dl_tensor.device.device_id = 0;
    CHECK_THAT(message_of<Error>([&] { from_dlpack<int>(gpu.device, tensor); }), contains("not on"));
    tensor->dl_tensor.device.device_id = 2;
    CHECK(from_dlpack<int>(gpu.device, tensor).to_vector() == std::vector{1, 2});
}
