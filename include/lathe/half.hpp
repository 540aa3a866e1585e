// The 16-bit floating-point types, as the host holds them.
#pragma once

#include <lathe/element.hpp>
#include <lathe/export.hpp>

#include <bit>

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

} // namespace detail
} // namespace lathe
