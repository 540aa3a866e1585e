// The members of a tuple, or of an aggregate that no macro describes.
#pragma once

#include <lathe/parameter.hpp>

#include <tuple>
#include <utility>

namespace lathe::detail {

inline constexpr std::size_t most_members = 24;

/// Initialises a member of any type, a reference too.
template <std::size_t>
struct AnyMember {
    template <class T>
    operator T&() const&;
    template <class T>
    operator T() const&&;
};

/// The greatest number of initialisers that `S` takes, or 0 if its members cannot be counted. Braces would
/// also take one for each item of a built-in array, which parentheses refuse.
template <class S, std::size_t... I>
constexpr std::size_t count_members(std::index_sequence<I...>) {
    constexpr std::size_t count = sizeof...(I);
    if constexpr (count == 0)
        return 0;
    else if constexpr (requires { S{AnyMember<I>{}...}; })
        return count <= most_members && requires { S(AnyMember<I>{}...); } ? count : 0;
    else
        return count_members<S>(std::make_index_sequence<count - 1>{});
}

template <class S>
inline constexpr std::size_t member_count = count_members<S>(std::make_index_sequence<most_members + 1>{});

template <class S>
concept TupleLike = requires { std::tuple_size<S>::value; };

/// What a launch takes apart, where an element is passed whole.
template <class S>
concept HasMembers = std::is_class_v<S> && !Element<S> && !KernelParameter<S> &&
                     (TupleLike<S> || (std::is_aggregate_v<S> && member_count<S> > 0));

#define LATHE_TIE(count, ...)                                                                                \
    template <class S>                                                                                       \
    auto tie_members(S& whole, std::integral_constant<std::size_t, count>) {                                 \
        auto& [__VA_ARGS__] = whole;                                                                         \
        return std::tie(__VA_ARGS__);                                                                        \
    }
LATHE_TIE(1, a)
LATHE_TIE(2, a, b)
LATHE_TIE(3, a, b, c)
LATHE_TIE(4, a, b, c, d)
LATHE_TIE(5, a, b, c, d, e)
LATHE_TIE(6, a, b, c, d, e, f)
LATHE_TIE(7, a, b, c, d, e, f, g)
LATHE_TIE(8, a, b, c, d, e, f, g, h)
LATHE_TIE(9, a, b, c, d, e, f, g, h, i)
LATHE_TIE(10, a, b, c, d, e, f, g, h, i, j)
LATHE_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
LATHE_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
LATHE_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
LATHE_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
LATHE_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
LATHE_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
LATHE_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
LATHE_TIE(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
LATHE_TIE(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
LATHE_TIE(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
LATHE_TIE(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
LATHE_TIE(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
LATHE_TIE(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
LATHE_TIE(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
#undef LATHE_TIE

/// A tuple of references to the members.
template <class S>
    requires HasMembers<std::remove_const_t<S>>
auto members_of(S& whole) {
    using Bare = std::remove_const_t<S>;
    if constexpr (TupleLike<Bare>)
        return std::apply([](auto&... member) { return std::tie(member...); }, whole);
    else
        return tie_members(whole, std::integral_constant<std::size_t, member_count<Bare>>{});
}

template <class S>
using MemberReferences = decltype(members_of(std::declval<S&>()));

/// A tuple of references to the members at any depth, in order, or to `whole` if it has none.
template <class S>
auto leaves_of(S& whole) {
    if constexpr (HasMembers<std::remove_const_t<S>>)
        return std::apply([](auto&... member) { return std::tuple_cat(detail::leaves_of(member)...); },
                          members_of(whole));
    else
        return std::tie(whole);
}

} // namespace lathe::detail
