// The loop of `tile_steps`, as a ring of stages that are filled ahead of their use.
//
//     for step:                       fetch(0); fetch(1); fetch(2)
//         x = load(step)      ->      for step:
//         body(x)                         wait(step); barrier
//                                         fetch(step + 3)         into the stage that step - 1 has left
//                                         body(ring[step % 4])
//
// With bulk copies, one work-item fetches, each stage has a signal to wait for, and the fetch comes after the
// body. If the body is one product, that runs on into the next step, and the stage before is refilled.
#pragma once

#include "tiles/group.hpp"

namespace lathe::detail::tiles {

class Steps {
public:
    struct Stream {
        int tile;
        int axis;
        Window window;
        std::optional<Stage> stage; ///< In the ring's first place. Without one, it is loaded to registers.
    };

    Steps(Group& group, Machine& machine) : group_{group}, b_{group.b}, machine_{machine} {}

    std::vector<Stream> streams;
    bool may_leave = false;  ///< A check in the body may end it.
    int lingering_sums = -1; ///< If the body is one product that can run on.

    /// Of the stages of one step.
    [[nodiscard]] int bytes() const;
    [[nodiscard]] int wanted_depth() const;
    [[nodiscard]] bool is_bulk() const;
    [[nodiscard]] bool lingers() const { return lingering_sums >= 0 && depth_ > 1 && is_bulk(); }

    /// At the start of the kernel.
    void place(int depth, Value* ring, Value* signals);
    void begin(Int count);
    void begin_step(Int step);
    void end_step(Int step);
    void end();

private:
    [[nodiscard]] int ahead() const { return is_bulk() && !lingers() ? depth_ : depth_ - 1; }
    [[nodiscard]] Int turn() { return b_.integer(b_.read(turn_)); }
    [[nodiscard]] Stage stage_in(const Stream& stream, Int turn);
    [[nodiscard]] Value* signal_of(Int turn);
    void fetch(Int step, Int turn);

    Group& group_;
    Builder& b_;
    Machine& machine_;
    int depth_ = 1;
    Value* ring_ = nullptr;
    Value* signals_ = nullptr;
    llvm::AllocaInst* turn_ = nullptr; ///< Counts steps, across all runs of the loop, modulo twice the depth.
    Int count_{};
};

} // namespace lathe::detail::tiles
