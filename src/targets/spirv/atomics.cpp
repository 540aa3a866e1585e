// Expresses every atomic as an instruction that the device has, or as a compare-exchange loop on a word.
#include "targets/spirv/lower.hpp"
#include "targets/spirv/memory_model.hpp"

#include <fmt/format.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace lathe::detail::spirv {
namespace {

using llvm::Value;
using Update = llvm::AtomicRMWInst;
constexpr llvm::AtomicOrdering relaxed = llvm::AtomicOrdering::Monotonic;

Value* scope_of(llvm::IRBuilderBase& b, const llvm::Instruction& atomic) {
    for (const Scope scope : {Scope::subgroup, Scope::group, Scope::device})
        if (llvm::getAtomicSyncScopeID(&atomic) == sync_scope(b.getContext(), scope))
            return b.getInt32(scope_number(scope));
    return b.getInt32(scope_number(Scope::system));
}

/// The back end's own fence names no memory, and so orders none.
void lower_fence(llvm::FenceInst& fence) {
    llvm::IRBuilder<> b(&fence);
    const unsigned order = fence.getOrdering() == llvm::AtomicOrdering::SequentiallyConsistent
                               ? sequentially_consistent
                               : acquire_release;
    const llvm::FunctionCallee barrier = fence.getModule()->getOrInsertFunction(
        "_Z21__spirv_MemoryBarrierii", b.getVoidTy(), b.getInt32Ty(), b.getInt32Ty());
    b.CreateCall(barrier, {scope_of(b, fence), b.getInt32(order | all_memory)});
}

/// The 32 or 64 bits that hold an atomic's value. A 16-bit value is part of a word.
struct AtomicWord {
    llvm::Type* type;
    Value* pointer;
    Value* shift = nullptr; ///< Null if the value is the whole word.

    AtomicWord(llvm::IRBuilderBase& b, llvm::Instruction& atomic, unsigned bits)
        : type{b.getIntNTy(std::max(bits, 32U))}, pointer{accessed_pointer(atomic)} {
        if (bits >= 32) return;
        Value* offset = b.CreateAnd(b.CreatePtrToInt(pointer, b.getInt64Ty()), 2);
        pointer = b.CreatePtrAdd(pointer, b.CreateNeg(offset));
        shift = b.CreateShl(b.CreateTrunc(offset, type), 3);
    }

    /// The value's bits, given the word's.
    Value* part_of(llvm::IRBuilderBase& b, Value* whole) const {
        return shift ? b.CreateTrunc(b.CreateLShr(whole, shift), b.getInt16Ty()) : whole;
    }
};

/// The back end would make a plain load of it.
Value* lower_load(llvm::LoadInst& load) {
    llvm::IRBuilder<> b(&load);
    const AtomicWord word(b, load, load.getType()->getScalarSizeInBits());
    const std::string name = fmt::format("_Z18__spirv_AtomicLoadPU3AS{}{}ii", load.getPointerAddressSpace(),
                                         word.type->isIntegerTy(32) ? 'i' : 'l');
    const llvm::FunctionCallee callee = load.getModule()->getOrInsertFunction(
        name, word.type, word.pointer->getType(), b.getInt32Ty(), b.getInt32Ty());
    Value* whole = b.CreateCall(callee, {word.pointer, scope_of(b, load), b.getInt32(all_memory)});
    return b.CreateBitCast(word.part_of(b, whole), load.getType());
}

/// Gives the old value, after a loop that swaps in `change(old)`.
Value* swap_until_done(llvm::Instruction& atomic, llvm::Type* type,
                       llvm::function_ref<Value*(llvm::IRBuilderBase&, Value*)> change) {
    llvm::IRBuilder<> b(&atomic);
    const llvm::SyncScope::ID scope = llvm::getAtomicSyncScopeID(&atomic).value_or(llvm::SyncScope::System);
    const AtomicWord word(b, atomic, type->getScalarSizeInBits());
    const llvm::Align alignment(word.type->getScalarSizeInBits() / 8);
    Value* guess = b.CreateAlignedLoad(word.type, word.pointer, alignment);
    llvm::BasicBlock* before = atomic.getParent();
    llvm::BasicBlock* done = before->splitBasicBlock(&atomic);
    auto* attempt = llvm::BasicBlock::Create(b.getContext(), "attempt", before->getParent(), done);
    before->getTerminator()->setSuccessor(0, attempt);
    b.SetInsertPoint(attempt);
    llvm::PHINode* seen = b.CreatePHI(word.type, 2);
    Value* old_bits = word.part_of(b, seen);
    Value* old = b.CreateBitCast(old_bits, type);
    Value* wanted = b.CreateBitCast(change(b, old), old_bits->getType());
    if (word.shift)
        wanted = b.CreateXor(seen,
                             b.CreateShl(b.CreateZExt(b.CreateXor(wanted, old_bits), word.type), word.shift));
    Value* found = b.CreateExtractValue(
        b.CreateAtomicCmpXchg(word.pointer, seen, wanted, alignment, relaxed, relaxed, scope), 0);
    seen->addIncoming(guess, before);
    seen->addIncoming(found, attempt);
    b.CreateCondBr(b.CreateICmpEQ(found, seen), done, attempt);
    return old;
}

/// What replaces the atomic, or the atomic itself.
Value* lower(llvm::Instruction& atomic) {
    llvm::IRBuilder<> b(&atomic);
    if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&atomic)) {
        Value* expected = swap->getCompareOperand();
        if (!expected->getType()->isIntegerTy(16)) return swap;
        Value* old = swap_until_done(atomic, expected->getType(), [&](llvm::IRBuilderBase& in, Value* value) {
            return in.CreateSelect(in.CreateICmpEQ(value, expected), swap->getNewValOperand(), value);
        });
        // The language reads only the old value.
        for (llvm::User* user : llvm::make_early_inc_range(swap->users())) {
            user->replaceAllUsesWith(old);
            llvm::cast<llvm::Instruction>(user)->eraseFromParent();
        }
        return old;
    }
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&atomic)) return lower_load(*load);
    auto* update = llvm::dyn_cast<Update>(&atomic);
    const Update::BinOp operation = update ? update->getOperation() : Update::Xchg;
    Value* operand = atomic.getOperand(update ? 1 : 0);
    llvm::Type* type = operand->getType();
    if (type->isIntegerTy(32) || type->isIntegerTy(64))
        return update
                   ? update
                   : b.CreateAtomicRMW(operation, accessed_pointer(atomic), operand, {}, relaxed,
                                       llvm::getAtomicSyncScopeID(&atomic).value_or(llvm::SyncScope::System));
    return swap_until_done(atomic, type, [&](llvm::IRBuilderBase& in, Value* old) {
        if (!type->isHalfTy()) return llvm::buildAtomicRMWValue(operation, in, old, operand);
        Value* wide = in.CreateFPExt(old, in.getFloatTy());
        return in.CreateFPTrunc(
            llvm::buildAtomicRMWValue(operation, in, wide, in.CreateFPExt(operand, in.getFloatTy())), type);
    });
}

