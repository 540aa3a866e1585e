// `BFloat16`, which the portable module holds as an i16.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace lathe::detail {

/// From i16 to float.
llvm::Value* widen_bfloat(llvm::IRBuilderBase& builder, llvm::Value* bits);

/// From float to i16, to the nearest and with ties to even.
llvm::Value* round_to_bfloat(llvm::IRBuilderBase& builder, llvm::Value* value);

/// Replaces an `atomicrmw` of a `bfloat` with a loop of compare-exchanges; in private memory, with a load and
/// a store.
void expand_bfloat_update(llvm::AtomicRMWInst& update);

/// Rewrites every use of the type `bfloat` in integers. Call it before any pass that could spread the type.
void expand_bfloats(llvm::Function& function);

} // namespace lathe::detail
