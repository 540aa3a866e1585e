// Comparisons of vectors, the masks that they give, reductions across a vector, and swizzles.
#pragma once

#include <lathe/dsl/vec_math.hpp>

namespace lathe {

namespace detail {

/// The type of a vector's components, or of the scalar itself.
template <class A>
using VecComponent = Plain<decltype(component(std::declval<const A&>(), 0))>;

template <class... A>
concept AnyInKernel = (KernelScalar<VecComponent<A>> || ...);

template <Operand A>
auto read_once(const A& a) {
    if constexpr (KernelScalar<A>)
        return Value<TypeOf<A>>{a.emit()};
    else
        return a;
}

/// Combines the components from the left, in type `T`.
template <ScalarElement T, int Count, VecOperand A, class Combine>
auto fold_components(const A& a, Combine combine) {
    if constexpr (Count == 1)
        return cast<T>(component(a, 0));
    else
        return cast<T>(combine(fold_components<T, Count - 1>(a, combine), cast<T>(component(a, Count - 1))));
}

/// The lesser or the greater, or a NaN if either is one.
template <Op O, Operand A>
auto extreme_of(const A& a, const A& b) {
    if constexpr (std::integral<TypeOf<A>>) {
        return O == Op::min ? min(a, b) : max(a, b);
    } else if constexpr (KernelScalar<A>) {
        return O == Op::min ? fminimum(a, b) : fmaximum(a, b);
    } else {
        const double x = a;
        const double y = b;
        if (std::isnan(x) || std::isnan(y)) return std::isnan(x) ? a : b;
        const bool is_less = x < y || (x == y && std::signbit(x));
        return is_less == (O == Op::min) ? a : b;
    }
}

/// `c ? a : b` for one component, where both have been computed.
template <Operand C, Operand A, Operand B>
auto choose_component(const C& c, const A& a, const B& b) {
    if constexpr (KernelOperands<C, A, B>) {
        constexpr Scalar type = scalar_of<Chosen<A, B>>;
        const Handle chosen = read(c);
        const Handle first = trace::convert(read(a), type);
        return Value<Chosen<A, B>>{trace::choose(type, chosen, first, trace::convert(read(b), type))};
    } else {
        return c ? cast<Chosen<A, B>>(a) : cast<Chosen<A, B>>(b);
    }
}

/// What `==` and `!=` of vectors give in a kernel: one bool, which keeps its mask for `any` and `all`.
template <int N>
class VecComparison : public Value<bool> {
public:
    VecComparison(const Value<bool>& whole, const Vec<Value<bool>, N>& each)
        : Value<bool>{whole}, mask{each} {}
    using Value<bool>::operator=;

