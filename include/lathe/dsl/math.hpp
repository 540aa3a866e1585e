// The <cmath> functions. On host values these names are the standard library's.
#pragma once

#include <lathe/dsl/control.hpp>
#include <lathe/dsl/numbers.hpp>

namespace lathe {

namespace detail {

template <ScalarElement T, Operand... A>
Value<T> math(std::string_view name, const A&... operands) {
    static_assert(FloatingElement<T>,
                  "lathe: on integers this function would give a double; write cast<float>(x) "
                  "or cast<double>(x)");
    return Value<T>{trace::math(name, scalar_of<T>, {read(operands)...})};
}

/// The type in which three operands meet.
template <Operand A, Operand B, Operand C>
using MixedThree =
    decltype(arithmetic_type<Mixed<A, B>, decltype(arithmetic_type<Mixed<A, C>, Mixed<B, C>>())>());

/// `float` or `double`, whichever holds the operand exactly, with the facts of its format.
template <Operand A>
struct Format {
    static_assert(FloatingElement<TypeOf<A>>,
                  "lathe: this function needs floating point; write cast<float>(x)");
    using Float = std::conditional_t<sizeof(TypeOf<A>) == 8, double, float>;
    using Limits = std::numeric_limits<Float>;
    using Bits = std::conditional_t<sizeof(Float) == 8, std::int64_t, std::int32_t>;
    static constexpr int fraction_bits = Limits::digits - 1;
    static constexpr int bias = Limits::max_exponent - 1;

