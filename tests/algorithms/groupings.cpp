// Algorithms along an axis, and over runs and segments, against plain loops.
#include "algorithms/data.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

/// An axis, and the extents before it and after it.
struct Lines {
    int outer, length, inner;

    [[nodiscard]] int size() const { return outer * length * inner; }

    /// Calls `use` with the row-major numbers of each line.
    void for_each(const std::function<void(const std::vector<int>&)>& use) const {
        for (int line = 0; line < outer * inner; ++line)
            use(tabulate(length, [&](int i) { return (line / inner * length + i) * inner + line % inner; }));
    }
};

} // namespace

TEST_CASE("scans along an axis agree with loops, in place") {
    for (const Lines lines : {Lines{5, 7, 3},
                              {17, 301, 1},
                              {1, 40, 1},
                              {2, 40, 3},
                              {1, 20, 600},
                              {2, 8300, 3},
                              {1, 17000, 2},
                              {2, 0, 3},
                              {0, 50, 1}}) {
        CAPTURE(lines.outer, lines.length, lines.inner);
        const std::vector<Affine> maps = random_maps(lines.size());
        const Affine first{3, 5};
        std::vector<Affine> expected = maps;
        const std::vector<int> numbers = random<int>(lines.size(), -9, 9);
        std::vector<int> sums = numbers;
        lines.for_each([&](const std::vector<int>& line) {
            Affine total = first;
            int sum = 0;
            for (const int i : line) {
                expected[i] = std::exchange(total, then(total, maps[i]));
                sums[i] = sum += numbers[i];
            }
        });
        Buffer<Affine, 3> m{device(), {lines.outer, lines.length, lines.inner}, maps};
        exclusive_scan(m, m, Axis{1}, first, then);
        CHECK(m.to_vector() == expected);
        Buffer<int, 3> x{device(), {lines.outer, lines.length, lines.inner}, numbers};
        inclusive_scan(x, x, Axis{1});
        CHECK(x.to_vector() == sums);
    }
    Buffer<int, 2> x{device(), {2, 2}};
    CHECK_THAT(message_of<Error>([&] { inclusive_scan(x, x, Axis{2}); }), contains("2"));
}

TEST_CASE("argsort along an axis is stable, for short, middling and long lines") {
    for (const Lines lines : {Lines{4, 9, 3}, {3, 300, 1}, {2, 8200, 1}, {1, 260, 2}, {2, 1, 2}, {2, 0, 2}}) {
        CAPTURE(lines.outer, lines.length, lines.inner);
        const std::vector<std::int8_t> keys = random<std::int8_t>(lines.size(), -20, 20);
        std::vector<Index> expected(keys.size());
        lines.for_each([&](const std::vector<int>& line) {
            std::vector<int> order = tabulate(lines.length, [](int i) { return i; });
            std::ranges::stable_sort(order, std::greater{}, [&](int i) { return keys[line[i]]; });
            for (int i = 0; i < lines.length; ++i) expected[line[i]] = order[i];
        });
        const Buffer<std::int8_t, 3> k{device(), {lines.outer, lines.length, lines.inner}, keys};
        Buffer<Index, 3> places{device(), {lines.outer, lines.length, lines.inner}};
        argsort(k, places, Axis{1}, SortOrder::descending);
        CHECK(places.to_vector() == expected);
        CHECK(k.to_vector() == keys);
    }
}

TEST_CASE("unique and reduce_by_key agree with loops, in place") {
    for (const int n : {0, 1, 257, 9001}) {
        INFO(n);
        std::vector<int> keys = random<int>(n, 0, 60);
        for (int& key : keys) key = key / 60;
        const std::vector<Affine> maps = random_maps(n);
        std::vector<int> run_keys;
        std::vector<Affine> totals;
        for (int i = 0; i < n; ++i)
            if (i > 0 && keys[i] == keys[i - 1]) {
                totals.back() = then(totals.back(), maps[i]);
            } else {
                run_keys.push_back(keys[i]);
                totals.push_back(maps[i]);
            }
        Buffer k{device(), keys};
        CHECK(k.subspan(0, unique(k, k)).to_vector() == run_keys);
        k.copy_from(keys);
        Buffer v{device(), maps};
        const std::size_t runs = reduce_by_key(k, v, k, v, then);
        CHECK(k.subspan(0, runs).to_vector() == run_keys);
        CHECK(v.subspan(0, runs).to_vector() == totals);
    }
    const Buffer keys{device(), std::vector{1, 1, 2, 3}};
    Buffer<int> two{device(), 2};
    CHECK_THAT(message_of<Error>([&] { unique(keys, two); }),
               contains("unique keeps 3") && contains("holds 2"));
    CHECK(two.to_vector() == std::vector{1, 2});
}

