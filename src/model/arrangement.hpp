// How a group's work-items share the elements of its tiles.
#pragma once

#include "model/tile_program.hpp"

#include <lathe/capabilities.hpp>

#include <bit>

namespace lathe::detail {

/// How the places along one axis are dealt out. From the fastest: a work-item's `run` of neighbours, the
/// lanes, `repeats` of that, and the subgroups. That covers a stretch, and a longer axis has several. With
/// runs of 2, 2 lanes, 2 repeats and 2 subgroups:
///
///     subgroup 0, lane 0:   0  1     4  5       16 17    20 21
///     subgroup 0, lane 1:   2  3     6  7       18 19    22 23
///     subgroup 1, lane 0:   8  9    12 13       24 25    28 29
///
/// Each number is a power of two, so a place's bits come either from the work-item or from its *slot*.
struct Spread {
    int run = 1;
    unsigned lane_bits = 0; ///< The bits of a lane's number that count along this axis.
    int repeats = 1;
    int subgroups = 1;

    [[nodiscard]] int lanes() const { return 1 << std::popcount(lane_bits); }
    [[nodiscard]] int subgroup_cover() const { return run * lanes() * repeats; }
    [[nodiscard]] int cover() const { return subgroup_cover() * subgroups; }

    /// An extent of 1 is held by every work-item.
    [[nodiscard]] int slots(int extent) const { return extent == 1 ? 1 : extent / (lanes() * subgroups); }
    [[nodiscard]] int place_of(int slot) const {
        return slot / (run * repeats) * cover() + slot / run % repeats * lanes() * run + slot % run;
    }
};

/// What multiplies a kernel's tiles.
enum class MatrixUnits : std::uint8_t { none, mma, wgmma, dpas };

/// All of a kernel's tiles have the same, so operations on elements never move one.
struct Arrangement {
    MatrixUnits units = MatrixUnits::none;
    std::array<Spread, 2> axes; ///< Down the rows, and across the columns.

    /// 1 if it uses no subgroup operation, and each work-item counts as a subgroup.
    [[nodiscard]] int lanes() const { return axes[0].lanes() * axes[1].lanes(); }
    [[nodiscard]] int subgroups() const { return axes[0].subgroups * axes[1].subgroups; }
    [[nodiscard]] int group_size() const { return lanes() * subgroups(); }
};

/// Whether those units can multiply operands of this type, in that depth.
bool can_multiply(MatrixUnits units, Scalar type, int depth, bool allows_tf32);

Arrangement arrange(const TileProgram& program, const Capabilities& target);

} // namespace lathe::detail
