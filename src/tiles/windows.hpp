// Moves tiles between a window and the group's registers.
#pragma once

#include "tiles/group.hpp"

namespace lathe::detail::tiles {

/// From the operands of its operation. `access` is -1 for one that only gives places.
Window window_of(Group& group, const llvm::CallInst& call, int access, TileShape shape);

/// Tests places against a window's edges in 32 bits, and finds their addresses.
class Reach {
public:
    Reach(Builder& builder, const Window& window);

    [[nodiscard]] Value* has(int axis, const Coordinate& at) const;
    [[nodiscard]] Value* has(const Cell& place) const {
        return b_.CreateAnd(has(0, place[0]), has(1, place[1]));
    }
    /// The places from this one to the far edge, which may be negative.
    [[nodiscard]] Int room(int axis, const Coordinate& at) const {
        return high_[axis] - at.varying - at.fixed;
    }
    [[nodiscard]] std::array<Value*, 2> ends() const { return {high_[0], high_[1]}; }
    /// The window must have a place inside.
    [[nodiscard]] Int nearest(int axis, const Coordinate& at) const;
    /// It may be outside the view.
    [[nodiscard]] Value* address(const Cell& place) const;
    [[nodiscard]] llvm::Align alignment(const Cell& place) const;
    /// Zero past the edges.
    [[nodiscard]] Value* load(const Cell& place) const;

private:
    Builder& b_;
    const Window& window_;
    std::array<Int, 2> low_;
    std::array<Int, 2> high_;
};

void load_directly(Group& group, const Window& window, int tile);
void store_directly(Group& group, const Window& window, int tile);

} // namespace lathe::detail::tiles
