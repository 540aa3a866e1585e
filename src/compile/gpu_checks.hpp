// Lowers checks, for targets that run one work-item's code as it stands.
#pragma once

#include "compile/faults.hpp"
#include "compile/predicate_checks.hpp"

namespace lathe::detail {

/// Turns checks into predicates, and makes each loop that a failure could keep running watch for one. A
/// failed work-item then records its fault, and stays in step with its group. That is impossible where data
/// decides which collectives are reached: for such a kernel it gives the escapes, and the target must lead
/// them away. Call it before atomics and collective builtins are lowered.
llvm::SmallVector<Escape> lower_checks(const Entry& entry);

/// An escape just before `place`, which is taken if any fault has been recorded.
Escape escape_after_any_fault(const Entry& entry, llvm::Instruction* place);

/// When a failed work-item claims the status block, if the others of its subgroup run in lockstep with it.
enum class Claim : std::uint8_t { whenever, before_others_go_on };

/// The metadata on an instruction of each block in which a work-item has just failed.
inline constexpr const char* claim_mark = "lathe.claim";

/// Leads the escapes to one piece of code that records the fault. Gives its last block, unfinished.
llvm::BasicBlock* join_escapes(const Entry& entry, llvm::ArrayRef<Escape> escapes,
                               Claim claim = Claim::whenever);

/// What stands for a value that a failed work-item never computed.
llvm::Constant* filler(llvm::Type* type);

} // namespace lathe::detail
