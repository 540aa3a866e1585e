// Recognises a while_ that only a host variable was meant to end.
#pragma once

#include <llvm/IR/Instructions.h>

namespace lathe::detail {

/// Whether every trip of the loop that has just been traced must be followed by another. `test` leaves it
/// when its condition is false. Its blocks lie in a row, up to that of `back_edge`.
bool never_ends(const llvm::BranchInst& test, llvm::BranchInst& back_edge);

} // namespace lathe::detail
