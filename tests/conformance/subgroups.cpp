// Shuffles, votes, reductions and scans.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("a subgroup is 32 consecutive work-items, across rows too", "[subgroups]") {
    for (const int row : {96, 12})
        CHECK(run<Index>(Grid{1, {row, 96 / row}}, 96, [](Span<Index> out) {
            const auto linear = local_id(1) * local_size(0) + local_id(0);
            out[linear] =
                subgroup_size() * 1000000 + shuffle(linear, 0) * 1000 + subgroup_id() * 100 + lane_id();
        }) == tabulate(96, [](int i) -> Index { return 32000000 + i / 32 * 32100 + i % 32; }));
}

TEST_CASE("another size of subgroup is honoured or refused", "[subgroups]") {
    const auto sizes = [](int asked) {
        return each_in_groups<int>(1, 64, [](auto) {
            return select(subgroup_sum(1) == subgroup_size(), cast<int>(subgroup_size()), -1);
        }, {.subgroup_size = asked});
    };
    const auto own = sizes(0);
    CHECK(own[0] >= 4);
    CHECK(own == std::vector(64, own[0]));
    if (device().info().id.starts_with("cuda"))
        CHECK_THROWS_AS(sizes(16), CompileError);
    else
        CHECK(sizes(16) == std::vector(64, 16));
    CHECK_THAT(message_of<CompileError>([&] { sizes(7); }), contains("subgroups of 7"));
}

TEST_CASE("shuffles keep their own value past the subgroup's end", "[subgroups]") {
    constexpr int size = 50;
    const auto from = [](int i, int lane) {
        return lane >= 0 && lane < 32 && i / 32 * 32 + lane < size ? i / 32 * 32 + lane : i;
    };
    CHECK(each_in_groups<int>(1, size, [](auto i) {
        return shuffle_up(i, 3) + 100 * shuffle_down(i, 5) + 10000 * shuffle_xor(i, 17);
    }) == tabulate(size, [&](int i) {
        return from(i, i % 32 - 3) + 100 * from(i, i % 32 + 5) + 10000 * from(i, i % 32 ^ 17);
    }));
    CHECK(each_in_groups<Index>(1, 64, [](auto i) {
        const auto pair = shuffle(Vec{cast<Index>(i) << 40, cast<Index>(i)}, i * i);
        return pair.x + pair.y + shuffle(cast<std::int8_t>(-i), 33) + shuffle(i % 2 == 1, i + 1);
    }) == tabulate(64, [](int i) {
        const Index source = i / 32 * 32 + i * i % 32;
        return (source << 40) + source - (i / 32 * 32 + 1) + (i % 2 == 0);
    }));
}

TEST_CASE("votes count only the lanes that are present", "[subgroups]") {
    CHECK(each_in_groups<std::uint64_t>(1, 40, [](auto i) {
        return ballot(i % 3 == 0) * 4 + subgroup_any(i == 35) * 2U + subgroup_all(i >= 32);
    }) == tabulate(40, [](int i) -> std::uint64_t {
        return i < 32 ? 0x49249249ULL * 4 : 0b10010010 * 4 + 3;
    }));
}

TEST_CASE("work-items that have ended take no part", "[subgroups]") {
    CHECK(each_in_groups<int>(1, 64, [](auto i) {
        if_(i % 4 != 1, [] { return_(); });
        subgroup_barrier();
        return subgroup_sum(i);
    }) == tabulate(64, [](int i) { return i % 4 != 1 ? 0
                                          : i < 32   ? 120
                                                     : 376; }));
}

TEST_CASE("a partial subgroup adds only its own", "[subgroups]") {
    const Kernel ones{"ones(out)", [](Span<float> out) { out[global_id()] = group_sum(1.f); }};
    for (const int size : {1, 129, 159, 180}) {
        Buffer<float> out{device(), 2 * size};
        device().launch(ones, Grid{2, size}, out);
        CHECK(out.to_vector() == std::vector(out.size(), static_cast<float>(size)));
    }
}

TEST_CASE("reductions and scans follow the linear local id", "[subgroups]") {
    constexpr int size = 77;
    const auto value = [](auto i) { return i * 37 % 101 - 50; };
    const auto over = [&](int first, int last, int start, auto combine) {
        for (int i = first; i < std::min(last, size); ++i) start = combine(start, value(i));
        return start;
    };
    const auto least = [](int a, int b) { return std::min(a, b); };
    const auto most = [](int a, int b) { return std::max(a, b); };
    using Eight = Vec<int, 8>;
    CHECK(each_in_groups<Eight>(1, size, [&](auto i) {
        const Value v = value(i);
        return Vec{
            subgroup_min(v),        subgroup_inclusive_sum(v), subgroup_exclusive_max(v), group_max(v),
            group_inclusive_min(v), group_exclusive_sum(v),    subgroup_sum(v),           group_sum(v)};
    }) == tabulate(size, [&](int i) {
        const int s = i / 32 * 32;
        return Eight{over(s, s + 32, INT32_MAX, least), over(s, i + 1, 0, std::plus{}),
                     over(s, i, INT32_MIN, most),       over(0, size, INT32_MIN, most),
                     over(0, i + 1, INT32_MAX, least),  over(0, i, 0, std::plus{}),
                     over(s, s + 32, 0, std::plus{}),   over(0, size, 0, std::plus{})};
    }));
}

