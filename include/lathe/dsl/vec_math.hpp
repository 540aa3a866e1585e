// Operators and functions on vectors, component by component, in kernels and on the host.
#pragma once

#include <lathe/dsl/math.hpp>

namespace lathe {

namespace detail {

template <class E, int N>
std::integral_constant<int, N> length_of(const Vec<E, N>&);

template <class A>
concept VecOperand = requires(const A& a) { length_of(a); };

template <class A>
inline constexpr int vec_length = 0;
template <VecOperand A>
inline constexpr int vec_length<A> = decltype(length_of(std::declval<A>()))::value;

/// Vectors and scalars, with at least one vector.
template <class... A>
concept VecOperands = ((VecOperand<A> || Operand<A>) && ...) && (VecOperand<A> || ...);

/// Component `i` of a vector, or the scalar itself. That of a temporary stays one, so products still fuse.
template <VecOperand A>
decltype(auto) component(A&& a, int i) {
    const auto of_base = [i]<class E, int N>(const Vec<E, N>& v) -> const E& { return v[i]; };
    if constexpr (std::is_reference_v<A> || Variable<A>)
        return of_base(a);
    else
        return Plain<decltype(of_base(a))>{std::move(a[i])};
}

template <Operand A>
const A& component(const A& a, int) {
    return a; // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's expression
}

/// The vector of `f` applied to each component.
template <class F, class... A>
    requires VecOperands<A...>
auto zip(F f, A&&... a) {
    constexpr int n = std::max({vec_length<A>...});
    static_assert(((vec_length<A> == 0 || vec_length<A> == n) && ...),
                  "lathe: these vectors differ in length");
    const auto at = [&](int i) { return f(component(std::forward<A>(a), i)...); };
    return [&]<int... I>(std::integer_sequence<int, I...>) {
        return Vec<Plain<decltype(at(0))>, n>{at(I)...};
    }(std::make_integer_sequence<int, n>{});
}

template <int I, VecOperand A, VecOperand B>
auto dot_up_to(const A& a, const B& b) {
    if constexpr (I == 0)
        return component(a, 0) * component(b, 0);
    else
        return component(a, I) * component(b, I) + dot_up_to<I - 1>(a, b);
}

template <Operand... A>
struct MixAll;
template <Operand A>
struct MixAll<A> : std::type_identity<TypeOf<A>> {};
template <Operand A, Operand B, Operand... Rest>
struct MixAll<A, B, Rest...>
    : MixAll<std::conditional_t<KernelOperands<A, B>, Value<Chosen<A, B>>, Chosen<A, B>>, Rest...> {};

} // namespace detail

/// `Vec{x, y, 1.f}` on kernel values is a value of their common type.
template <Operand... A>
    requires KernelOperands<A...>
Vec(A...) -> Vec<Value<typename detail::MixAll<A...>::type>, sizeof...(A)>;

// A host vector mixes with a number of any type, as its components would.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#define LATHE_VEC_OPERATOR(symbol)                                                                           \
    template <class A, class B>                                                                              \
        requires detail::VecOperands<A, B>                                                                   \
    auto operator symbol(A&& a, B&& b) {                                                                     \
        return detail::zip([]<Operand Left, Operand Right>(Left&& x, Right&& y) {                            \
            return std::forward<Left>(x) symbol std::forward<Right>(y);                                      \
        }, std::forward<A>(a), std::forward<B>(b));                                                          \
    }                                                                                                        \
    template <ScalarElement T, int N, class B>                                                               \
        requires detail::VecOperands<Vec<T, N>, B> && (!Variable<B>)                                         \
    Var<Vec<T, N>>& operator symbol## = (Var<Vec<T, N>> & a, B && b) {                                       \
        Vec<Var<T>, N>& components = a;                                                                      \
        for (int i = 0; i < N; ++i) components[i] symbol## = detail::component(std::forward<B>(b), i);       \
        return a;                                                                                            \
    }                                                                                                        \
    template <ScalarElement T, int N, Element U>                                                             \
    Var<Vec<T, N>>& operator symbol## = (Var<Vec<T, N>> & a, Var<U> b) {                                     \
        return a symbol## = +b;                                                                              \
    }                                                                                                        \
    template <ScalarElement T, int N, class B>                                                               \
        requires detail::VecOperands<Vec<T, N>, B>                                                           \
    constexpr Vec<T, N>& operator symbol## = (Vec<T, N> & a, B b) {                                          \
        for (int i = 0; i < N; ++i) a[i] = static_cast<T>(a[i] symbol detail::component(b, i));              \
        return a;                                                                                            \
    }
