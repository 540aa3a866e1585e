// Converts and updates `BFloat16`s, in LLVM's own type or without it.
#include "ir/bfloat.hpp"

#include "ir/builtins.hpp"

#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace lathe::detail {
namespace {

using llvm::Value;

bool is_bfloat(const Value* value) { return value->getType()->isBFloatTy(); }

Value* widen_in_integers(llvm::IRBuilderBase& b, Value* bits) {
    return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, b.getInt32Ty()), 16), b.getFloatTy());
}

Value* round_in_integers(llvm::IRBuilderBase& b, Value* value) {
    Value* bits = b.CreateBitCast(value, b.getInt32Ty());
    Value* half_step = b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, 16), 1), b.getInt32(0x7FFF));
    Value* rounded = b.CreateSelect(b.CreateFCmpUNO(value, value), b.CreateOr(bits, 0x400000),
                                    b.CreateAdd(bits, half_step));
    return b.CreateTrunc(b.CreateLShr(rounded, 16), b.getInt16Ty());
}

/// The bits that the update leaves in place of `old`.
Value* updated(llvm::IRBuilderBase& b, llvm::AtomicRMWInst& update, Value* old) {
    Value* before = widen_bfloat(b, old);
    Value* operand = b.CreateFPExt(update.getValOperand(), b.getFloatTy());
    return round_to_bfloat(b, llvm::buildAtomicRMWValue(update.getOperation(), b, before, operand));
}

/// Gives the old bits, and leaves the builder just before the update.
Value* swap_until_done(llvm::IRBuilderBase& b, llvm::AtomicRMWInst& update) {
    Value* pointer = update.getPointerOperand();
    const llvm::AtomicOrdering order = update.getOrdering();
    llvm::LoadInst* guess = b.CreateAlignedLoad(b.getInt16Ty(), pointer, update.getAlign());
    guess->setAtomic(order, update.getSyncScopeID());
    llvm::BasicBlock* attempt = update.getParent()->splitBasicBlock(&update, "attempt");
    llvm::BasicBlock* done = attempt->splitBasicBlock(&update);
    attempt->getTerminator()->eraseFromParent();
    b.SetInsertPoint(attempt);
    llvm::PHINode* seen = b.CreatePHI(b.getInt16Ty(), 2);
    llvm::Instruction* swap = b.CreateAtomicCmpXchg(pointer, seen, updated(b, update, seen),
                                                    update.getAlign(), order, order, update.getSyncScopeID());
    Value* found = b.CreateExtractValue(swap, 0);
    seen->addIncoming(guess, guess->getParent());
    seen->addIncoming(found, attempt);
    b.CreateCondBr(b.CreateICmpEQ(found, seen), done, attempt);
    // The sanitizer's lines.
    guess->copyMetadata(update);
    swap->copyMetadata(update);
    b.SetInsertPoint(&update);
    return seen;
}

/// The instructions of one kind that take or give a `bfloat`.
template <std::derived_from<llvm::Instruction> Kind>
llvm::SmallVector<Kind*> on_bfloats(llvm::Function& function) {
    llvm::SmallVector<Kind*> found;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (auto* match = llvm::dyn_cast<Kind>(&instruction);
            match && (is_bfloat(match) || is_bfloat(match->getOperand(0))))
            found.push_back(match);
    return found;
}

void replace(llvm::Instruction* instruction, Value* value) {
    instruction->replaceAllUsesWith(value);
    instruction->eraseFromParent();
}

} // namespace

Value* widen_bfloat(llvm::IRBuilderBase& builder, Value* bits) {
    return builder.CreateFPExt(builder.CreateBitCast(bits, builder.getBFloatTy()), builder.getFloatTy());
}

Value* round_to_bfloat(llvm::IRBuilderBase& builder, Value* value) {
    return builder.CreateBitCast(builder.CreateFPTrunc(value, builder.getBFloatTy()), builder.getInt16Ty());
}

void expand_bfloat_update(llvm::AtomicRMWInst& update) {
    llvm::IRBuilder<> b(&update);
    Value* old = nullptr;
    if (update.getPointerAddressSpace() == private_space) {
        old = b.CreateAlignedLoad(b.getInt16Ty(), update.getPointerOperand(), update.getAlign());
        b.CreateAlignedStore(updated(b, update, old), update.getPointerOperand(), update.getAlign());
    } else {
        old = swap_until_done(b, update);
    }
    replace(&update, b.CreateBitCast(old, update.getType()));
}

// Once updates and roundings are gone, each `bfloat` is a bit cast of an i16, and the casts back cancel it.
void expand_bfloats(llvm::Function& function) {
    for (auto* update : on_bfloats<llvm::AtomicRMWInst>(function)) expand_bfloat_update(*update);
    llvm::IRBuilder<llvm::InstSimplifyFolder> b(function.getContext(),
                                                llvm::InstSimplifyFolder{function.getDataLayout()});
    for (auto* rounding : on_bfloats<llvm::FPTruncInst>(function)) {
        b.SetInsertPoint(rounding);
        replace(rounding, b.CreateBitCast(round_in_integers(b, rounding->getOperand(0)), b.getBFloatTy()));
    }
    for (auto* cast : on_bfloats<llvm::CastInst>(function)) {
        if (is_bfloat(cast)) continue;
        b.SetInsertPoint(cast);
        Value* bits = b.CreateBitCast(cast->getOperand(0), b.getInt16Ty());
        replace(cast, llvm::isa<llvm::FPExtInst>(cast) ? widen_in_integers(b, bits)
                                                       : b.CreateBitCast(bits, cast->getType()));
    }
    for (auto* cast : on_bfloats<llvm::BitCastInst>(function))
        if (cast->use_empty()) cast->eraseFromParent();
}

} // namespace lathe::detail
