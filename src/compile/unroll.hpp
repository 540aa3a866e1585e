// Unrolls loops for a GPU, which hides the latency of memory only with many loads in flight.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

enum class Unrolling : std::uint8_t {
    small, ///< Small loops of constant length, and those with hints.
    /// Also larger ones of constant length, above all where they index private arrays, and those that count
    /// if the copies need fewer checks.
    with_checks,
    counted, ///< Also every other loop whose length is known when it starts.
};

/// Asks for the complete unrolling of the loops of constant length that are small, or whose counters index a
/// private array, which can then live in registers. True if it asked for any.
bool mark_constant_loops(llvm::Function& function);

/// Puts unrolled copies before each innermost loop that counts.
///
///     for (k = 0; k < n; ++k) {          safe = min(n, size);
///         check(k < size);               for (; k + 16 <= safe; k += 16) { 16 copies, with no test of k }
///         sum += x[index[k]];     ->     for (; k + 4 <= safe; k += 4) { 4 copies }
///     }                                  for (; k < n; ++k) { the loop as it was }
///
/// The number of safe iterations covers each exit and each check that moves linearly with the loop. Other
/// checks become predicates. If the loop writes nothing and one of those fails, the last loop starts the same
/// iterations again, and finds the fault; so the copies need not remember which check it was.
void unroll_counted_loops(const Entry& entry, Unrolling unrolling);

/// Keeps later compilers from unrolling any loop. ptxas would take a loop's limit not to wrap.
void forbid_unrolling(llvm::Function& function);

/// About how many instructions a GPU takes for it.
unsigned cost_of(const llvm::Instruction& instruction);

} // namespace lathe::detail
