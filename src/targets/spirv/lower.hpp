// The steps from a specialised kernel to IR that LLVM's SPIR-V back end takes.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail::spirv {

/// Lowers `Builtin::dpas` to calls of Intel's functions. True if there was any.
bool lower_dpas(Entry& entry);

/// Whether `lower_dpas` calls a function of this mangled name.
bool is_dpas_function(std::string_view name);

/// Lowers checks, in such a way that every work-item of a group still reaches each barrier.
void lower_failures(Entry& entry);

/// PoCL has two ways to compile barriers, and the one that it prefers gets some kernels wrong, even some with
/// no barrier. This starts the kernel with a loop that makes it choose the other: one with a barrier and two
/// exits, which runs once.
void steer_pocl(Entry& entry);

/// Rewrites the atomics that the device lacks, or that the back end gets wrong, as ones on 32- and 64-bit
/// integers. Adds to `needs` what the floating-point ones that remain need. True if any remains.
bool lower_atomics(Entry& entry, Capabilities& needs);

/// Whether an atomic or a fence has `Scope::system`.
bool uses_system_scope(const llvm::Function& function);

/// The barriers that have an access to global memory on each side, which they must order.
llvm::SmallPtrSet<const llvm::CallInst*, 8> barriers_on_global_memory(llvm::Function& function);

/// Lowers the builtins, and the intrinsics that the back end gets wrong, to OpenCL's functions. With `flat`,
/// the hardware's group is one row, and the variant gives the sizes.
void lower_builtins(Entry& entry, bool flat);

/// Attaches the calling convention, OpenCL's `kernel_arg_*` metadata and the sizes of groups and subgroups.
void mark_kernel(Entry& entry, bool flat, int subgroup_size);

/// Rewrites each `zext` of a `trunc` as a mask. The back end would do the same, but mix up the widths.
void mask_truncations(Entry& entry);

/// For a device without the extension that would carry them.
void drop_wrapping_flags(Entry& entry);

/// The back end would write `reassoc` as `Fast`, which also makes NaN and infinity undefined.
void drop_reassociation(Entry& entry);

/// Throws a `CompileError` for a type or an intrinsic that the back end would translate wrongly, or die of.
void require_legal(const Entry& entry);

/// Throws a `CompileError` for a loop in which work-items could miss each other at a barrier.
void require_safe_barrier_loops(llvm::Function& function);

/// Throws a `CompileError` if the back end has left a builtin as a call, which a driver need not link.
void require_self_contained(const std::string& module);

/// Does nothing to a kernel that has none.
void lower_tiles(Entry& entry);

} // namespace lathe::detail::spirv
