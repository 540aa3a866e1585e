// The <cmath> functions against long double, within OpenCL's limits, and the random generator.
#include "support/kernels.hpp"

#include <numbers>
#include <random>

using namespace lathe;
using namespace lathe::test;

namespace {

/// The special values, then numbers of every magnitude, then many of moderate size.
template <std::floating_point T>
std::vector<T> samples(unsigned seed) {
    using Limits = std::numeric_limits<T>;
    const std::vector<T> special{0,
                                 T{-0.0},
                                 1,
                                 -1,
                                 2,
                                 T{0.5},
                                 T{-2.5},
                                 Limits::infinity(),
                                 -Limits::infinity(),
                                 Limits::quiet_NaN(),
                                 Limits::max(),
                                 Limits::lowest(),
                                 Limits::min(),
                                 Limits::denorm_min(),
                                 T{89},
                                 T{710}};
    const std::size_t n = special.size();
    std::vector<T> values;
    for (std::size_t i = 0; i < n * n; ++i) values.push_back(special[seed % 2 ? i % n : i / n]);
    std::mt19937_64 random(seed);
    const char* size = std::getenv("LATHE_TEST_SAMPLES");
    for (int i = 0, count = size ? std::stoi(size) : 1500; i < count; ++i) {
        const int exponent = i % 3 == 0 ? std::uniform_int_distribution(Limits::min_exponent - Limits::digits,
                                                                        Limits::max_exponent - 1)(random)
                                        : std::uniform_int_distribution(-6, 7)(random);
        values.push_back(std::ldexp(std::uniform_real_distribution<T>(-2, 2)(random), exponent));
    }
    return values;
}

template <std::floating_point T>
long double error_in_ulps(T got, long double want) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(want) || std::isnan(got)) return std::isnan(want) == std::isnan(got) ? 0 : HUGE_VALL;
    if (got == static_cast<T>(want)) return std::signbit(got) == std::signbit(want) ? 0 : HUGE_VALL;
    // An infinity counts as the next number after the largest.
    const long double beyond = std::ldexp(1.0L, Limits::max_exponent);
    const int exponent = std::clamp(std::ilogb(want), Limits::min_exponent - 1, Limits::max_exponent - 1);
    return std::ldexp(
        std::abs(std::clamp<long double>(got, -beyond, beyond) - std::clamp(want, -beyond, beyond)),
        Limits::digits - 1 - exponent);
}

template <std::floating_point T>
void require_within(const char* name, double limit, const std::vector<T>& x, const std::vector<T>& y,
                    const std::vector<T>& got, long double (*exact)(T, T)) {
    std::size_t worst = 0;
    long double ulps = 0;
    for (std::size_t i = 0; i < got.size(); ++i)
        if (const long double error = error_in_ulps(got[i], exact(x[i], y[i])); error > ulps)
            ulps = error, worst = i;
    INFO(name << std::hexfloat << " of " << x[worst] << " and " << y[worst] << " gives " << got[worst]
              << " for " << exact(x[worst], y[worst]));
    CHECK(ulps <= limit);
}

template <std::floating_point T>
void sweep() {
    const std::vector<T> xs = samples<T>(1);
    const std::vector<T> ys = samples<T>(2);
#define SWEEP(limit, ...)                                                                                    \
    require_within<T>(#__VA_ARGS__, limit, xs, ys,                                                           \
                      map<T>([](auto& x, [[maybe_unused]] auto& y) { return __VA_ARGS__; }, xs, ys),         \
                      [](T first, T second) -> long double {                                                 \
        [[maybe_unused]] const std::conditional_t<(limit) == 0, T, long double> x = first, y = second;       \
        return __VA_ARGS__;                                                                                  \
    });
    // clang-format off
    SWEEP(2, rsqrt(x)) SWEEP(2, cbrt(x)) SWEEP(2, log1p(x))
    SWEEP(3, exp(x)) SWEEP(3, exp2(x)) SWEEP(3, expm1(x)) SWEEP(3, log(x)) SWEEP(3, log2(x)) SWEEP(3, log10(x))
    SWEEP(4, sin(x)) SWEEP(4, cos(x)) SWEEP(4, asin(x)) SWEEP(4, acos(x)) SWEEP(4, sinh(x)) SWEEP(4, cosh(x))
    SWEEP(4, asinh(x)) SWEEP(4, acosh(x)) SWEEP(4, hypot(x, y))
    SWEEP(5, tan(x)) SWEEP(5, tanh(x)) SWEEP(5, atan(x)) SWEEP(5, atanh(x)) SWEEP(6, atan2(x, y))
    SWEEP(16, pow(x, y)) SWEEP(16, pow(x, 3)) SWEEP(16, erf(x)) SWEEP(16, erfc(x)) SWEEP(16, tgamma(x))
    // lgamma has roots below 3, where its error is measured against a number that is not near zero.
    SWEEP(16, lgamma(fmax(x, 3))) SWEEP(16, fabs(lgamma(x)) + 4)
    SWEEP(0, fmod(x, y)) SWEEP(0, remainder(x, y)) SWEEP(0, floor(x)) SWEEP(0, ceil(x)) SWEEP(0, trunc(x))
    SWEEP(0, round(x)) SWEEP(0, rint(x)) SWEEP(0, copysign(x, fmax(y, -1))) SWEEP(0, logb(x))
    SWEEP(0, nextafter(x, y)) SWEEP(0, fdim(x, y))
    SWEEP(0, ldexp(x, cast<std::int16_t>(y * 16)))
    SWEEP(0, cast<T>(isnan(x) + 2 * isinf(x) + 4 * isnormal(x) + 8 * signbit(y)))
    // clang-format on
#undef SWEEP
}

} // namespace

