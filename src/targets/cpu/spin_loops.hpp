// Finds the loops in which a work-item may wait for another.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Function.h>

namespace lathe::detail {

/// For each loop that an atomic steers: the phis of its header, and the reads of memory, that decide its
/// branches. If none of them changes from one trip to the next, the loop goes on for ever. A loop that reads
/// in the system's scope is left out, since the host may end it.
llvm::SetVector<llvm::Instruction*> state_of_spin_loops(llvm::Function& function);

} // namespace lathe::detail
