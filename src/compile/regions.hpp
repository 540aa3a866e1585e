// Walks over the control flow, for the passes that cut a kernel into regions at its barriers.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Instruction.h>

namespace lathe::detail {

using Blocks = llvm::SmallSetVector<llvm::BasicBlock*, 16>;

/// The first blocks, and those that they lead to through blocks that `enters` allows.
Blocks blocks_from(llvm::ArrayRef<llvm::BasicBlock*> first,
                   llvm::function_ref<bool(llvm::BasicBlock*)> enters);

/// Where an operand is read, which for a phi is the end of the block that it comes from.
llvm::Instruction* reader(const llvm::Use& use);

/// The blocks at whose start the value is still needed.
Blocks live_blocks(llvm::Instruction& value);

bool has_loops(const llvm::Function& function);

/// Leaves the entry block with all of its allocas and no terminator, and gives the block that has the rest.
llvm::BasicBlock* split_after_allocas(llvm::Function& function);

} // namespace lathe::detail
