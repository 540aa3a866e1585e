// Kernels that are long enough for the compiler to take its cheaper ways.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("hundreds of branches, loops and checks give the host's results", "[cpu][huge]") {
    constexpr int steps = 300;
    constexpr int items = 70;
    const Kernel chain{"chain(a, out)", [](Span<const unsigned> a, Span<unsigned> out) {
        const Value<unsigned> first = a[global_id()];
        Var x = first;
        for ([[maybe_unused]] auto round : range(a[0]))
            for (unsigned step = 0; step < steps; ++step) {
                if_((x >> step % 7 & 1) == 0, [&] { x += a[x % items + step / (steps - 1) * first]; });
                if (step % 50 == 0)
                    for (auto k : range(x % 4)) x = x * 3 + k;
            }
        out[global_id()] = x ^ first;
    }};
    const auto a = tabulate(Index{3} * items, [](int i) { return i % items + 2U; });
    Buffer<unsigned> out{device(), items};
    device().launch(chain, Range{items}, upload(a), out);
    CHECK(out.to_vector() == tabulate(items, [&](int i) {
        unsigned x = a[i];
        for (unsigned n = 0; n < 2 * steps; ++n) {
            const unsigned step = n % steps;
            if ((x >> step % 7 & 1) == 0) x += a[x % items + step / (steps - 1) * a[i]];
            for (unsigned k = 0, end = step % 50 == 0 ? x % 4 : 0; k < end; ++k) x = x * 3 + k;
        }
        return x ^ a[i];
    }));
    device().launch(chain, Range{items}, upload(a).subspan(0, items), out);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("'a'"));
}

TEST_CASE("a long run of gathers is summed, and checked to its end") {
    constexpr int count = 70;
    const Kernel gathers{"gathers(places, a, out)",
                         [](Span<const int> places, Span<const int> a, Span<int> out) {
        Var<int> total;
        for (int n = 0; n < count; ++n) total += a[places[n + places[0]]];
        out[0] = total;
    }};
    const Buffer a{device(), tabulate(count, [](int n) { return n; })};
    Buffer<int> out{device(), 1};
    device().launch(gathers, Range{1}, a, a, out);
    CHECK(out.to_vector()[0] == count * (count - 1) / 2);
    device().launch(gathers, Range{1}, a, a.subspan(0, count - 1), out);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("index 69"));
}

TEST_CASE("large tables hold all their bytes") {
    const auto bytes = tabulate(20001, [](int i) { return static_cast<std::uint8_t>(i * 37 + i / 256); });
    const auto floats = tabulate(5001, [](int i) { return static_cast<float>(i) * 3; });
    const auto look_up = [&](auto i) { return table(floats)[i / 4] + table(bytes)[i]; };
    const std::vector places{0, 7, 8, 12345, 19999, 20000};
    CHECK(map<float>(look_up, places) ==
          tabulate(6, [&](int n) { return floats[places[n] / 4] + static_cast<float>(bytes[places[n]]); }));
}
