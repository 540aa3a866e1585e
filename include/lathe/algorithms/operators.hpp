// The language's operators and functions, on whole buffers.
//
// Each is a named function object, and not a lambda. A lambda's type spells out the operands of the template
// that it is in, so an expression's type would triple in length with each operator.
#pragma once

#include <lathe/algorithms/expression.hpp>
#include <lathe/algorithms/narrowing.hpp>
#include <lathe/dsl/complex.hpp>
#include <lathe/dsl/control.hpp>
#include <lathe/dsl/derivatives.hpp>

namespace lathe {

namespace detail {

template <std::floating_point T>
inline constexpr bool has_users_operators<Complex<T>> = false;
template <ScalarElement T, int Rows, int Columns>
inline constexpr bool has_users_operators<Mat<T, Rows, Columns>> = false;

/// The number is an argument of the kernel, so tracing never sees its value.
template <ElementsOrValue A, ElementsOrValue B>
void require_comparable_elements(Op op, const A& a, const B& b) {
    if constexpr (std::integral<A>)
        require_comparable_elements(op, b, a);
    else if constexpr (std::integral<B>)
        if constexpr (std::integral<ResultOf<A>>)
            trace::require_comparable(op, scalar_of<ResultOf<A>>, number_of(b));
}

/// As in a kernel, `halves *= 0.5f` works in `float` and rounds, though the number is now a kernel value.
template <Element T, ElementsOrValue B>
inline constexpr bool rounds_to =
    SixteenBitFloats<T> && (std::same_as<B, float> || std::same_as<B, GraphScalar<float>>);

} // namespace detail

// Forwarding keeps a product and its sum in one expression, where they may fuse.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATHE_PASS(x) static_cast<decltype(x)>(x)

#define LATHE_OPERATOR(name, symbol, ...)                                                                    \
    namespace detail::each {                                                                                 \
    struct name : LibraryFunction {                                                                          \
        auto operator()(auto&& x, auto&& y) const { return LATHE_PASS(x) symbol LATHE_PASS(y); }             \
    };                                                                                                       \
    }                                                                                                        \
    template <class A, class B>                                                                              \
        requires ElementOperands<A, B>                                                                       \
    auto operator symbol(const A& a, const B& b) {                                                           \
        __VA_OPT__(detail::require_comparable_elements(detail::Op::__VA_ARGS__, a, b);)                      \
        return lathe::map(detail::each::name{}, a, b);                                                       \
    }
#define LATHE_ASSIGNING(name, symbol, assigning)                                                             \
    LATHE_OPERATOR(name, symbol)                                                                             \
    template <WritableBuffer Out, ElementsOrValue B>                                                         \
    Out&& operator assigning(Out&& out, const B& b) {                                                        \
        const auto update = [](Var<detail::ElementOf<Out>> x, auto&& y) {                                    \
            if constexpr (detail::rounds_to<detail::ElementOf<Out>, B>)                                      \
                x = cast<detail::ComponentOf<detail::ElementOf<Out>>>(x symbol y);                           \
            else                                                                                             \
                x assigning LATHE_PASS(y);                                                                   \
            return x;                                                                                        \
        };                                                                                                   \
        detail::assign(detail::own_map(update, out, b), out);                                                \
        return std::forward<Out>(out);                                                                       \
    }
LATHE_ASSIGNING(Plus, +, +=)
LATHE_ASSIGNING(Minus, -, -=)
LATHE_ASSIGNING(Times, *, *=)
LATHE_ASSIGNING(Over, /, /=)
LATHE_ASSIGNING(Modulo, %, %=)
LATHE_ASSIGNING(BitAnd, &, &=)
LATHE_ASSIGNING(BitOr, |, |=)
LATHE_ASSIGNING(BitXor, ^, ^=)
LATHE_ASSIGNING(ShiftLeft, <<, <<=)
LATHE_ASSIGNING(ShiftRight, >>, >>=)
LATHE_OPERATOR(Equal, ==, equal)
LATHE_OPERATOR(NotEqual, !=, not_equal)
LATHE_OPERATOR(Less, <, less)
LATHE_OPERATOR(LessEqual, <=, less_equal)
LATHE_OPERATOR(Greater, >, greater)
LATHE_OPERATOR(GreaterEqual, >=, greater_equal)
#undef LATHE_ASSIGNING
#undef LATHE_OPERATOR

#define LATHE_SHORT_CIRCUIT(name, symbol)                                                                    \
    namespace detail::each {                                                                                 \
    struct name : LibraryFunction, TakesLambdas {                                                            \
        Value<bool> operator()(const std::invocable auto& x, const std::invocable auto& y) const {           \
            return x() symbol y();                                                                           \
        }                                                                                                    \
    };                                                                                                       \
    }                                                                                                        \
    template <class A, class B>                                                                              \
        requires ElementOperands<A, B>                                                                       \
    auto operator symbol(const A& a, const B& b) {                                                           \
        return lathe::map(detail::each::name{}, a, b);                                                       \
    }
LATHE_SHORT_CIRCUIT(Both, &&)
LATHE_SHORT_CIRCUIT(Either, ||)
#undef LATHE_SHORT_CIRCUIT

#define LATHE_PREFIX(name, symbol)                                                                           \
    namespace detail::each {                                                                                 \
    struct name : LibraryFunction {                                                                          \
        auto operator()(auto&& x) const { return symbol LATHE_PASS(x); }                                     \
    };                                                                                                       \
    }                                                                                                        \
    template <Elements A>                                                                                    \
    auto operator symbol(const A& a) {                                                                       \
        return lathe::map(detail::each::name{}, a);                                                          \
    }
LATHE_PREFIX(Negate, -)
LATHE_PREFIX(Complement, ~)
LATHE_PREFIX(Not, !)
#undef LATHE_PREFIX
#undef LATHE_PASS
// NOLINTEND(bugprone-macro-parentheses)

#define LATHE_CALLER(name)                                                                                   \
    namespace detail::each {                                                                                 \
    struct Call_##name : LibraryFunction {                                                                   \
        auto operator()(const auto&... x) const { return name(x...); }                                       \
    };                                                                                                       \
    }
