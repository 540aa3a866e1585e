// Conversions, extremes and bit functions. On host values these names are the standard library's.
#pragma once

#include <lathe/dsl/operators.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace lathe {

using std::abs;
using std::clamp;
using std::countl_zero;
using std::countr_zero;
using std::max;
using std::min;
using std::popcount;
using std::rotl;
using std::rotr;

/// `static_cast`, except that floating point to integer saturates, and gives 0 for NaN.
template <ScalarElement T, KernelScalar A>
Value<T> cast(const A& a) {
    return Value<T>{detail::trace::convert(a.emit(), detail::scalar_of<T>)};
}

template <ScalarElement T, HostScalar A>
constexpr T cast(A a) {
    if constexpr (std::integral<T> && !std::same_as<T, bool> && FloatingElement<A>) {
        const auto wide = static_cast<long double>(a);
        if (wide <= std::numeric_limits<T>::min()) return std::numeric_limits<T>::min();
        if (wide >= std::numeric_limits<T>::max()) return std::numeric_limits<T>::max();
        return wide == wide ? static_cast<T>(wide) : T{};
    } else if constexpr (FloatingElement<A> && sizeof(A) == 2) {
        return static_cast<T>(static_cast<float>(a));
    } else {
        return static_cast<T>(a);
    }
}

using std::bit_cast;

template <ScalarElement T, KernelScalar A>
Value<T> bit_cast(const A& a) {
    static_assert(
        sizeof(T) == sizeof(detail::TypeOf<A>) && !std::same_as<T, bool>,
        "lathe: bit_cast needs a type of the same size, and not bool; to convert, write cast<T>(x)");
    return Value<T>{detail::trace::reinterpret(a.emit(), detail::scalar_of<T>)};
}

// The overloads on one type are what outranks the standard library's templates.
#define LATHE_EXTREME(name)                                                                                  \
    template <Operand A, Operand B>                                                                          \
        requires KernelOperands<A, B>                                                                        \
    auto name(A a, B b) {                                                                                    \
        return detail::operate<detail::Op::name, detail::Chosen<A, B>>(a, b);                                \
    }                                                                                                        \
    template <KernelScalar A>                                                                                \
    auto name(const A& a, const A& b) {                                                                      \
        return detail::operate<detail::Op::name, detail::TypeOf<A>>(a, b);                                   \
    }
LATHE_EXTREME(min)
LATHE_EXTREME(max)
#undef LATHE_EXTREME

namespace detail {

template <Operand A, Operand L, Operand H>
auto clamped(const A& a, const L& low, const H& high) {
    using T = Chosen<Value<Chosen<A, L>>, H>;
    if constexpr (FloatingElement<T>)
        return Value<T>{trace::math("clamp", scalar_of<T>, {read(a), read(low), read(high)})};
    else
        return min(operate<Op::max, Chosen<A, L>>(a, low), high);
}

} // namespace detail

/// As in `std::clamp`, a NaN stays a NaN.
template <Operand A, Operand L, Operand H>
    requires KernelOperands<A, L, H>
auto clamp(A a, L low, H high) {
    return detail::clamped(a, low, high);
}

template <KernelScalar A>
auto clamp(const A& a, const A& low, const A& high) {
    return detail::clamped(a, low, high);
}

template <KernelScalar A>
auto abs(const A& a) {
    return detail::operate<detail::Op::abs, detail::Promoted<A>>(a);
}

namespace detail {

template <Operand... A>
constexpr void require_integers() {
    static_assert(((std::integral<TypeOf<A>> && !std::same_as<TypeOf<A>, bool>) && ...),
                  "lathe: a bit function needs integers; write bit_cast<unsigned>(x)");
}

template <Op O, KernelScalar A>
Value<int> count_bits(const A& a) {
    require_integers<A>();
    return Value<int>{trace::convert(trace::unary(O, scalar_of<TypeOf<A>>, a.emit()), Scalar::i32)};
}

} // namespace detail

// These work at the operand's own width, with no promotion.

template <KernelScalar A>
Value<int> popcount(const A& a) {
    return detail::count_bits<detail::Op::popcount>(a);
}
template <KernelScalar A>
Value<int> countl_zero(const A& a) {
    return detail::count_bits<detail::Op::leading_zeros>(a);
}
template <KernelScalar A>
Value<int> countr_zero(const A& a) {
    return detail::count_bits<detail::Op::trailing_zeros>(a);
}

template <KernelScalar A>
auto reverse_bits(const A& a) {
    detail::require_integers<A>();
    return detail::operate<detail::Op::reverse_bits, detail::TypeOf<A>>(a);
}

template <Operand A, Operand B>
    requires KernelOperands<A, B>
auto rotl(const A& a, const B& count) {
    detail::require_integers<A, B>();
    return detail::operate<detail::Op::rotate_left, detail::TypeOf<A>>(a, count);
}

template <Operand A, Operand B>
    requires KernelOperands<A, B>
auto rotr(const A& a, const B& count) {
    detail::require_integers<A, B>();
    return detail::operate<detail::Op::rotate_right, detail::TypeOf<A>>(a, count);
}

/// The upper half of the product at twice the width.
template <Operand A, Operand B>
    requires KernelOperands<A, B>
auto mul_hi(const A& a, const B& b) {
    detail::require_integers<A, B>();
    using T = std::conditional_t<std::same_as<detail::TypeOf<A>, detail::TypeOf<B>>, detail::TypeOf<A>,
                                 detail::Mixed<A, B>>;
    return detail::operate<detail::Op::mul_hi, T>(a, b);
}

template <std::integral T>
constexpr T mul_hi(T a, T b) {
    __extension__ using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    return static_cast<T>(static_cast<Wide>(a) * b >> (8 * sizeof(T)));
}

} // namespace lathe
