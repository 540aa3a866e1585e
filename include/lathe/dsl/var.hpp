// Scalar variables and elements, and assignment to them.
#pragma once

#include <lathe/dsl/operators.hpp>

#include <new>

namespace lathe {

namespace detail {

/// Makes a `Var` that is this place, not a copy of it.
struct Bound {
    Place place;
};

template <class... Context>
constexpr void refuse_const_assignment() {
    static_assert(
        allowed<Context...>,
        "lathe: this variable or element is const; to write it, declare it without const, take Span<T> "
        "rather than Span<const T>, and capture variables with [&]. What "
        "select or a Function gives is a copy");
}

template <class... Context>
constexpr void refuse_temporary_assignment() {
    static_assert(allowed<Context...>, "lathe: this is a temporary copy, so the store would be lost; assign "
                                       "to the variable itself, or return a Var<T>& from a plain function");
}

template <class... Context>
constexpr void refuse_number_as_enum() {
    static_assert(allowed<Context...>, "lathe: an enum takes only values of its own type; write cast<E>(x)");
}

/// The left side of `/=` or `%=`, with the user's line.
template <Element T>
struct LocatedVar {
    LocatedVar(Var<T>& v, Where at = Where::current()) : var{v}, where{at} {}
    Var<T>& var;
    Where where;
};

/// Stores the result of `var op= operand`, where `B` is the operand's type.
template <Operand B, ScalarElement T, KernelScalar R>
void store_update(Var<T>& var, const R& result) {
    static_assert(!std::integral<T> || std::integral<TypeOf<B>>,
                  "lathe: storing a floating-point kernel value in an integer needs cast<T>(x)");
    static_assert(std::integral<T> || HostScalar<B> || std::same_as<TypeOf<R>, T>,
                  "lathe: storing a kernel value in a narrower type needs cast<T>(x)");
    trace::store(var.lathe_place(), trace::convert(result.emit(), scalar_of<T>));
}

} // namespace detail

/// A variable, or an element of memory. Copying or moving one makes a new variable.
template <ScalarElement T>
class Var<T> : public Expression<T> {
public:
    Var() : Var{T{}} {}
    Var(const Var& other) : Var{other.emit()} {}
    template <KernelScalar A>
    Var(const A& a, detail::Where where = detail::Where::current()) : Var{detail::read_as<T>(a, where)} {}
    template <HostScalar A>
    Var(A a, detail::Where where = detail::Where::current()) : Var{detail::read_as<T>(a, where)} {}
    Var(detail::Bound bound) : place_{bound.place} {}

    // By value, so that the right side is read before the left is evaluated, as in `a[v++] = v`.
    Var& operator=(Var value) & {
        detail::trace::store(place_, value.emit());
        return *this;
    }
    void operator=(Var) const& { detail::refuse_const_assignment<T>(); }
    void operator=(Var) && { detail::refuse_temporary_assignment<T>(); }

    Var& operator++() & { return *this += 1; }
    Var& operator--() & { return *this -= 1; }
    Value<T> operator++(int) & {
        const Value<T> old{emit()};
        detail::store_update<int>(*this, old + 1);
        return old;
    }
    Value<T> operator--(int) & {
        const Value<T> old{emit()};
        detail::store_update<int>(*this, old - 1);
        return old;
    }

#define LATHE_DIVIDE_ASSIGN(symbol, op)                                                                      \
    template <Operand B>                                                                                     \
    friend Var& operator symbol(detail::LocatedVar<T> left, B b) {                                           \
        const detail::Handle right = detail::read(b);                                                        \
        detail::store_update<B>(left.var,                                                                    \
                                detail::divide<detail::Op::op, Var, B>(left.var.emit(), right, left.where)); \
        return left.var;                                                                                     \
    }
    LATHE_DIVIDE_ASSIGN(/=, divide)
    LATHE_DIVIDE_ASSIGN(%=, remainder)
#undef LATHE_DIVIDE_ASSIGN

