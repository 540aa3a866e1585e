// Conversions and arithmetic: rules 7 to 9.
#include "support/kernels.hpp"

#include <climits>

using namespace lathe;
using namespace lathe::test;
using Ints = std::vector<int>;
using Uints = std::vector<unsigned>;
using Longs = std::vector<Index>;
using Floats = std::vector<float>;

TEST_CASE("unsigned operations are unsigned, and mixed signs compare by value") {
    CHECK(map<unsigned>([](auto& a) { return a >> 1; }, Uints{0x80000000U}) == Uints{0x40000000});
    CHECK(map<unsigned>([](auto& a, auto& b) { return a / b; }, Uints{0xFFFFFFFFU}, Uints{2}) ==
          Uints{2147483647});
    CHECK(map<int>([](auto& a, auto& b) { return (a < b) + 2 * (a == b) + 4 * (b > a); }, Ints{-1, -1, 2},
                   Uints{1, 0xFFFFFFFFU, 2}) == Ints{5, 5, 2});
    CHECK(map<int>([](auto& a) { return a < 1.5f; }, Ints{1, 2}) == Ints{1, 0});
}

TEST_CASE("folded and loaded operands agree") {
    CHECK(run_one<int>(3, [](Span<int> out) {
        out[0] = Var{-7} / 2;
        out[1] = Var{-7} % 2;
        out[2] = Var{1U} << 33;
    }) == Ints{-3, -1, 2});
    CHECK(map<int>([](auto& a, auto& b) { return a / b; }, Ints{-7}, Ints{2}) == Ints{-3});
    CHECK(map<int>([](auto& a, auto& b) { return a % b; }, Ints{-7}, Ints{2}) == Ints{-1});
    CHECK(map<unsigned>([](auto& a, auto& b) { return a << b; }, Uints{1, 1}, Ints{33, -1}) ==
          Uints{2, 0x80000000U});
}

TEST_CASE("signed integers wrap") {
    CHECK(map<int>([](auto& a) { return (a + 1 > a) + 2 * (abs(a) < 0); }, Ints{INT_MAX, INT_MIN}) ==
          Ints{0, 3});
    CHECK(map<int>([](auto& a, auto& b) { return a / b + a % b; }, Ints{INT_MIN}, Ints{-1}) == Ints{INT_MIN});
    CHECK(map<Index>([](auto& a, auto& b) { return a / b + a % b; }, Longs{INT64_MIN, 1LL << 40, 9},
                     Longs{-1, -7, 2}) == Longs{INT64_MIN, (1LL << 40) / -7 + (1LL << 40) % -7, 5});
    CHECK(map<std::uint8_t>([](Var<std::uint8_t> a) { return a += 200; }, std::vector<std::uint8_t>{100}) ==
          std::vector<std::uint8_t>{44});
}

TEST_CASE("idle lanes do not fault") {
    CHECK(each<int>(25, [](auto i) { return 100 / (27 - i); }) ==
          tabulate(25, [](int i) { return 100 / (27 - i); }));
    CHECK(each<Index>(40, [](auto i) {
        return select(i == 7, Index{0}, [&] { return (Index{1} << 40) / (i - 7); });
    }) == tabulate(40, [](int i) { return i == 7 ? 0 : (Index{1} << 40) / (i - 7); }));
}

TEST_CASE("a cast from floating point saturates") {
    const Floats odd{NAN, INFINITY, -3e9f, -1.9f, 3e9f, 0x1p63f};
    CHECK(map<int>([](auto& x) { return cast<int>(x); }, odd) ==
          Ints{0, INT_MAX, INT_MIN, -1, INT_MAX, INT_MAX});
    CHECK(map<unsigned>([](auto& x) { return cast<unsigned>(x); }, odd) ==
          Uints{0, UINT_MAX, 0, 0, 3000000000U, UINT_MAX});
    CHECK(map<int>([](auto& x) { return cast<std::int8_t>(x); }, odd) == Ints{0, 127, -128, -1, 127, 127});
    CHECK(map<Index>([](auto& x) { return cast<Index>(x); }, odd) ==
          Longs{0, INT64_MAX, -3000000000, -1, 3000000000, INT64_MAX});
}

TEST_CASE("min and max of a number and a NaN give the number") {
    CHECK(map<float>([](auto& a, auto& b) { return min(a, b) + max(a, b); }, Floats{NAN, 2, 1},
                     Floats{3, NAN, 4}) == Floats{6, 4, 5});
    // Uniform values, one of which the compiler knows to be a number.
    const Kernel uniform{"uniform(out, x, n)", [](Span<float> out, Var<float> x, Var<int> n) {
        out[0] = max(x, cast<float>(n)), out[1] = max(cast<float>(n + 1), x);
        out[2] = min(x, cast<float>(n)), out[3] = min(x, 5.f), out[4] = max(x, 0.f);
    }};
    Buffer<float> out{device(), 5};
    device().launch(uniform, Range{1}, out, NAN, 2);
    CHECK(out.to_vector() == Floats{2, 3, 2, 5, 0});
}

TEST_CASE("only one expression fuses, and only if the options allow") {
    const Floats a{1 + 0x1p-12f};
    constexpr float square = 1 + 0x1p-11f;
    CHECK(map_with<float>({.contract = false}, [](auto& x) { return x * x - square; }, a) == Floats{0});
    CHECK(map_with<float>({.contract = false}, [](auto& x) { return fma(x, x, -square); }, a) ==
          Floats{0x1p-24f});
    CHECK(map<float>([](auto& x) {
        Var product = x * x;
        return product - square;
    }, a) == Floats{0});
}

