// The *primal*, the kernel that is differentiated, in the form that reverse mode reads.
#pragma once

#include "ir/builtins.hpp"
#include "model/adjoint.hpp"

namespace lathe::detail::derivatives {

/// For each parameter. Null for one that is no span.
std::vector<llvm::Argument*> span_pointers(llvm::Function& function, const Signature& signature);

/// Fills in `is_written` and `read_after`.
std::vector<ParameterUse> survey_writes(llvm::Function& function, const Signature& signature);

/// Takes the portable side of each choice of a target, drops prints, unrolls small loops, and gives each
/// other loop a preheader and one latch. Every array is then declared in the entry block, as it is in a
/// trace, with a `memset` where a private one starts again. `site` is for the arrays that have lost their
/// own.
/// `bare_spans` have no gradients.
void prepare_primal(llvm::Function& function, llvm::ArrayRef<const llvm::Value*> bare_spans,
                    std::uint32_t site);

/// Moves pure instructions, with their operands, to the entry block. False, if it finds any other.
bool move_to_entry(llvm::Value* value);

/// The size of the array that a call declares.
llvm::Value* declared_bytes(llvm::IRBuilderBase& builder, const llvm::CallInst& declaration,
                            llvm::function_ref<llvm::Value*(llvm::Value*)> value_of);

/// Declares a shared array of 32-bit words.
llvm::CallInst* declare_shared_words(llvm::IRBuilderBase& builder, llvm::Value* site, llvm::Value* words);

/// Whether other work-items must reach it too.
bool is_collective(const llvm::Instruction& instruction);

} // namespace lathe::detail::derivatives
