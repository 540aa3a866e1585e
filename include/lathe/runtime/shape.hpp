// Sizes, and the two shapes of a launch.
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

/// Exactly this many work-items, in groups that the device chooses.
struct Range {
    constexpr explicit Range(Size x, Size y = 1, Size z = 1) : size{x, y, z} {}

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
};

/// Whole groups, for kernels that use barriers, shared memory or subgroups.
struct Grid {
    Size3 groups;
    Size3 group_size;
};

template <class S>
concept Shape = std::same_as<S, Range> || std::same_as<S, Grid>;

} // namespace lathe
