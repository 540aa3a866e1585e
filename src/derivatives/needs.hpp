// What the adjoint must recompute, keep or undo.
#pragma once

#include "compile/evolution.hpp"
#include "derivatives/activity.hpp"
#include "model/adjoint.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

#include <map>

namespace lathe::detail::derivatives {

using Instructions = llvm::SetVector<llvm::Instruction*>;

/// How the iterations of a loop are got back, last first.
struct LoopNeeds {
    /// It writes memory that is needed, so it cannot run again, and logs a frame of values for each
    /// iteration.
    bool is_logged = false;
    llvm::Value* trips =
        nullptr; ///< How often it goes back to its header, as an i64. Null if that must be counted.
    llvm::SmallMapVector<llvm::PHINode*, llvm::Value*, 2> steps; ///< Of its counters.
    Instructions replayed;                   ///< What the reverse of an iteration depends on.
    llvm::SmallVector<llvm::PHINode*> state; ///< The phis among those that are no counters.
    /// Active loads whose address it does not change. Their gradients are summed, and added once.
    llvm::SmallVector<llvm::LoadInst*> summed_loads;
};

/// The analysis of a prepared primal, to which it adds a few integer instructions. It throws a `Refusal`.
class Needs {
public:
    Needs(llvm::Function& function, const Signature& signature, const AdjointRequest& request,
          std::vector<ParameterUse> writes);

    /// It is -1 for an array.
    [[nodiscard]] int parameter_of(const llvm::Value* object) const;

    /// Whether the write is the `memset` with which its array begins, so that nothing lies before it.
    [[nodiscard]] bool begins_array(llvm::Instruction& write) const;
    /// Whether adds to this object's shadow go to a replica that only one thread has.
    [[nodiscard]] bool is_threads_own(const llvm::Value* object) const;

    llvm::Function& primal;
    Evolution analyses;
    std::vector<llvm::Instruction*> code;
    std::vector<llvm::Argument*> pointers; ///< Of each parameter. Null for one that is no span.
    Activity activity;
    Instructions first_sweep;                  ///< What runs before anything is reversed.
    llvm::DenseSet<const llvm::Value*> undone; ///< The objects that must go back to what they held.
    std::map<const llvm::Loop*, LoopNeeds> loops;
    llvm::DenseSet<const llvm::Value*> summed_loads;
    /// The objects whose shadows are twice their size, with a `float` for each 16-bit number, whose sums
    /// would stall.
    llvm::DenseSet<const llvm::Value*> wide;
    llvm::DenseMap<const llvm::Value*, llvm::Value*> is_private; ///< For a span, whether plain adds will do.
    /// The blocks that a collective leads to. Other work-items end apart from those that reach these.
    llvm::SetVector<llvm::BasicBlock*> after_collectives;
    std::vector<ParameterUse> uses;

private:
    void plan_gradients();
    void plan_counters(llvm::Loop& loop);
    void sum_if_invariant(llvm::LoadInst& load);
    [[nodiscard]] llvm::SmallVector<llvm::Value*> roots_in(const llvm::Loop* loop) const;
    void plan_first_sweep();
    llvm::SmallVector<llvm::Value*> stores_behind(llvm::LoadInst& load);
    void plan_replays(llvm::Loop& loop);
    void require_exits_apart();
    void require_no_bits_to_leave() const;
    [[nodiscard]] bool others_may_read(llvm::Instruction& instruction) const;

    const Signature& signature_;
    const AdjointRequest& request_;
    llvm::DenseMap<const llvm::Value*, llvm::SmallVector<llvm::Instruction*>> writes_;
};

} // namespace lathe::detail::derivatives
