// The derivatives of the functions of `Builtin::math`.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace lathe::detail::derivatives {

struct MathCall {
    llvm::Value* first;
    llvm::Value* second; ///< The first again, if there is only one.
    llvm::Value* result;
};

llvm::Value* math_partial(llvm::IRBuilderBase& builder, llvm::StringRef name, unsigned operand,
                          MathCall call);

/// `slope`, but 0 where `x` is: the convention at a kink or a cusp.
llvm::Value* zero_at_zero(llvm::IRBuilderBase& builder, llvm::Value* x, llvm::Value* slope);

} // namespace lathe::detail::derivatives
