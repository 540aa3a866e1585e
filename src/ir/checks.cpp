// Finds checks, and evaluates them.
#include "ir/checks.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

namespace lathe::detail {

llvm::SmallVector<llvm::CallInst*> checks_in(llvm::Function& function) {
    llvm::SmallVector<llvm::CallInst*> checks;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (is_check(&instruction)) checks.push_back(llvm::cast<llvm::CallInst>(&instruction));
    return checks;
}

CheckedIndex bound_of(const llvm::CallInst& check) {
    if (builtin_of(&check) == Builtin::check_index) return {check.getArgOperand(1), check.getArgOperand(2)};
    llvm::Value* zero = llvm::ConstantInt::get(llvm::Type::getInt64Ty(check.getContext()), 0);
    return {zero, zero};
}

CheckedIndex narrowest_bound(llvm::IRBuilderBase& builder, const llvm::CallInst& check) {
    const auto [index, extent] = bound_of(check);
    const llvm::DataLayout& layout = check.getDataLayout();
    const auto is_signed_32 = [&](llvm::Value* value) {
        return llvm::ComputeMaxSignificantBits(value, layout) <= 32;
    };
    const auto is_unsigned_32 = [&](llvm::Value* value) {
        return llvm::computeKnownBits(value, layout).countMaxActiveBits() <= 32;
    };
    // Either way of widening keeps the unsigned order.
    if (!(is_signed_32(index) && is_signed_32(extent)) && !(is_unsigned_32(index) && is_unsigned_32(extent)))
        return {index, extent};
    const auto low_half = [&](llvm::Value* value) {
        const auto* widened = llvm::dyn_cast<llvm::CastInst>(value);
        if (widened && widened->getSrcTy()->isIntegerTy(32)) return widened->getOperand(0);
        return builder.CreateTrunc(value, builder.getInt32Ty());
    };
    llvm::Value* low_index = low_half(index);
    return {low_index, low_half(extent)};
}

llvm::Value* passes(llvm::IRBuilderBase& builder, const llvm::CallInst& check) {
    if (builtin_of(&check) == Builtin::check) return check.getArgOperand(1);
    const auto [index, extent] = narrowest_bound(builder, check);
    return builder.CreateICmpULT(index, extent);
}

} // namespace lathe::detail
