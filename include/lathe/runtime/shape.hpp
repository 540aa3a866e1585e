// Sizes, and the shapes of a launch.
#pragma once

#include <lathe/element.hpp>

#include <array>
#include <limits>

namespace lathe {

/// A count given in any integer type. One too large for an `Index` becomes the largest, which is refused.
struct Size {
    template <std::integral T>
    constexpr Size(T count)
        : value{static_cast<Index>(count) < 0 && std::is_unsigned_v<T> ? std::numeric_limits<Index>::max()
                                                                       : static_cast<Index>(count)} {}
    Index value;
};

/// Counts along up to three dimensions. Dimension 0 varies fastest.
struct Size3 {
    template <std::integral T>
    constexpr Size3(T x) : Size3{x, 1} {}
    constexpr Size3(Size x, Size y, Size z = 1) : values{x.value, y.value, z.value} {}
    std::array<Index, 3> values;
};

namespace detail {

template <class A>
concept HasExtents = requires(const A& a) { a.lathe_region(), a.extent(A::rank); };

} // namespace detail

/// Exactly this many work-items, in groups that the device chooses.
struct Range {
    constexpr explicit Range(Size x, Size y = 1, Size z = 1) : size{x, y, z} {}

    /// One for each of a buffer's elements. Dimension 0 is its last axis.
    template <detail::HasExtents A>
    explicit Range(const A& buffer) : size{1} {
        static_assert(A::rank <= 3, "lathe: a Range has three dimensions; write Range{buffer.size()}");
        for (int axis = 0; axis < A::rank; ++axis)
            size.values[static_cast<std::size_t>(A::rank - 1 - axis)] = buffer.extent(axis);
    }

    /// The same number of work-items, whose global ids start here.
    [[nodiscard]] constexpr Range from(Size x, Size y = 0, Size z = 0) const {
        Range moved = *this;
        moved.origin = {x, y, z};
        moved.has_origin = true;
        return moved;
    }

    /// The same work-items, in groups of this shape. It need not divide the size.
    [[nodiscard]] constexpr Range in_groups_of(Size x, Size y = 1, Size z = 1) const {
        Range named = *this;
        named.group_size = {x, y, z};
        named.names_groups = true;
        return named;
    }

    Size3 size;
    Size3 group_size = 1;
    bool names_groups = false;
    Size3 origin = {0, 0, 0};
    bool has_origin = false;
};

/// Whole groups, for kernels that use barriers, shared memory or subgroups.
struct Grid {
    Size3 groups;
    Size3 group_size;
};

/// This many groups of a kernel with tiles. The device chooses their work-items.
struct Tiles {
    constexpr explicit Tiles(Size x, Size y = 1, Size z = 1) : groups{x, y, z} {}
    Size3 groups;
};

template <class S>
concept Shape = std::same_as<S, Range> || std::same_as<S, Grid> || std::same_as<S, Tiles>;

} // namespace lathe
