// Kernel values of enum type. As in C++, an unscoped enum also serves as a number, and a scoped one does not.
#pragma once

#include <lathe/dsl/var.hpp>

namespace lathe {

/// A value of an enum that exists only when the kernel runs.
template <class A>
concept KernelEnum = EnumElement<typename detail::Plain<A>::LatheEnum>;

namespace detail {

/// The enum of a host or kernel value, or `void` if it has none.
template <class A>
struct EnumTypeOf : std::conditional<EnumElement<A>, A, void> {};
template <KernelEnum A>
struct EnumTypeOf<A> : std::type_identity<typename A::LatheEnum> {};
template <class A>
using EnumOf = typename EnumTypeOf<Plain<A>>::type;

template <class A>
concept EnumOperand = EnumElement<EnumOf<A>>;

template <class A>
concept NumberOrEnum = Operand<A> || EnumOperand<A>;

template <class A, class E>
concept OfEnum = std::same_as<EnumOf<A>, E>;

template <EnumElement E>
using Underlying = std::underlying_type_t<E>;

/// Reads a number, or the number that stands for an enumerator.
template <NumberOrEnum A>
Handle read_number(const A& a) {
    if constexpr (EnumElement<A>)
        return read(static_cast<Underlying<A>>(a));
    else if constexpr (KernelEnum<A>)
        return a.emit();
    else
        return read(a);
}

template <EnumElement E, NumberOrEnum A>
Handle read_enum(const A& a, Where where) {
    if constexpr (!OfEnum<A, E>) refuse_number_as_enum<A>();
    trace::locate(where);
    return read_number(a);
}

struct NoNumber {};

template <EnumElement E>
using EnumBase = std::conditional_t<HostScalar<E>, Expression<Underlying<E>>, NoNumber>;

} // namespace detail

template <EnumElement E>
class Value<E> : public detail::ReadOnly<detail::EnumBase<E>> {
public:
    using Type = E;
    using LatheEnum = E;

    explicit Value(detail::Handle handle) : handle_{handle} {}
    template <detail::OfEnum<E> A>
    Value(const A& a, detail::Where where = detail::Where::current())
        : handle_{detail::read_enum<E>(a, where)} {}

    using detail::ReadOnly<detail::EnumBase<E>>::operator=;

    [[nodiscard]] detail::Handle emit() const { return handle_; }

private:
    detail::Handle handle_;
};

template <EnumElement E>
class Var<E> : public detail::EnumBase<E> {
public:
    using Type = E;
    using LatheEnum = E;

    Var() : Var{E{}} {}
    Var(const Var& other) : Var{other.emit()} {}
    template <detail::NumberOrEnum A>
        requires(!EnumElement<A>)
    Var(const A& a, detail::Where where = detail::Where::current()) : Var{detail::read_enum<E>(a, where)} {}
    Var(E a, detail::Where where = detail::Where::current()) : Var{detail::read_enum<E>(a, where)} {}
    Var(detail::Bound bound) : place_{bound.place} {}

    Var& operator=(Var value) & {
        detail::trace::store(place_, value.emit());
        return *this;
    }
    void operator=(Var) const& { detail::refuse_const_assignment<E>(); }
    void operator=(Var) && { detail::refuse_temporary_assignment<E>(); }

    [[nodiscard]] detail::Handle emit() const {
        return detail::trace::load(place_, detail::scalar_of<detail::Underlying<E>>);
    }
    [[nodiscard]] detail::Place lathe_place() const { return place_; }

private:
    explicit Var(detail::Handle value) : place_{detail::trace::variable(detail::ElementTraits<E>::info)} {
        detail::trace::store(place_, value);
    }

    detail::Place place_;
};

template <detail::EnumOperand A>
    requires(!Operand<A>)
Value(A) -> Value<detail::EnumOf<A>>;
template <KernelEnum A>
    requires(!Operand<A>)
Var(A) -> Var<detail::EnumOf<A>>;

namespace detail {

/// A struct's member of enum type. It is a variable of the underlying type, which also knows its enum.
template <EnumElement E>
class EnumMember : public Var<Underlying<E>> {
    using Number = Var<Underlying<E>>;

public:
    using LatheEnum = E;

