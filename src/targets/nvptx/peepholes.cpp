// Small rewrites after which the back end, or ptxas, picks shorter code.
#include "targets/nvptx/lower.hpp"

#include "compile/passes.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::Instruction;
namespace Intrinsic = llvm::Intrinsic;

/// From a `float` to 32 bits, `cvt` itself saturates, and gives 0 for a NaN.
void convert_natively(Instruction& instruction) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    const Intrinsic::ID id = call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
    if ((id != Intrinsic::fptosi_sat && id != Intrinsic::fptoui_sat) || !call->getType()->isIntegerTy(32) ||
        !call->getArgOperand(0)->getType()->isFloatTy())
        return;
    call->setCalledFunction(Intrinsic::getOrInsertDeclaration(
        call->getModule(), id == Intrinsic::fptosi_sat ? Intrinsic::nvvm_f2i_rz : Intrinsic::nvvm_f2ui_rz));
}

/// An address takes one instruction only if its index is widened in the same block.
void widen_in_place(Instruction& instruction) {
    auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
    if (!step || step->getNumIndices() != 1) return;
    auto* widened = llvm::dyn_cast<llvm::CastInst>(step->getOperand(1));
    if (widened && widened->getParent() != step->getParent() && widened->hasOneUse())
        widened->moveBefore(step->getIterator());
}

/// `instcombine` writes a sum without carries as an `or`, which neither an address nor a multiply-add can
/// absorb. The back end would do the same again if it knew the ranges of the ids.
void restore_sum(Instruction& instruction) {
    if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction))
        call->removeRetAttr(llvm::Attribute::Range);
    const auto* either = llvm::dyn_cast<llvm::PossiblyDisjointInst>(&instruction);
    if (!either || !either->isDisjoint() || !either->getType()->isIntegerTy(32)) return;
    llvm::IRBuilder<> b(&instruction);
    instruction.replaceAllUsesWith(b.CreateAdd(either->getOperand(0), either->getOperand(1), "", true, true));
}

} // namespace

void load_whole_structs(Entry& entry, llvm::TargetMachine& machine) {
    const auto holds_structs = [](const Parameter& parameter) {
        return parameter.rank > 0 && parameter.type.aggregate;
    };
    if (llvm::none_of(entry.kernel.signature.parameters, holds_structs)) return;
    run_passes(*entry.module, &machine, "function(early-cse,dce,load-store-vectorizer)");
    // It masks out members that are not used. They lie in the same element, and later passes know only plain
    // loads.
    for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*entry.function))) {
        auto* masked = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
        if (!masked || masked->getIntrinsicID() != Intrinsic::masked_load) continue;
        llvm::IRBuilder<> b(masked);
        masked->replaceAllUsesWith(
            b.CreateAlignedLoad(masked->getType(), masked->getArgOperand(0), masked->getParamAlign(0)));
        masked->eraseFromParent();
    }
}

void shorten_idioms(Entry& entry) {
    for (Instruction& instruction : llvm::instructions(*entry.function)) {
        convert_natively(instruction);
        widen_in_place(instruction);
        restore_sum(instruction);
    }
}

} // namespace lathe::detail::nvptx
