// The code with which a launch starts, which skips it if a launch that it depends on has failed.
#pragma once

#include "compile/faults.hpp"

namespace lathe::detail {

/// Goes at the end of the builder's unfinished block, and leaves the builder where a launch that may run goes
/// on. One that may not returns `result`, which is null in a function that has none.
void pass_gate(llvm::IRBuilderBase& builder, const LedgerArguments& arguments, llvm::Value* result);

/// Starts a GPU's entry function with the gate, if its variant has one.
void add_gate(const Entry& entry);

} // namespace lathe::detail
