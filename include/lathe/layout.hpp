// Where the elements of a view lie, on the host and in kernels.
#pragma once

#include <lathe/element.hpp>

#include <array>
#include <cstddef>

namespace lathe::detail {

/// The bytes that a stride counts in. For a scalar that is the element. A member of a struct may lie a
/// fraction of its own size from its neighbour, but never a fraction of its alignment.
constexpr std::uint32_t stride_unit(std::uint32_t alignment) { return alignment < 16 ? alignment : 16; }

/// The element at some indices is as far from the first as the sum of each index times its stride. The stride
/// of an axis with fewer than two elements means nothing. src/model/layout.hpp has the algebra.
template <std::semiregular Integer>
struct Layout {
    int rank = 1;
    std::array<Integer, max_rank> extents = {};
    std::array<Integer, max_rank> strides = {};
};

/// The order of axes in which the last two have changed places.
template <int Rank>
constexpr std::array<int, static_cast<std::size_t>(Rank)> transposed_axes() {
    static_assert(Rank >= 2, "lathe: transposed needs a rank of 2 or more; for a column, write with_axis(1)");
    std::array<int, static_cast<std::size_t>(Rank)> order{};
    for (int axis = 0; int& from : order) {
        from = axis < Rank - 2 ? axis : 2 * Rank - 3 - axis;
        ++axis;
    }
    return order;
}

template <class Struct, class Member>
    requires std::is_trivially_copyable_v<Struct>
std::size_t offset_of(Member Struct::* member) {
    alignas(Struct) static constexpr char bytes[sizeof(Struct)] = {};
    const auto* whole = reinterpret_cast<const Struct*>(bytes);
    return static_cast<std::size_t>(reinterpret_cast<const char*>(&(whole->*member)) - bytes);
}

/// The element type that stands for a member of this declared type.
template <class M>
struct ViewedMember : std::type_identity<M> {};
template <class M, std::size_t N>
struct ViewedMember<M[N]> : std::type_identity<std::array<typename ViewedMember<M>::type, N>> {};

/// `U`, which is const if `T` is.
template <class U, class T>
using ConstLike = std::conditional_t<std::is_const_v<T>, const U, U>;

} // namespace lathe::detail
