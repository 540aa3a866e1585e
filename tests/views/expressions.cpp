// Expressions that broadcast, that overlap what they write, and that have rank 0.
#include "chains.hpp"
#include "support/calls.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

/// These extents, with 1 in place of some, and of all that an operand of this rank lacks.
Triple random_narrowing(Dice& dice, Triple extents, int rank) {
    for (int axis = 0; axis < 3; ++axis)
        if (axis < 3 - rank || dice.between(0, 2) == 0) extents[axis] = 1;
    return extents;
}

} // namespace

TEST_CASE("operands of any rank and layout broadcast by NumPy's rule") {
    constexpr Index side = 40;
    Mirrored from{{side, side, side}};
    for (int seed = 0; seed < rounds(4); ++seed) {
        Dice dice{seed};
        // Short axes are joined, and long ones that the operands lay out differently go through tiles.
        const auto extent = [&] { return seed % 2 == 0 ? dice.between(1, 9) : dice.between(30, side); };
        const Triple extents{dice.between(1, 4), extent(), extent()};
        const auto chains = tabulate(
            4, [&](int rank) { return random_chain_to(dice, side, random_narrowing(dice, extents, rank)); });
        const Chain written = random_chain_to(dice, side, extents);
        CAPTURE(seed, extents);
        Mirrored to{{side, side, side}};
        to.view(written) = from.view(chains[3]) * from.view(chains[1]).row(0).row(0) -
                           from.view(chains[2]).row(0) * from.view(chains[0]).row(0).row(0).pick(0, 0);
        const auto v = tabulate(4, [&](int rank) {
            return from.whole.after(chains[rank]).broadcast(extents).read(from.expected);
        });
        to.whole.after(written).write(to.expected, tabulate(std::ssize(v[0]), [&](int i) {
            // It wraps, as in a kernel.
            return static_cast<int>(Index{v[3][i]} * v[1][i] - Index{v[2][i]} * v[0][i]);
        }));
        REQUIRE(to.buffer.to_vector() == to.expected);
    }
}

TEST_CASE("five axes broadcast, where no two can be joined") {
    const Buffer got = 100 * numbered(2, 1, 5, 1, 3) + numbered(3, 1, 7, 1);
    CHECK(got.to_vector() == tabulate(Index{2} * 3 * 5 * 7 * 3, [](int i) {
        return 100 * (1 + i / 315 * 15 + i / 21 % 5 * 3 + i % 3) + 1 + i / 105 % 3 * 7 + i / 3 % 7;
    }));
}

TEST_CASE("a new buffer takes the broadcast shape, and assignment broadcasts its right side") {
    const auto column = numbered(2, 1);
    const auto row = numbered(3);
    Buffer table = 10 * column + row;
    REQUIRE(std::pair{table.extent(0), table.extent(1)} == std::pair<Index, Index>{2, 3});
    CHECK(table.to_vector() == std::vector{11, 12, 13, 21, 22, 23});
    table = row;
    CHECK(table.to_vector() == std::vector{1, 2, 3, 1, 2, 3});
    table = column;
    CHECK(table.to_vector() == std::vector{1, 1, 1, 2, 2, 2});
    CHECK(row.broadcast_to(2, 3).to_vector() == std::vector{1, 2, 3, 1, 2, 3});
    CHECK(sum(column * row) == 18);

    Buffer none = 10 * Buffer<int, 2>{device(), {0, 1}} + row;
    CHECK(std::pair{none.extent(0), none.extent(1)} == std::pair<Index, Index>{0, 3});
}

TEST_CASE("element_index counts in the order of the view that is written") {
    Buffer<int, 2> m{device(), {2, 3}};
    m.transposed() = cast<int>(element_index) + 10 * numbered(2);
    CHECK(m.to_vector() == std::vector{10, 12, 14, 21, 23, 25});
}

TEST_CASE("an assignment reads all of an overlapping view before it writes") {
    constexpr Index side = 6;
    for (int seed = 0; seed < rounds(6); ++seed) {
        Dice dice{seed};
        const Triple extents{dice.between(2, side), dice.between(3, side), dice.between(3, side)};
        const Chain written = random_chain_to(dice, side, extents);
        const Chain read =
            random_chain_to(dice, side, seed % 3 == 2 ? random_narrowing(dice, extents, 3) : extents);
        CAPTURE(seed, text_of(written), text_of(read));
        Mirrored memory{{side, side, side}};
        const Model model = memory.whole.after(written);
        std::vector<int> values = memory.whole.after(read).broadcast(extents).read(memory.expected);
        if (seed % 2 == 0) {
            memory.view(written) = memory.view(read);
        } else {
            memory.view(written) += 1000 * memory.view(read);
            for (std::size_t i = 0; i < values.size(); ++i)
                values[i] = memory.expected[model.places[i]] + 1000 * values[i];
        }
        model.write(memory.expected, values);
        REQUIRE(memory.buffer.to_vector() == memory.expected);
    }
}

