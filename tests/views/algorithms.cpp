// Every algorithm on strided inputs and outputs, against plain loops.
#include "chains.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

// More than one tile of any algorithm.
constexpr int rows = 37;
constexpr int columns = 61;
constexpr int count = rows * columns;

std::vector<int> random_numbers(int seed, Index size, int low, int high) {
    Dice dice{seed};
    return tabulate(size, [&](int) { return dice.between(low, high); });
}

/// A matrix that is transposed, stepped and flipped, in a buffer whose other elements are a mark.
template <ScalarElement T = int>
struct Scattered {
    static constexpr T mark = 77;

    explicit Scattered(const std::vector<int>& values, int height = rows, int width = columns)
        : whole{device(), {width + 2, 2 * height}, spread(values, height, width)},
          view{whole.slice(0, 1, width + 1).slice(1, 1, 2 * height, 2).transposed().flipped(0)} {}

    /// Whether the view has these values, and nothing else was written.
    [[nodiscard]] bool holds(const std::vector<int>& values) const {
        return whole.to_vector() == spread(values, view.extent(0), view.extent(1));
    }

    static std::vector<T> spread(const std::vector<int>& values, Index height, Index width) {
        std::vector<T> all(static_cast<std::size_t>((width + 2) * 2 * height), mark);
        for (Index i = 0; i < std::ssize(values); ++i)
            all[(i % width + 2) * 2 * height - 1 - 2 * (i / width)] = static_cast<T>(values[i]);
        return all;
    }

    Buffer<T, 2> whole;
    BufferView<T, 2> view;
};

std::vector<int> product_of(const std::vector<int>& a, const std::vector<int>& b, int inner, int width) {
    return tabulate(std::ssize(a) / inner * width, [&](int i) {
        int total = 0;
        for (int k = 0; k < inner; ++k) total += a[i / width * inner + k] * b[k * width + i % width];
        return total;
    });
}

} // namespace

TEST_CASE("reductions read a strided view in its own order") {
    std::vector<int> values = random_numbers(1, count, -50, 50);
    // In memory, the second of these comes first.
    values[70] = 99;
    values[count - columns] = 99;
    const Scattered in{values};
    CHECK(argmax(in.view) == 70);
    CHECK(reduce(in.view, 0, [](Var<int> a, Var<int> b) { return a ^ b; }) ==
          std::accumulate(values.begin(), values.end(), 0, std::bit_xor{}));

    std::vector<int> least(columns, 99);
    for (int i = 0; i < count; ++i) least[i % columns] = std::min(least[i % columns], values[i]);
    CHECK(min(in.view, Axis{0}).to_vector() == least);
}

TEST_CASE("reductions of a chain of views, along any axis or all, give a tie to the first") {
    for (int seed = 0; seed < rounds(2); ++seed) {
        Dice dice{seed};
        constexpr Triple sides{5, 23, 140};
        const std::array order = dice.permutation();
        const Triple extents{sides[order[0]], sides[order[1]], sides[order[2]]};
        const std::vector<int> memory = random_numbers(seed, sides[0] * sides[1] * sides[2], 0, 40);
        Buffer<int, 3> buffer{device(), {extents[0], extents[1], extents[2]}, memory};
        const Chain chain = random_chain(dice, extents);
        const int axis = dice.between(0, 2);
        CAPTURE(seed, extents, text_of(chain), axis);
        const Box view = viewed<Box>(buffer, chain);
        const Model model = Model::dense(extents).after(chain);
        const std::vector<int> values = model.read(memory);
        REQUIRE(sum(view) == std::accumulate(values.begin(), values.end(), 0));
        REQUIRE(argmax(view) == std::ranges::max_element(values) - values.begin());

        std::vector<Index> totals;
        std::vector<Index> places;
        for (Triple at : indices_of(model.along(axis, 0, 1, 1).extents)) {
            std::vector<int> line;
            for (; at[axis] < model.extents[axis]; ++at[axis]) line.push_back(memory[model.place(at)]);
            totals.push_back(std::accumulate(line.begin(), line.end(), 0));
            places.push_back(std::ranges::max_element(line) - line.begin());
        }
        REQUIRE(sum(view, Axis{axis}).to_vector() == totals);
        REQUIRE(argmax(view, Axis{axis}).to_vector() == places);
    }
}

