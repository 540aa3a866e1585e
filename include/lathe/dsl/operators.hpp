// Arithmetic, comparison and logic on scalars.
#pragma once

#include <lathe/dsl/value.hpp>

namespace lathe {

namespace detail {

constexpr bool compares(Op op) { return op >= Op::equal && op <= Op::greater_equal; }

/// `O` of one operand, in type `T`.
template <Op O, ScalarElement T, Operand A>
Value<T> operate(const A& a) {
    return Value<T>{trace::unary(O, scalar_of<T>, read(a))};
}

/// An operand of a sum, or its factors if it is a product that may fuse.
struct Summand {
    Handle value;
    Handle factor{}; ///< Null if `value` is all of it.
};

/// Only a temporary is part of the same expression as the sum.
template <FloatingElement T, Operand A>
Summand summand(A&& a, bool may_fuse) {
    if constexpr (std::same_as<A, Value<T>>) {
        if (may_fuse && a.lathe_fuses()) return {a.lathe_factors().left, a.lathe_factors().right};
    }
    return {read(a)};
}

/// The sum or difference. At most one of the terms is a product.
inline Handle add_summands(Op op, Scalar type, Summand a, Summand b) {
    if (!a.factor.ir && !b.factor.ir) return trace::binary(op, type, a.value, b.value);
    const Handle second = trace::unary(op == Op::add ? Op::identity : Op::negate, type, b.value);
    return a.factor.ir ? trace::multiply_add(type, a.value, a.factor, second)
                       : trace::multiply_add(type, second, b.factor, a.value);
}

/// `O` of two operands, in type `T`. The left one is read first.
template <Op O, ScalarElement T, Operand A, Operand B>
Value<std::conditional_t<compares(O), bool, T>> operate(A&& a, B&& b) {
    static_assert(std::integral<T> || (O != Op::bit_and && O != Op::bit_or && O != Op::bit_xor),
                  "lathe: a bitwise operator needs integers; write bit_cast<int>(x)");
    if constexpr (compares(O) && HostScalar<A>)
        trace::require_comparable(O, scalar_of<TypeOf<B>>, number_of(static_cast<TypeOf<A>>(a)));
    if constexpr (compares(O) && HostScalar<B>)
        trace::require_comparable(O, scalar_of<TypeOf<A>>, number_of(static_cast<TypeOf<B>>(b)));
    if constexpr (FloatingElement<T> && O == Op::multiply) {
        return Value<T>{Factors{trace::use(read(a)), trace::use(read(b))}};
    } else if constexpr (FloatingElement<T> && (O == Op::add || O == Op::subtract)) {
        const Summand left = summand<T>(std::forward<A>(a), true);
        const Summand right = summand<T>(std::forward<B>(b), !left.factor.ir);
        return Value<T>{add_summands(O, scalar_of<T>, left, right)};
    } else {
        const Handle left = read(a);
        return Value<std::conditional_t<compares(O), bool, T>>{trace::binary(O, scalar_of<T>, left, read(b))};
    }
}

/// The left side of `&&` or `||`. Converting to it opens the branch in which the right side is traced.
template <bool When>
struct Guard {
    template <KernelScalar A>
    Guard(const A& a, Where where = Where::current())
        : scope{trace::begin_short_circuit(a.emit(), When, where)} {}
    std::uint64_t scope;
};

} // namespace detail

// Here and elsewhere, a host number is taken by value, so a lambda can use a constant without capturing it.
#define LATHE_OPERATOR(symbol, op)                                                                           \
    template <KernelScalar A, KernelScalar B>                                                                \
    auto operator symbol(A&& a, B&& b) {                                                                     \
        return detail::operate<detail::Op::op, detail::Mixed<A, B>>(std::forward<A>(a), std::forward<B>(b)); \
    }                                                                                                        \
    template <KernelScalar A, HostScalar B>                                                                  \
    auto operator symbol(A&& a, B b) {                                                                       \
        return detail::operate<detail::Op::op, detail::Mixed<A, B>>(std::forward<A>(a), b);                  \
    }                                                                                                        \
    template <HostScalar A, KernelScalar B>                                                                  \
    auto operator symbol(A a, B&& b) {                                                                       \
        return detail::operate<detail::Op::op, detail::Mixed<A, B>>(a, std::forward<B>(b));                  \
    }
LATHE_OPERATOR(+, add)
LATHE_OPERATOR(-, subtract)
LATHE_OPERATOR(*, multiply)
LATHE_OPERATOR(&, bit_and)
LATHE_OPERATOR(|, bit_or)
LATHE_OPERATOR(^, bit_xor)
LATHE_OPERATOR(==, equal)
LATHE_OPERATOR(!=, not_equal)
LATHE_OPERATOR(<, less)
LATHE_OPERATOR(<=, less_equal)
LATHE_OPERATOR(>, greater)
LATHE_OPERATOR(>=, greater_equal)
#undef LATHE_OPERATOR

template <KernelScalar A>
auto operator+(const A& a) {
    return detail::operate<detail::Op::identity, detail::Promoted<A>>(a);
}

template <KernelScalar A>
auto operator-(const A& a) {
    return detail::operate<detail::Op::negate, detail::Promoted<A>>(a);
}

template <KernelScalar A>
auto operator~(const A& a) {
    static_assert(std::integral<detail::TypeOf<A>>,
                  "lathe: a bitwise operator needs integers; write bit_cast<int>(x)");
    return detail::operate<detail::Op::complement, detail::Promoted<A>>(a);
}

template <KernelScalar A>
auto operator!(const A& a) {
    return detail::operate<detail::Op::logical_not, bool>(a);
}

#define LATHE_SHORT_CIRCUIT(symbol, when)                                                                    \
    template <Operand B>                                                                                     \
    Value<bool> operator symbol(detail::Guard<when> left, const B& right) {                                  \
        return Value<bool>{detail::trace::end_short_circuit(left.scope, detail::read(right))};               \
    }                                                                                                        \
    template <HostScalar A, KernelScalar B>                                                                  \
    Value<bool> operator symbol(A, const B&) {                                                               \
        static_assert(detail::allowed<A>,                                                                    \
                      "lathe: a host value on the left of && or || cannot skip the right "                   \
                      "side; put it on the right, or test it with a native if");                             \
        return false;                                                                                        \
    }
LATHE_SHORT_CIRCUIT(&&, true)
LATHE_SHORT_CIRCUIT(||, false)
#undef LATHE_SHORT_CIRCUIT

} // namespace lathe