    EnumMember(Bound bound) : Number{bound} {}
    EnumMember(const EnumMember& other) : Number{static_cast<const Number&>(other)} {}
    template <NumberOrEnum A>
        requires(!Element<A> && (Operand<A> || OfEnum<A, E>))
    EnumMember(const A& a, Where where = Where::current()) : Number{stored(a, where), where} {}
    template <Element A>
        requires Operand<A> || OfEnum<A, E>
    EnumMember(A a, Where where = Where::current()) : Number{stored(a, where), where} {}

    EnumMember& operator=(EnumMember value) & {
        trace::store(this->lathe_place(), value.emit());
        return *this;
    }
    void operator=(EnumMember) const& { refuse_const_assignment<E>(); }
    void operator=(EnumMember) && { refuse_temporary_assignment<E>(); }

private:
    template <NumberOrEnum A>
    static Value<Underlying<E>> stored(const A& a, Where where) {
        if constexpr (Operand<A>)
            return {a, where};
        else
            return Value<Underlying<E>>{read_enum<E>(a, where)};
    }
};

template <EnumElement E>
inline constexpr bool is_var<EnumMember<E>> = true;

/// The same for a value: a number that is known to be of an enum.
template <EnumElement E>
class EnumNumber : public Value<Underlying<E>> {
public:
    using LatheEnum = E;
    explicit EnumNumber(Handle handle) : Value<Underlying<E>>{handle} {}
    using Value<Underlying<E>>::operator=;
};

/// Two operands that the operators on numbers do not take, since one is of a scoped enum.
template <class A, class B>
concept ScopedOperands =
    NumberOrEnum<A> && NumberOrEnum<B> && !(Operand<A> && Operand<B>) && !(Element<A> && Element<B>);

template <Op O, NumberOrEnum A, NumberOrEnum B>
Value<bool> compare_enums(const A& a, const B& b) {
    static_assert(std::same_as<EnumOf<A>, EnumOf<B>>,
                  "lathe: a scoped enum compares only with its own type; write cast<E>(x) or cast<int>(e)");
    const Handle left = read_number(a);
    return Value<bool>{trace::binary(O, left.type, left, read_number(b))};
}

} // namespace detail

#define LATHE_ENUM_COMPARISON(symbol, op)                                                                    \
    template <class A, class B>                                                                              \
        requires detail::ScopedOperands<A, B>                                                                \
    Value<bool> operator symbol(A a, B b) {                                                                  \
        return detail::compare_enums<detail::Op::op>(a, b);                                                  \
    }
LATHE_ENUM_COMPARISON(==, equal)
LATHE_ENUM_COMPARISON(!=, not_equal)
LATHE_ENUM_COMPARISON(<, less)
LATHE_ENUM_COMPARISON(<=, less_equal)
LATHE_ENUM_COMPARISON(>, greater)
LATHE_ENUM_COMPARISON(>=, greater_equal)
#undef LATHE_ENUM_COMPARISON

/// `static_cast` from a scoped enum to a number.
template <ScalarElement T, KernelEnum A>
    requires(!KernelScalar<A>)
Value<T> cast(const A& a) {
    return Value<T>{detail::trace::convert(a.emit(), detail::scalar_of<T>)};
}

/// `static_cast` to an enum, by way of its underlying type.
template <EnumElement E, class A>
    requires KernelScalar<A> || KernelEnum<A>
Value<E> cast(const A& a) {
    return Value<E>{detail::trace::convert(a.emit(), detail::scalar_of<detail::Underlying<E>>)};
}

/// The same on the host.
template <Element T, Element A>
    requires(EnumElement<T> && (std::integral<A> || EnumElement<A>)) ||
            (ScalarElement<T> && EnumElement<A> && !HostScalar<A>)
constexpr T cast(A a) {
    return static_cast<T>(a);
}

} // namespace lathe