TEST_CASE("float functions are within their limits", "[math]") { sweep<float>(); }
TEST_CASE("double functions are within their limits", "[math][fp64]") { sweep<double>(); }

TEMPLATE_TEST_CASE("a function gives the same bits in a kernel of one lane", "[cpu]", float, double) {
    using T = TestType;
    const Kernel every{"every(x, out)", [](Span<const T> in, Span<T, 2> out) {
        const Value<T> x = in[global_id()];
        const std::array results{rsqrt(x),  cbrt(x),     log1p(x),    exp(x),         exp2(x), expm1(x),
                                 log(x),    log2(x),     log10(x),    sin(x),         cos(x),  tan(x),
                                 tanh(x),   atan2(x, 3), hypot(x, 3), pow(x, x),      erf(x),  tgamma(x),
                                 lgamma(x), fmod(7, x),  asinh(x),    remainder(7, x)};
        for (int n = 0; const Value<T>& result : results) out(global_id(), n++) = result;
    }};
    const auto x = upload<T>({0.25, 2, 5.5, 40});
    Buffer<T, 2> together{device(), {4, 22}};
    Buffer<T, 2> alone{device(), {4, 22}};
    device().launch(every, Grid{1, 4}, x, together);
    device().launch(every, Grid{4, 1}, x, alone);
    CHECK(alone.to_vector() == together.to_vector());
    CHECK(alone.to_vector()[22 + 15] == 4);
}

TEST_CASE("the cosine of zero is exactly 1") {
    CHECK(map<float>([](auto x) { return cos(x); }, std::vector{0.f}) == std::vector{1.f});
}

TEST_CASE("on the CPU, a sine and a cosine reach 1 exactly", "[cpu]") {
    const Kernel peaks{"peaks(x)", [](Span<float> x) {
        x[0] = cos(x[0]);
        x[1] = sin(x[1]);
        x[2] = cos(x[2]);
    }};
    constexpr float pi = std::numbers::pi_v<float>;
    Buffer x{device(), std::vector{0.f, pi / 2, pi}};
    device().launch(peaks, Range{1}, x);
    CHECK(x.to_vector() == std::vector{1.f, 1.f, -1.f});
}

TEST_CASE("tanh under fast_math stays close") {
    const auto inputs = tabulate(200, [](int i) { return static_cast<float>(i - 100) / 16; });
    const auto got = map_with<float>({.fast_math = true}, [](auto x) { return tanh(x); }, inputs);
    for (std::size_t i = 0; i < got.size(); ++i) CHECK(std::abs(got[i] - std::tanh(inputs[i])) < 1e-3f);
}

TEST_CASE("frexp and modf take a number apart") {
    using Parts = Vec<float, 4>;
    CHECK(map<Parts>(
              [](auto& x) {
        Var<int> exponent;
        Var<float> whole;
        const auto mantissa = frexp(x, &exponent);
        const auto fraction = modf(x, &whole);
        return Vec{mantissa, cast<float>(exponent), fraction, +whole};
    }, std::vector{-12.25f, 0x1p-140f}) ==
          std::vector{Parts{-0.765625f, 4, -0.25f, -12}, Parts{0.5f, -139, 0x1p-140f, 0}});
}

TEST_CASE("a function gives the same bits for a parameter as for an element") {
    const Kernel both{"both(x, a)", [](Var<float> x, Span<float> a) {
        a[global_id()] = (sin(x) + rsqrt(x)) - (sin(a[global_id()]) + rsqrt(a[global_id()]));
    }};
    Buffer a{device(), std::vector(5, 1.2345f)};
    device().launch(both, Range{5}, 1.2345f, a);
    for (const float difference : a.to_vector()) CHECK(difference == 0);
}

TEST_CASE("Philox gives Random123's published vectors") {
    using Words = Vec<std::uint32_t, 4>;
    CHECK(map<Words>([](auto& w) { return philox({w, w, w, w}, {w, w}); }, std::vector{0U, ~0U}) ==
          std::vector{Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
                      Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}});
}

TEST_CASE("random draws have the right moments, and the CPU's bits") {
    const Kernel draw{"draw(out)", [](Span<Vec<float, 2>> out) {
        Philox random{2027, global_id()};
        const auto uniform = random.uniform();
        out[global_id()] = Vec{uniform, random.normal()};
    }};
    constexpr int count = 10000;
    const auto draws_on = [&](const Device& on) {
        Buffer<Vec<float, 2>> out{on, count};
        on.launch(draw, Range{count}, out);
        return out.to_vector();
    };
    const auto draws = draws_on(device());
    CHECK(draws == draws_on(Device{"cpu"}));
    Vec<double, 4> sums{};
    for (const auto [u, n] : draws) sums += cast<double>(Vec{u, n, n * n, n * n * n * n}) / count;
    CHECK(std::abs(sums.x - 0.5) < 0.01);
    CHECK(std::abs(sums.y) < 0.04);
    CHECK(std::abs(sums.z - 1) < 0.05);
    CHECK(std::abs(sums.w - 3) < 0.3);
}
