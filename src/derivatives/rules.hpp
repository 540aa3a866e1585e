// The derivative of each instruction, which forward and reverse mode share.
#pragma once

#include "ir/builtins.hpp"

namespace lathe::detail::derivatives {

/// The operands on which the result depends other than in steps. It is not for accesses to memory.
llvm::SmallVector<unsigned, 3> flowing_operands(const llvm::Instruction& instruction);

bool has_rule(const llvm::Instruction& instruction);

/// Derivatives of 16-bit numbers are worked out in `float`.
llvm::Type* derivative_type(const llvm::Type* type);

/// Converts between the types of numbers and of derivatives. An i16 is a `BFloat16`.
llvm::Value* converted(llvm::IRBuilderBase& builder, llvm::Value* value, llvm::Type* type);

/// The derivative of a result by one operand. It is 1 if both members are null.
struct Partial {
    llvm::Value* factor = nullptr;
    llvm::Value* gate = nullptr; ///< It is 1 where this holds, and otherwise 0.
};

/// `primal` gives the instruction's result, or an operand, as it is where the builder stands. It is not for
/// phis, loads and shuffles, which only move a derivative.
Partial partial_by(llvm::IRBuilderBase& builder, llvm::Instruction& instruction, unsigned operand,
                   llvm::function_ref<llvm::Value*(llvm::Value*)> primal);

/// All that `partial_by` may ask for.
llvm::SmallVector<llvm::Value*, 3> inputs_of_partial(llvm::Instruction& instruction, unsigned operand);

/// What a sum of derivatives starts from. Adding to it takes no instruction.
llvm::Constant* empty_sum(const llvm::Type* of_type);

enum class Reuse : std::uint8_t { never, differentiated_again };

/// `sum + seed * partial`, where a seed of zero adds nothing even if the partial is infinite or a NaN. That
/// is what keeps code whose result is not used, such as the other arm of a `select`, out of a derivative.
llvm::Value* add_product(llvm::IRBuilderBase& builder, llvm::Value* sum, llvm::Value* seed, Partial partial,
                         Reuse reuse);

} // namespace lathe::detail::derivatives
