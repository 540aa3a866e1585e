// Reads the calls that are checks.
#pragma once

#include "ir/builtins.hpp"

namespace lathe::detail {

inline bool is_check(const llvm::Value* value) {
    const std::optional<Builtin> builtin = builtin_of(value);
    return builtin == Builtin::check || builtin == Builtin::check_index;
}

/// Every check in `function`, in the order of its blocks.
llvm::SmallVector<llvm::CallInst*> checks_in(llvm::Function& function);

/// What a check tests. For one of a condition, both are zero.
struct CheckedIndex {
    llvm::Value* index;
    llvm::Value* extent;
};
CheckedIndex bound_of(const llvm::CallInst& check);

/// The same comparison in 32 bits, if both sides are widened from there.
CheckedIndex narrowest_bound(llvm::IRBuilderBase& builder, const llvm::CallInst& check);

/// Whether the check passes, as an i1.
llvm::Value* passes(llvm::IRBuilderBase& builder, const llvm::CallInst& check);

} // namespace lathe::detail
