// The part of a kernel that decides which collectives a work-item reaches.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Function.h>

namespace lathe::detail {

using Skeleton = llvm::SetVector<llvm::Instruction*>;

/// The branches on which any collective depends, and all that they compute from. A collective is in it only
/// if its result is needed for that.
Skeleton skeleton_of(llvm::Function& function);

/// Whether the skeleton has a loop that may be long, and a check may be all that bounds it: an assertion, or
/// a check of an index that is not taken from data alone.
bool checks_may_end_a_loop(llvm::Function& function, const Skeleton& skeleton);

} // namespace lathe::detail
