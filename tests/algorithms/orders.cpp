// Scans, copy_if and sorts, and sizes past 2^31.
#include "algorithms/data.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("scans agree with the standard library, in order") {
    for (const int n : sizes) {
        INFO(n);
        std::vector<Affine> maps = random_maps(n);
        Buffer m{device(), maps};
        inclusive_scan(m, m, then);
        std::inclusive_scan(maps.begin(), maps.end(), maps.begin(), then);
        CHECK(m.to_vector() == maps);

        const std::vector<std::uint8_t> bytes = random<std::uint8_t>(n, 0, 255);
        std::vector<Index> expected(n);
        std::exclusive_scan(bytes.begin(), bytes.end(), expected.begin(), Index{10});
        Buffer<Index> sums{device(), n};
        exclusive_scan(Buffer{device(), bytes}, sums, 10);
        CHECK(sums.to_vector() == expected);
    }
}

namespace composition {

struct Map {
    Affine affine;
};
LATHE_STRUCT(Map, affine);

Var<Map> operator+(const Var<Map>& first, const Var<Map>& second) {
    return Var<Map>{then(first.affine, second.affine)};
}

} // namespace composition

TEST_CASE("a struct's own + need not be commutative") {
    std::vector<Affine> maps = random_maps(17'000);
    Buffer m{device(), maps};
    inclusive_scan(m.as<composition::Map>(), m.as<composition::Map>());
    std::inclusive_scan(maps.begin(), maps.end(), maps.begin(), then);
    CHECK(m.to_vector() == maps);
}

TEST_CASE("copy_if keeps the order, also in place") {
    for (const int n : sizes) {
        std::vector<int> values = random<int>(n, 0, 9);
        Buffer x{device(), values};
        const std::size_t kept = copy_if(x, x, x > 6);
        std::erase_if(values, [](int value) { return value <= 6; });
        CHECK(x.subspan(0, kept).to_vector() == values);
    }
    Buffer<int> two{device(), 2};
    const Buffer five{device(), std::vector{1, 2, 3, 4, 5}};
    CHECK_THAT(message_of<Error>([&] { copy_if(five, two, [](auto x) { return x % 2 == 1; }); }),
               contains("keeps 3") && contains("holds 2"));
    CHECK(two.to_vector() == std::vector{1, 3});
}

TEST_CASE("pairs sort stably") {
    for (const int n : sizes) {
        const std::vector<std::int16_t> keys = random<std::int16_t>(n, -300, 300);
        const std::vector<Affine> maps = random_maps(n);
        const SortOrder order = n == 257 ? SortOrder::descending : SortOrder::ascending;
        std::vector<int> places = tabulate(n, [](int i) { return i; });
        std::ranges::stable_sort(places, {},
                                 [&](int i) { return order == SortOrder::ascending ? keys[i] : -keys[i]; });
        Buffer k{device(), keys};
        Buffer v{device(), maps};
        sort(k, v, order);
        CHECK(k.to_vector() == tabulate(n, [&](int i) { return keys[places[i]]; }));
        CHECK(v.to_vector() == tabulate(n, [&](int i) { return maps[places[i]]; }));
    }
}

TEST_CASE("keys of each width sort") {
    const auto check = []<ScalarElement K>(std::vector<K> keys) {
        Buffer k{device(), keys};
        sort(k);
        std::ranges::sort(keys);
        CHECK(k.to_vector() == keys);
    };
    check(random<std::uint8_t>(100, 0, 255));
    check(random<std::int64_t>(1100, INT64_MIN, INT64_MAX));

    Buffer floats{device(), std::vector{-NAN, 2.f, 0.f, -INFINITY, -0.f, -1e-40f, -3.f, INFINITY}};
    sort(floats);
    CHECK(std::ranges::equal(floats.to_vector(),
                             std::vector{-INFINITY, -3.f, -1e-40f, 0.f, -0.f, 2.f, INFINITY, -NAN}, {},
                             std::bit_cast<unsigned, float>, std::bit_cast<unsigned, float>));
}

TEST_CASE("floats sort downwards, and large values follow their keys") {
    using Wide = std::array<Index, 3>;
    std::vector<float> keys = random<float>(9000, -1000, 1000);
    keys[5] = keys[8999] = -INFINITY;
    keys[77] = INFINITY;
    std::vector<int> places = tabulate(9000, [](int i) { return i; });
    std::ranges::stable_sort(places, std::greater{}, [&](int i) { return keys[i]; });
    Buffer k{device(), keys};
    Buffer v{device(), tabulate(9000, [](int i) { return Wide{i, -i, 1}; })};
    sort(k, v, SortOrder::descending);
    CHECK(k.to_vector() == tabulate(9000, [&](int i) { return keys[places[i]]; }));
    CHECK(v.to_vector() == tabulate(9000, [&](int i) { return Wide{places[i], -places[i], 1}; }));
}

TEST_CASE("sizes past 2^31 work", "[huge]") {
    constexpr Index n = (Index{1} << 31) + 77;
    Buffer<std::uint8_t> x{device(), n};
    const auto last = [&] { return x.subspan(n - 1, 1).to_vector()[0]; };
    x = cast<std::uint8_t>(select(element_index == n - 5, 9, 1));
    CHECK(sum(x) == n + 8);
    CHECK(argmax(x) == n - 5);
    inclusive_scan(x, x);
    CHECK(last() == (n + 8) % 256);

    Buffer<Index> before{device(), 256};
    histogram(x, before);
    CHECK(sum(before) == n);
    sort(x);
    CHECK(last() == 255);
    CHECK(sum(x.subspan(0, n - 1) > x.subspan(1, n - 1)) == 0);
    Buffer<Index> found{device(), 1};
    CHECK(copy_if(element_index, found, x == 255 && element_index == n - 1) == 1);
    CHECK(found.to_vector()[0] == n - 1);
}
