// Keeps a module to what LLVM's SPIR-V back end is known to translate rightly.
#include "targets/spirv/lower.hpp"

#include <lathe/error.hpp>

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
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

/// Intel's compiler makes a loop of each latch, and work-items that take different ones no longer meet at a
/// barrier.
void require_single_latches(llvm::Function& function) {
    const llvm::Function* barrier = function.getParent()->getFunction("_Z7barrierj");
    if (!barrier) return;
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    for (const llvm::User* call : barrier->users())
        for (const llvm::Loop* loop = loops.getLoopFor(llvm::cast<llvm::Instruction>(call)->getParent());
             loop; loop = loop->getParentLoop())
            if (!loop->getLoopLatch())
                throw CompileError(
                    "internal error: a loop with a barrier has several latches, and could hang an Intel GPU");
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

void require_legal(const Entry& entry) {
    require_single_latches(*entry.function);
    for (const llvm::Instruction& instruction : llvm::instructions(*entry.function)) {
        if (is_legal(instruction)) continue;
        std::string message = "internal error: SPIR-V cannot express";
        llvm::raw_string_ostream(message) << instruction;
        throw CompileError(message);
    }
}

} // namespace lathe::detail::spirv
