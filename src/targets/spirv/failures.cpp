// Ends a group in which a work-item has failed, where data decides which barriers the group reaches.
//
// Every work-item of a group must reach each barrier, but a failed one cannot know which is next. So all the
// barriers become one, at the end of a single loop, where a vote may end the group:
//
//     part = 0;
//     do {
//         run that part of the kernel, up to its next barrier, its return or a failure, and note the next
//         part; barrier();
//     } while (nobody has failed, and there is a next part);
//
// The loop has one latch. With a second, Intel's compiler makes two loops of it, and a work-item that waits
// in the outer one misses the barrier in the inner.
#include "compile/gpu_checks.hpp"
#include "compile/passes.hpp"
#include "compile/regions.hpp"
#include "targets/spirv/lower.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace lathe::detail::spirv {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

/// Values that are needed at the start of some part, as variables.
using Carried = std::vector<std::pair<llvm::AllocaInst*, Blocks>>;

Carried carry_in_variables(llvm::Function& function, const Blocks& parts) {
    std::vector<std::pair<Instruction*, Blocks>> crossing;
    for (Instruction& value : llvm::instructions(function)) {
        if (llvm::isa<llvm::AllocaInst>(value)) continue;
        Blocks live = live_blocks(value);
        live.remove_if([&](BasicBlock* block) { return !parts.contains(block); });
        if (!live.empty()) crossing.emplace_back(&value, std::move(live));
    }
    Carried carried;
    for (auto& [value, live] : crossing)
        carried.emplace_back(llvm::DemoteRegToStack(*value), std::move(live));
    return carried;
}

class Rounds {
public:
    /// `failed` is the block that ends when a fault is on record.
    Rounds(Entry& entry, BasicBlock* failed)
        : entry_{entry}, function_{*entry.function}, failed_{failed}, b_{*entry.context} {}

    void build() {
        cut_into_parts();
        carried_ = carry_in_variables(function_, parts_);
        prepare_vote();
        arrive_from_all();
        choose_part();
        vote();
        // `fix-irreducible` can take a phi's value from an edge that it leaves in place, so it is shown no
        // phis.
        run_passes(*entry_.module, nullptr, "function(reg2mem,fix-irreducible,mem2reg)");
    }

private:
    BasicBlock* new_block(const char* name) { return BasicBlock::Create(*entry_.context, name, &function_); }

    void cut_into_parts() {
        BasicBlock& first = function_.getEntryBlock();
        parts_.insert(first.splitBasicBlock(first.getFirstNonPHIOrDbgOrAlloca()));
        for (llvm::CallInst* barrier : builtin_calls(function_, Builtin::barrier)) {
            parts_.insert(barrier->getParent()->splitBasicBlock(barrier));
            barrier->eraseFromParent();
        }
        for (BasicBlock& block : function_)
            if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) ends_.push_back(&block);
    }

    void prepare_vote() {
        llvm::Type* word = b_.getInt32Ty();
        failed_in_ = new llvm::GlobalVariable(*entry_.module, word, false, llvm::GlobalValue::InternalLinkage,
                                              llvm::UndefValue::get(word), "failed_in", nullptr,
                                              llvm::GlobalValue::NotThreadLocal, shared_space);
        failed_in_->setAlignment(llvm::Align(4));
        head_ = new_block("round");
        latch_ = new_block("vote");
        b_.SetInsertPoint(function_.getEntryBlock().getTerminator());
        round_ = b_.CreateAlloca(word);
        next_ = b_.CreateAlloca(word);
        b_.CreateStore(b_.getInt32(1), round_);
        b_.CreateStore(b_.getInt32(0), failed_in_);
        call_builtin(b_, Builtin::barrier, b_.getInt32(0));
    }

    /// Variables are cleared where they are not needed, so that no value is carried round for nothing.
    void arrive(BasicBlock* from, std::size_t part, BasicBlock* to) {
        from->getTerminator()->eraseFromParent();
        b_.SetInsertPoint(from);
        for (const auto& [variable, live] : carried_)
            if (part == parts_.size() || !live.contains(parts_[part]))
                b_.CreateStore(filler(variable->getAllocatedType()), variable);
        b_.CreateStore(b_.getInt32(part), next_);
        b_.CreateBr(to);
    }

    void arrive_from_all() {
        b_.SetInsertPoint(failed_->getTerminator());
        b_.CreateStore(b_.CreateLoad(b_.getInt32Ty(), round_), failed_in_);
        for (const auto& [number, part] : llvm::enumerate(parts_))
            arrive(part->getSinglePredecessor(), number, number == 0 ? head_ : latch_);
        for (BasicBlock* end : ends_) arrive(end, parts_.size(), latch_);
    }

    void choose_part() {
        b_.SetInsertPoint(head_);
        Value* next = b_.CreateLoad(b_.getInt32Ty(), next_);
        for (std::size_t number = 1; number < parts_.size(); ++number) {
            BasicBlock* other = new_block("");
            b_.CreateCondBr(b_.CreateICmpEQ(next, b_.getInt32(number)), parts_[number], other);
            b_.SetInsertPoint(other);
        }
        b_.CreateBr(parts_[0]);
    }

    /// Rounds alternate between 1 and 2, so a slow work-item ignores a fast one's failure in the next.
    void vote() {
        BasicBlock* end = new_block("end");
        llvm::ReturnInst::Create(*entry_.context, end);
        b_.SetInsertPoint(latch_);
        call_builtin(b_, Builtin::barrier, b_.getInt32(0));
        Value* round = b_.CreateLoad(b_.getInt32Ty(), round_);
        b_.CreateStore(b_.CreateXor(round, 3), round_);
        Value* has_failed = b_.CreateICmpEQ(b_.CreateLoad(b_.getInt32Ty(), failed_in_), round);
        Value* is_done = b_.CreateICmpEQ(b_.CreateLoad(b_.getInt32Ty(), next_), b_.getInt32(parts_.size()));
        b_.CreateCondBr(b_.CreateOr(has_failed, is_done), end, head_);
    }

    Entry& entry_;
    llvm::Function& function_;
    BasicBlock* failed_;
    llvm::IRBuilder<> b_;
    Blocks parts_; ///< The first block of each.
    llvm::SmallVector<BasicBlock*> ends_;
    Carried carried_;
    BasicBlock* head_ = nullptr;
    BasicBlock* latch_ = nullptr;
    llvm::GlobalVariable* failed_in_ = nullptr;
    Value* round_ = nullptr;
    Value* next_ = nullptr;
};

void join_latches(llvm::Function& function) {
    llvm::DominatorTree dominators(function);
    llvm::LoopInfo loops(dominators);
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
        llvm::SmallVector<BasicBlock*> latches;
        loop->getLoopLatches(latches);
        if (latches.size() > 1)
            llvm::SplitBlockPredecessors(loop->getHeader(), latches, ".latch", &dominators, &loops);
    }
}

} // namespace

void lower_failures(Entry& entry) {
    const Features& features = entry.kernel.signature.features;
    const llvm::SmallVector<Escape> escapes = lower_checks(entry);
    if (!escapes.empty()) {
        BasicBlock* failed =
            join_escapes(entry, escapes, features.subgroups ? Claim::before_others_go_on : Claim::whenever);
        llvm::ReturnInst::Create(*entry.context, failed);
        if (!builtin_calls(*entry.function, Builtin::barrier).empty()) Rounds(entry, failed).build();
    }
    if (features.barriers) join_latches(*entry.function);
}

} // namespace lathe::detail::spirv
