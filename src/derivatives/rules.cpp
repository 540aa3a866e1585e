// The rules of arithmetic. Those of the math library are in math_rules.cpp.
#include "derivatives/rules.hpp"

#include "derivatives/math_rules.hpp"
#include "ir/bfloat.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::Instruction;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Intrinsic::ID intrinsic_of(const Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    return call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
}

bool is_product(const Instruction& instruction) {
    return instruction.getOpcode() == Instruction::FMul ||
           llvm::is_contained({Intrinsic::fma, Intrinsic::fmuladd}, intrinsic_of(instruction));
}

/// Whether it is constant between steps. So is a shift that leaves only a number's sign and exponent.
bool goes_in_steps(const Instruction& instruction) {
    using namespace llvm::PatternMatch;
    if (std::uint64_t count = 0; match(&instruction, m_Shr(m_Value(), m_ConstantInt(count))))
        return count >= (instruction.getType()->isIntegerTy(64) ? 52 : 23);
    return llvm::isa<llvm::CmpInst, llvm::SIToFPInst, llvm::UIToFPInst, llvm::GetElementPtrInst>(
               instruction) ||
           llvm::is_contained({Intrinsic::floor, Intrinsic::ceil, Intrinsic::trunc, Intrinsic::round,
                               Intrinsic::roundeven, Intrinsic::fptosi_sat, Intrinsic::fptoui_sat,
                               Intrinsic::ctlz},
                              intrinsic_of(instruction));
}

Value* sign_of(llvm::IRBuilderBase& b, Value* x) {
    return b.CreateCopySign(llvm::ConstantFP::get(x->getType(), 1), x);
}

Partial of_intrinsic(llvm::IRBuilderBase& b, Instruction& call, unsigned operand,
                     llvm::function_ref<Value*(Value*)> primal) {
    const Intrinsic::ID id = intrinsic_of(call);
    if (id == Intrinsic::sqrt) {
        Value* root = primal(&call);
        return {zero_at_zero(b, root, b.CreateFDiv(llvm::ConstantFP::get(root->getType(), 0.5), root))};
    }
    Value* x = primal(call.getOperand(0));
    if (id == Intrinsic::fabs) return {zero_at_zero(b, x, sign_of(b, x))};
    if (id == Intrinsic::copysign)
        return {zero_at_zero(b, x, b.CreateFMul(sign_of(b, x), sign_of(b, primal(&call))))};
    // The rest are minima and maxima, whose ties go to the first operand.
    Value* is_first = b.CreateFCmpOEQ(primal(&call), x);
    return {.gate = operand == 0 ? is_first : b.CreateNot(is_first)};
}

} // namespace

llvm::SmallVector<unsigned, 3> flowing_operands(const Instruction& instruction) {
    if (instruction.getType()->isVoidTy() || goes_in_steps(instruction)) return {};
    if (llvm::isa<llvm::SelectInst>(instruction)) return {1, 2};
    const std::optional<Builtin> builtin = builtin_of(&instruction);
    if (builtin == Builtin::shuffle || builtin == Builtin::shuffle_float ||
        intrinsic_of(instruction) == Intrinsic::copysign)
        return {0};
    if (builtin == Builtin::seed) return {};
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    const unsigned count = call ? call->arg_size() : instruction.getNumOperands();
    const unsigned first = builtin == Builtin::derived ? 1 : 0;
    llvm::SmallVector<unsigned, 3> operands;
    for (unsigned operand = first; operand < count; operand += first + 1) operands.push_back(operand);
    return operands;
}

bool has_rule(const Instruction& instruction) {
    const llvm::Type* type = instruction.getType();
    if (llvm::isa<llvm::BitCastInst>(instruction))
        return type->isBFloatTy() || instruction.getOperand(0)->getType()->isBFloatTy();
    const std::optional<Builtin> builtin = builtin_of(&instruction);
    if (llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::LoadInst, llvm::FreezeInst>(instruction) ||
        builtin == Builtin::derived || builtin == Builtin::seed)
        return type->isFloatingPointTy() || type->isIntegerTy(16);
    return type->isFloatingPointTy() &&
           (llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::IntrinsicInst>(
                instruction) ||
            builtin == Builtin::math || builtin == Builtin::shuffle_float);
}

llvm::Type* derivative_type(const llvm::Type* type) {
    llvm::LLVMContext& context = type->getContext();
    return type->isDoubleTy() ? llvm::Type::getDoubleTy(context) : llvm::Type::getFloatTy(context);
}

