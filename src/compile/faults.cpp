// Records faults, and finds the loops that must watch for them.
#include "compile/faults.hpp"

#include "compile/positions.hpp"
#include "compile/steering.hpp"

#include <llvm/Analysis/LoopInfo.h>

#include <cstddef>

namespace lathe::detail {
namespace {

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

llvm::Value* own_slot(llvm::IRBuilderBase& builder, const LedgerArguments& arguments) {
    static_assert(offsetof(Gate, own_slot) == 0);
    return builder.CreateAnd(arguments.gate, UINT32_MAX);
}

llvm::Value* slot_record(llvm::IRBuilderBase& builder, const LedgerArguments& arguments) {
    static_assert(offsetof(Board, records) == 0);
    llvm::Value* place = builder.CreateSub(own_slot(builder, arguments), builder.getInt64(unused_slot));
    return builder.CreateInBoundsPtrAdd(arguments.board,
                                        builder.CreateMul(place, builder.getInt64(sizeof(Status))));
}

llvm::Value* update(llvm::IRBuilderBase& builder, llvm::AtomicRMWInst::BinOp operation, llvm::Value* word) {
    return builder.CreateAtomicRMW(operation, word, builder.getInt32(1), llvm::Align(4),
                                   llvm::AtomicOrdering::Monotonic,
                                   sync_scope(builder.getContext(), Scope::device));
}

} // namespace

LedgerArguments ledger_arguments(const Entry& entry) {
    using enum Slot::Role;
    return {entry.argument({ledger}), entry.argument({board}), entry.argument({gate})};
}

llvm::Value* slot_word(llvm::IRBuilderBase& builder, const LedgerArguments& arguments) {
    return builder.CreateInBoundsGEP(builder.getInt32Ty(), arguments.ledger, own_slot(builder, arguments));
}

llvm::Value* fault_word(llvm::IRBuilderBase& builder, const Entry& entry) {
    static_assert(offsetof(Status, failed) == 0);
    return entry.variant.gated ? slot_word(builder, ledger_arguments(entry))
                               : entry.argument({Slot::Role::status});
}

llvm::Value* claim(llvm::IRBuilderBase& builder, llvm::Value* word) {
    return update(builder, llvm::AtomicRMWInst::Xchg, word);
}

void if_first(llvm::IRBuilderBase& builder, llvm::Value* earlier, llvm::function_ref<void()> build) {
    llvm::Function* function = builder.GetInsertBlock()->getParent();
    auto* first = llvm::BasicBlock::Create(builder.getContext(), "fault.first", function);
    auto* done = llvm::BasicBlock::Create(builder.getContext(), "fault.done", function);
    builder.CreateCondBr(builder.CreateIsNull(earlier), first, done);
    builder.SetInsertPoint(first);
    build();
    builder.CreateBr(done);
    builder.SetInsertPoint(done);
}

void announce(llvm::IRBuilderBase& builder, const LedgerArguments& arguments, SlotMark mark) {
    static_assert(slots_set_word == 0);
    update(builder, llvm::AtomicRMWInst::Add, arguments.ledger);
    // A plain store, since not every device has atomics on the host's memory.
    builder.CreateAlignedStore(builder.getInt32(static_cast<std::uint32_t>(mark)),
                               slot_record(builder, arguments), llvm::Align(4));
}

void record_fault(llvm::IRBuilderBase& builder, const Entry& entry, llvm::Value* earlier,
                  const Fault& fault) {
    if_first(builder, earlier, [&] {
        llvm::Value* record = entry.variant.gated ? slot_record(builder, ledger_arguments(entry))
                                                  : entry.argument({Slot::Role::status});
        const auto store = [&](std::size_t offset, llvm::Value* value) {
            builder.CreateAlignedStore(value, builder.CreateInBoundsPtrAdd(record, builder.getInt64(offset)),
                                       llvm::Align(value->getType()->getScalarSizeInBits() / 8));
        };
        store(offsetof(Status, site), fault.site);
        store(offsetof(Status, kernel), builder.getInt64(entry.kernel.fingerprint));
        store(offsetof(Status, index), fault.index);
        store(offsetof(Status, extent), fault.extent);
        for (std::size_t d = 0; d < 3; ++d)
            store(offsetof(Status, work_item) + 8 * d, from_origin(builder, entry, fault.work_item[d], d));
        if (entry.variant.gated) announce(builder, ledger_arguments(entry), SlotMark::failed);
    });
}

llvm::Value* fault_recorded(llvm::IRBuilderBase& builder, const Entry& entry) {
    llvm::LoadInst* failed =
        builder.CreateAlignedLoad(builder.getInt32Ty(), fault_word(builder, entry), llvm::Align(4));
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
