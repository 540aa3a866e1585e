// Records faults, and finds the loops that must watch for them.
#include "compile/faults.hpp"

#include "model/status.hpp"

#include <llvm/Analysis/LoopInfo.h>

#include <cstddef>

namespace lathe::detail {
namespace {

bool is_collective(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    return call && call->isConvergent();
}

bool waits(const llvm::Loop& loop) {
    bool communicates = false;
    llvm::SmallPtrSet<const llvm::Instruction*, 32> reached;
    llvm::SmallVector<const llvm::Instruction*> pending;
    const auto reach = [&](const llvm::Instruction* instruction) {
        if (loop.contains(instruction) && reached.insert(instruction).second) pending.push_back(instruction);
    };
    for (const llvm::BasicBlock* block : loop.blocks())
        for (const llvm::Instruction& instruction : *block) {
            communicates |= instruction.isAtomic() || is_collective(instruction);
            if (instruction.mayReadFromMemory() && !instruction.getType()->isVoidTy()) reach(&instruction);
        }
    if (!communicates) return false;

    // A branch on what was read may decide any later choice of value, and whether an exit is reached.
    bool steered = false;
    while (!pending.empty()) {
        const llvm::Instruction* instruction = pending.pop_back_val();
        if (instruction->isTerminator()) {
            if (loop.isLoopExiting(instruction->getParent())) return true;
            if (std::exchange(steered, true)) continue;
            for (const llvm::BasicBlock* block : loop.blocks())
                if (block != loop.getHeader() || !loop.getLoopLatch())
                    for (const llvm::PHINode& phi : block->phis()) reach(&phi);
        }
        for (const llvm::User* user : instruction->users()) reach(llvm::cast<llvm::Instruction>(user));
    }
    const llvm::BasicBlock* latch = loop.getLoopLatch();
    const bool always_tests = loop.isLoopExiting(loop.getHeader()) || (latch && loop.isLoopExiting(latch));
    return steered && !(always_tests && loop.getExitingBlock());
}

} // namespace

llvm::Value* claim_status(llvm::IRBuilderBase& builder, llvm::Value* status) {
    static_assert(offsetof(Status, failed) == 0);
    return builder.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, status, builder.getInt32(1), llvm::Align(4),
                                   llvm::AtomicOrdering::Monotonic,
                                   sync_scope(builder.getContext(), Scope::device));
}

void raise_flag(llvm::IRBuilderBase& builder, const Entry& entry) {
    if (!entry.variant.raises_flag) return;
    llvm::Value* word = builder.CreateInBoundsPtrAdd(entry.argument({Slot::Role::status}),
                                                     builder.getInt64(flag_address_offset));
    llvm::Value* address = builder.CreateAlignedLoad(builder.getInt64Ty(), word, llvm::Align(8));
    // A plain store, since not every device has atomics on the host's memory.
    builder.CreateAlignedStore(
        builder.getInt32(1), builder.CreateIntToPtr(address, builder.getPtrTy(global_space)), llvm::Align(4));
}

void record_fault(llvm::IRBuilderBase& builder, const Entry& entry, llvm::Value* earlier,
                  const Fault& fault) {
    llvm::Value* status = entry.argument({Slot::Role::status});
    llvm::LLVMContext& context = builder.getContext();
    llvm::Function* function = builder.GetInsertBlock()->getParent();
    auto* first = llvm::BasicBlock::Create(context, "fault.first", function);
    auto* done = llvm::BasicBlock::Create(context, "fault.done", function);

    builder.CreateCondBr(builder.CreateIsNull(earlier), first, done);

    builder.SetInsertPoint(first);
    const auto store = [&](std::size_t offset, llvm::Value* value) {
        builder.CreateAlignedStore(value, builder.CreateInBoundsPtrAdd(status, builder.getInt64(offset)),
                                   llvm::Align(value->getType()->getScalarSizeInBits() / 8));
    };
    store(offsetof(Status, site), fault.site);
    store(offsetof(Status, kernel), builder.getInt64(entry.kernel.fingerprint));
    store(offsetof(Status, index), fault.index);
    store(offsetof(Status, extent), fault.extent);
    for (std::size_t d = 0; d < 3; ++d) store(offsetof(Status, work_item) + 8 * d, fault.work_item[d]);
    raise_flag(builder, entry);
    builder.CreateBr(done);
    builder.SetInsertPoint(done);
}

llvm::Value* fault_recorded(llvm::IRBuilderBase& builder, llvm::Value* status) {
    llvm::LoadInst* failed = builder.CreateAlignedLoad(builder.getInt32Ty(), status, llvm::Align(4));
    failed->setAtomic(llvm::AtomicOrdering::Monotonic, sync_scope(builder.getContext(), Scope::device));
    return builder.CreateIsNotNull(failed);
}

llvm::SmallVector<llvm::Loop*> loops_that_wait(const llvm::LoopInfo& loops) {
    llvm::SmallVector<llvm::Loop*> waiting;
    for (llvm::Loop* loop : loops.getLoopsInPreorder())
        if (waits(*loop)) waiting.push_back(loop);
    return waiting;
}

} // namespace lathe::detail