Value* converted(llvm::IRBuilderBase& builder, Value* value, llvm::Type* type) {
    if (value->getType() == type) return value;
    if (value->getType()->isIntegerTy()) value = widen_bfloat(builder, value);
    if (type->isIntegerTy())
        return round_to_bfloat(builder, builder.CreateFPCast(value, builder.getFloatTy()));
    return builder.CreateFPCast(builder.CreateFPCast(value, derivative_type(type)), type);
}

Partial partial_by(llvm::IRBuilderBase& b, Instruction& instruction, unsigned operand,
                   llvm::function_ref<Value*(Value*)> primal) {
    const auto input = [&](unsigned number) { return primal(instruction.getOperand(number)); };
    llvm::Type* type = derivative_type(instruction.getType());
    if (is_product(instruction)) return {operand < 2 ? input(1 - operand) : nullptr};
    if (builtin_of(&instruction) == Builtin::derived) return {input(operand + 1)};
    if (builtin_of(&instruction) == Builtin::math) {
        const auto& call = llvm::cast<llvm::CallInst>(instruction);
        return {math_partial(b, math_name(call), operand,
                             {input(0), input(call.arg_size() - 1), primal(&instruction)})};
    }
    switch (instruction.getOpcode()) {
    case Instruction::Call: return of_intrinsic(b, instruction, operand, primal);
    case Instruction::Select: return {.gate = operand == 1 ? input(0) : b.CreateNot(input(0))};
    case Instruction::FNeg: return {llvm::ConstantFP::get(type, -1)};
    case Instruction::FSub: return {operand == 1 ? llvm::ConstantFP::get(type, -1) : nullptr};
    case Instruction::FDiv: {
        Value* inverse = b.CreateFDiv(llvm::ConstantFP::get(type, 1), input(1));
        return {operand == 0 ? inverse : b.CreateFNeg(b.CreateFMul(primal(&instruction), inverse))};
    }
    default: return {};
    }
}

llvm::SmallVector<Value*, 3> inputs_of_partial(Instruction& instruction, unsigned operand) {
    const auto input = [&](unsigned number) { return instruction.getOperand(number); };
    if (is_product(instruction))
        return operand < 2 ? llvm::SmallVector<Value*, 3>{input(1 - operand)}
                           : llvm::SmallVector<Value*, 3>{};
    if (builtin_of(&instruction) == Builtin::derived) return {input(operand + 1)};
    if (builtin_of(&instruction) == Builtin::shuffle_float) return {input(1)};
    switch (instruction.getOpcode()) {
    case Instruction::Call: return {&instruction}; // Its operands come with it.
    case Instruction::Select: return {input(0)};
    case Instruction::FDiv: return {operand == 0 ? input(1) : &instruction};
    default: return {};
    }
}

llvm::Constant* empty_sum(const llvm::Type* of_type) {
    return llvm::ConstantFP::getNegativeZero(derivative_type(of_type));
}

Value* add_product(llvm::IRBuilderBase& b, Value* sum, Value* seed, Partial partial, Reuse reuse) {
    llvm::Type* type = sum->getType();
    if (partial.gate) return b.CreateSelect(partial.gate, add_product(b, sum, seed, {}, reuse), sum);
    if (partial.factor && seed->getType()->isDoubleTy() && !type->isDoubleTy())
        return add_product(b, sum, add_product(b, empty_sum(seed->getType()), seed, partial, reuse), {},
                           reuse);
    seed = converted(b, seed, type);
    if (!partial.factor) return sum == empty_sum(type) ? seed : b.CreateFAdd(sum, seed);
    Value* factor = converted(b, partial.factor, type);
    Value* total = sum == empty_sum(type) ? b.CreateFMul(seed, factor)
                                          : b.CreateIntrinsic(type, Intrinsic::fmuladd, {seed, factor, sum});
    if (llvm::PatternMatch::match(factor, llvm::PatternMatch::m_Finite())) return total;
    Value* guarded = b.CreateSelect(b.CreateFCmpUNE(seed, llvm::ConstantFP::getZero(type)), total, sum);
    // Where the seed passes through zero the product still has a slope, which the select would hide.
    if (reuse == Reuse::never) return guarded;
    return call_derived(b, guarded, {total, llvm::ConstantFP::get(type, 1)});
}

} // namespace lathe::detail::derivatives
