// Keeps algorithms to the rule of kernels: no value loses its range or its digits without a cast.
#pragma once

#include <lathe/dsl/vec_math.hpp>

#include <cstring>

namespace lathe::detail {

/// The number as a `type`. It may round, in a floating-point type, and is an `Error` if it does not fit.
LATHE_API Number fitted(Number number, Scalar type);

/// A host number that an algorithm will store as a `T`. Converting to this is what checks it.
template <ScalarElement T>
struct Fitted {
    Fitted() = default;
    template <class A>
        requires HostScalar<A> || std::convertible_to<A, T>
    Fitted(const A& given) {
        if constexpr (HostScalar<A>) {
            const Number number = fitted(number_of(static_cast<TypeOf<A>>(given)), scalar_of<T>);
            std::memcpy(static_cast<void*>(&value), &number.bits, sizeof(T));
        } else if constexpr (std::floating_point<A>) {
            value = Fitted{static_cast<double>(given)}.value;
        } else {
            value = given;
        }
    }
    operator T() const { return value; }

    T value = {};
};

/// How an algorithm takes a host value that it will store as a `T`.
template <Element T>
struct GivenAs : std::type_identity<T> {};
template <ScalarElement T>
struct GivenAs<T> : std::type_identity<Fitted<T>> {};
template <Element T>
using Given = typename GivenAs<T>::type;

/// The scalar that a `T` is or, for a `Vec`, is made of. Any other aggregate stands for itself.
template <Element T>
struct ComponentType : std::type_identity<T> {};
template <ScalarElement T, int N>
struct ComponentType<Vec<T, N>> : std::type_identity<T> {};
template <Element T>
using ComponentOf = typename ComponentType<T>::type;

/// Whether the library's `a + b` and the like may call a user's own overload, which could read anything.
template <Element T>
inline constexpr bool has_users_operators = !ScalarElement<ComponentOf<T>>;

/// A `T` with that scalar replaced.
template <Element T, Element C>
struct WithComponentType : std::type_identity<C> {};
template <ScalarElement T, int N, ScalarElement C>
struct WithComponentType<Vec<T, N>, C> : std::type_identity<Vec<C, N>> {};
template <Element T, Element C>
using WithComponent = typename WithComponentType<T, C>::type;

template <class T>
concept SixteenBitFloats = FloatingElement<ComponentOf<T>> && sizeof(ComponentOf<T>) == 2;

/// Refuses to combine values of type `From` as `To`, where a kernel would refuse to store them.
template <Element To, Element From>
constexpr void require_room() {
    using T = ComponentOf<To>;
    using F = ComponentOf<From>;
    if constexpr (std::integral<T> && FloatingElement<F>)
        static_assert(allowed<T>, "lathe: these floating-point elements would be combined as integers; use a "
                                  "floating-point start and output, or write cast<int>(x)");
    else if constexpr (ScalarElement<T> && ScalarElement<F>)
        static_assert(stores_without_cast<T, F>,
                      "lathe: these elements would be combined in a narrower type; give the start or the "
                      "output their type, or write cast<T>(x)");
}

/// A kernel value as a `T`, which wraps or rounds as an assignment in C++ would.
template <Element T, class A>
Var<T> stored_as(const A& value) {
    if constexpr (ScalarElement<ComponentOf<T>>)
        return cast<ComponentOf<T>>(value);
    else
        return value;
}

} // namespace lathe::detail
