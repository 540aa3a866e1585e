// Integer arguments that stay the same are compiled in, on NVIDIA's stand-in.
#include "support/kernels.hpp"
#include "targets/launched.hpp"

#include <chrono>
#include <thread>

using namespace lathe;
using namespace lathe::test;

namespace {

auto scaled() {
    return Kernel{"scaled(out, factor, step)", [](Span<int> out, Var<int> factor, Var<int> step) {
        out[global_id()] = cast<int>(global_id()) * factor + step;
    }};
}

int modules_with(const Dump& dump, const std::string& text) {
    return static_cast<int>(
        std::ranges::count_if(dump.modules(), [&](const std::string& ptx) { return count(ptx, text) > 0; }));
}

/// Repeats `work` until a module with this text has been compiled, and then some more, which can use it.
template <std::invocable Work>
void repeat_until_compiled(const Dump& dump, const std::string& text, Work work) {
    constexpr int patience = 20'000;
    for (int tries = 0; tries < patience && modules_with(dump, text) == 0; ++tries) {
        work();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    for (int more = 0; more < 200; ++more) {
        work();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

} // namespace

TEST_CASE("a hot kernel gets the scalars that stay the same, and not those that change", "[.hot]") {
    const Dump dump;
    const Kernel kernel = scaled();
    Buffer<int> out{device(), 3};
    int step = 0;
    const auto launch = [&](int factor) {
        device().launch(kernel, Range{3}, out, factor, ++step);
        REQUIRE(out.to_vector() == std::vector{step, factor + step, 2 * factor + step});
    };
    for (int cold = 0; cold < 20; ++cold) launch(77001);
    CHECK(dump.modules().size() == 1);
    repeat_until_compiled(dump, "77001", [&] { launch(77001); });
    CHECK(modules_with(dump, "77001") == 1);
    CHECK(dump.modules().size() == 2);
    launch(5);
}

TEST_CASE("a hot graph gets its integers compiled in", "[.hot]") {
    const Dump dump;
    Buffer<int> out{device(), 3};
    Graph graph{device()};
    graph.launch(scaled(), Range{3}, out, 88001, 1);
    repeat_until_compiled(dump, "88001", [&] {
        graph.replay();
        REQUIRE(out.to_vector() == std::vector{1, 88002, 176003});
    });
    CHECK(modules_with(dump, "88001") == 1);
}

TEST_CASE("specialised forms are bounded, and can be turned off", "[.hot]") {
    for (const auto& [setting, modules] : {std::pair{"now", 5U}, {"0", 1U}}) {
        const Setting specialising("LATHE_SPECIALISE", setting);
        const Dump dump;
        const Kernel kernel = scaled();
        Buffer<int> out{device(), 3};
        for (int launch = 0; launch < 80; ++launch) {
            const int factor = std::max(launch - 60, 0);
            device().launch(kernel, Range{3}, out, factor, 1);
            REQUIRE(out.to_vector() == std::vector{1, factor + 1, 2 * factor + 1});
        }
        CHECK(dump.modules().size() == modules);
    }
    const Setting wrong("LATHE_SPECIALISE", "soon");
    CHECK_THAT(message_of<Error>([] { scaled(); }), contains("LATHE_SPECIALISE") && contains("now"));
}

TEST_CASE("compiling a size in changes no bit", "[.hot]") {
    const auto result = [](const char* setting, bool with_function) {
        const Setting specialising("LATHE_SPECIALISE", setting);
        const Dump dump;
        const Kernel kernel{"k(out, n)", [&](Span<float> out, Var<int> n) {
            const auto x = 1 + 0x1p-12f * cast<float>(n);
            out[0] = x * x + out[0];
            if (with_function) out[1] = rsqrt(x);
        }};
        Buffer out = upload(std::vector{-1.f, 0.f});
        device().launch(kernel, Range{1}, out, 1);
        return std::pair{out.to_vector(), dump.modules().size()};
    };
    CHECK(result("0", false) == std::pair{std::vector{0x1p-11f + 0x1p-24f, 0.f}, std::size_t{1}});
    CHECK(result("now", false) == std::pair{std::vector{0x1p-11f + 0x1p-24f, 0.f}, std::size_t{2}});
    // A compiler would fold the function in its own way, so the general code stays.
    CHECK(result("now", true) == result("0", true));
}

TEST_CASE("a kernel may be dropped while it is being specialised", "[.hot]") {
    for (int factor = 0; factor < 5; ++factor) {
        const Kernel kernel = scaled();
        Buffer<int> out{device(), 2};
        for (int launch = 0; launch < 33; ++launch) device().launch(kernel, Range{2}, out, factor, 0);
        CHECK(out.to_vector() == std::vector{0, factor});
    }
}
