// The steps from a specialised kernel to NVVM IR.
#pragma once

#include "compile/specialise.hpp"
#include "targets/nvptx/architectures.hpp"

namespace llvm {
class TargetMachine;
}

namespace lathe::detail::nvptx {

inline constexpr int warp_size = 32;
/// A mask of lanes. One that it names but that has exited, or never existed, is not waited for.
inline constexpr std::uint32_t whole_warp = 0xFFFFFFFF;

/// Gives the bytes of the shared block that they take. It does nothing to a kernel that has none.
int lower_tiles(Entry& entry);

/// Lowers the built-ins of tensor cores and of asynchronous copies.
void lower_matrices_and_copies(Entry& entry);

/// Moves constant tables to global memory: the constant bank is small, and slow at divergent indices. It must
/// run before pointers can meet in a phi.
void move_tables(Entry& entry);

/// Settles that each `fmuladd` fuses. LLVM would round a product of two constants first.
void fuse_products(Entry& entry);

/// Throws a `CompileError` if compiling arguments in could change a result: a compiler folds an approximate
/// instruction in its own way.
void require_same_results(const Entry& entry);

/// Joins atomic additions to neighbouring elements as additions of a vector, where the architecture has
/// those. It must run before checks can come between them.
void join_atomics(Entry& entry, const PtxLevel& level);

/// Lowers what `join_atomics` made, and the updates of system scope.
void write_atomics_inline(Entry& entry, const PtxLevel& level);

/// Lowers `reduce`, and each shuffle whose lanes follow a pattern that the hardware knows. It must run before
/// `lane_id` is lowered.
void lower_warp_patterns(Entry& entry);

/// Computes neighbouring 16-bit elements of a vector two at a time. It must run after stores are merged.
void pair_16_bit_operations(Entry& entry);

/// Merges the loads of each struct's members, before `instcombine` sinks some of them into branches.
void load_whole_structs(Entry& entry, llvm::TargetMachine& machine);

/// Gives loads from constant arguments a predicate, where a check has put a branch round them.
void predicate_loads(Entry& entry);

/// Rewrites conversions and addresses as the forms that take one instruction.
void shorten_idioms(Entry& entry);

/// Lowers checks, positions, barriers, the primitives of subgroups and the scopes of atomics.
void lower_builtins(Entry& entry);

/// Lowers math, and links in what it needs from the toolkit's libdevice or, failing that, the libclc that is
/// built in. True if it linked anything.
bool lower_math(Entry& entry, const PtxLevel& level);

/// Tells apart the libraries that `lower_math` may find.
std::string math_identity();

/// Rewrites calls of `Builtin::math` as others that libclc computes within the limits.
void mend_libclc(Entry& entry);

/// Leaves of a line table only the .loc and .file directives, with which ptxas still optimises.
void keep_line_directives(Entry& entry);

/// Marks the entry as a kernel, with its launch bounds.
void mark_kernel(Entry& entry);

} // namespace lathe::detail::nvptx
