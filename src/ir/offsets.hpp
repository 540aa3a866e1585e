// The offsets of elements whose layout is not known until the launch.
//
// A kernel is traced once, and a launch compiles it for the layouts that it finds. So the tracer writes both
// ways to an element, with a flag that is true only where the strides are the row-major ones:
//
//     offset(is_dense, i * columns + j, i, row_stride, j, column_stride)
//
// Proofs see the first alone. A dense variant keeps that, and is the code of a kernel that knows no strides.
// Any other gets `i * row_stride + j * column_stride`, which is right for every layout.
#pragma once

#include "ir/builtins.hpp"

namespace lathe::detail {

/// The operands of `Builtin::offset`.
inline constexpr unsigned dense_flag_operand = 0;
inline constexpr unsigned dense_offset_operand = 1;
inline constexpr unsigned first_term_operand = 2;

/// The sum of products of each two `terms`.
llvm::Value* strided_offset(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> terms);

/// The row-major offset if `index` is a call of `Builtin::offset`, and otherwise `index`.
llvm::Value* as_if_dense(llvm::Value* index);

/// Lowers the offsets, and removes the checks of layouts, whose flags are constants.
void settle_known_layouts(llvm::Function& function);

/// Makes an ordinary check of each `Builtin::check_layout` that could fail with dense arguments.
void settle_layout_checks(llvm::Function& function);

/// Lowers all that are left, once the arguments' flags are constants. It deletes the arithmetic that becomes
/// unused, and tells `forget` of each instruction.
void lower_layouts(llvm::Function& function, const std::function<void(llvm::Value*)>& forget);

} // namespace lathe::detail