/// What a device must have to do a floating-point atomic as one instruction. Nothing for any other atomic.
std::optional<Capability> native_need(const llvm::Instruction& atomic) {
    const auto* update = llvm::dyn_cast<Update>(&atomic);
    if (!update || !llvm::is_contained({Update::FAdd, Update::FMin, Update::FMax}, update->getOperation()))
        return {};
    const unsigned bits = update->getType()->getScalarSizeInBits();
    if (bits < 32) return {};
    using enum Capability;
    const auto of_width = [&](Capability f32, Capability f64) { return bits == 32 ? f32 : f64; };
    const bool is_global = update->getPointerAddressSpace() == global_space;
    if (update->getOperation() == Update::FAdd)
        return is_global ? of_width(global_add_f32, global_add_f64)
                         : of_width(shared_add_f32, shared_add_f64);
    return is_global ? of_width(global_min_max_f32, global_min_max_f64)
                     : of_width(shared_min_max_f32, shared_min_max_f64);
}

} // namespace

bool uses_system_scope(const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
        return instruction.isAtomic() && llvm::getAtomicSyncScopeID(&instruction) == llvm::SyncScope::System;
    });
}

bool lower_atomics(Entry& entry, Capabilities& needs) {
    bool has_native = false;
    llvm::SmallVector<llvm::Instruction*> atomics;
    for (llvm::Instruction& instruction : llvm::instructions(*entry.function))
        if (instruction.isAtomic()) atomics.push_back(&instruction);
    for (llvm::Instruction* atomic : atomics) {
        // Intel's compiler may make a load a write of the same value, perhaps through a span that is const.
        if (llvm::isa<llvm::LoadInst>(atomic))
            for (llvm::Argument& argument : entry.function->args())
                argument.removeAttr(llvm::Attribute::ReadOnly);
        if (const std::optional<Capability> need = native_need(*atomic);
            need && entry.target.capabilities.has(*need)) {
            needs.put(*need);
            has_native = true;
            continue;
        }
        if (auto* fence = llvm::dyn_cast<llvm::FenceInst>(atomic)) {
            lower_fence(*fence);
        } else {
            Value* result = lower(*atomic);
            if (result == atomic) continue;
            if (!atomic->use_empty()) atomic->replaceAllUsesWith(result);
        }
        atomic->eraseFromParent();
    }
    return has_native;
}

} // namespace lathe::detail::spirv
