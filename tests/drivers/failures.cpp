// What users see when a driver fails, on either simulator.
#include "support/kernels.hpp"

#include <set>

using namespace lathe;
using namespace lathe::test;

namespace {

/// While it lives, one function of the simulated driver fails.
struct Failing {
    explicit Failing(const char* function, int error = 999) {
        setenv("LATHE_SIM_FAIL", function, 1);
        setenv("LATHE_SIM_ERROR", std::to_string(error).c_str(), 1);
    }
    ~Failing() { unsetenv("LATHE_SIM_FAIL"); }
    Failing(const Failing&) = delete;
    Failing& operator=(const Failing&) = delete;
};

/// Unlike the default device, it closes when it is dropped.
Device open_device() {
    const char* id = std::getenv("LATHE_DEVICE");
    return Device{id ? id : ""};
}

/// Opens the device, uses each of its services, and closes it.
std::vector<int> whole_life() {
    const Device on = open_device();
    const Kernel kernel{"k(n, a)", [](Var<int> n, Span<int> a) {
        SharedArray<int> tile{n};
        tile[0] = 1;
        a[0] += tile[0];
    }};
    Buffer a{on, std::vector{1}};
    Buffer<int> b{on, 1};
    PinnedBuffer<int> pinned{on, 1};
    const Stream stream{on};
    const Event start = stream.record();
    on.launch(kernel, Grid{1, 1}, 3, a);
    static_cast<void>(on.resources(kernel, Grid{1, 1}, 3, wrap(on, a.native(), 1)));
    GraphScalar n{3};
    Graph graph{on};
    graph.launch(kernel, Grid{1, 1}, n, a);
    graph.copy(b, a);
    stream.replay(graph);
    n = 2;
    stream.replay(graph);
    stream.copy(pinned, b);
    static_cast<void>(start.done());
    static_cast<void>(stream.record().seconds_since(start));
    return {pinned.host()[0], a.to_vector()[0]};
}

} // namespace

// The simulators abort if a device is closed with anything left in it.
TEST_CASE("each call of the driver, failing in turn, is named and leaks nothing", "[cuda][level_zero]") {
    REQUIRE(whole_life() == std::vector{4, 4});
    std::set<std::string> named;
    for (int call = 1;; ++call) {
        unsetenv("LATHE_SIM_FAILED");
        const Failing failing(std::to_string(call).c_str());
        std::string message;
        try {
            // What fails in a destructor, or only costs the cache an entry, has no one to tell.
            const std::vector<int> results = whole_life();
            CHECK(results == std::vector{4, 4});
        } catch (const DeviceError& error) {
            message = error.what();
        }
        const char* function = std::getenv("LATHE_SIM_FAILED");
        if (!function) break;
        if (message.empty()) continue;
        CHECK_THAT(message, contains(function) && contains("failed with"));
        named.insert(function);
    }
    CHECK(named.size() > 25);
    CHECK(whole_life() == std::vector{4, 4});
}

TEST_CASE("a temporary buffer allocates nothing from the driver", "[cuda][level_zero]") {
    const Device on = open_device();
    static_cast<void>(Buffer<int>{on, 1000});
    const Failing failing(on.info().id == "cuda:0" ? "cuMemAlloc_v2" : "zeMemAllocDevice");
    for (int size = 1000; size > 900; --size)
        CHECK(Buffer<int>{on, size}.to_vector() == std::vector(size, 0));
    on.trim();
    CHECK_THROWS_AS(Buffer<int>(on, 1000), DeviceError);
}

TEST_CASE("memory that has been dropped is there for the next buffer", "[cuda][level_zero]") {
    const Device on = open_device();
    const std::size_t most = on.info().memory_bytes;
    Buffer<std::uint8_t> nearly_all{on, most - most / 32};
    for (int round = 0; round < 3; ++round) CHECK(Buffer<std::uint8_t>{on, most / 40}.size() == most / 40);
    CHECK_THAT(message_of<DeviceError>([&] { Buffer<std::uint8_t>(on, most / 2); }),
               contains("out of memory"));
    CHECK(nearly_all.subspan(0, 1).to_vector()[0] == 0);
}

TEST_CASE("a GPU is the default device, and stays open", "[cuda][level_zero]") {
    const char* set = std::getenv("LATHE_DEVICE");
    const std::string chosen = set ? set : "";
    unsetenv("LATHE_DEVICE");
    CHECK(default_device().info().id == chosen);
    setenv("LATHE_SIM_CALLS", "", 1);
    CHECK(default_device().info().id == chosen);
    CHECK_THAT(std::getenv("LATHE_SIM_CALLS"), !contains(" "));
    unsetenv("LATHE_SIM_CALLS");
    setenv("LATHE_DEVICE", chosen.c_str(), 1);
}
