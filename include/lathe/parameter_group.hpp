// A struct of parameters, which a kernel takes as one and a launch sees as several.
#pragma once

#include <lathe/members.hpp>

#include <array>

namespace lathe::detail {

template <class... T>
struct TypeList {
    static constexpr std::size_t size = sizeof...(T);

    template <class... More>
    TypeList<T..., More...> operator+(TypeList<More...>) const;
};

template <class... M>
TypeList<std::remove_const_t<M>...> member_types(const std::tuple<M&...>&);

template <HasMembers S>
using MemberTypes = decltype(member_types(std::declval<MemberReferences<S>>()));

/// The parameters that `P` is made of, in order.
template <class P>
struct Flattened : std::type_identity<TypeList<P>> {};
template <class... P>
struct Flattened<TypeList<P...>>
    : std::type_identity<decltype((TypeList<>{} + ... + typename Flattened<P>::type{}))> {};
template <HasMembers P>
struct Flattened<P> : Flattened<MemberTypes<P>> {};

template <class... P>
using Flat = typename Flattened<TypeList<P...>>::type;

template <class P>
inline constexpr std::size_t flat_size = Flattened<P>::type::size;

template <class List>
inline constexpr bool are_parameters = false;
template <KernelParameter... P>
inline constexpr bool are_parameters<TypeList<P...>> = true;

/// An aggregate or a tuple whose members are parameters, or more of these.
template <class P>
concept ParameterGroup = HasMembers<P> && are_parameters<Flat<P>>;

template <class P>
concept ParameterOrGroup = KernelParameter<P> || ParameterGroup<P>;

template <KernelParameter... P>
constexpr std::array<ParameterInfo, sizeof...(P)> infos_of(TypeList<P...>) {
    return {ParameterTraits<P>::info...};
}

} // namespace lathe::detail
