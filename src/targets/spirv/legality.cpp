// Keeps a module to what LLVM's SPIR-V back end is known to translate rightly.
#include "targets/spirv/lower.hpp"
#include "targets/spirv/reader.hpp"

#include <lathe/error.hpp>

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail::spirv {
namespace {

bool is_legal(const llvm::Instruction& instruction) {
    const llvm::Type* type = instruction.getType();
    // The operands of the matrix units are the only vectors.
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
    if ((vector && vector->getNumElements() != 8) ||
        (type->isIntegerTy() && !llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type->getIntegerBitWidth())))
        return false;
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    using namespace llvm::Intrinsic;
    constexpr ID legal[] = {llvm::Intrinsic::sqrt,
                            llvm::Intrinsic::fabs,
                            llvm::Intrinsic::copysign,
                            llvm::Intrinsic::fma,
                            llvm::Intrinsic::floor,
                            llvm::Intrinsic::ceil,
                            llvm::Intrinsic::trunc,
                            llvm::Intrinsic::round,

                            smin,
                            smax,
                            umin,
                            umax,
                            ctpop,
                            ctlz,
                            cttz};
    return call ? llvm::is_contained(legal, call->getIntrinsicID()) : !builtin_of(&instruction);
}

/// `value` with zeros above it, in a wider type. It makes no `zext` of a `trunc`.
llvm::Value* zero_extend(llvm::IRBuilderBase& b, llvm::Value* value, llvm::Type* type) {
    auto* narrowed = llvm::dyn_cast<llvm::TruncInst>(value);
    if (!narrowed) return b.CreateZExt(value, type);
    llvm::Value* source = narrowed->getOperand(0);
    const unsigned bits = type->getIntegerBitWidth();
    source = source->getType()->getIntegerBitWidth() < bits ? zero_extend(b, source, type)
                                                            : b.CreateTrunc(source, type);
    return b.CreateAnd(source, llvm::APInt::getLowBitsSet(bits, value->getType()->getIntegerBitWidth()));
}

} // namespace

void mask_truncations(Entry& entry) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*entry.function))) {
        if (!llvm::isa<llvm::ZExtInst>(instruction) || !llvm::isa<llvm::TruncInst>(instruction.getOperand(0)))
            continue;
        llvm::IRBuilder<> b(&instruction);
        instruction.replaceAllUsesWith(zero_extend(b, instruction.getOperand(0), instruction.getType()));
        instruction.eraseFromParent();
    }
}

void drop_wrapping_flags(Entry& entry) {
    for (llvm::Instruction& instruction : llvm::instructions(*entry.function))
        if (llvm::isa<llvm::OverflowingBinaryOperator>(instruction)) instruction.dropPoisonGeneratingFlags();
}

void drop_reassociation(Entry& entry) {
    for (llvm::Instruction& instruction : llvm::instructions(*entry.function))
        if (llvm::isa<llvm::FPMathOperator>(instruction)) instruction.setHasAllowReassoc(false);
}

void require_legal(const Entry& entry) {
    for (const llvm::Instruction& instruction : llvm::instructions(*entry.function)) {
        if (is_legal(instruction)) continue;
        std::string message = "internal error: SPIR-V cannot express";
        llvm::raw_string_ostream(message) << instruction;
        throw CompileError(message);
    }
}

void require_self_contained(const std::string& module) {
    // Intel's compiler takes its matrix instructions as calls.
    for (const std::string& name : imported_functions(module))
        if (!is_dpas_function(name))
            throw CompileError("internal error: SPIR-V has no instruction for " + name);
}

} // namespace lathe::detail::spirv
