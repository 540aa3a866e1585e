// Expression templates for arithmetic, comparison and logic.
#pragma once

#include <lathe/dsl/value.hpp>

namespace lathe {

namespace detail {

constexpr bool compares(Op op) { return op >= Op::equal && op <= Op::greater_equal; }

/// `O` applied, in type `T`, to operands that the node owns.
template <Op O, ScalarElement T, KernelScalar A>
class UnaryNode : public Result<T> {
public:
    explicit UnaryNode(const A& a) : a_{a} {}
    using Result<T>::operator=;

    [[nodiscard]] Handle emit() const { return trace::unary(O, scalar_of<T>, a_.emit()); }

private:
    A a_;
};

template <Op O, ScalarElement T, KernelScalar A, KernelScalar B>
class BinaryNode;

template <class A>
inline constexpr bool is_node = false;
template <Op O, ScalarElement T, KernelScalar A>
inline constexpr bool is_node<UnaryNode<O, T, A>> = true;
template <Op O, ScalarElement T, KernelScalar A, KernelScalar B>
inline constexpr bool is_node<BinaryNode<O, T, A, B>> = true;

template <class A, class T>
inline constexpr bool is_product_in = false;
template <FloatingElement T, KernelScalar A, KernelScalar B>
inline constexpr bool is_product_in<BinaryNode<Op::multiply, T, A, B>, T> = true;

template <Op O, ScalarElement T, KernelScalar A, KernelScalar B>
class BinaryNode : public Result<std::conditional_t<compares(O), bool, T>> {
public:
    BinaryNode(const A& a, const B& b) : a_{a}, b_{b} {}
    using Result<std::conditional_t<compares(O), bool, T>>::operator=;

    [[nodiscard]] Handle emit() const {
        constexpr bool sums = O == Op::add || O == Op::subtract;
        constexpr Op second_sign = O == Op::add ? Op::identity : Op::negate;
        if constexpr (sums && is_product_in<A, T>) {
            return a_.emit_plus(Op::identity, trace::unary(second_sign, scalar_of<T>, b_.emit()));
        } else if constexpr (sums && is_product_in<B, T>) {
            return b_.emit_plus(second_sign, a_.emit());
        } else {
            const Handle a = a_.emit();
            return trace::binary(O, scalar_of<T>, a, b_.emit());
        }
    }

    /// This product, with `sign` applied, plus `addend`.
    [[nodiscard]] Handle emit_plus(Op sign, Handle addend) const {
        const Handle a = trace::unary(sign, scalar_of<T>, a_.emit());
        return trace::multiply_add(scalar_of<T>, a, b_.emit(), addend);
    }

private:
    A a_;
    B b_;
};

/// What a node keeps of an operand. A temporary node is part of the same expression and stays a tree.
/// Anything else is read now, which also keeps a chain of named results from doubling in size at each step.
template <Operand A>
auto own(A&& a) {
    if constexpr (is_node<A>)
        return a;
    else
        return Value<TypeOf<A>>{trace::use(read(a))};
}

template <Op O, ScalarElement T, Operand A>
auto node(A&& a) {
    const auto operand = own(std::forward<A>(a));
    return UnaryNode<O, T, Plain<decltype(operand)>>{operand};
}

template <Op O, ScalarElement T, Operand A, Operand B>
auto node(A&& a, B&& b) {
    static_assert(std::integral<T> || (O != Op::bit_and && O != Op::bit_or && O != Op::bit_xor),
                  "lathe: a bitwise operator needs integers; write bit_cast<int>(x)");
    if constexpr (compares(O) && HostScalar<A>)
        trace::require_comparable(O, scalar_of<TypeOf<B>>, number_of(static_cast<TypeOf<A>>(a)));
    if constexpr (compares(O) && HostScalar<B>)
        trace::require_comparable(O, scalar_of<TypeOf<A>>, number_of(static_cast<TypeOf<B>>(b)));
    const auto left = own(std::forward<A>(a));
    const auto right = own(std::forward<B>(b));
    return BinaryNode<O, T, Plain<decltype(left)>, Plain<decltype(right)>>{left, right};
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
        return detail::node<detail::Op::op, detail::Mixed<A, B>>(std::forward<A>(a), std::forward<B>(b));    \
    }                                                                                                        \
    template <KernelScalar A, HostScalar B>                                                                  \
    auto operator symbol(A&& a, B b) {                                                                       \
        return detail::node<detail::Op::op, detail::Mixed<A, B>>(std::forward<A>(a), b);                     \
    }                                                                                                        \
    template <HostScalar A, KernelScalar B>                                                                  \
    auto operator symbol(A a, B&& b) {                                                                       \
        return detail::node<detail::Op::op, detail::Mixed<A, B>>(a, std::forward<B>(b));                     \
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
auto operator+(A&& a) {
    return detail::node<detail::Op::identity, detail::Promoted<A>>(std::forward<A>(a));
}

template <KernelScalar A>
auto operator-(A&& a) {
    return detail::node<detail::Op::negate, detail::Promoted<A>>(std::forward<A>(a));
}

template <KernelScalar A>
auto operator~(A&& a) {
    static_assert(std::integral<detail::TypeOf<A>>,
                  "lathe: a bitwise operator needs integers; write bit_cast<int>(x)");
    return detail::node<detail::Op::complement, detail::Promoted<A>>(std::forward<A>(a));
}

template <KernelScalar A>
auto operator!(A&& a) {
    return detail::node<detail::Op::logical_not, bool>(std::forward<A>(a));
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