    Vec<Value<bool>, N> mask;
};

template <class A>
concept OneBool = Operand<A> && std::same_as<TypeOf<A>, bool>;

template <class A>
constexpr void refuse_one_bool() {
    static_assert(allowed<A>, "lathe: any and all take a mask, and this is one bool; for a == b or a != b of "
                              "vectors, write equal(a, b) or not_equal(a, b)");
}

} // namespace detail

// A host vector mixes with a number of any type, as its components would.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-compare"
#define LATHE_VEC_COMPARISON(name, symbol)                                                                   \
    template <class A, class B>                                                                              \
        requires detail::VecOperands<A, B>                                                                   \
    auto name(const A& a, const B& b) {                                                                      \
        return detail::zip([](const auto& x, const auto& y) { return x symbol y; }, a, b);                   \
    }
LATHE_VEC_COMPARISON(operator<, <)
LATHE_VEC_COMPARISON(operator<=, <=)
LATHE_VEC_COMPARISON(operator>, >)
LATHE_VEC_COMPARISON(operator>=, >=)
LATHE_VEC_COMPARISON(equal, ==)
LATHE_VEC_COMPARISON(not_equal, !=)
#undef LATHE_VEC_COMPARISON
#pragma GCC diagnostic pop

template <detail::VecOperand A>
auto operator!(const A& a) {
    return detail::zip([](const auto& x) { return !x; }, a);
}

// By component, so both sides are evaluated.
#define LATHE_VEC_LOGIC(symbol, bitwise)                                                                     \
    template <detail::VecOperand A, detail::VecOperand B>                                                    \
    auto operator symbol(const A& a, const B& b) {                                                           \
        return cast<bool>(cast<bool>(a) bitwise cast<bool>(b));                                              \
    }
LATHE_VEC_LOGIC(&&, &)
LATHE_VEC_LOGIC(||, |)
#undef LATHE_VEC_LOGIC

#define LATHE_VEC_VOTE(name, symbol)                                                                         \
    template <detail::VecOperand A>                                                                          \
    auto name(const A& mask) {                                                                               \
        const auto combine = [](const auto& x, const auto& y) { return x symbol y; };                        \
        return detail::fold_components<bool, detail::vec_length<A>>(mask, combine);                          \
    }                                                                                                        \
    template <int N>                                                                                         \
    Value<bool> name(const detail::VecComparison<N>& comparison) {                                           \
        return name(comparison.mask);                                                                        \
    }                                                                                                        \
    template <detail::OneBool A>                                                                             \
    A name(const A& a) {                                                                                     \
        detail::refuse_one_bool<A>();                                                                        \
        return a;                                                                                            \
    }
LATHE_VEC_VOTE(any, |)
LATHE_VEC_VOTE(all, &)
#undef LATHE_VEC_VOTE

#define LATHE_VEC_EQUALITY(symbol, each, vote)                                                               \
    template <class A, class B>                                                                              \
        requires detail::VecOperands<A, B>                                                                   \
    auto operator symbol(const A& a, const B& b) {                                                           \
        const auto mask = lathe::each(a, b);                                                                 \
        if constexpr (detail::AnyInKernel<A, B>)                                                             \
            return detail::VecComparison{lathe::vote(mask), mask};                                           \
        else                                                                                                 \
            return lathe::vote(mask);                                                                        \
    }
LATHE_VEC_EQUALITY(==, equal, all)
LATHE_VEC_EQUALITY(!=, not_equal, any)
#undef LATHE_VEC_EQUALITY

/// Each component from `a` where the mask's is true, and otherwise from `b`. It reads both.
template <detail::VecOperand M, class A, class B>
    requires detail::VecOperands<M, A, B>
auto select(const M& mask, const A& a, const B& b) {
    return detail::zip([](const auto&... x) { return detail::choose_component(x...); }, mask, a, b);
}

/// Adds from the left, and promotes as `+` does. Of a mask it gives the number that are true.
template <detail::VecOperand A>
auto sum(const A& a) {
    using T = detail::Promoted<detail::VecComponent<A>>;
    return detail::fold_components<T, detail::vec_length<A>>(
        a, [](const auto& x, const auto& y) { return x + y; });
}

// The least and the greatest component, or a NaN if there is one.
#define LATHE_VEC_EXTREME(name)                                                                              \
    template <detail::VecOperand A>                                                                          \
    auto name(const A& a) {                                                                                  \
        using namespace detail;                                                                              \
        const auto combine = [](const auto& x, const auto& y) { return extreme_of<Op::name>(x, y); };        \
        return fold_components<TypeOf<VecComponent<A>>, vec_length<A>>(a, combine);                          \
    }
LATHE_VEC_EXTREME(min)
LATHE_VEC_EXTREME(max)
#undef LATHE_VEC_EXTREME

/// The vector of these components of `a`: `swizzle<2, 1, 0>(v)` is `Vec{v.z, v.y, v.x}`.
template <int... I, detail::VecOperand A>
auto swizzle(const A& a) {
    static_assert(((I >= 0 && I < detail::vec_length<A>) && ...), "lathe: the vector has no such component");
    static_assert(detail::VecLength<sizeof...(I)>, "lathe: a Vec has 2, 3, 4, 8 or 16 components");
    return Vec{detail::read_once(detail::component(a, I))...};
}

} // namespace lathe
