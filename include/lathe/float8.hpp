// The two 8-bit floating-point formats of the Open Compute Project, for storage and for `matmul`.
#pragma once

#include <lathe/dsl/aggregates.hpp>
#include <lathe/dsl/control.hpp>
#include <lathe/dsl/math.hpp>

namespace lathe {

/// It has no arithmetic: `to_float` and `to_float8` convert, on the host and in kernels.
template <int ExponentBits>
    requires(ExponentBits == 4 || ExponentBits == 5)
struct Float8 {
    std::uint8_t bits;

    static constexpr int fraction_bits = 7 - ExponentBits;
    static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
    /// Of the largest number. E4M3 has no infinity, and one NaN of each sign.
    static constexpr unsigned largest_bits = ExponentBits == 4 ? 0x7E : 0x7B;
};

using Float8E4M3 = Float8<4>;
using Float8E5M2 = Float8<5>;

template <int ExponentBits>
constexpr auto lathe_describe(std::type_identity<Float8<ExponentBits>>*) {
    struct Members {
        Var<std::uint8_t> bits;
    };
    return detail::StructDescription<Members, std::uint8_t>{
        ExponentBits == 4 ? "Float8E4M3" : "Float8E5M2", {0}, {"bits"}};
}

namespace detail {

template <class T>
inline constexpr bool is_float8 = false;
template <int ExponentBits>
inline constexpr bool is_float8<Float8<ExponentBits>> = true;

template <class F>
concept EightBitFloat = is_float8<F>;

/// What moves a `float`'s exponent to the format's, and its fraction down to the format's.
template <EightBitFloat F>
struct Float8Scale {
    static constexpr int shift = 23 - F::fraction_bits;
    static constexpr unsigned rebias = (127U - F::bias) << 23;
    static constexpr unsigned least_normal = 1U << F::fraction_bits;
    static constexpr float unit = 1.f / (1 << (F::bias - 1 + F::fraction_bits));
};

/// `select`, for kernel values or the host's.
template <Operand C, Operand A, Operand B>
auto either_value(const C& condition, const A& a, const B& b) {
    if constexpr (KernelScalar<C>)
        return select(condition, a, b);
    else
        return condition ? a : b;
}

template <EightBitFloat F, Operand Bits>
auto float8_value(const Bits& bits) {
    using Scale = Float8Scale<F>;
    const auto size = cast<unsigned>(bits) & 0x7FU;
    const auto finite = either_value(size < Scale::least_normal, cast<float>(size) * Scale::unit,
                                     bit_cast<float>((size << Scale::shift) + Scale::rebias));
    const auto special = either_value(size == 0x7CU, INFINITY, NAN);
    return copysign(either_value(size > F::largest_bits, special, finite),
                    bit_cast<float>(cast<unsigned>(bits) << 24));
}

template <EightBitFloat F, Operand A>
auto float8_bits(const A& x) {
    using Scale = Float8Scale<F>;
    const auto size = fmin(fabs(x), float8_value<F>(F::largest_bits));
    const auto moved = bit_cast<unsigned>(size) - Scale::rebias;
    const auto to_even = moved + (1U << (Scale::shift - 1)) - 1U + (moved >> Scale::shift & 1U);
    const auto finite = either_value(size < Scale::least_normal * Scale::unit,
                                     cast<unsigned>(rint(size * (1 / Scale::unit))), to_even >> Scale::shift);
    return cast<std::uint8_t>(either_value(isnan(x), 0x7FU, finite) | (bit_cast<unsigned>(x) >> 24 & 0x80U));
}

} // namespace detail

/// It is exact.
template <detail::EightBitFloat F>
float to_float(F x) {
    return detail::float8_value<F>(x.bits);
}
template <detail::EightBitFloat F>
Value<float> to_float(const Var<F>& x) {
    return detail::float8_value<F>(x.bits);
}

/// To the nearest, with ties to even. Anything larger than the largest number, an infinity too, becomes that.
template <detail::EightBitFloat F>
F to_float8(float x) {
    return {detail::float8_bits<F>(x)};
}
template <detail::EightBitFloat F, KernelScalar A>
Var<F> to_float8(const A& x) {
    Var<F> result;
    result.bits = detail::float8_bits<F>(Value<float>{x});
    return result;
}

} // namespace lathe