TEST_CASE("division and sqrt round correctly, and subnormals survive") {
    const Floats a = tabulate(2000, [](int i) { return std::bit_cast<float>(1 + 1069547U * i); });
    const Floats b = tabulate(2000, [](int i) { return 0.37f + static_cast<float>(i) / 7; });
    CHECK(map<float>([](auto& x, auto& y) { return x / y; }, a, b) ==
          tabulate(2000, [&](int i) { return a[i] / b[i]; }));
    CHECK(map<float>([](auto& x) { return sqrt(x); }, a) ==
          tabulate(2000, [&](int i) { return std::sqrt(a[i]); }));
    CHECK(map<float>([](auto& x) { return x * 0.5f + x; }, Floats{0x1p-140f}) == Floats{0x3p-141f});
}

TEMPLATE_TEST_CASE("bit functions work at the operand's width", "", std::uint8_t, std::uint16_t,
                   std::uint32_t, std::uint64_t) {
    using T = TestType;
    const auto a = tabulate(
        70, [](int i) { return static_cast<T>(i == 0 ? 0 : 0x9E3779B97F4A7C15U * i << i % 9 >> i % 5); });
    const Ints counts = tabulate(70, [](int i) { return i - 3; });
    CHECK(map<int>([](auto& x) { return popcount(x) + 100 * countl_zero(x) + 10000 * countr_zero(x); }, a) ==
          tabulate(70, [&](int i) {
        return popcount(a[i]) + 100 * countl_zero(a[i]) + 10000 * countr_zero(a[i]);
    }));
    CHECK(map<T>([](auto& x, auto& n) { return cast<T>(rotl(x, n) + 3 * rotr(x, n)); }, a, counts) ==
          tabulate(70,
                   [&](int i) { return static_cast<T>(rotl(a[i], counts[i]) + 3 * rotr(a[i], counts[i])); }));
    using S = std::make_signed_t<T>;
    CHECK(map<T>([](auto& x) { return cast<T>(mul_hi(x, x) + cast<T>(mul_hi(cast<S>(x), S{-77}))); }, a) ==
          tabulate(70, [&](int i) {
        return static_cast<T>(mul_hi(a[i], a[i]) + static_cast<T>(mul_hi(static_cast<S>(a[i]), S{-77})));
    }));
    CHECK(map<T>([](auto& x) { return reverse_bits(x); }, a) == tabulate(70, [&](int i) {
        T reversed = 0;
        for (std::size_t bit = 0; bit < 8 * sizeof(T); ++bit)
            reversed = static_cast<T>(reversed << 1 | (a[i] >> bit & 1));
        return reversed;
    }));
}

TEMPLATE_TEST_CASE("16-bit floats round once in each operation", "[fp16]", Half, BFloat16) {
    using T = TestType;
    const auto a =
        tabulate(500, [](int i) { return T{std::ldexp(1 + i / 499.0, i % 36 - 24) * (i % 3 - 1)}; });
    const auto b = tabulate(500, [](int i) { return T{0.3 + i / 50.0}; });
    CHECK(map<float>([](auto& x, auto& y) { return (x * y + x) / y; }, a, b) ==
          tabulate(500, [&](int i) { return float{T{T{T{a[i] * b[i]} + a[i]} / b[i]}}; }));
    // Through a float, this one would be rounded twice, and come out lower.
    const int halfway = (1 << 30) + (1 << (std::same_as<T, Half> ? 19 : 22));
    CHECK(map<float>([](auto& x) { return cast<T>(x); }, Ints{halfway + 1, halfway, 2049}) ==
          Floats{T{halfway + 1}, T{halfway}, T{2049}});
}

TEST_CASE("a double becomes a Half in one rounding", "[fp16][fp64]") {
    CHECK(map<float>([](auto& x) {
        return cast<Half>(x);
    }, std::vector{1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-11, 65520.0}) == Floats{1 + 0x1p-10f, 1, INFINITY});
}

TEST_CASE("fast_math stays close") {
    const Floats x = tabulate(100, [](int i) { return 0.1f + static_cast<float>(i) / 40; });
    const auto f = [](const auto& v) {
        return sin(v) * exp(v) + log(v) / sqrt(v) + cos(v) * exp2(v) - log2(v) * rsqrt(v);
    };
    const Floats got = map_with<float>({.fast_math = true}, f, x);
    for (std::size_t i = 0; i < x.size(); ++i) CHECK(std::abs(got[i] - f(x[i])) < 0.02f);
}

TEST_CASE("fast_math keeps infinities and NaNs") {
    const auto fast = [](auto f) { return map_with<float>({.fast_math = true}, f, Floats{1, -2, 3, -4}); };
    CHECK(fast([](auto x) { return select(x > 0, x, -INFINITY) - 2 * x; }) ==
          Floats{-1, -INFINITY, -3, -INFINITY});
    CHECK(fast([](auto x) { return cast<float>(isnan(select(x > 0, x, NAN) * x)); }) == Floats{0, 1, 0, 1});
}

TEST_CASE("inline PTX and its portable alternative agree") {
    CHECK(each<int>(40, [](auto i) {
        return inline_ptx<int>("{ .reg .s32 t$; mad.lo.s32 t$, %1, %2, 1; mov.s32 %0, t$; }",
                               [](auto a, auto b) { return a * b + 1; }, i, i + 2);
    }) == tabulate(40, [](int i) { return i * (i + 2) + 1; }));
}
