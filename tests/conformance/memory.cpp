// Spans, views, arrays and tables.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;
using Ints = std::vector<int>;

TEMPLATE_TEST_CASE("a store leaves its neighbours alone", "", std::uint8_t, std::int16_t, float, Index) {
    using T = TestType;
    const Kernel odd_ones{"odd_ones(a, step)", [](Span<T> a, Constant<int> step) {
        if_(global_id() % 2 == 1 || step > 1, [&] { a[global_id() * step] = 1; });
    }};
    for (const int step : {1, 2, 3}) {
        Buffer a{device(), std::vector<T>(100 * step, 9)};
        device().launch(odd_ones, Range{99}, a, step);
        CHECK(a.to_vector() == tabulate(Index{100} * step, [&](int i) -> T {
            return i < 99 * step && (step == 1 ? i % 2 == 1 : i % step == 0) ? 1 : 9;
        }));
    }
}

TEST_CASE("bools are bytes") {
    const std::vector<bool> flags = tabulate(67, [](int i) { return i % 3 == 0; });
    const Kernel flip{"flip(a)", [](Span<bool> a) {
        if_(global_id() % 2 == 1, [&] { a[global_id()] = !a[global_id()]; });
    }};
    Buffer a = upload(flags);
    device().launch(flip, Range{67}, a);
    CHECK(a.to_vector() == tabulate(67, [&](int i) { return flags[i] != (i % 2 == 1); }));
}

TEMPLATE_TEST_CASE("every pattern of addresses reads the right elements", "", std::uint8_t, int, Index) {
    using T = TestType;
    const auto data = tabulate(1000, [](int i) { return static_cast<T>(i * 7 % 251); });
    const auto patterns = [](const auto& at, auto i, auto n) {
        return at(i) + at(999 - i) * 2 + at(3 * i + 1) * 3 + at(i * i % 1000) * 4 +
               at(clamp(i - 40, 0, n)) * 5 + at(i / n) * 6 + at(i % n) * 7 + at(i >> 6) * 8 + at(i & 63) * 9 +
               at(cast<std::uint8_t>(i + 200)) * 10 + at(cast<std::int8_t>(i) + 128) * 11;
    };
    const Kernel read{"read(in, out, n)", [&](Span<const T> in, Span<Index> out, Var<int> n) {
        out[global_id()] = patterns([&](const auto& k) { return in[k]; }, cast<int>(global_id()), n);
    }};
    Buffer<Index> out{device(), 300};
    device().launch(read, Range{300}, upload(data), out, 100);
    CHECK(out.to_vector() ==
          tabulate(300, [&](int i) -> Index { return patterns([&](int k) { return data[k]; }, i, 100); }));
}

TEST_CASE("matrices are row-major, up to rank 5") {
    const Kernel transpose{"transpose(in, out)", [](Span<const int, 2> in, Span<int, 2> out) {
        out(global_id(0), global_id(1)) = in(global_id(1), global_id(0));
    }};
    const Buffer<int, 2> in{device(), {37, 45}, tabulate(Index{37} * 45, [](int i) { return i; })};
    Buffer<int, 2> out{device(), {45, 37}};
    device().launch(transpose, Range{45, 37}, in, out);
    CHECK(out.to_vector() == tabulate(Index{37} * 45, [](int i) { return i % 37 * 45 + i / 37; }));

    const Kernel corner{"corner(a)",
                        [](Span<Index, 5> a) { a(1, 2, 0, 4, 1) = a.size() * 10 + a.extent(3); }};
    Buffer<Index, 5> a{device(), {2, 3, 4, 5, 2}};
    device().launch(corner, Range{1}, a);
    CHECK(a.to_vector()[(((1 * 3 + 2) * 4 + 0) * 5 + 4) * 2 + 1] == 2405);
}

TEST_CASE("views in a kernel") {
    CHECK(run_one<int>(12, [](Span<int> a) {
        a.subspan(1, 3)[2] = 1;
        a.reshape(3, 4).row(1)[1] = 2;
        a.reshape(2, 3, 2).subspan(1, 1)(0, 0, 0) = 3;
        a.as<Vec<int, 4>>()[2] = Vec{4, 5, 6, 7};
        a.as<std::uint8_t>()[1] = 1;
        a[1] = cast<int>(a.subspan(12, 0).size() + a.as<Index>().size());
    }) == Ints{256, 6, 0, 1, 0, 2, 3, 0, 4, 5, 6, 7});
}

