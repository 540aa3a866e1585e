// Keeps a kernel's results the same, bit for bit, whichever of its arguments are compiled in.
#include "targets/nvptx/lower.hpp"

#include <lathe/error.hpp>

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail::nvptx {

void fuse_products(Entry& entry) {
    for (llvm::Instruction& instruction : llvm::instructions(*entry.function))
        if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
            call && call->getIntrinsicID() == llvm::Intrinsic::fmuladd)
            call->setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(
                entry.module.get(), llvm::Intrinsic::fma, call->getType()));
}

void require_same_results(const Entry& entry) {
    if (entry.variant.fixed.empty()) return;
    for (const llvm::CallInst* call : builtin_calls(*entry.function, Builtin::math))
        for (const llvm::Use& operand : call->args()) {
            // An exponent only multiplies.
            const bool is_exponent = math_name(*call) == "pow" && operand.getOperandNo() == 1;
            if (llvm::isa<llvm::Constant>(operand) && !is_exponent)
                throw CompileError("a function of a constant might not round as the GPU does");
        }
}

} // namespace lathe::detail::nvptx
