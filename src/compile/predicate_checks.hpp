// Turns a run of checks into predicates, and one test at its end.
//
// No load moves above a branch, so a branch for each check leaves a GPU with one or two loads in flight.
// Instead:
//
//     check(i < n); a = x[i];            ok = i < n;        if (ok) a = x[i];
//     check(j < n); b = x[j];     ->     ok = ok && j < n;  if (ok) b = x[j];
//     y[k] = a + b;                      if (!ok) fail;     y[k] = a + b;
//
// A load waits only for the checks of its own argument, so `x[index[k]]` does not hold back `index[k + 1]`. A
// write in the middle of a run waits for them all. A run never passes a branch or a collective. Where each
// load needs the one before, nothing could overlap, and the test comes before each load.
#pragma once

#include "ir/checks.hpp"

namespace lathe::detail {

struct Entry;

/// The end of a run.
struct Escape {
    llvm::BranchInst* branch; ///< Both successors go on. The caller sets the second, for a failure.
    /// In order, and still in place, for the caller to remove. None if it tests for another work-item's
    /// failure.
    llvm::SmallVector<llvm::CallInst*> checks;
};

/// Splits the block, and gives the end of each run.
llvm::SmallVector<Escape> predicate_checks(const Entry& entry, llvm::BasicBlock& block);

/// Splits the block with a branch that nearly always takes its first successor.
llvm::BranchInst* branch_before(llvm::Instruction* place, llvm::Value* ok);

} // namespace lathe::detail
