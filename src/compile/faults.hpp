// What every target needs when a check fails: the record of the fault, and a way out of waiting loops.
#pragma once

#include "compile/specialise.hpp"
#include "model/ledger.hpp"

namespace llvm {
class Loop;
class LoopInfo;
} // namespace llvm

namespace lathe::detail {

struct Fault {
    llvm::Value* site;   ///< i32
    llvm::Value* index;  ///< i64
    llvm::Value* extent; ///< i64
    std::array<llvm::Value*, 3> work_item;
};

struct LedgerArguments {
    llvm::Value* ledger;
    llvm::Value* board;
    llvm::Value* gate;
};
LedgerArguments ledger_arguments(const Entry& entry);

/// The address of the launch's own word in the ledger.
llvm::Value* slot_word(llvm::IRBuilderBase& builder, const LedgerArguments& arguments);
/// The address of the word that the launch's first fault sets: in the ledger, or else in the status block.
llvm::Value* fault_word(llvm::IRBuilderBase& builder, const Entry& entry);

/// Sets the word. Gives an i32 that is zero unless another work-item has set it already.
llvm::Value* claim(llvm::IRBuilderBase& builder, llvm::Value* word);

/// Runs what `build` emits if `earlier`, from `claim`, is zero. Here and in `record_fault`, the builder must
/// be at the end of an unfinished block, and is left at the end of another.
void if_first(llvm::IRBuilderBase& builder, llvm::Value* earlier, llvm::function_ref<void()> build);

/// Tells the host, and the gates of later launches, that the launch's slot has been set.
void announce(llvm::IRBuilderBase& builder, const LedgerArguments& arguments, SlotMark mark);

/// Writes the record of the fault, if `earlier` is zero.
void record_fault(llvm::IRBuilderBase& builder, const Entry& entry, llvm::Value* earlier, const Fault& fault);

/// Whether any work-item of the launch has recorded a fault, read afresh each time, as an i1.
llvm::Value* fault_recorded(llvm::IRBuilderBase& builder, const Entry& entry);

/// The loops that may be waiting for another work-item, which a failed check can stop for good: they hold an
/// atomic, a fence or a collective builtin, and what they read decides when they end. Call it before those
/// are lowered. A target makes each such loop poll `fault_recorded` when it repeats.
llvm::SmallVector<llvm::Loop*> loops_that_wait(const llvm::LoopInfo& loops);

} // namespace lathe::detail
