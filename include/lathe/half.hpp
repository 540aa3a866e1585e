// The 16-bit floating-point types, as the host holds them.
#pragma once

#include <lathe/element.hpp>
#include <lathe/export.hpp>

#include <bit>
#include <limits>

namespace lathe {

namespace detail {

/// Rounds to the nearest 16-bit number that has this many fraction bits, ties to even.
LATHE_API std::uint16_t round_to_16_bits(long double value, int fraction_bits) noexcept;
LATHE_API float widen_16_bits(std::uint16_t bits, int fraction_bits) noexcept;

/// It is made explicitly, since that rounds, and reads as a `float`, which is exact.
template <int FractionBits>
struct SmallFloat {
    std::uint16_t bits = 0;

    SmallFloat() = default;
    template <class T>
        requires std::is_arithmetic_v<T>
    explicit SmallFloat(T value) : bits{round_to_16_bits(static_cast<long double>(value), FractionBits)} {}

    operator float() const { return widen_16_bits(bits, FractionBits); }
};

} // namespace detail

// Types of their own, and not aliases, so that a compiler's messages have these names.

/// IEEE binary16.
struct Half : detail::SmallFloat<10> {
    using SmallFloat::SmallFloat;
};
/// The upper half of a `float`.
struct BFloat16 : detail::SmallFloat<7> {
    using SmallFloat::SmallFloat;
};

template <>
struct detail::ElementTraits<Half> {
    static constexpr TypeInfo info = scalar_info("half", 2, Scalar::f16);
};

template <>
struct detail::ElementTraits<BFloat16> {
    static constexpr TypeInfo info = scalar_info("bfloat16", 2, Scalar::bf16);
};

template <class T>
concept ScalarElement = Element<T> && (!detail::ElementTraits<T>::info.aggregate && !std::is_enum_v<T>);

template <class T>
concept FloatingElement = ScalarElement<T> && (!std::integral<T>);

namespace detail {

template <ScalarElement T>
inline constexpr Scalar scalar_of = ElementTraits<T>::info.scalar;

/// A host number of any scalar type.
struct Number {
    Scalar type;
    std::uint64_t bits; ///< Zero-extended.
};

template <ScalarElement T>
constexpr Number number_of(T value) {
    using Bits =
        std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                           std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
    return {scalar_of<T>, std::bit_cast<Bits>(value)};
}

/// The members of `std::numeric_limits` in which a 16-bit type differs from `float`.
template <FloatingElement T, int FractionBits>
struct SmallFloatLimits : std::numeric_limits<float> {
    static constexpr bool is_iec559 = std::same_as<T, Half>;
    static constexpr int digits = FractionBits + 1;
    static constexpr int max_exponent = 1 << (14 - FractionBits);
    static constexpr int min_exponent = 3 - max_exponent;
    // A binary digit is 0.301 of a decimal one.
    static constexpr int digits10 = FractionBits * 301 / 1000;
    static constexpr int max_digits10 = digits * 301 / 1000 + 2;
    static constexpr int max_exponent10 = max_exponent * 301 / 1000;
    static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;

    static constexpr T min() noexcept { return from_bits(1 << FractionBits); }
    static constexpr T max() noexcept { return from_bits(infinite - 1); }
    static constexpr T lowest() noexcept { return from_bits(0x8000 | (infinite - 1)); }
    static constexpr T epsilon() noexcept { return power_of_two(-FractionBits); }
    static constexpr T round_error() noexcept { return power_of_two(-1); }
    static constexpr T infinity() noexcept { return from_bits(infinite); }
    static constexpr T quiet_NaN() noexcept { return from_bits(infinite | 1 << (FractionBits - 1)); }
    static constexpr T signaling_NaN() noexcept { return from_bits(infinite | 1); }
    static constexpr T denorm_min() noexcept { return from_bits(1); }

private:
    static constexpr int infinite = 0x8000 - (1 << FractionBits);
    static constexpr T from_bits(int bits) { return std::bit_cast<T>(static_cast<std::uint16_t>(bits)); }
    static constexpr T power_of_two(int n) { return from_bits((max_exponent - 1 + n) << FractionBits); }
};

} // namespace detail
} // namespace lathe

template <>
struct std::numeric_limits<lathe::Half> : lathe::detail::SmallFloatLimits<lathe::Half, 10> {};
template <>
struct std::numeric_limits<lathe::BFloat16> : lathe::detail::SmallFloatLimits<lathe::BFloat16, 7> {};