TEST_CASE("a failed lane does not hold up its subgroup", "[subgroups]") {
    CHECK_THROWS_AS(
        run<int>(Grid{1, 64}, 60, [](Span<int> a) { a[0] = group_sum(subgroup_sum(a[local_id()])); }),
        KernelError);
}

TEST_CASE("a Vec is reduced component by component", "[subgroups]") {
    CHECK(each_in_groups<Vec<int, 2>>(1, 40, [](auto i) { return group_sum(Vec{i, 1}); }) ==
          std::vector(40, Vec{780, 40}));
}

TEST_CASE("a group loads, scans, reduces and stores its items", "[subgroups]") {
    const ItemLayout layout =
        GENERATE(ItemLayout{.subgroups = 2, .rows = 2, .run = 3}, ItemLayout{.rows = 3});
    constexpr int count = 384 + 101;
    const int size = layout.tile_size();
    const int tiles = (count + size - 1) / size;
    const std::vector<unsigned> values = tabulate(count, [](int i) { return unsigned(i * 7 % 13); });
    // It is associative, and not commutative.
    const auto append = [](auto a, auto b) { return (a & 0xFFFF0000U) | ((a + b) & 0xFFFFU); };
    const Kernel kernel{"items", Options{.subgroup_size = 32},
                        [&](Span<const unsigned> in, Span<unsigned> out, Span<unsigned, 2> totals) {
        GroupItems items{layout, in, group_id() * size};
        items.for_each([](Var<unsigned>& item, auto index) { item += cast<unsigned>(index) << 16; });
        const auto total = items.reduce(append);
        items.inclusive_scan(append);
        const auto sum = items.exclusive_scan(5U, std::plus<>{});
        items.store(out);
        if_(local_id() == 7, [&] {
            totals(group_id(), 0) = total;
            totals(group_id(), 1) = sum;
        });
    }};
    Buffer<unsigned> out{device(), count};
    Buffer<unsigned, 2> totals{device(), {tiles, 2}};
    device().launch(kernel, Grid{tiles, layout.group_size()}, Buffer{device(), values}, out, totals);
    std::vector<unsigned> expected;
    std::vector<unsigned> expected_totals;
    for (int first = 0; first < count; first += size) {
        unsigned running = unsigned(first) << 16;
        unsigned sum = 5;
        for (int i = first; i < std::min(first + size, count); ++i) {
            expected.push_back(sum);
            running += values[i];
            sum += running;
        }
        expected_totals.insert(expected_totals.end(), {running, sum});
    }
    CHECK(out.to_vector() == expected);
    CHECK(totals.to_vector() == expected_totals);
    CHECK_THAT(message_of<KernelError>([&] {
        device().launch(kernel, Grid{tiles, 48}, Buffer{device(), values}, out, totals);
        device().synchronize();
    }),
               contains("whole subgroups"));
}

TEST_CASE("ranks are those of a stable sort", "[subgroups]") {
    constexpr int count = 75;
    const std::vector<int> keys = tabulate(count, [](int i) { return i * 7 % 11; });
    const Kernel kernel{"ranks", Options{.subgroup_size = 32}, [](Span<const int> in, Span<int, 2> out) {
        out(0, local_id()) = group_rank(in[local_id()]);
        out(1, local_id()) = subgroup_rank(in[local_id()], std::greater<>{});
    }};
    Buffer<int, 2> out{device(), {2, count}};
    device().launch(kernel, Grid{1, count}, Buffer{device(), keys}, out);
    CHECK(out.to_vector() == tabulate(Index{2} * count, [&](int n) {
        const int i = n % count;
        int rank = 0;
        for (int j = 0; j < count; ++j)
            if (n < count || j / 32 == i / 32)
                rank += keys[j] == keys[i] ? j < i : (keys[j] < keys[i]) == (n < count);
        return rank;
    }));
}

TEST_CASE("a NaN ranks last", "[subgroups]") {
    const Kernel kernel{"ranks", [](Span<const float> in, Span<int, 2> out) {
        out(0, local_id()) = group_rank(in[local_id()]);
        out(1, local_id()) = subgroup_rank(in[local_id()]);
    }};
    Buffer<int, 2> out{device(), {2, 4}};
    device().launch(kernel, Grid{1, 4}, upload<float>({3, NAN, 1, 2}), out);
    CHECK(out.to_vector() == std::vector{2, 3, 0, 1, 2, 3, 0, 1});
}