TEST_CASE("scans read and write strided views, and may overlap") {
    const std::vector<int> values = random_numbers(2, count, -50, 50);
    Scattered in{values};
    Scattered out{{}};
    std::vector<int> expected(count);
    inclusive_scan(in.view, out.view);
    std::inclusive_scan(values.begin(), values.end(), expected.begin());
    CHECK(out.holds(expected));

    exclusive_scan(in.view.flipped(0).flipped(1), in.view, 5);
    std::exclusive_scan(values.rbegin(), values.rend(), expected.begin(), 5);
    CHECK(in.holds(expected));
}

TEST_CASE("copy_if keeps the order of a strided view, and leaves the rest of its output") {
    const std::vector<int> values = random_numbers(3, count, -50, 50);
    const Scattered in{values};
    Scattered out{{}, count, 1};
    std::vector<int> expected;
    std::ranges::copy_if(values, std::back_inserter(expected), [](int v) { return v > 0; });
    CHECK(copy_if(in.view, out.view.column(0), in.view > 0) == expected.size());
    CHECK(out.holds(expected));
}

TEST_CASE("sort takes its keys and values from two columns of one matrix") {
    const std::vector<int> keys = random_numbers(4, count, -50, 50);
    std::vector<int> order = counting(count, 0);
    const auto pairs = [&] {
        return tabulate(Index{2} * count,
                        [&](int i) { return i % 2 == 0 ? keys[order[i / 2]] : order[i / 2]; });
    };
    Buffer<int, 2> table{device(), {count, 2}, pairs()};
    sort(table.column(0), table.column(1));
    std::ranges::stable_sort(order, {}, [&](int i) { return keys[i]; });
    CHECK(table.to_vector() == pairs());
}

TEST_CASE("histogram, fill and iota write strided views") {
    const std::vector<int> bins = random_numbers(5, count, 0, 24);
    Scattered counts{{}, 20, 1};
    histogram(Scattered{bins}.view, counts.view.column(0));
    CHECK(
        counts.holds(tabulate(20, [&](int bin) { return static_cast<int>(std::ranges::count(bins, bin)); })));

    Scattered out{{}};
    fill(out.view, 3);
    CHECK(out.holds(std::vector(count, 3)));
    iota(out.view, 4);
    CHECK(out.holds(counting(count, 4)));
}

TEST_CASE("gather, scatter and transpose move elements between strided views") {
    const std::vector<int> values = random_numbers(6, count, -50, 50);
    const std::vector<int> places = tabulate(count, [](int i) { return i * 100 % count; });
    const Scattered line{values, count, 1};
    const Scattered indices{places};
    Scattered gathered{{}};
    gather(line.view.column(0), indices.view, gathered.view);
    const std::vector<int> moved = tabulate(count, [&](int i) { return values[places[i]]; });
    CHECK(gathered.holds(moved));

    Scattered back{{}, count, 1};
    scatter(gathered.view, indices.view, back.view.column(0));
    CHECK(back.holds(values));

    Scattered turned{{}, columns, rows};
    transpose(gathered.view, turned.view);
    CHECK(turned.holds(tabulate(count, [&](int i) { return moved[i % rows * columns + i / rows]; })));
}

TEST_CASE("matmul takes strided operands, result and extras") {
    constexpr int height = 19;
    constexpr int inner = 21;
    constexpr int width = 35;
    const std::vector<int> a = random_numbers(7, Index{height} * inner, -4, 4);
    const std::vector<int> b = random_numbers(8, Index{inner} * width, -4, 4);
    const Scattered<float> left{a, height, inner};
    const Scattered<float> right{b, inner, width};
    Scattered<float> out{{}, height, width};
    matmul(left.view, right.view, out.view,
           [](auto total, auto, auto column, auto bias) { return total + bias[column]; }, right.view.row(0));
    const std::vector<int> product = product_of(a, b, inner, width);
    CHECK(out.holds(tabulate(std::ssize(product), [&](int i) { return product[i] + b[i % width]; })));
}

TEST_CASE("matmul of 16-bit elements takes a transposed operand") {
    constexpr int side = 24;
    const std::vector<int> a = random_numbers(9, Index{side} * side, -4, 4);
    const auto narrow = tabulate(std::ssize(a), [&](int i) { return BFloat16(static_cast<float>(a[i])); });
    const Buffer<BFloat16, 2> m{device(), {side, side}, narrow};
    Buffer<float, 2> out{device(), {side, side}};
    matmul(m, m.transposed(), out);
    const auto turned = tabulate(std::ssize(a), [&](int i) { return a[i % side * side + i / side]; });
    const std::vector<int> product = product_of(a, turned, side, side);
    CHECK(out.to_vector() == std::vector<float>(product.begin(), product.end()));
}
