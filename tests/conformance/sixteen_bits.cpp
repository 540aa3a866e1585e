// `Half` and `BFloat16` in vectors, where a device may compute two at a time.
#include "support/kernels.hpp"

#include <cmath>

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr int lanes = 8;
constexpr int count = 512;

/// Bit patterns from all over the type's range: subnormals, infinities and NaNs too.
template <FloatingElement T>
std::vector<Vec<T, lanes>> samples(unsigned step) {
    return tabulate(count, [&](int i) {
        Vec<T, lanes> v;
        for (int k = 0; k < lanes; ++k) v[k].bits = static_cast<std::uint16_t>((i * lanes + k) * step);
        return v;
    });
}

/// The components whose bits are not those of `want(element, component)`. All NaNs are equal.
template <FloatingElement T, std::invocable<int, int> Want>
int count_wrong(const std::vector<Vec<T, lanes>>& got, Want want) {
    int wrong = 0;
    for (int i = 0; i < count; ++i)
        for (int k = 0; k < lanes; ++k) {
            const T expected = want(i, k);
            wrong +=
                std::isnan(float{expected}) ? !std::isnan(float{got[i][k]}) : expected.bits != got[i][k].bits;
        }
    return wrong;
}

template <FloatingElement T>
void check_arithmetic() {
    using V = Vec<T, lanes>;
    const auto a = samples<T>(40503);
    const auto b = samples<T>(16);
    CHECK(count_wrong(
              map<V>([](auto x, auto y) { return -(x * y + x) - y * T(0.5); }, a, b),
              [&](int i, int k) { return T(-T(T(a[i][k] * b[i][k]) + a[i][k]) - T(b[i][k] * 0.5f)); }) == 0);
    // Neighbours that get different operations, or each other's operands.
    CHECK(count_wrong(map<V>(
                          [](auto x, auto y) {
        Var<V> result;
        for (int k = 0; k < lanes; ++k)
            result[k] = k % 3 == 0 ? Value<T>{x[k] * y[k]} : Value<T>{x[k ^ 1] + y[7 - k]};
        return result;
    }, a, b),
                      [&](int i, int k) {
        return T(k % 3 == 0 ? a[i][k] * b[i][k] : a[i][k ^ 1] + b[i][7 - k]);
    }) == 0);
    CHECK(count_wrong(map<V>(
                          [](auto x, auto y) {
        Var<V> total = x;
        for ([[maybe_unused]] auto round : range(global_id() % 4)) total = total + y;
        return total;
    }, a, b),
                      [&](int i, int k) {
        T total = a[i][k];
        for (int round = 0; round < i % 4; ++round) total = T(total + b[i][k]);
        return total;
    }) == 0);
}

template <FloatingElement T>
void check_rounding() {
    // Each is a tie, or one step either side of one, between two neighbours of `T`.
    const auto near = samples<T>(40503);
    const auto floats = tabulate(count, [&](int i) {
        Vec<float, lanes> v;
        for (int k = 0; k < lanes; ++k) {
            T next = near[i][k];
            ++next.bits;
            const float tie = near[i][k] / 2 + next / 2;
            v[k] = i % 3 == 0 ? tie : std::nextafter(tie, i % 3 == 1 ? INFINITY : -INFINITY);
        }
        return v;
    });
    CHECK(count_wrong(map<Vec<T, lanes>>([](auto x) { return cast<T>(x); }, floats),
                      [&](int i, int k) { return T(floats[i][k]); }) == 0);
}

} // namespace

TEST_CASE("each component of a Vec of Half rounds as a scalar does", "[fp16]") {
    check_arithmetic<Half>();
    check_rounding<Half>();
}

TEST_CASE("each component of a Vec of BFloat16 rounds as a scalar does") {
    check_arithmetic<BFloat16>();
    check_rounding<BFloat16>();
}

