// What counts as an operand, and how the types of operands mix.
#pragma once

#include <lathe/dsl/trace.hpp>

#include <utility>

namespace lathe {

template <ScalarElement T>
class Expression;
template <Element T>
class Value;

namespace detail {

/// False, but only once a template is instantiated: for a `static_assert` that refuses a spelling.
template <class...>
inline constexpr bool allowed = false;

template <class A>
using Plain = std::remove_cvref_t<A>;

template <class A>
inline constexpr bool is_var = false;
template <Element T>
inline constexpr bool is_var<Var<T>> = true;

} // namespace detail

/// A scalar that exists only when the kernel runs: a `Var` or a `Value`.
template <class A>
concept KernelScalar =
    std::derived_from<detail::Plain<A>, Expression<typename detail::Plain<A>::LatheScalar>>;

/// A number or an enumerator of the host, which becomes a constant.
template <class A>
concept HostScalar = ScalarElement<detail::Plain<A>> ||
                     (std::is_enum_v<detail::Plain<A>> && std::convertible_to<detail::Plain<A>, long long>);

template <class A>
concept Operand = KernelScalar<A> || HostScalar<A>;

/// Operands of which at least one is a kernel value.
template <class... A>
concept KernelOperands = (Operand<A> && ...) && (KernelScalar<A> || ...);

template <class A>
concept Variable = detail::is_var<detail::Plain<A>>;

namespace detail {

template <Operand A>
constexpr auto type_of() {
    if constexpr (KernelScalar<A>)
        return std::type_identity<typename A::LatheScalar>{};
    else if constexpr (std::is_enum_v<A>)
        return std::underlying_type<A>{};
    else
        return std::type_identity<A>{};
}

template <Operand A>
using TypeOf = typename decltype(type_of<Plain<A>>())::type;

template <ScalarElement T, ScalarElement U>
constexpr auto arithmetic_type() {
    if constexpr (std::integral<T> && std::integral<U>)
        return decltype(T{} + U{}){};
    else if constexpr (std::integral<U> || std::same_as<T, U>)
        return T{};
    else if constexpr (std::integral<T>)
        return U{};
    else
        return std::conditional_t<sizeof(T) == 8 || sizeof(U) == 8, double, float>{};
}

/// Whether `A` would turn `B` into a `double` that the user did not ask for.
template <Operand A, Operand B>
inline constexpr bool widens_by_accident =
    std::same_as<TypeOf<A>, double> && KernelScalar<B> && !std::same_as<TypeOf<B>, double> &&
    (HostScalar<A> || !std::integral<TypeOf<B>>);

/// C++'s usual arithmetic conversions. A refused mix is a `float`, so that no second error follows.
template <Operand A, Operand B>
struct Mix {
    static constexpr bool refused = widens_by_accident<A, B> || widens_by_accident<B, A>;
    static constexpr bool both_in_kernel = KernelScalar<A> && KernelScalar<B>;
    static_assert(!refused || both_in_kernel,
                  "lathe: a host double would make this a double; write a float constant "
                  "such as 0.5f, or cast<double>(x)");
    static_assert(
        !refused || !both_in_kernel,
        "lathe: float and double kernel values do not mix; write cast<double>(x) or cast<float>(y)");
    using Type = std::conditional_t<refused, float, decltype(arithmetic_type<TypeOf<A>, TypeOf<B>>())>;
};

template <Operand A, Operand B>
using Mixed = typename Mix<Plain<A>, Plain<B>>::Type;

template <Operand A>
using Promoted = decltype(arithmetic_type<TypeOf<A>, TypeOf<A>>());

/// The type of `c ? a : b`, which must hold both values.
template <Operand A, Operand B>
struct Choice {
    using Type = std::conditional_t<std::same_as<TypeOf<A>, TypeOf<B>>, TypeOf<A>, Mixed<A, B>>;
    static_assert(
        !std::is_unsigned_v<Type> || !(std::is_signed_v<TypeOf<A>> || std::is_signed_v<TypeOf<B>>),
        "lathe: signed and unsigned do not mix in min, max, clamp, select or range; write cast<T>(x), "
        "or a constant such as 0u");
};

template <Operand A, Operand B>
using Chosen = typename Choice<Plain<A>, Plain<B>>::Type;

/// Reads the operand now.
template <Operand A>
Handle read(const A& a) {
    if constexpr (KernelScalar<A>)
        return a.emit();
    else
        return trace::constant(number_of(static_cast<TypeOf<A>>(a)));
}

/// Whether a kernel value of type `From` may be stored in a `T`.
template <ScalarElement T, ScalarElement From>
inline constexpr bool stores_without_cast =
    std::same_as<From, T> ||
    (std::integral<T> ? std::integral<From> && sizeof(From) <= sizeof(T) && !std::same_as<T, bool>
                      : std::integral<From> || sizeof(From) < sizeof(T));

/// Reads the operand as what a variable of type `T` will hold.
template <ScalarElement T, Operand A>
Handle read_as(const A& a, Where where) {
    using From = TypeOf<A>;
    if constexpr (HostScalar<A>) {
        return trace::stored_constant(number_of(static_cast<From>(a)), scalar_of<T>, where);
    } else {
        if constexpr (std::integral<T> && !std::integral<From>)
            static_assert(allowed<T>,
                          "lathe: storing a floating-point kernel value in an integer needs cast<T>(x)");
        else
            static_assert(stores_without_cast<T, From>,
                          "lathe: storing a kernel value in a narrower type needs cast<T>(x)");
        trace::locate(where);
        return trace::convert(a.emit(), scalar_of<T>);
    }
}

/// An index or an extent, read where the user wrote it.
struct IndexAt {
    template <Operand A>
    IndexAt(A a, Where at = Where::current()) : handle{read(a)}, where{at} {
        static_assert(std::integral<TypeOf<A>>,
                      "lathe: an index or extent must be an integer; write cast<Index>(x)");
    }
    Handle handle;
    Where where;
};

} // namespace detail
} // namespace lathe
