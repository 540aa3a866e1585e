// What one compilation of a kernel may assume of its launches.
#pragma once

#include "model/proofs.hpp"
#include "model/tile_program.hpp"

#include <lathe/element.hpp>

#include <array>
#include <cstdint>
#include <vector>

namespace lathe::detail {

/// Half of what an i32 holds, so that an id plus an offset still fits.
inline constexpr std::int64_t narrow_limit = std::int64_t{1} << 30;

inline constexpr std::int64_t most_work_items = std::int64_t{1} << 62;

/// An integer argument that is compiled in, though the launch still passes it.
struct FixedArgument {
    std::size_t row; ///< In the argument table.
    std::uint64_t bits;

    auto operator<=>(const FixedArgument&) const = default;
};

/// What is compiled in of one span's layout. By default it is dense, and its strides follow from its extents.
struct KnownLayout {
    static constexpr std::int8_t any_stride = INT8_MIN;

    bool is_strided = false;
    std::array<std::int8_t, max_rank> strides = {};

    /// One that any view has.
    static KnownLayout any() { return {true, {any_stride, any_stride, any_stride, any_stride, any_stride}}; }

    auto operator<=>(const KnownLayout&) const = default;
};

/// The defaults assume nothing, but that each span is dense and that ids start at zero.
struct Variant {
    std::array<std::uint32_t, 3> group_size = {}; ///< All zero when not known.
    std::uint8_t rank = 3;                        ///< The launch's size is 1 along this dimension and above.
    bool whole_groups = false;                    ///< The group size divides the launch's size.
    /// The launch is one dispatch, and its size along each dimension, rounded up to whole groups, is below
    /// `narrow_limit`, as is each span's element count, each of its extents, and the number of elements that
    /// would fit between its ends. The launch's ids are within that of zero.
    bool narrow = false;
    bool distinct = false;                    ///< No writable span overlaps another span.
    bool aligned = false;                     ///< Each span starts at a multiple of 16 bytes.
    std::vector<std::uint64_t> constants;     ///< The bits of each `Constant`, in order, zero-extended.
    std::vector<std::uint64_t> private_bytes; ///< The size of each private array sized at launch.

    bool sanitized = false;
    bool none_empty = false;        ///< Each span has an element.
    bool small_allocations = false; ///< Each argument lies in an allocation of less than 4 GiB.
    bool gated =
        false; ///< It reports through the tables of ledger.hpp, and its status block takes only prints.
    /// The launch is a `Range` whose groups Lathe chose, so one thread may run several of its work-items.
    bool free_groups = false;
    ProvedClaims proved = {}; ///< Empty for only those that every launch proves.
    std::vector<FixedArgument> fixed = {};

    std::vector<KnownLayout> layouts = {}; ///< One for each parameter, or none if every span is dense.
    bool has_origin = false;
    std::vector<WindowLayout> windows = {}; ///< One for each access of the tile program, or none.

    [[nodiscard]] KnownLayout layout_of(int parameter) const {
        return layouts.empty() ? KnownLayout{} : layouts[parameter];
    }

    auto operator<=>(const Variant&) const = default;
};

} // namespace lathe::detail
