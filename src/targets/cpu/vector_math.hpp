// The <cmath> functions on the CPU.
#pragma once

#include "targets/cpu/vector_builder.hpp"

namespace lathe::detail {

/// Computes a `Builtin::math` function in the lanes of `mask`. A lane's result never depends on the others.
llvm::Value* vector_math(VectorBuilder& builder, llvm::StringRef name, llvm::ArrayRef<llvm::Value*> operands,
                         llvm::Value* mask, bool fast);

} // namespace lathe::detail
