// Reductions and histograms.
#include "algorithms/data.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("whole reductions agree with the standard library") {
    for (const int n : sizes) {
        INFO(n);
        const std::vector<std::int8_t> bytes = random<std::int8_t>(n, -100, 127);
        const std::vector<float> floats = random<float>(n, -20, 20);
        const Buffer b{device(), bytes};
        const Buffer f{device(), floats};
        CHECK(sum(b) == std::accumulate(bytes.begin(), bytes.end(), Index{0}));
        CHECK(sum(f * f) == std::inner_product(floats.begin(), floats.end(), floats.begin(), 0.f));
        CHECK(reduce(b, std::int8_t{5}, std::bit_xor<>{}) ==
              std::accumulate(bytes.begin(), bytes.end(), 5, std::bit_xor<>{}));
        if (n == 0) {
            CHECK_THAT(message_of<Error>([&] { min(f); }), contains("no elements"));
            continue;
        }
        CHECK(min(f) == std::ranges::min(floats));
        CHECK(argmax(f) == std::ranges::max_element(floats) - floats.begin());
    }
}

TEST_CASE("structs reduce") {
    const Buffer points{device(), std::vector(300, Vec{1.f, 2.f, 3.f})};
    CHECK(sum(points) == Vec{300.f, 600.f, 900.f});
}

TEST_CASE("reductions along each axis") {
    for (const std::array<int, 3> e :
         {std::array{3, 70, 5}, {2, 3, 300}, {0, 2, 2}, {2, 1301, 3}, {17, 2, 1028}, {130, 33, 1}}) {
        const std::vector<int> values = random<int>(Index{e[0]} * e[1] * e[2], -50, 50);
        const Buffer<int, 3> cube{device(), {e[0], e[1], e[2]}, values};
        for (int axis = 0; axis < 3; ++axis) {
            const int inner = axis == 0 ? e[1] * e[2] : axis == 1 ? e[2] : 1;
            const auto along = [&](auto f) {
                return tabulate(Index{e[(axis + 1) % 3]} * e[(axis + 2) % 3], [&](int n) -> Index {
                    return f(tabulate(e[axis], [&](int i) {
                        return values[(n / inner * e[axis] + i) * inner + n % inner];
                    }));
                });
            };
            CHECK(sum(cube, Axis{axis}).to_vector() ==
                  along([](const auto& line) { return std::accumulate(line.begin(), line.end(), 0); }));
            if (e[axis] > 0)
                CHECK(argmin(cube, Axis{axis}).to_vector() ==
                      along([](const auto& line) { return std::ranges::min_element(line) - line.begin(); }));
        }
        CHECK_THAT(message_of<Error>([&] { sum(cube, Axis{3}); }), contains("no extent 3"));
    }
}

TEST_CASE("long floating-point sums are accurate, and the same each time", "[long]") {
    constexpr int n = 1 << 26;
    Buffer<float> x{device(), n};
    fill(x, 0.1f);
    CHECK(std::abs(sum(x) / (n * double{0.1f}) - 1) < 3e-6);
    CHECK(std::abs(sum(x.reshape(n / 2, 2), Axis{0}).to_vector()[1] / (n / 2 * double{0.1f}) - 1) < 3e-6);
    inclusive_scan(x, x);
    CHECK(std::abs(x.subspan(n - 1, 1).to_vector()[0] / (n * double{0.1f}) - 1) < 5e-6);
    x = sin(x);
    const float first = sum(x);
    for (int run = 0; run < 3; ++run) CHECK(sum(x) == first);
}

TEST_CASE("histograms count what lies in their bins") {
    for (const int n : sizes)
        for (const int bins : {7, 9000, 70'000}) {
            const std::vector<int> values = random<int>(n, -2, bins + 1);
            std::vector<unsigned> expected(bins);
            for (const int value : values)
                if (value >= 0 && value < bins) ++expected[value];
            Buffer counts{device(), std::vector(bins, 99U)};
            histogram(Buffer{device(), values}, counts);
            CHECK(counts.to_vector() == expected);
        }
    const Buffer values{device(), std::vector{-1.f, 0.f, 0.24f, 0.25f, 0.99999994f, 1.f, NAN}};
    Buffer<int> counts{device(), 4};
    histogram(values, counts, 0.f, 1.f);
    CHECK(counts.to_vector() == std::vector{2, 1, 0, 1});
    CHECK_THAT(message_of<Error>([&] { histogram(values, counts, 1.f, 1.f); }), contains("must rise"));
}

TEST_CASE("a value on an edge is counted in the bin above it") {
    for (const auto& [bins, width] : {std::pair{6001, 1.f}, {4099, 3.f}, {10, 7.f}}) {
        Buffer<float> edges{device(), bins};
        Buffer<int> counts{device(), bins};
        iota(edges, 0, width);
        histogram(edges, counts, 0.f, width * static_cast<float>(bins));
        CHECK(counts.to_vector() == std::vector(bins, 1));
    }
}

TEST_CASE("a reduction is assigned to a buffer's own elements") {
    const Buffer<float, 2> m{device(), {2, 2}, {1.f, 2.f, 3.f, 4.f}};
    Buffer z = sum(m, Axis{0});
    const auto view = z.subspan(0, 2);
    z = sum(m, Axis{1});
    CHECK(view.to_vector() == std::vector{3.f, 7.f});
    auto least = min(m, Axis{0}), most = max(m, Axis{0});
    std::swap(least, most);
    CHECK(least.to_vector() == std::vector{3.f, 4.f});
    CHECK(most.to_vector() == std::vector{1.f, 2.f});
}
