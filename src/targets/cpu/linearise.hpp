// Turns a kernel's branches into masks and jumps.
//
// The lanes of a vector are work-items, and may disagree at a branch. Then both arms run, each under a mask
// of the lanes that chose it, and a phi becomes a blend. An arm that no lane chose is jumped over.
//
//     if (x > 0)               yes = live & (x > 0);  no = live & ~yes;
//         y = f(x);            if (any(yes)) a = f(x), under yes;
//     else              ->     if (any(no)) b = g(x), under no;
//         y = g(x);            y = blend(yes, a, b);
#pragma once

#include "targets/cpu/fault_exit.hpp"

namespace lathe::detail {

/// Emits the entry function's body for the `live` lanes of one chunk, at the builder, and leaves the builder
/// where they have all ended. The body must be in LCSSA form, and is left as it was.
void linearise(const Entry& entry, VectorBuilder& builder, FaultExit& faults, llvm::Value* live);

} // namespace lathe::detail
