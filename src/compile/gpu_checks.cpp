// Lowers checks.
#include "compile/gpu_checks.hpp"

#include "compile/positions.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Value;

llvm::BranchInst* branch_before(llvm::Instruction* place, Value* ok) {
    BasicBlock* block = place->getParent();
    BasicBlock* rest = block->splitBasicBlock(place);
    block->getTerminator()->eraseFromParent();
    return llvm::IRBuilder<>(block).CreateCondBr(
        ok, rest, rest, llvm::MDBuilder(block->getContext()).createLikelyBranchWeights());
}

} // namespace

Escape escape_after_any_fault(const Entry& entry, llvm::Instruction* place) {
    llvm::IRBuilder<> b(place);
    // The earlier fault keeps its record, so these values go nowhere.
    return {branch_before(place, b.CreateNot(fault_recorded(b, entry.argument({Slot::Role::status})))),
            {b.getInt32(0), b.getInt64(0), b.getInt64(0)}};
}

llvm::SmallVector<Escape> lower_checks(const Entry& entry) {
    llvm::Function& function = *entry.function;
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    llvm::SmallVector<BasicBlock*> waiting;
    for (const llvm::Loop* loop : loops_that_wait(loops)) waiting.push_back(loop->getHeader());

    llvm::SmallVector<Escape> escapes;
    for (const Builtin which : {Builtin::check, Builtin::check_index})
        // From the last, so that each split moves few instructions.
        for (const auto checks = builtin_calls(function, which);
             llvm::CallInst* check : llvm::reverse(checks)) {
            llvm::IRBuilder<> b(check);
            Fault fault{check->getArgOperand(0), b.getInt64(0), b.getInt64(0)};
            Value* ok = check->getArgOperand(1);
            if (which == Builtin::check_index) {
                fault.index = ok;
                fault.extent = check->getArgOperand(2);
                ok = b.CreateICmpULT(fault.index, fault.extent);
            }
            escapes.push_back({branch_before(check, ok), fault});
            check->eraseFromParent();
        }
    if (!escapes.empty())
        for (BasicBlock* header : waiting)
            escapes.push_back(escape_after_any_fault(entry, &*header->getFirstNonPHIIt()));
    return escapes;
}

BasicBlock* join_escapes(const Entry& entry, llvm::ArrayRef<Escape> escapes) {
    llvm::IRBuilder<> b(BasicBlock::Create(*entry.context, "fault", entry.function));
    Value* status = entry.argument({Slot::Role::status});
    llvm::PHINode* earlier = b.CreatePHI(b.getInt32Ty(), escapes.size());
    // Each escape makes its claim in a block of its own, which keeps the phis' copies off the usual path.
    for (const Escape& escape : escapes) {
        llvm::IRBuilder<> own(
            BasicBlock::Create(*entry.context, "failed", entry.function, b.GetInsertBlock()));
        earlier->addIncoming(claim_status(own, status), own.GetInsertBlock());
        own.CreateBr(b.GetInsertBlock());
        escape.branch->setSuccessor(1, own.GetInsertBlock());
    }
    Fault fault{};
    for (const auto part : {&Fault::site, &Fault::index, &Fault::extent}) {
        llvm::PHINode* phi = b.CreatePHI((escapes.front().fault.*part)->getType(), escapes.size());
        for (const Escape& escape : escapes)
            phi->addIncoming(escape.fault.*part, escape.branch->getSuccessor(1));
        fault.*part = phi;
    }

    for (unsigned d = 0; d < 3; ++d) fault.work_item[d] = position(b, entry, Builtin::global_id, d);
    record_fault(b, entry, earlier, fault);
    return b.GetInsertBlock();
}

} // namespace lathe::detail