TEST_CASE("views on the host") {
    const Kernel fill{"fill(a, v)", [](Span<int> a, Var<int> v) { a[global_id()] = v; }};
    Buffer<int> a{device(), 8};
    device().launch(fill, Range{3}, a.subspan(1, 3), 1);
    device().launch(fill, Range{2}, a.reshape(4, 2).row(3), 2);
    a.subspan(2, 4) = a.subspan(0, 4);
    CHECK(a.to_vector() == Ints{0, 1, 0, 1, 1, 1, 2, 2});
    CHECK(a.subspan(6, 2).as<Index>().to_vector() == std::vector<Index>{0x200000002});
}

TEST_CASE("a private array is zeroed each time it is declared") {
    CHECK(each<int>(50, [](auto i) {
        Var sum = 0;
        for (auto round : range(i % 5 + 1)) {
            PrivateArray<int, 2> counts{9, 30};
            PrivateArray<std::uint8_t> bytes{7};
            counts(i % 9, round) += i;
            bytes[i % 7] += 1;
            bytes.subspan(0, 4).template as<int>()[0] += 0;
            for (auto k : range(30)) sum += counts(i % 9, k);
            if_(round == 2, [&] {
                sum += bytes[i % 7] * 1000;
                break_();
            });
        }
        return sum;
    }) == tabulate(50, [](int i) { return i * std::min(i % 5 + 1, 3) + (i % 5 >= 2 ? 1000 : 0); }));
}

TEST_CASE("a private array may be sized at launch, and lives across barriers") {
    const Kernel test{"test(n, out)", [](Var<int> n, Span<Index> out) {
        PrivateArray<Index> own{2 * n};
        for (auto k : range(own.size())) own[k] = k * global_id();
        barrier();
        out[global_id()] = own[(global_id() + n) % own.size()];
    }};
    Buffer<Index> out{device(), 160};
    for (const int n : {3, 50}) {
        device().launch(test, Grid{2, 80}, n, out);
        CHECK(out.to_vector() == tabulate(160, [&](int i) -> Index { return Index{(i + n) % (2 * n)} * i; }));
    }
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(test, Grid{1, 1}, -1, out); }),
               contains("negative") && contains("-2"));
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(test, Grid{1, 1}, 1 << 20, out); }),
               contains("16777216") && contains("262144"));
}

TEST_CASE("tables are captured from the host") {
    const Ints squares = tabulate(300, [](int i) { return i * i; });
    const std::array<Vec<std::int16_t, 2>, 2> pairs{{{1, -2}, {3, -4}}};
    CHECK(each<int>(300, [&](auto i) {
        return table(squares)[299 - i] + table(pairs)[i % 2].y + table("abc")[i % 3] + table(squares)[2];
    }) == tabulate(300, [&](int i) { return squares[299 - i] + pairs[i % 2].y + 'a' + i % 3 + 4; }));
}

TEST_CASE("loads whose lanes keep a pattern give each lane its own element") {
    constexpr int count = 203;
    const auto places = [](auto i, auto small) {
        return std::tuple{i ^ 5,          i - (i & 3) + 1, (i | 3) - 2 * (i & 1), (i & -2) + (i & 64),
                          300 - (i >> 1), (small ^ 33) + 1};
    };
    const Kernel kernel{"patterns", [&](Span<const short> in, Span<int, 2> out, Var<int> shift) {
        const auto i = global_id() + shift;
        int row = 0;
        std::apply([&](auto... place) { ((out(row++, global_id()) = in[place]), ...); },
                   places(i, cast<int>(i)));
    }};
    const Buffer in{device(), tabulate(400, [](int i) { return static_cast<short>(i); })};
    Buffer<int, 2> out{device(), {6, count}};
    for (const int shift : {0, 3, 32}) {
        device().launch(kernel, Range{count}, in, out, shift);
        CHECK(out.to_vector() == tabulate(Index{6} * count, [&](int n) {
            const int i = n % count + shift;
            return std::apply([&](auto... place) { return std::array{place...}[n / count]; }, places(i, i));
        }));
    }
}