TEST_CASE("a BFloat16 compares, divides, and converts to and from integers") {
    const auto numbers = tabulate(600, [](int i) { return static_cast<short>((i - 300) * 109); });
    CHECK(map<int>([](auto n) {
        const Value<BFloat16> x = cast<BFloat16>(n);
        return cast<int>(select(x < BFloat16(77), floor(abs(x) / BFloat16(3)), max(x, BFloat16(500))));
    }, numbers) == tabulate(600, [&](int i) {
        const float x = BFloat16(numbers[i]);
        return static_cast<int>(x < 77 ? std::floor(float{BFloat16(std::abs(x) / 3)}) : std::max(x, 500.f));
    }));
}

TEST_CASE("exact functions of BFloat16 are those of float, rounded") {
    using T = BFloat16;
    constexpr int functions = 16;
    using Results = std::array<float, functions>;
    // It runs on the host's floats, and in the kernel on `T`.
    const auto apply = [](auto x, auto y, auto rounded) {
        return std::array{
            rounded(x / y),      rounded(sqrt(fabs(x))),  rounded(x * y),    rounded(fmin(x, y)),
            rounded(fmax(x, y)), rounded(copysign(x, y)), rounded(floor(x)), rounded(ceil(x)),
            rounded(trunc(x)),   rounded(round(x)),       rounded(rint(x)),  rounded(-x),
            rounded(fabs(x)),    rounded(x - y),          rounded(x == y),   rounded(x > y)};
    };
    const auto xs =
        tabulate(4096, [](int i) { return std::bit_cast<T>(static_cast<std::uint16_t>(i * 40503)); });
    const auto ys = tabulate(4096, [&](int i) { return T(xs[i] * static_cast<float>(i % 7 - 3) / 2); });
    const auto got = map<Results>([&](auto x, auto y) {
        Var<Results> results;
        const auto values =
            apply(x, y, [](const auto& value) { return Value<float>{cast<float>(cast<T>(value))}; });
        for (int f = 0; f < functions; ++f) results[f] = values[f];
        return results;
    }, xs, ys);
    std::array<int, functions> wrong{};
    for (std::size_t i = 0; i < got.size(); ++i) {
        const Results want = apply(float{xs[i]}, float{ys[i]}, [](auto value) { return float{T(value)}; });
        for (int f = 0; f < functions; ++f)
            wrong[f] += got[i][f] != want[f] && !(std::isnan(got[i][f]) && std::isnan(want[f]));
    }
    CHECK(wrong == std::array<int, functions>{});
}

TEST_CASE("a BFloat16 mixes with floats, and fast_math still rounds to it") {
    const std::vector inputs{1.001f, -300.7f};
    for (const bool fast : {false, true})
        CHECK(map_with<float>({.fast_math = fast}, [](auto x) {
            const Value<float> rounded = cast<BFloat16>(x);
            return fma(rounded, rounded, 0.5f) + rounded;
        }, inputs) == std::vector{2.5f, 89700.5f});
}

TEST_CASE("std::numeric_limits knows the 16-bit types") {
    const auto numbers = []<FloatingElement T>(std::numeric_limits<T> limits) {
        CHECK(std::isnan(static_cast<float>(limits.quiet_NaN())));
        return std::vector<float>{limits.lowest(),  limits.denorm_min(),  limits.min(),
                                  limits.epsilon(), limits.round_error(), limits.max(),
                                  limits.infinity()};
    };
    const auto digits = []<FloatingElement T>(std::numeric_limits<T> limits) {
        return std::vector{limits.digits,        limits.digits10,     limits.max_digits10,
                           limits.min_exponent,  limits.max_exponent, limits.min_exponent10,
                           limits.max_exponent10};
    };
    CHECK(numbers(std::numeric_limits<Half>{}) ==
          std::vector<float>{-65504, 0x1p-24f, 0x1p-14f, 0x1p-10f, 0.5f, 65504, INFINITY});
    CHECK(numbers(std::numeric_limits<BFloat16>{}) ==
          std::vector<float>{-0x1.FEp127f, 0x1p-133f, 0x1p-126f, 0x1p-7f, 0.5f, 0x1.FEp127f, INFINITY});
    CHECK(digits(std::numeric_limits<Half>{}) == std::vector{11, 3, 5, -13, 16, -4, 4});
    CHECK(digits(std::numeric_limits<BFloat16>{}) == std::vector{8, 2, 4, -125, 128, -37, 38});
}