TEST_CASE("a matrix can be transposed, flipped, shifted and interleaved onto itself") {
    constexpr int n = 68;
    auto m = numbered(n, n);
    // Each element should be the one that was at `source(row, column)`.
    const auto came_from = [&](const std::function<int(int, int)>& source) {
        return m.to_vector() == tabulate(m.extent(0) * n, [&](int i) { return 1 + source(i / n, i % n); });
    };
    SECTION("transposed") {
        m = m.transposed();
        CHECK(came_from([](int r, int c) { return c * n + r; }));
    }
    SECTION("flipped") {
        Stream{device()}.copy(m, m.flipped(0));
        CHECK(came_from([](int r, int c) { return (n - 1 - r) * n + c; }));
    }
    SECTION("shifted") {
        m.slice(1, 1, n) = m.slice(1, 0, n - 1);
        CHECK(came_from([](int r, int c) { return r * n + std::max(c - 1, 0); }));
    }
    SECTION("spread from the same first element") {
        m.slice(1, 0, n, 2) = m.slice(1, 0, n / 2);
        CHECK(came_from([](int r, int c) { return r * n + (c % 2 == 0 ? c / 2 : c); }));
    }
    SECTION("even and odd columns exchanged") {
        auto even = m.slice(1, 0, n, 2);
        auto odd = m.slice(1, 1, n, 2);
        outputs(even, odd) = std::tuple{odd + 0, even + 0};
        CHECK(came_from([](int r, int c) { return r * n + (c ^ 1); }));
    }
    SECTION("less its own first row") {
        m -= m.row(0);
        CHECK(came_from([](int r, int) { return r * n - 1; }));
    }
}

TEST_CASE("disjoint columns of one matrix need no copy", "[.][stand-in]") {
    auto m = numbered(50, 4);
    const auto doubled = [&](BufferView<int> to, const BufferView<int>& from) {
        return warm_calls([&] { to = 2 * from; });
    };
    CHECK(doubled(m.column(0), m.column(1)) == Calls{.launches = 1});
    CHECK(doubled(m.column(0), m.column(0)) == Calls{.launches = 1});
    CHECK(doubled(m.column(0), m.column(3).flipped(0)) == Calls{.launches = 1});
    const Calls overlapping = doubled(m.column(0), m.column(0).flipped(0));
    CHECK(overlapping.launches + overlapping.copies == 2);
}

TEST_CASE("a buffer of rank 0 holds one value, on the host and in kernels") {
    Buffer<float, 0> s{device()};
    CHECK(s.size() == 1);
    CHECK(s.value() == 0);
    s.copy_from({2.5f});
    const Kernel grow{"grow(s, by)", [](Span<float, 0> total, Span<const float, 0> by) { total() += by(); }};
    Buffer x{device(), std::vector{1.f, 2.f, 4.f}};
    device().launch(grow, Range{s}, s, x.pick(0, 2));
    CHECK(s.to_vector() == std::vector{6.5f});
    x.pick(0, 0) = s;
    CHECK(x.to_vector() == std::vector{6.5f, 2.f, 4.f});
    CHECK(s.with_axis(0).extent(0) == 1);

    // The divisor is one of the elements that are written.
    x /= x.pick(0, 1);
    CHECK(x.to_vector() == std::vector{3.25f, 1.f, 2.f});
}

TEST_CASE("reductions stay on the device, and feed the expressions that read them") {
    const std::vector<float> values =
        tabulate(Index{5} * 700, [](int i) { return static_cast<float>(i * 7 % 13); });
    Buffer<float, 2> x{device(), {5, 700}, values};
    const float total = std::accumulate(values.begin(), values.end(), 0.f);
    const Buffer<float, 0> kept = sum(x, all_axes);
    const Buffer y = x - max(x, all_axes);
    CHECK(kept.value() == total);
    CHECK(y.to_vector() == tabulate(std::ssize(values), [&](int i) { return values[i] - 12; }));
    CHECK(sum(x.slice(0, 0, 0), all_axes).value() == 0);

    x = x - sum(x, Axis{1}).with_axis(1);
    CHECK(x.to_vector() == tabulate(std::ssize(values), [&](int i) {
        const auto row = values.begin() + Index{i} / 700 * 700;
        return values[i] - std::accumulate(row, row + 700, 0.f);
    }));
    CHECK(kept.value() == total);
}

TEMPLATE_TEST_CASE("a float scales a 16-bit buffer in place", "[fp16]", Half, BFloat16) {
    Buffer y{device(), std::vector{TestType(3.f), TestType(-5.f)}};
    y *= 0.5f;
    const std::vector<TestType> got = y.to_vector();
    CHECK(std::vector<float>(got.begin(), got.end()) == std::vector{1.5f, -2.5f});
}
