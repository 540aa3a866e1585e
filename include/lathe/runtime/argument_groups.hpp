// The arguments for a kernel's parameters that are structs: tuples, and aggregates of buffers and values.
#pragma once

#include <lathe/parameter_group.hpp>
#include <lathe/runtime/argument.hpp>

namespace lathe::detail {

template <class A>
concept ArgumentGroup = !DeviceMemory<A> && HasMembers<std::remove_cvref_t<A>>;

template <class... Leaf>
constexpr bool has_memory(TypeList<Leaf...>) {
    return (DeviceMemory<Leaf> || ...);
}

/// A struct that holds only values is more likely an element that lacks its macro than a group.
template <class A>
constexpr void require_group_or_element() {
    using Bare = std::remove_cvref_t<A>;
    if constexpr (ArgumentGroup<A> && std::is_aggregate_v<Bare>)
        static_assert(
            has_memory(Flat<Bare>{}),
            "lathe: to pass this struct as a value, describe it with LATHE_STRUCT(Name, member, ...); "
            "to pass each of its members, write std::tie");
}

/// `require_match`, for a parameter that may be a group.
template <ParameterOrGroup P, class A>
constexpr void require_members_match() {
    using Bare = std::remove_cvref_t<A>;
    if constexpr (KernelParameter<P>) {
        constexpr bool takes_value = ParameterTraits<P>::info.kind == ParameterKind::value;
        if constexpr (takes_value && std::is_aggregate_v<Bare> && !DeviceMemory<A> && !Element<Bare>)
            refuse_undescribed<Bare>();
        else
            require_match<P, A>();
    } else if constexpr (ArgumentGroup<A>) {
        using Given = MemberReferences<std::remove_reference_t<A>>;
        []<class... M, class... G>(TypeList<M...>, std::type_identity<std::tuple<G...>>) {
            static_assert(sizeof...(M) == sizeof...(G),
                          "lathe: give one argument for each member of the parameter's struct");
            if constexpr (sizeof...(M) == sizeof...(G)) (require_members_match<M, G>(), ...);
        }(MemberTypes<P>{}, std::type_identity<Given>{});
    } else {
        static_assert(ArgumentGroup<A>,
                      "lathe: this parameter is a struct; pass std::tie(a, b, ...), or a struct "
                      "of buffers and values that has no LATHE_STRUCT");
    }
}

/// An `Argument` for each of these, or for each member of one that is a group.
template <class... A>
using ArgumentsOf = std::array<Argument, Flat<std::remove_cvref_t<A>...>::size>;

template <class... A>
ArgumentsOf<A...> flat_arguments(A&... arguments) {
    if constexpr ((ArgumentGroup<A> || ...))
        return std::apply([](auto&... leaf) { return ArgumentsOf<A...>{argument(leaf)...}; },
                          std::tuple_cat(detail::leaves_of(arguments)...));
    else
        return {argument(arguments)...};
}

/// The same for a kernel whose parameters are known only at run time.
template <class... A>
ArgumentsOf<A...> untyped_arguments(A&... arguments) {
    (require_group_or_element<A>(), ...);
    return flat_arguments(arguments...);
}

} // namespace lathe::detail
