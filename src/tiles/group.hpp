// The group that runs a kernel with tiles: each work-item's place in it, and where each tile is.
#pragma once

#include "compile/specialise.hpp"
#include "tiles/machine.hpp"

#include <map>

namespace lathe::detail::tiles {

/// Which of a work-item's own elements, along each axis.
using Slots = std::array<Int, 2>;

class Group {
public:
    explicit Group(Entry& kernel);

    Entry& entry;
    const TileProgram& program;
    Arrangement arrangement;
    Builder b;
    /// A CPU keeps a tile in an array and loops over it. A GPU has a register for each slot, and no loop.
    const bool has_loops;

    /// Emits the work-item's place. Call it first, at the start of the kernel.
    void locate();
    Int thread{};
    Int lane{};
    Int subgroup{};
    std::array<Int, 2> subgroup_along{};
    std::array<Int, 2> lane_along{};

    /// Of the work-item's slot along an axis of that extent.
    Coordinate coordinate(int axis, int extent, Int slot);
    Cell place(TileShape shape, Slots slots) {
        return {coordinate(0, shape.rows, slots[0]), coordinate(1, shape.columns, slots[1])};
    }
    /// Whether it is the first of the work-items that hold an element. Only an extent of 1 is held by
    /// several.
    Value* is_first_holder(TileShape shape);

    [[nodiscard]] int slots(int axis, TileShape shape) const {
        return arrangement.axes[axis].slots(shape.along(axis));
    }
    void repeat(int count, llvm::function_ref<void(Int)> body);
    void for_slots(TileShape shape, llvm::function_ref<void(Slots)> body);

    /// As it is in memory. The tile is broadcast.
    Value* element(int tile, Slots slots);
    Value* element(int tile, int down, int across) {
        return element(tile, {b.number(down), b.number(across)});
    }
    void set(int tile, Slots slots, Value* element);
    void set(int tile, int down, int across, Value* element) {
        set(tile, {b.number(down), b.number(across)}, element);
    }

    /// Those of the staged tiles whose elements have arrived.
    std::map<int, Stage> stages;
    /// Nothing for a tile in registers.
    [[nodiscard]] std::optional<Stage> stage_of(int tile) const;

    void barrier();
    /// A value of any type, from the lane whose number differs in these bits.
    Value* exchange(Value* value, int lane_bits);

private:
    Value* address(int tile, Slots slots);

    std::array<Int, 2> first_place_{};
    std::vector<std::vector<llvm::AllocaInst*>> registers_; ///< Of each tile.
};

} // namespace lathe::detail::tiles
