// Intel's real GPU driver with no hardware. It compiles and checks calls, but runs nothing, so there are no
// results to compare.
#include "support/kernels.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

std::string product() {
    const char* name = std::getenv("ProductFamilyOverride");
    REQUIRE(name);
    return name;
}

} // namespace

TEST_CASE("the driver takes each kind of call", "[intel]") {
    const Kernel kernel{"k(a, n, v, pipe)", Options{.launch_bounds = {512}},
                        [](Span<float> a, Var<std::uint8_t> n, Var<Vec<float, 3>> v, PipeWriter<Half> pipe) {
        SharedArray<float> tile{local_size() * n};
        tile[local_id()] = sin(a[global_id()]) * v.z;
        atomic_add(a[0], group_sum(tile[0]), Order::acq_rel);
        pipe.try_push(cast<Half>(table(std::array{1.f, 2.f})[n]));
    }};
    CHECK(device().info().is_gpu);
    Buffer a{device(), std::vector<float>(1024)};
    Buffer<float> b{device(), 1024};
    Pipe<Half> pipe{device(), 8};
    for (const int size : {33, 512})
        CHECK_NOTHROW(device().launch(kernel, Grid{2, size}, a, 1, Vec{1.f, 2.f, 3.f}, pipe));
    CHECK_NOTHROW(b = a);
    const Stream stream{device()};
    PinnedBuffer<float> pinned{device(), 1024};
    Graph graph{device()};
    graph.launch(kernel, Grid{2, 33}, a, 1, Vec{1.f, 2.f, 3.f}, pipe);
    graph.copy(pinned, a);
    for (int round = 0; round < 2; ++round) CHECK_NOTHROW(stream.replay(graph));
    CHECK_NOTHROW(stream.record().done());
    CHECK(device()
              .resources(kernel, Grid{2, 33}, wrap(device(), a.native(), 9), 1, Vec{1.f, 2.f, 3.f}, pipe)
              .spill_bytes >= 0);
    // Nothing has zeroed or copied the status block, so the host may read a fault there.
    try {
        device().synchronize();
    } catch (const KernelError&) { // NOLINT(bugprone-empty-catch)
    }
}

TEST_CASE("shared memory up to the limit is accepted", "[intel]") {
    const Kernel kernel{"k(bytes, a)", [](Var<Index> bytes, Span<int> a) {
        SharedArray<int> fixed{12};
        SharedArray<std::uint8_t> sized{bytes - 48};
        fixed[a[0]] = sized[a[1]] = 1;
        barrier();
        a[global_id()] = fixed[a[2]] + sized[a[3]];
    }};
    for (const std::size_t spare : {0, 100, 1000})
        CHECK_NOTHROW(device().launch(kernel, Grid{1, 32}, device().info().max_shared_bytes - spare,
                                      Buffer<int>{device(), 32}));
}

TEST_CASE("double is refused by name where the device lacks it", "[intel]") {
    const Kernel kernel{"k(a)", [](Span<double> a) { a[0] *= 3; }};
    const auto launch = [&] { device().launch(kernel, Range{1}, Buffer<double>{device(), 1}); };
    if (product() == "pvc")
        CHECK_NOTHROW(launch());
    else
        CHECK_THAT(message_of<CompileError>(launch), contains("fp64") && contains(device().info().name));
}

TEST_CASE("arguments past the driver's limit are refused", "[intel]") {
    using Large = std::array<int, 600>;
    const Kernel kernel{"k(large, a)", [](Var<Large> large, Span<int> a) { a[0] = large[599]; }};
    CHECK_THAT(message_of<LaunchError>(
                   [&] { device().launch(kernel, Range{1}, Large{}, Buffer<int>{device(), 1}); }),
               contains("2048"));
}

TEST_CASE("a buffer may be larger than 4 GiB", "[intel-large]") {
    // A pipe is the one allocation that is not filled, which this driver would write to a file.
    CHECK(Pipe<Index>{device(), 1 << 29}.capacity() == 1 << 29);
}

TEST_CASE("an empty view may lie at the end of its buffer", "[intel][level_zero]") {
    const Kernel kernel{"k(out, in)", [](Span<Index> out, Span<const int> in) { out[0] = in.size(); }};
    const Buffer<int> in{device(), 1 << 14};
    CHECK_NOTHROW(device().launch(kernel, Range{1}, Buffer<Index>{device(), 1}, in.subspan(in.size(), 0)));
}

TEST_CASE("every kind of atomic links, and a discrete GPU has none on the host's memory", "[intel]") {
    const Kernel kernel{"k(a, halves)", [](Span<float> a, Span<Half> halves) {
        atomic_add(a[0], atomic_load(a[1]), Order::acq_rel, Scope::system);
        atomic_min(a[2], atomic_add(halves[1], atomic_load(halves[2])));
        subgroup_barrier();
        atomic_max(halves[0], Half{1});
    }};
    Buffer<Half> halves{device(), 3};
    const auto launch = [&](BufferView<float> a) { device().launch(kernel, Grid{1, 32}, a, halves); };
    CHECK_NOTHROW(launch(Buffer<float>{device(), 3}));
    PinnedBuffer<float> pinned{device(), 3};
    if (product() == "tgllp")
        CHECK_NOTHROW(launch(pinned));
    else
        CHECK_THAT(message_of<LaunchError>([&] { launch(pinned); }), contains("atomics on 'a'"));
    CHECK(device().info().matrix_subgroup_size == (product() == "pvc" ? 16 : product() == "dg2" ? 8 : 0));
}

// Intel's compiler writes each program's options to this folder.
TEST_CASE("through OpenCL, division and sqrt are exact unless fast_math is on", "[intel-opencl]") {
    const TemporaryFile dump;
    const Setting dumping("IGC_ShaderDumpEnable", "1");
    const Setting folder("IGC_DumpToCustomDir", dump.folder());
    const Setting caching("LATHE_CACHE", "0");
    const Device gpu{"opencl:0"};
    const auto is_exact = [&](bool fast, bool root) {
        for (const auto& file : std::filesystem::directory_iterator(dump.folder()))
            std::filesystem::remove(file.path());
        const Kernel kernel{"k(a)", Options{.fast_math = fast}, [&](Span<float> a) {
            a[0] = root ? Var<float>{sqrt(a[1])} : Var<float>{a[0] / a[1]};
        }};
        gpu.launch(kernel, Range{1}, Buffer<float>{gpu, 2});
        std::string options;
        for (const auto& file : std::filesystem::directory_iterator(dump.folder()))
            if (file.path().string().ends_with("options.txt")) options += read_file(file.path());
        REQUIRE(!options.empty());
        return options.find("correctly-rounded-divide-sqrt") != std::string::npos;
    };
    CHECK(is_exact(false, false));
    CHECK(is_exact(false, true));
    CHECK(!is_exact(true, false));
}

TEST_CASE("through OpenCL, wrap refuses what is not shared virtual memory", "[intel-opencl]") {
    const Device gpu{"opencl:0"};
    Buffer<int> own{gpu, 100};
    CHECK(wrap(gpu, own.native() + 1, 99).size() == 99);
    std::vector<int> host(100);
    CHECK_THAT(message_of<DeviceError>([&] { wrap(gpu, host.data(), 100); }),
               contains("not memory of opencl:0"));
}
