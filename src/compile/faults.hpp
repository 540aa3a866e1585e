// What every target needs when a check fails: the record of the fault, and a way out of waiting loops.
#pragma once

#include "compile/specialise.hpp"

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

/// Claims the status block. Gives an i32 that is zero unless an earlier fault has claimed it.
llvm::Value* claim_status(llvm::IRBuilderBase& builder, llvm::Value* status);

/// Fills in the status block, if `earlier`, from `claim_status`, is zero. The builder must be at the end of
/// an unfinished block, and is left at the end of another.
void record_fault(llvm::IRBuilderBase& builder, const Entry& entry, llvm::Value* earlier, const Fault& fault);

/// Tells the host that the status block is worth reading, if the variant has a flag for that.
void raise_flag(llvm::IRBuilderBase& builder, const Entry& entry);

/// Whether any work-item on the device has recorded a fault, read afresh each time, as an i1.
llvm::Value* fault_recorded(llvm::IRBuilderBase& builder, llvm::Value* status);

/// The loops that may be waiting for another work-item, which a failed check can stop for good: they hold an
/// atomic, a fence or a collective builtin, and what they read decides when they end. Call it before those
/// are lowered. A target makes each such loop poll `fault_recorded` when it repeats.
llvm::SmallVector<llvm::Loop*> loops_that_wait(const llvm::LoopInfo& loops);

} // namespace lathe::detail
