// A tile in shared memory.
#pragma once

#include "model/tile_program.hpp"
#include "tiles/builder.hpp"

namespace lathe::detail::tiles {

/// A place along one axis of a tile. Its two parts have no bit in common, so that the addresses of many
/// places can share the work on `varying`.
struct Coordinate {
    Int varying;
    int fixed = 0;
    int multiple = 1; ///< Of `varying`.

    [[nodiscard]] Int sum() const { return varying + fixed; }
    Coordinate operator+(int more) const { return {varying, fixed + more, multiple}; }
};

/// The row and the column.
using Cell = std::array<Coordinate, 2>;

/// Its inner axis is cut into panels of `line_bytes`, which follow each other whole. With a swizzle, bits 7
/// and up of an offset flip bits 4 and up, so that eight lines put a column of 16 bytes in different banks.
/// That is the layout that tensor maps write and that wgmma reads.
struct Stage {
    Value* start = nullptr;
    TileShape shape;
    Scalar type = Scalar::f32; ///< As it is stored, which may be wider than the tile's.
    int inner_axis = 1;
    int line_bytes = 0;
    bool is_swizzled = false;
    std::array<Value*, 2> ends = {}; ///< If they are known: from this row, and this column, all is zero.

    [[nodiscard]] int element_bytes() const;
    [[nodiscard]] int panel_bytes() const { return shape.along(1 - inner_axis) * line_bytes; }
    [[nodiscard]] int panels() const { return shape.along(inner_axis) * element_bytes() / line_bytes; }
    /// With what keeps the next one aligned for a swizzle.
    [[nodiscard]] int bytes() const;

    [[nodiscard]] Stage transposed() const;
    [[nodiscard]] Stage at(Value* address) const;

    /// Before the swizzle.
    [[nodiscard]] int offset_of(int row, int column) const;
    [[nodiscard]] Value* address(Builder& builder, const Cell& place) const;
    [[nodiscard]] Value* load(Builder& builder, const Cell& place) const;
    void store(Builder& builder, const Cell& place, Value* element) const;

private:
    [[nodiscard]] llvm::Align alignment(const Cell& place) const;
};

inline constexpr int stage_alignment = 1024;

/// Between a type and the one that its products are summed in, in either direction. Narrowing is exact only
/// for what was widened.
Value* convert(Builder& builder, Value* element, Scalar from, Scalar to);

} // namespace lathe::detail::tiles