    [[nodiscard]] detail::Handle emit() const { return detail::trace::load(place_, detail::scalar_of<T>); }
    [[nodiscard]] detail::Place lathe_place() const { return place_; }

private:
    explicit Var(detail::Handle value) : place_{detail::trace::variable(detail::ElementTraits<T>::info)} {
        detail::trace::store(place_, value);
    }

    detail::Place place_;
};

template <HostScalar A>
Var(A) -> Var<detail::TypeOf<A>>;
template <KernelScalar A>
Var(A) -> Var<typename A::Type>;

// A variable on the right is taken by value, so that it is read first.
#define LATHE_ASSIGN(symbol, op)                                                                             \
    template <ScalarElement T, HostScalar B>                                                                 \
    Var<T>& operator symbol(Var<T>& var, B b) {                                                              \
        detail::store_update<B>(var, var op b);                                                              \
        return var;                                                                                          \
    }                                                                                                        \
    template <ScalarElement T, KernelScalar B>                                                               \
        requires(!Variable<B>)                                                                               \
    Var<T>& operator symbol(Var<T>& var, B&& b) {                                                            \
        detail::store_update<B>(var, var op std::forward<B>(b));                                             \
        return var;                                                                                          \
    }                                                                                                        \
    template <ScalarElement T, Element U>                                                                    \
        requires KernelScalar<Var<U>>                                                                        \
    Var<T>& operator symbol(Var<T>& var, Var<U> b) {                                                         \
        return var symbol Value<detail::TypeOf<Var<U>>>{b.emit()};                                           \
    }
#define LATHE_REFUSE_ASSIGN(symbol)                                                                          \
    template <Operand A, Operand B>                                                                          \
        requires KernelOperands<A, B> && (!std::convertible_to<A, Var<detail::TypeOf<A>>&>)                  \
    void operator symbol(A&&, const B&) {                                                                    \
        if constexpr (Variable<A> && !std::derived_from<detail::Plain<A>, Var<detail::TypeOf<A>>>)           \
            detail::refuse_number_as_enum<A>();                                                              \
        else if constexpr (Variable<A> && !std::is_reference_v<A>)                                           \
            detail::refuse_temporary_assignment<A>();                                                        \
        else if constexpr (Variable<A>)                                                                      \
            detail::refuse_const_assignment<A>();                                                            \
        else                                                                                                 \
            detail::refuse_assignment<A>();                                                                  \
    }
#define LATHE_COMPOUND(symbol, op)                                                                           \
    LATHE_ASSIGN(symbol, op)                                                                                 \
    LATHE_REFUSE_ASSIGN(symbol)
LATHE_COMPOUND(+=, +)
LATHE_COMPOUND(-=, -)
LATHE_COMPOUND(*=, *)
LATHE_COMPOUND(&=, &)
LATHE_COMPOUND(|=, |)
LATHE_COMPOUND(^=, ^)
LATHE_COMPOUND(<<=, <<)
LATHE_COMPOUND(>>=, >>)
LATHE_REFUSE_ASSIGN(/=)
LATHE_REFUSE_ASSIGN(%=)
#undef LATHE_COMPOUND
#undef LATHE_REFUSE_ASSIGN
#undef LATHE_ASSIGN

namespace detail {

/// A `V` that is this place. The trace owns it, so a reference to it can be returned.
template <Variable V>
V& kept_at(Place place) {
    return *new (trace::keep(sizeof(V))) V(Bound{place});
}

/// The `Var` that an element is.
template <Element T>
Var<T>& element_var(Place place) {
    return kept_at<Var<T>>(place);
}

template <Element T>
Var<T>& component_var(Place whole, Index count, IndexAt i) {
    return element_var<T>(trace::component(whole, ElementTraits<T>::info, count, i.handle, i.where));
}

} // namespace detail
} // namespace lathe