#define LATHE_FUNCTION(name)                                                                                 \
    LATHE_CALLER(name)                                                                                       \
    template <class... A>                                                                                    \
        requires ElementOperands<A...>                                                                       \
    auto name(const A&... a) {                                                                               \
        return lathe::map(detail::each::Call_##name{}, a...);                                                \
    }
#define LATHE_FUNCTION_OF_TWO(name)                                                                          \
    LATHE_CALLER(name)                                                                                       \
    template <class A, class B>                                                                              \
        requires ElementOperands<A, B>                                                                       \
    auto name(const A& a, const B& b) {                                                                      \
        return lathe::map(detail::each::Call_##name{}, a, b);                                                \
    }
LATHE_UNARY_MATH(LATHE_FUNCTION)
LATHE_BINARY_MATH(LATHE_FUNCTION_OF_TWO)
LATHE_EACH(LATHE_FUNCTION, abs, rsqrt, fma, lerp, clamp, select, isnan, isinf, isfinite, signbit, length,
           normalize)
LATHE_EACH(LATHE_FUNCTION, real, imag, conj, norm, arg, determinant, inverse, stop_gradient)
LATHE_EACH(LATHE_FUNCTION, popcount, countl_zero, countr_zero, reverse_bits)
LATHE_EACH(LATHE_FUNCTION_OF_TWO, min, max, ldexp, rotl, rotr, mul_hi, dot, cross, polar, outer)
#undef LATHE_FUNCTION_OF_TWO
#undef LATHE_FUNCTION
#undef LATHE_CALLER

// These overloads on one type are what outranks the standard library's templates.
template <Elements A>
auto min(const A& a, const A& b) {
    return lathe::map(detail::each::Call_min{}, a, b);
}
template <Elements A>
auto max(const A& a, const A& b) {
    return lathe::map(detail::each::Call_max{}, a, b);
}
template <Elements A>
auto clamp(const A& a, const A& low, const A& high) {
    return lathe::map(detail::each::Call_clamp{}, a, low, high);
}

namespace detail::each {

struct Trace : LibraryFunction {
    auto operator()(const auto& x) const { return lathe::trace(x); }
};

template <ScalarElement T>
struct Cast : LibraryFunction {
    auto operator()(const auto& x) const { return cast<T>(x); }
};

} // namespace detail::each

/// For `outputs(s, c) = sincos(x)`.
template <Elements A>
auto sincos(const A& a) {
    return std::tuple{sin(a), cos(a)};
}

template <Elements A>
auto trace(const A& a) {
    return lathe::map(detail::each::Trace{}, a);
}

template <ScalarElement T, Elements A>
auto cast(const A& a) {
    return lathe::map(detail::each::Cast<T>{}, a);
}

} // namespace lathe
