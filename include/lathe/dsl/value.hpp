// The base of all scalar kernel values, and the values that cannot be assigned to.
#pragma once

#include <lathe/dsl/operand.hpp>

namespace lathe {

namespace detail {

/// An operand of type `T`, read before anything to its right. Converting to this is how an operator, which
/// can have no default argument, learns the user's line.
template <ScalarElement T>
struct Located {
    using Type = T;
    template <KernelScalar A>
        requires std::same_as<TypeOf<A>, T>
    Located(const A& a, Where at = Where::current()) : handle{a.emit()}, where{at} {}
    Handle handle;
    Where where;
};

template <Op O, Operand A, Operand B>
auto divide(Handle a, Handle b, Where where) {
    using T = Mixed<A, B>;
    static_assert(O == Op::divide || std::integral<T>, "lathe: % needs integers; write fmod(x, y)");
    return Value<T>{trace::divide(O, scalar_of<T>, a, b, where)};
}

template <Op O, Operand A, Operand B>
auto shift(Handle a, Handle b) {
    static_assert(std::integral<TypeOf<A>> && std::integral<TypeOf<B>>,
                  "lathe: a shift needs integers; write cast<int>(x) or bit_cast<int>(x)");
    return Value<Promoted<A>>{trace::binary(O, scalar_of<Promoted<A>>, a, b)};
}

} // namespace detail

/// A derived class has `emit()`, which adds the instructions that compute it.
template <ScalarElement T>
class Expression {
public:
    using Type = T;
    using LatheScalar = T; ///< A variable of an enum has another `Type`.

    template <ScalarElement U>
    explicit operator U() const {
        if constexpr (std::same_as<U, bool>)
            static_assert(detail::allowed<U>,
                          "lathe: a kernel value cannot steer a native if, while, for or ?:; "
                          "write if_, while_, range or select");
        else
            static_assert(detail::allowed<U>,
                          "lathe: a kernel value is not known on the host; write cast<T>(x)");
        return U{};
    }

    // These can fail or must read their left side first, so they are emitted where they are written.
#define LATHE_DIVISION(symbol, op)                                                                           \
    template <Operand B>                                                                                     \
    friend auto operator symbol(detail::Located<T> a, B b) {                                                 \
        return detail::divide<detail::Op::op, Value<T>, B>(a.handle, detail::read(b), a.where);              \
    }                                                                                                        \
    template <HostScalar A>                                                                                  \
    friend auto operator symbol(A a, detail::Located<T> b) {                                                 \
        return detail::divide<detail::Op::op, A, Value<T>>(detail::read(a), b.handle, b.where);              \
    }
#define LATHE_SHIFT(symbol, op)                                                                              \
    template <Operand B>                                                                                     \
    friend auto operator symbol(detail::Located<T> a, B b) {                                                 \
        return detail::shift<detail::Op::op, T, B>(a.handle, detail::read(b));                               \
    }                                                                                                        \
    template <HostScalar A>                                                                                  \
    friend auto operator symbol(A a, detail::Located<T> b) {                                                 \
        return detail::shift<detail::Op::op, A, T>(detail::read(a), b.handle);                               \
    }
    LATHE_DIVISION(/, divide)
    LATHE_DIVISION(%, remainder)
    LATHE_SHIFT(<<, shift_left)
    LATHE_SHIFT(>>, shift_right)
#undef LATHE_DIVISION
#undef LATHE_SHIFT
};

namespace detail {

template <class... Context>
constexpr void refuse_assignment() {
    static_assert(allowed<Context...>,
                  "lathe: this is a value, not a variable; to change it, declare it with Var, "
                  "as in `Var x = a + b;`");
}

/// What cannot be assigned to.
template <class Base>
class ReadOnly : public Base {
public:
    ReadOnly() = default;
    ReadOnly(const ReadOnly&) = default;

    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it never compiles
    void operator=(const ReadOnly&) const { refuse_assignment<Base>(); }
    template <class A>
    void operator=(const A&) const {
        refuse_assignment<A>();
    }
    void operator++() const { refuse_assignment<Base>(); }
    void operator--() const { refuse_assignment<Base>(); }
    void operator++(int) const { refuse_assignment<Base>(); }
    void operator--(int) const { refuse_assignment<Base>(); }
};

/// The factors of a floating-point product.
struct Factors {
    Handle left;
    Handle right;
};

} // namespace detail

/// The result of every operator and function. A helper can take one as a parameter, since any operand
/// converts to it.
///
/// A floating-point product holds its factors until it is read, so that a sum which takes it as a temporary
/// can fuse with it. Once it has been read or copied its rounded value has been seen, and it no longer fuses.
template <ScalarElement T>
class Value<T> : public detail::ReadOnly<Expression<T>> {
public:
    explicit Value(detail::Handle handle) : handle_{handle} {}
    explicit Value(detail::Factors product) : handle_{product.left}, factor_{product.right}, fuses_{true} {}
    template <Operand A>
    Value(const A& a, detail::Where where = detail::Where::current())
        : handle_{detail::read_as<T>(a, where)} {}
    Value(const Value& other)
        : detail::ReadOnly<Expression<T>>{}, handle_{other.handle_}, factor_{other.factor_} {
        other.stop_fusing(); // NOLINT(bugprone-copy-constructor-mutates-argument): a copy is a read
    }
    Value(Value&&) noexcept = default;

    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it never compiles
    void operator=(const Value&) const { detail::refuse_assignment<T>(); }
    using detail::ReadOnly<Expression<T>>::operator=;

    [[nodiscard]] detail::Handle emit() const {
        if (!factor_.ir) return handle_;
        stop_fusing();
        return detail::trace::binary(detail::Op::multiply, detail::scalar_of<T>, handle_, factor_);
    }

    [[nodiscard]] bool lathe_fuses() const { return fuses_; }
    [[nodiscard]] detail::Factors lathe_factors() const { return {handle_, factor_}; }

private:
    void stop_fusing() const {
        if (fuses_) fuses_ = false;
    }

    detail::Handle handle_;
    detail::Handle factor_{}; ///< Null, unless this is `handle_ * factor_`.
    mutable bool fuses_ = false;
};

template <Operand A>
Value(A) -> Value<detail::TypeOf<A>>;

/// A scalar parameter that is compiled in, one variant for each value launched.
template <Element T>
class Constant : public Value<T> {
public:
    explicit Constant(detail::Handle handle) : Value<T>{handle} {}
    /// So that `template <class T> T square(T x)` can return what it computes from one.
    template <std::convertible_to<Value<T>> A>
    Constant(const A& a, detail::Where where = detail::Where::current()) : Value<T>(a, where) {}
    using Value<T>::operator=;
};

} // namespace lathe
