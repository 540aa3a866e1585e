// Reverse mode: writes the adjoint of a kernel.
//
// A work-item first runs what is needed of the primal, with its checks and without its outputs. At each join
// it notes which way it came. Then it goes back through the same blocks, and each instruction hands the
// derivative by its result, its *adjoint*, on to its operands:
//
//     a = x[i]                  a = x[i]
//     y[i] = sin(a)      ->     seed = dy[i];  dy[i] = 0
//                               dx[i] += seed * cos(a)
//
// At a loop it is then in the last iteration, whose values it still has. Each earlier one it runs again, and
// then reverses. Counters follow from the iteration's number, and other state comes from checkpoints. A loop
// that writes memory which is needed cannot run again, so it logs its values, and its stores are undone.
#pragma once

#include "derivatives/needs.hpp"
#include "derivatives/rules.hpp"
#include "derivatives/slots.hpp"

namespace lathe::detail::derivatives {

class Sweeps {
public:
    using Value = llvm::Value;
    using BasicBlock = llvm::BasicBlock;
    using Instruction = llvm::Instruction;

    /// The adjoint's first arguments are the primal's. `gradients` has a pointer, or null, for each
    /// parameter. `log_site` is that of the check that the log has room.
    Sweeps(const Needs& needs, BasicBlock& entry, llvm::ArrayRef<Value*> gradients, std::uint64_t log_bytes,
           std::uint32_t log_site);

    void write();

private:
    /// One reversed copy of a region: the whole kernel, or a full iteration of a loop.
    struct Reversal {
        const llvm::Loop* loop = nullptr;
        Reversal* outer = nullptr;
        BasicBlock* done = nullptr; ///< Where a loop's goes from its header.
        llvm::MapVector<BasicBlock*, BasicBlock*> blocks = {};
    };
    /// What a logged loop keeps of an iteration. That is known only once its reverse has been written.
    struct Frame {
        llvm::SetVector<llvm::AllocaInst*> variables;
        llvm::SetVector<llvm::AllocaInst*> counters; ///< Those that need no keeping.
        BasicBlock* push = nullptr;
        llvm::SmallVector<BasicBlock*> pops;
    };
    /// How far back integers are computed again.
    static constexpr int recomputed = 8;

    // sweep_forward.cpp
    void run(const llvm::Loop* loop, llvm::function_ref<void(BasicBlock&)> at_end);
    void run_block(BasicBlock& block, const Instructions& wanted);
    void set_phis(BasicBlock& from, BasicBlock& to, const Instructions& wanted);
    void cross(BasicBlock& from, BasicBlock& to, const Instructions& wanted);
    void clear_slots(const llvm::Loop& loop, BasicBlock& header, std::size_t first_written);

    // sweep_backward.cpp
    BasicBlock* reversed(Reversal& reversal, BasicBlock& block);
    void finish(Reversal& reversal);
    void leave(Reversal& reversal, BasicBlock& block);
    void cross_back(BasicBlock& from, BasicBlock& to);
    void reverse(Instruction& instruction);
    Value* reverse_shuffle(llvm::CallInst& shuffle, Value* seed);
    llvm::AllocaInst* adjoint(const Value* primal);
    Value* take_adjoint(const Value* primal);
    void add_to_adjoint(Value* primal, Value* seed, Partial partial = {});

    // sweep_loops.cpp
    void reverse_iterations(const llvm::Loop& loop, Reversal& outer);
    void set_counters(const llvm::Loop& loop, Value* iteration);
    void replay(const llvm::Loop& loop, Value* iteration);
    void write_frames();

    // sweep_memory.cpp
    void make_shadows();
    void keep_overwritten(Instruction& write);
    void undo(Instruction& write);
    void clear(Value* pointer, Value* bytes);
    void copy_words(Value* to, Value* from, Value* bytes);
    struct Shadow {
        Value* address;
        llvm::Type* type;
        llvm::Align alignment;
    };
    /// Where the derivative is of the number, of this type, that an instruction accesses.
    Shadow shadow_of(Instruction& access, llvm::Type* type);
    [[nodiscard]] unsigned scale_of(const Value* object) const {
        return needs_.wide.contains(object) ? 2 : 1;
    }
    void add_to_shadow(llvm::LoadInst& load, Value* seed);
    void reverse_write(Instruction& write);

    const Needs& needs_;
    const llvm::LoopInfo& loops_;
    std::vector<BasicBlock*> order_;
    Builder b_;
    Slots slots_{b_};
    Log log_;
    Reversal* current_ = nullptr;
    llvm::DenseMap<const Value*, Value*> shadows_;
    llvm::DenseMap<const Value*, llvm::AllocaInst*> adjoints_;
    llvm::DenseMap<const Value*, llvm::AllocaInst*> sums_; ///< Of `Needs::summed_loads`.
    llvm::MapVector<const llvm::Loop*, Frame> frames_;
};

/// The blocks that lead to it, each once, in an order that is the same for each call.
llvm::SmallSetVector<llvm::BasicBlock*, 4> ways_into(llvm::BasicBlock& block);

} // namespace lathe::detail::derivatives