TEST_CASE("searches and runs keep the order of sort") {
    const Buffer sorted{device(), std::vector{-INFINITY, -0.f, 0.f, 2.f, 2.f, NAN, -NAN}};
    Buffer<float> distinct{device(), 7};
    CHECK(unique(sorted, distinct) == 4);
    Buffer<int> places{device(), 5};
    lower_bound(sorted, Buffer{device(), std::vector{0.f, 2.f, INFINITY, NAN, -INFINITY}}, places);
    CHECK(places.to_vector() == std::vector{1, 3, 5, 5, 0});

    for (const int n : {0, 1, 2, 1000}) {
        std::vector<int> keys = random<int>(n, 0, 300);
        std::ranges::sort(keys);
        Buffer<Index> found{device(), 303};
        lower_bound(Buffer{device(), keys}, element_index - 1, found);
        CHECK(found.to_vector() == tabulate(303, [&](int i) -> Index {
            return std::ranges::lower_bound(keys, i - 1) - keys.begin();
        }));
    }
    Buffer<std::uint8_t> narrow{device(), 1};
    CHECK_THAT(message_of<Error>([&] { lower_bound(Buffer<int>{device(), 300}, element_index, narrow); }),
               contains("300 does not fit"));
}

TEST_CASE("reduce_segments sums empty, short and very long segments") {
    constexpr int n = 9000;
    const std::vector<int> values = random<int>(n, -50, 50);
    const Buffer v{device(), values};
    std::vector<int> many = random<int>(2500, 0, 2000);
    many.push_back(n);
    std::ranges::sort(many);
    for (const std::vector<int>& offsets : {std::vector{3, 3, 2048, 4096, 4097, 8999}, many, {0, n}, {5}}) {
        Buffer<Index> sums{device(), offsets.size() - 1};
        reduce_segments(v, Buffer{device(), offsets}, sums);
        CHECK(sums.to_vector() == tabulate(std::ssize(offsets) - 1, [&](int i) {
            return std::accumulate(values.begin() + offsets[i], values.begin() + offsets[i + 1], Index{0});
        }));
    }
    for (const std::vector<int>& offsets : {std::vector{5, 4}, {0, n + 1}, {-1, 2}}) {
        Buffer<Index> one{device(), 1};
        reduce_segments(v, Buffer{device(), offsets}, one);
        CHECK_THAT(message_of<KernelError>([&] { (void)one.to_vector(); }), contains("offsets"));
    }
    Buffer<Index> two{device(), 2};
    CHECK_THAT(message_of<Error>([&] { reduce_segments(v, Buffer<int>{device(), 2}, two); }),
               contains("needs 3 offsets"));
}