    /// For an exponent in the normal range.
    static Value<Float> power_of_two(Value<int> exponent) {
        return bit_cast<Float>(cast<Bits>(exponent + bias) << fraction_bits);
    }
};

} // namespace detail

#define LATHE_MATH_1(name)                                                                                   \
    using std::name;                                                                                         \
    template <KernelScalar A>                                                                                \
    auto name(const A& a) {                                                                                  \
        return detail::math<detail::TypeOf<A>>(#name, a);                                                    \
    }
#define LATHE_USE_STD(name) using std::name;
#define LATHE_MATH_2(name)                                                                                   \
    template <Operand A, Operand B>                                                                          \
        requires KernelOperands<A, B>                                                                        \
    auto name(const A& a, const B& b) {                                                                      \
        return detail::math<detail::Mixed<A, B>>(#name, a, b);                                               \
    }
/// Applies a macro to the name of each function of one operand that `trace::math` knows.
#define LATHE_UNARY_MATH(apply)                                                                              \
    apply(sqrt) apply(cbrt) apply(exp) apply(exp2) apply(expm1) apply(log) apply(log2) apply(log10)          \
        apply(log1p) apply(sin) apply(cos) apply(tan) apply(asin) apply(acos) apply(atan) apply(sinh)        \
            apply(cosh) apply(tanh) apply(asinh) apply(acosh) apply(atanh) apply(erf) apply(erfc)            \
                apply(tgamma) apply(lgamma) apply(floor) apply(ceil) apply(trunc) apply(round) apply(rint)   \
                    apply(nearbyint) apply(fabs)
#define LATHE_STANDARD_BINARY_MATH(apply)                                                                    \
    apply(pow) apply(atan2) apply(hypot) apply(fmod) apply(remainder) apply(nextafter) apply(copysign)       \
        apply(fdim) apply(fmin) apply(fmax)
/// The last two are C23's, and give a NaN if either operand is one.
#define LATHE_BINARY_MATH(apply) LATHE_STANDARD_BINARY_MATH(apply) apply(fminimum) apply(fmaximum)
LATHE_UNARY_MATH(LATHE_MATH_1)
LATHE_STANDARD_BINARY_MATH(LATHE_USE_STD)
LATHE_BINARY_MATH(LATHE_MATH_2)
#undef LATHE_USE_STD
#undef LATHE_MATH_1
#undef LATHE_MATH_2

using std::fma;
using std::frexp;
using std::ilogb;
using std::isfinite;
using std::isinf;
using std::isnan;
using std::isnormal;
using std::ldexp;
using std::lerp;
using std::llround;
using std::logb;
using std::lround;
using std::modf;
using std::scalbn;
using std::signbit;

template <KernelScalar A>
auto rsqrt(const A& a) {
    return detail::math<detail::TypeOf<A>>("rsqrt", a);
}
template <std::floating_point T>
T rsqrt(T a) {
    return 1 / std::sqrt(a);
}

/// `auto [s, c] = sincos(x)`. The two share their work.
template <Operand A>
auto sincos(const A& a) {
    return std::pair{sin(a), cos(a)};
}

template <Operand A, Operand B, Operand C>
    requires KernelOperands<A, B, C>
auto fma(const A& a, const B& b, const C& c) {
    return detail::math<detail::MixedThree<A, B, C>>("fma", a, b, c);
}

template <Operand A, Operand B, Operand C>
    requires KernelOperands<A, B, C>
auto hypot(const A& a, const B& b, const C& c) {
    using T = detail::MixedThree<A, B, C>;
    return hypot(detail::math<T>("hypot", a, b), c);
}

template <Operand A, Operand B, Operand T>
    requires KernelOperands<A, B, T>
auto lerp(const A& a, const B& b, const T& t) {
    return detail::math<detail::MixedThree<A, B, T>>("lerp", a, b, t);
}

template <KernelScalar A>
Value<bool> isnan(const A& a) {
    const Value x = a;
    return x != x; // NOLINT(misc-redundant-expression)
}

template <KernelScalar A>
Value<bool> isinf(const A& a) {
    return fabs(a) == detail::Format<A>::Limits::infinity();
}

template <KernelScalar A>
Value<bool> isfinite(const A& a) {
    return fabs(a) < detail::Format<A>::Limits::infinity();
}

template <KernelScalar A>
Value<bool> isnormal(const A& a) {
    using F = detail::Format<A>;
    return isfinite(a) && fabs(a) >= (std::same_as<detail::TypeOf<A>, Half> ? 0x1p-14f : F::Limits::min());
}

template <KernelScalar A>
Value<bool> signbit(const A& a) {
    using Bits =
        std::conditional_t<sizeof(detail::TypeOf<A>) == 2, std::int16_t, typename detail::Format<A>::Bits>;
    return bit_cast<Bits>(a) < 0;
}

template <KernelScalar A>
Value<long> lround(const A& a) {
    return cast<long>(round(a));
}
template <KernelScalar A>
Value<long long> llround(const A& a) {
    return cast<long long>(round(a));
}

/// Gives INT_MIN for zero and NaN, and INT_MAX for an infinity.
template <KernelScalar A>
Value<int> ilogb(const A& a) {
    using F = detail::Format<A>;
    using Int = std::numeric_limits<int>;
    const auto x = fabs(cast<typename F::Float>(a));
    const auto bits = bit_cast<typename F::Bits>(x);
    const auto field = cast<int>(bits >> F::fraction_bits);
    const auto subnormal = int{8 * sizeof(typename F::Bits)} - F::fraction_bits - F::bias - countl_zero(bits);
    return select(x > 0, select(isinf(x), Int::max(), select(field == 0, subnormal, field - F::bias)),
                  Int::min());
}

template <KernelScalar A>
auto logb(const A& a) {
    using T = detail::TypeOf<A>;
    return select(a == 0, cast<T>(-detail::Format<A>::Limits::infinity()),
                  select(isfinite(a), cast<T>(ilogb(a)), fabs(a)));
}

template <Operand A, Operand E>
    requires KernelOperands<A, E>
auto ldexp(const A& a, const E& exponent) {
    using F = detail::Format<A>;
    // Two steps that are exact unless the result overflows or vanishes, and then one that rounds.
    constexpr int step_down = F::Limits::digits + 1 - F::bias;
    Var<typename F::Float> x = a;
    Var<int> rest = cast<int>(clamp(Value<Index>{exponent}, -4 * F::bias, 4 * F::bias));
    for (int step = 0; step < 2; ++step) {
        const auto part = select(rest > F::bias, F::bias, select(rest < 1 - F::bias, step_down, 0));
        x *= F::power_of_two(part);
        rest -= part;
    }
    return cast<detail::TypeOf<A>>(x * F::power_of_two(clamp(rest, 1 - F::bias, F::bias)));
}

template <Operand A, Operand E>
    requires KernelOperands<A, E>
auto scalbn(const A& a, const E& exponent) {
    return ldexp(a, exponent);
}

template <KernelScalar A>
auto frexp(const A& a, Var<int>* exponent) {
    const Value x = a;
    const auto power = select(isfinite(x) && x != 0, ilogb(x) + 1, 0);
    *exponent = power;
    return ldexp(x, -power);
}

template <KernelScalar A>
auto modf(const A& a, Var<detail::TypeOf<A>>* whole) {
    const Value x = a;
    *whole = trunc(x);
    return copysign(select(isinf(x), 0, x - trunc(x)), x);
}

} // namespace lathe