// NOLINTBEGIN(bugprone-use-after-move): each component is forwarded once
LATHE_VEC_OPERATOR(+)
LATHE_VEC_OPERATOR(-)
LATHE_VEC_OPERATOR(*)
LATHE_VEC_OPERATOR(/)
LATHE_VEC_OPERATOR(%)
LATHE_VEC_OPERATOR(&)
LATHE_VEC_OPERATOR(|)
LATHE_VEC_OPERATOR(^)
LATHE_VEC_OPERATOR(<<)
LATHE_VEC_OPERATOR(>>)
// NOLINTEND(bugprone-use-after-move)
#undef LATHE_VEC_OPERATOR
#pragma GCC diagnostic pop

#define LATHE_VEC_PREFIX(symbol)                                                                             \
    template <detail::VecOperand A>                                                                          \
    auto operator symbol(const A& a) {                                                                       \
        return detail::zip([](const auto& x) { return symbol x; }, a);                                       \
    }
LATHE_VEC_PREFIX(+)
LATHE_VEC_PREFIX(-)
LATHE_VEC_PREFIX(~)
#undef LATHE_VEC_PREFIX

#define LATHE_VEC_FUNCTION(name)                                                                             \
    template <class... A>                                                                                    \
        requires detail::VecOperands<A...>                                                                   \
    auto name(const A&... a) {                                                                               \
        return detail::zip([](const auto&... x) { return name(x...); }, a...);                               \
    }
LATHE_UNARY_MATH(LATHE_VEC_FUNCTION)
LATHE_BINARY_MATH(LATHE_VEC_FUNCTION)
LATHE_VEC_FUNCTION(rsqrt)
LATHE_VEC_FUNCTION(fma)
LATHE_VEC_FUNCTION(lerp)
LATHE_VEC_FUNCTION(abs)
LATHE_VEC_FUNCTION(min)
LATHE_VEC_FUNCTION(max)
LATHE_VEC_FUNCTION(clamp)
#undef LATHE_VEC_FUNCTION

template <detail::VecOperand A>
auto sincos(const A& a) {
    return std::pair{sin(a), cos(a)};
}

// These outrank the standard library's templates.
template <detail::VecOperand A>
auto min(const A& a, const A& b) {
    return detail::zip([](const auto& x, const auto& y) { return min(x, y); }, a, b);
}
template <detail::VecOperand A>
auto max(const A& a, const A& b) {
    return detail::zip([](const auto& x, const auto& y) { return max(x, y); }, a, b);
}
template <detail::VecOperand A>
auto clamp(const A& a, const A& low, const A& high) {
    return detail::zip([](const auto&... x) { return clamp(x...); }, a, low, high);
}

/// Converts each component to `T`.
template <ScalarElement T, detail::VecOperand A>
auto cast(const A& a) {
    return detail::zip([](const auto& x) { return cast<T>(x); }, a);
}

template <detail::VecOperand V, detail::VecOperand A>
    requires(detail::vec_length<V> == detail::vec_length<A>)
auto cast(const A& a) {
    return cast<detail::Plain<decltype(std::declval<V>()[0])>>(a);
}

template <detail::VecOperand A, detail::VecOperand B>
auto dot(const A& a, const B& b) {
    static_assert(detail::vec_length<A> == detail::vec_length<B>, "lathe: these vectors differ in length");
    return detail::dot_up_to<detail::vec_length<A> - 1>(a, b);
}

template <Operand A, Operand B>
auto cross(const Vec<A, 3>& a, const Vec<B, 3>& b) {
    return Vec{a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <detail::VecOperand A>
auto length(const A& a) {
    return sqrt(dot(a, a));
}

template <detail::VecOperand A>
auto normalize(const A& a) {
    return a * rsqrt(dot(a, a));
}

} // namespace lathe
