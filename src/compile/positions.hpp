// Ids and sizes, in terms of the hardware's ids and the launch's implicit arguments.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// Computes one of `Builtin::global_id` to `Builtin::group_count`, as an i64.
llvm::Value* position(llvm::IRBuilderBase& builder, const Entry& entry, Builtin which, unsigned dimension);

/// The work-item's place in its group, with dimension 0 varying fastest, as an i64.
llvm::Value* linear_local_id(llvm::IRBuilderBase& builder, const Entry& entry);

void lower_positions(Entry& entry, int subgroup_size);

/// Starts the function by ending the work-items that lie past the launch's size.
void end_surplus_work_items(const Entry& entry, std::optional<unsigned> except_along = {});

/// The global id that the user sees, for one that `position` gives.
llvm::Value* from_origin(llvm::IRBuilderBase& builder, const Entry& entry, llvm::Value* id,
                         unsigned dimension);

/// In a sanitized variant, the dimension of a value that was a `Builtin::global_id`.
std::optional<unsigned> global_id_dimension(const llvm::Value* value);

} // namespace lathe::detail