TEST_CASE("scatter_add takes repeated indices, for few places and many") {
    for (const auto& [count, places] :
         {std::pair{1000, 7}, {21'000, 7}, {30'000, 600}, {900, 70'000}, {0, 3}}) {
        CAPTURE(count, places);
        const std::vector<int> indices = random<int>(count, 0, places - 1);
        const std::vector<int> weights = random<int>(count, -9, 9);
        std::vector halves(places, 1.f);
        std::vector<std::int64_t> sums(places, 1);
        Buffer floats{device(), halves};
        Buffer<std::int64_t, 2> columns{device(), {places, 2}};
        fill(columns, 1);
        for (int i = 0; i < count; ++i) {
            halves[indices[i]] += 0.5f;
            sums[indices[i]] += std::int64_t{weights[i]} << 33;
        }
        const Buffer at{device(), indices};
        scatter_add(0.5f, at, floats);
        CHECK(floats.to_vector() == halves);
        scatter_add(cast<std::int64_t>(Buffer{device(), weights}) << 33, at, columns.column(1));
        CHECK(columns.column(1).to_vector() == sums);
        CHECK(columns.column(0).to_vector() == std::vector<std::int64_t>(places, 1));
    }
}

TEST_CASE("scatter_add leaves other places as they were, and may read its output") {
    Buffer out{device(), std::vector{-0.f, -0.f, 2.f}};
    const Buffer<int> zeros{device(), 20'000};
    scatter_add(0.f, zeros, out);
    CHECK_FALSE(std::signbit(out.to_vector()[0]));
    CHECK(std::signbit(out.to_vector()[1]));
    scatter_add(out.subspan(2, 1), zeros + 2, out);
    CHECK(out.to_vector()[2] == 40'002.f);
}

TEST_CASE("scatter_add rounds a 16-bit total once") {
    for (const int places : {1, 1000}) {
        Buffer<BFloat16> out{device(), places};
        fill(out, 32);
        scatter_add(BFloat16(1.f), Buffer<int>{device(), 4096}, out);
        std::vector expected(places, BFloat16(32.f));
        expected[0] = BFloat16(4128.f);
        CHECK(out.to_vector() == expected);
    }
}

TEST_CASE("scatter_add names an index that is out of bounds, however many there are") {
    for (const int count : {5, 20'000})
        for (const int wrong : {-1, 3}) {
            std::vector indices(count, 1);
            indices[count - 2] = wrong;
            Buffer<int> out{device(), 3};
            const std::string message = message_of<KernelError>([&] {
                scatter_add(1, Buffer{device(), indices}, out);
                device().synchronize();
            });
            CHECK_THAT(message,
                       contains("out") && contains(std::to_string(wrong)) && contains("groupings.cpp"));
        }
}

TEST_CASE("softmax does not overflow, along either axis") {
    Buffer<float, 2> x{device(), {2, 2}, {1000, 1001, 1000, -INFINITY}};
    Buffer<float, 2> y{device(), {2, 2}};
    const float low = 1 / (1 + std::exp(1.f));
    softmax(x, y, Axis{1});
    CHECK_THAT(y.to_vector(), Catch::Approx(std::vector{low, 1 - low, 1.f, 0.f}));
    softmax(x, x, Axis{0});
    CHECK_THAT(x.to_vector(), Catch::Approx(std::vector{0.5f, 1.f, 0.5f, 0.f}));
}

TEST_CASE("softmax of short and long rows, in place") {
    for (const auto& [rows, length] : {std::pair{11, 37}, {9, 256}, {2, 2052}}) {
        CAPTURE(rows, length);
        const std::vector<float> values = random<float>(Index{rows} * length, -9, 9);
        Buffer<float, 2> x{device(), {rows, length}, values};
        softmax(x / 2 + 500, x, Axis{1});
        std::vector<float> expected;
        for (auto row = values.begin(); row != values.end(); row += length) {
            const auto power = [](float value) { return std::exp(value / 2.0); };
            const double total = std::transform_reduce(row, row + length, 0.0, std::plus{}, power);
            for (const float value : std::span(row, length))
                expected.push_back(static_cast<float>(power(value) / total));
        }
        CHECK_THAT(x.to_vector(), Catch::Approx(expected));
    }
}

TEST_CASE("groups and subgroups scan with any operator, with lanes absent") {
    constexpr int size = 77;
    const Affine first{3, 5};
    const Kernel scans{"scans(in, out)", [&](Span<const Affine> in, Span<Affine, 2> out) {
        const auto i = local_id();
        out(0, i) = group_reduce(in[i], then);
        out(1, i) = group_inclusive_scan(in[i], then);
        out(2, i) = group_exclusive_scan(in[i], Var<Affine>{first.scale, first.shift}, then);
        pause(10);
        if_(i % 3 == 0, [] { return_(); });
        out(3, i) = subgroup_reduce(in[i], then);
        out(4, i) = subgroup_inclusive_scan(in[i], then);
    }};
    const std::vector<Affine> maps = random_maps(size);
    Buffer<Affine, 2> out{device(), {5, size}};
    device().launch(scans, Grid{1, size}, Buffer{device(), maps}, out);
    const auto total = [&](int begin, int end, bool all_present, Affine start = {1, 0}) {
        for (int i = begin; i < std::min(end, size); ++i)
            if (all_present || i % 3 != 0) start = then(start, maps[i]);
        return start;
    };
    const auto of_present = [&](auto f) {
        return tabulate(size, [&](int i) { return i % 3 == 0 ? Affine{} : f(i); });
    };
    CHECK(out.row(0).to_vector() == std::vector(size, total(0, size, true)));
    CHECK(out.row(1).to_vector() == tabulate(size, [&](int i) { return total(0, i + 1, true); }));
    CHECK(out.row(2).to_vector() == tabulate(size, [&](int i) { return total(0, i, true, first); }));
    CHECK(out.row(3).to_vector() ==
          of_present([&](int i) { return total(i / 32 * 32, i / 32 * 32 + 32, false); }));
    CHECK(out.row(4).to_vector() == of_present([&](int i) { return total(i / 32 * 32, i + 1, false); }));
}
