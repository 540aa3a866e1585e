// Finds where a failed work-item could keep the others running for ever.
//
// What it fails to write, or hands to a shuffle, reaches the others as nonsense. If that decides when one of
// their loops ends, they must look at the status block: in each iteration if they take such values inside the
// loop, and otherwise once, before it. By then the failure is on record, since a run of checks ends before
// any collective.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// The instructions before which a work-item must see whether another has failed.
llvm::SmallVector<llvm::Instruction*> places_to_poll(const Entry& entry);

/// Whether it is a call that work-items make together.
bool is_collective(const llvm::Instruction& instruction);

/// Whether its result can differ after another work-item has failed.
bool takes_from_others(const llvm::Instruction& instruction);

/// Likewise, or it reads a private array, which may hold anything that the work-item has seen.
bool may_come_from_others(const llvm::Instruction& instruction);

} // namespace lathe::detail
