// The calls that a wait makes of the driver, counted on either simulator.
#include "support/calls.hpp"
#include "support/process.hpp"

#include <thread>

using namespace lathe;
using namespace lathe::test;

namespace {

/// Its check depends on data, so no launch can prove it.
auto follow() {
    return Kernel{"follow(a)", [](Span<int> a) { a[1] = a[a[0]]; }};
}

} // namespace

TEST_CASE("a wait with nothing to report makes no copy, even after a failure", "[cuda][level_zero]") {
    const Kernel kernel = follow();
    Buffer good{device(), std::vector{0, 0}};
    Buffer bad{device(), std::vector{7, 0}};
    const Stream stream{device()};
    for (int round = 0; round < 2; ++round) {
        CHECK(warm_calls([&] {
            stream.launch(kernel, Range{1}, good);
            stream.synchronize();
        }) == Calls{.launches = 1, .waits = 1});
        stream.launch(kernel, Range{1}, bad);
        CHECK_THAT(message_of<KernelError>([&] { stream.synchronize(); }), contains("index 7"));
    }
}

TEST_CASE("a wait for an event makes no copy", "[cuda][level_zero]") {
    const Kernel kernel = follow();
    Buffer good{device(), std::vector{0, 0}};
    Buffer bad{device(), std::vector{7, 0}};
    const Stream stream{device()};
    const auto wait_part_way = [&](Buffer<int>& first) {
        stream.launch(kernel, Range{1}, first);
        const Event event = stream.record();
        stream.launch(kernel, Range{1}, good);
        event.synchronize();
    };
    CHECK(warm_calls([&] { wait_part_way(good); }) == Calls{.launches = 2, .waits = 1});
    CHECK_THROWS_AS(wait_part_way(bad), KernelError);
}

TEST_CASE("launches that can fail, or that depend on those, make no other call", "[cuda][level_zero]") {
    const TemporaryFile file;
    const Kernel kernel = follow();
    save(kernel, file.path(), {Target::nvptx("sm_80"), Target::spirv()});
    const AnyKernel saved = load(file.path());
    Buffer<int, 2> rows{device(), {100, 2}};
    Buffer<int, 2> copied{device(), {100, 2}};
    CHECK(warm_calls([&] {
        for (int row = 0; row < 100; ++row)
            device().launch(row % 2 ? saved : kernel, Range{1}, rows.row(row));
        copied = rows;
        device().launch(saved, Range{1}, copied.row(0));
        device().synchronize();
    }) == Calls{.launches = 102, .waits = 1});

    rows.row(0).copy_from({7, 0});
    device().launch(kernel, Range{1}, rows.row(1));
    device().launch(saved, Range{1}, rows.row(0));
    device().launch(saved, Range{1}, rows.reshape(200));
    CHECK_THAT(message_of<KernelError>([&] { device().synchronize(); }),
               contains("index 7") && contains("skipped because of it: 'follow'"));
}

TEST_CASE("a kernel unloads the variants that it has not used for long", "[cuda]") {
    const Setting no_cache("LATHE_CACHE", "0");
    const Kernel kernel{"k(a, n)", [](Span<int> a, Constant<int> n) { a[0] = n; }};
    Buffer<int> a{device(), 1};
    const auto unloads_after = [&](int value) {
        const Setting noted("LATHE_SIM_CALLS", "");
        device().launch(kernel, Range{1}, a, value);
        CHECK(a.to_vector()[0] == value);
        const char* calls = std::getenv("LATHE_SIM_CALLS");
        return calls && std::string_view(calls).find("cuModuleUnload") != std::string_view::npos;
    };
    int unloads = 0;
    for (int value = 0; value < 140; ++value) unloads += unloads_after(value);
    CHECK(unloads == 140 - 128);
    CHECK_FALSE(unloads_after(100));
    CHECK(unloads_after(0));
}

TEST_CASE("a small result takes no copy, no allocation and one wait", "[cuda][level_zero]") {
    const Buffer a{device(), std::vector{3, 9, 4}};
    Buffer<int> kept{device(), 3};
    CHECK(warm_calls([&] { CHECK(sum(a) == 16); }) == Calls{.launches = 1, .waits = 1});
    CHECK(warm_calls([&] { CHECK(argmax(a) == 1); }) == Calls{.launches = 1, .waits = 1});
    CHECK(warm_calls([&] { CHECK(copy_if(a, kept, a > 3) == 2); }) == Calls{.launches = 1, .waits = 1});
}

TEST_CASE("a small read takes one pinned copy and one wait, and gives nothing after a failure",
          "[cuda][level_zero]") {
    const Kernel kernel = follow();
    Buffer a{device(), std::vector{0, 5}};
    CHECK(warm_calls([&] {
        device().launch(kernel, Range{1}, a);
        CHECK(a.to_vector() == std::vector{0, 0});
    }) == Calls{.launches = 1, .waits = 1, .copies = 1});
    a.copy_from({7, 0});
    device().launch(kernel, Range{1}, a);
    std::vector untouched{1, 2};
    CHECK_THROWS_AS(a.copy_to(untouched), KernelError);
    CHECK(untouched == std::vector{1, 2});
}

TEST_CASE("threads each get their own small results", "[cuda][level_zero]") {
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int t = 0; t < 4; ++t)
        threads.emplace_back([&, t] {
            for (int round = 0; round < 20; ++round) {
                const std::vector values{1000 * t, round};
                const Buffer a{device(), values};
                wrong += sum(a) != 1000 * t + round || a.to_vector() != values;
            }
        });
    threads.clear();
    CHECK(wrong == 0);
}
