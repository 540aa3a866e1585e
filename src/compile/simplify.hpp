// The optimisations that every target starts with.
#pragma once

#include "compile/unroll.hpp"

namespace llvm {
class TargetMachine;
}

namespace lathe::detail {

/// Simplifies one work-item's code, unrolls loops, drops the checks that cannot fail, and notes in the entry
/// those that remain. It makes no vectors and leaves no switch. With no `machine`, it also brings in no type
/// or intrinsic that the portable module could not have held.
void simplify(Entry& entry, llvm::TargetMachine* machine, Unrolling unrolling);

} // namespace lathe::detail
