// Widens arithmetic. Uniform and linear values stay in scalar registers.
#include "targets/cpu/widener.hpp"

#include <lathe/error.hpp>

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail {

using llvm::Instruction;
using llvm::Value;

void Widener::widen_block(llvm::BasicBlock& block, Value* mask) {
    mask_ = mask;
    const std::vector<Record> records = find_records(block, shapes_);
    llvm::SmallDenseMap<const Instruction*, const Record*> record_of;
    for (const Record& record : records)
        for (const Record::Member& member : record.members) record_of[member.access] = &record;
    for (Instruction& instruction : llvm::make_range(block.getFirstNonPHIIt(), std::prev(block.end()))) {
        if (instruction.getDebugLoc()) b_.SetCurrentDebugLocation(instruction.getDebugLoc());
        if (const Record* record = record_of.lookup(&instruction)) {
            if (record->place() == &instruction) access(*record);
        } else if (!llvm::isAssumeLikeIntrinsic(&instruction)) {
            define(&instruction, widen(instruction));
        }
    }
}

Lanes Widener::widen(Instruction& instruction) {
    if (const std::optional<Builtin> which = builtin_of(&instruction))
        return builtin(llvm::cast<llvm::CallInst>(instruction), *which);
    if (takes_locks(instruction)) {
        add_under_lock(llvm::cast<llvm::AtomicRMWInst>(instruction));
        return {};
    }
    if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction); update && b_.width == 1)
        return {lone_update(*update)};
    const LaneShape shape = shapes_.of(&instruction);
    if (shape.uniform() &&
        llvm::all_of(instruction.operands(), [&](Value* v) { return shapes_.of(v).uniform(); }))
        return {on_scalars(instruction)};
    if (shape.linear) return linear(instruction);
    if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) return {.vector = access(instruction)};
    if (instruction.isAtomic()) return {.vector = atomic(instruction)};
    if (auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&instruction))
        return {.vector = compare(*comparison)};
    return {.vector = on_vectors(instruction)};
}

Value* Widener::vector(Value* value) {
    const Lanes known = lanes(value);
    if (known.vector) return known.vector;
    if (Value* made = vectors_.lookup({value, b_.GetInsertBlock()})) return made;
    Value* result = nullptr;
    if (const std::int64_t stride = shapes_.of(value).stride; known.guard)
        result = on_vectors(*llvm::cast<Instruction>(value));
    else if (stride == 0)
        result = b_.splat(known.base);
    else if (value->getType()->isPointerTy())
        result = b_.CreatePtrAdd(known.base, b_.steps(b_.getInt64Ty(), stride));
    else
        result = b_.CreateAdd(b_.splat(known.base), b_.steps(value->getType(), stride));
    return vectors_[{value, b_.GetInsertBlock()}] = result;
}

Value* Widener::insert(Instruction* copy) {
    b_.Insert(copy);
    llvm::Constant* folded = llvm::ConstantFoldInstruction(copy, copy->getDataLayout());
    if (!folded) return copy;
    copy->eraseFromParent();
    return folded;
}

Value* Widener::on_scalars(Instruction& instruction) {
    Instruction* copy = instruction.clone();
    for (llvm::Use& operand : copy->operands()) operand = scalar(operand);
    return insert(copy);
}

Value* Widener::on_vectors(Instruction& instruction) {
    if (instruction.isIntDivRem()) return divide(llvm::cast<llvm::BinaryOperator>(instruction));
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
        const llvm::Intrinsic::ID id = call->getIntrinsicID();
        if (id == llvm::Intrinsic::not_intrinsic || !call->doesNotAccessMemory())
            throw CompileError("internal error: the CPU cannot vectorise " +
                               call->getCalledOperand()->getName().str());
        llvm::SmallVector<Value*> operands;
        for (const llvm::Use& operand : call->args())
            operands.push_back(llvm::isVectorIntrinsicWithScalarOpAtArg(id, operand.getOperandNo(), nullptr)
                                   ? scalar(operand)
                                   : vector(operand));
        return b_.CreateIntrinsic(b_.wide(call->getType()), id, operands,
                                  llvm::isa<llvm::FPMathOperator>(call) ? call : nullptr);
    }
    llvm::SmallVector<Value*> operands;
    const bool is_address = llvm::isa<llvm::GetElementPtrInst>(instruction);
    for (const llvm::Use& operand : instruction.operands()) {
        const bool may_be_scalar =
            operand.getOperandNo() == 0 ? llvm::isa<llvm::SelectInst>(instruction) : is_address;
        operands.push_back(may_be_scalar && shapes_.of(operand).uniform() ? scalar(operand)
                                                                          : vector(operand));
    }
    if (llvm::isa<llvm::SelectInst>(instruction) && instruction.getType()->isStructTy())
        return b_.blend(operands[0], operands[1], operands[2]);
    Instruction* copy = instruction.clone();
    copy->mutateType(b_.wide(instruction.getType()));
    copy->dropUnknownNonDebugMetadata();
    for (const auto& [use, operand] : llvm::zip(copy->operands(), operands)) use = operand;
    return insert(copy);
}

Value* Widener::last_of(Value* linear) {
    return b_.CreateAdd(
        scalar(linear),
        b_.steps(linear->getType(), shapes_.of(linear).stride)->getAggregateElement(b_.width - 1));
}

Value* Widener::no_wrap(Value* linear, bool is_signed) {
    if (shapes_.never_wraps(linear, is_signed)) return nullptr;
    const auto rises = is_signed ? llvm::CmpInst::ICMP_SLT : llvm::CmpInst::ICMP_ULT;
    return b_.CreateICmp(shapes_.of(linear).stride > 0 ? rises : llvm::CmpInst::getSwappedPredicate(rises),
                         scalar(linear), last_of(linear));
}

Value* Widener::guard_for(Instruction& instruction, const Linearity& linearity) {
    using Guard = Linearity::Guard;
    if (linearity.guard == Guard::none) return nullptr;
    Value* operand = instruction.getOperand(linearity.operand);
    Value* first = scalar(operand);
    Value* guard = linearity.divisor ? nullptr : no_wrap(operand, linearity.is_signed);
    if (linearity.guard == Guard::unclamped) {
        const auto keeps = llvm::CmpInst::getNonStrictPredicate(
            llvm::cast<llvm::MinMaxIntrinsic>(instruction).getPredicate());
        const bool last_is_nearest = llvm::ICmpInst::isLE(keeps) == (linearity.stride > 0);
        return b_.both(guard, b_.CreateICmp(keeps, last_is_nearest ? last_of(operand) : first,
                                            scalar(instruction.getOperand(1 - linearity.operand))));
    }
    if (linearity.guard == Guard::no_wrap) return guard;
    llvm::Type* type = operand->getType();
    Value* divisor = linearity.divisor ? llvm::ConstantInt::get(type, linearity.divisor)
                                       : scalar(instruction.getOperand(1));
    if (linearity.is_signed) guard = b_.both(guard, b_.CreateIsNotNeg(b_.CreateOr(first, divisor)));
    Value* remainder = linearity.is_signed ? b_.CreateSRem(first, divisor) : b_.CreateURem(first, divisor);
    return b_.both(
        guard, b_.CreateICmpUGT(b_.CreateSub(divisor, remainder),
                                llvm::ConstantInt::get(type, shapes_.of(operand).stride * (b_.width - 1))));
}

Lanes Widener::linear(Instruction& instruction) {
    Lanes result;
    for (Value* operand : instruction.operands()) {
        const Lanes given = lanes(operand);
        if (given.guard != result.guard) result.guard = b_.both(result.guard, given.guard);
        if (given.guard && !given.vector) result.depth += given.depth + 1;
    }
    const std::optional<Linearity> linearity = shapes_.linearity(instruction);
    if (!linearity) throw CompileError("internal error: a linear value has lost its shape");
    result.guard = b_.both(result.guard, guard_for(instruction, *linearity));
    // Lane 0 may be idle, and the instruction's flags promise nothing of it.
    if (is_disjoint_or(instruction)) {
        result.base = b_.CreateAdd(scalar(instruction.getOperand(0)), scalar(instruction.getOperand(1)));
    } else {
        Instruction* copy = instruction.clone();
        copy->dropPoisonGeneratingAnnotations();
        for (llvm::Use& operand : copy->operands()) operand = scalar(operand);
        result.base = insert(copy);
    }
    constexpr int longest_recomputed = 16;
    if (result.depth > longest_recomputed) result.vector = on_vectors(instruction);
    return result;
}

/// Compares a linear value with a uniform one in scalar registers, where that is quicker.
Value* Widener::compare(llvm::ICmpInst& comparison) {
    const unsigned moving = shapes_.of(comparison.getOperand(0)).uniform() ? 1 : 0;
    Value* index = comparison.getOperand(moving);
    Value* bound = comparison.getOperand(1 - moving);
    const LaneShape shape = shapes_.of(index);
    if (comparison.isEquality() || !index->getType()->isIntegerTy() || !shape.linear || shape.stride == 0 ||
        !shapes_.of(bound).uniform() || llvm::isa<llvm::Constant>(scalar(index)))
        return on_vectors(comparison);
    const auto predicate = moving == 0 ? comparison.getPredicate() : comparison.getSwappedPredicate();
    if (host_.has_masks() && shape.stride == 1 && b_.width < 64 &&
        index->getType()->getIntegerBitWidth() >= 32) {
        // The lanes up to some count hold, or those from it on, so the mask is a scalar's bits.
        const bool low_lanes = llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isLE(predicate);
        const llvm::CmpInst::Predicate below =
            low_lanes ? predicate : llvm::CmpInst::getInversePredicate(predicate);
        const bool inclusive = llvm::ICmpInst::isLE(below);
        Value* distance = b_.CreateZExt(b_.CreateSub(scalar(bound), scalar(index)), b_.getInt64Ty());
        Value* count = b_.CreateAdd(
            b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, distance, b_.getInt64(b_.width - inclusive)),
            b_.getInt64(inclusive));
        count = b_.CreateSelect(b_.CreateICmp(below, scalar(index), scalar(bound)), count, b_.getInt64(0));
        Value* high =
            b_.CreateTrunc(b_.CreateShl(b_.getInt64(~std::uint64_t{0}), count), b_.getIntNTy(b_.width));
        Value* usual = b_.both(lanes(index).guard, no_wrap(index, comparison.isSigned()));
        return b_.either(usual ? b_.CreateFreeze(usual) : nullptr, [&] {
            return b_.CreateBitCast(low_lanes ? b_.CreateNot(high) : high, b_.wide(b_.getInt1Ty()));
        }, [&] { return on_vectors(comparison); });
    }
    if (!index->getType()->isIntegerTy(64)) return on_vectors(comparison);
    Value* first = b_.CreateICmp(predicate, scalar(index), scalar(bound));
    Value* alike = b_.CreateICmpEQ(first, b_.CreateICmp(predicate, last_of(index), scalar(bound)));
    Value* usual = b_.both(b_.both(lanes(index).guard, no_wrap(index, comparison.isSigned())), alike);
    return b_.either(b_.CreateFreeze(usual), [&] { return b_.splat(first); },
                     [&] { return on_vectors(comparison); });
}

/// There is no vector division of integers, but that of doubles is exact for 32-bit operands, and cannot
/// trap in an idle lane.
Value* Widener::divide(llvm::BinaryOperator& division) {
    const Instruction::BinaryOps opcode = division.getOpcode();
    const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    Value* x = vector(division.getOperand(0));
    Value* y = vector(division.getOperand(1));
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(division.getOperand(1));
    const bool is_long = division.getType()->getIntegerBitWidth() > 32;
    if (constant && (!is_long || constant->getValue().isPowerOf2())) return b_.CreateBinOp(opcode, x, y);
    const auto in_32_bits = [&] {
        llvm::Type* words = b_.wide(b_.getInt32Ty());
        llvm::Type* doubles = b_.wide(b_.getDoubleTy());
        Value* a = b_.CreateIntCast(x, words, is_signed);
        Value* d = b_.CreateIntCast(y, words, is_signed);
        const bool as_signed = is_signed || is_long;
        const auto widened = [&](Value* v) {
            return as_signed ? b_.CreateSIToFP(v, doubles) : b_.CreateUIToFP(v, doubles);
        };
        Value* dividend = widened(a);
        Value* ratio = nullptr;
        if (shapes_.of(division.getOperand(1)).uniform()) {
            // Half a unit keeps the product away from whole numbers, by far more than its error.
            Value* divisor = b_.CreateIntCast(scalar(division.getOperand(1)), b_.getInt32Ty(), is_signed);
            divisor = as_signed ? b_.CreateSIToFP(divisor, b_.getDoubleTy())
                                : b_.CreateUIToFP(divisor, b_.getDoubleTy());
            Value* half = llvm::ConstantFP::get(doubles, 0.5);
            ratio = b_.CreateFMul(
                b_.CreateFAdd(dividend, is_signed && !is_long ? b_.CreateCopySign(half, dividend) : half),
                b_.splat(b_.CreateFDiv(llvm::ConstantFP::get(b_.getDoubleTy(), 1), divisor)));
        } else {
            ratio = b_.CreateFDiv(dividend, widened(d));
        }
        Value* result = as_signed ? b_.CreateFPToSI(ratio, words) : b_.CreateFPToUI(ratio, words);
        if (opcode == Instruction::SRem || opcode == Instruction::URem)
            result = b_.CreateSub(a, b_.CreateMul(result, d));
        return b_.CreateIntCast(result, x->getType(), is_signed);
    };
    if (!is_long) return in_32_bits();
    Value* large =
        b_.where(mask_, b_.CreateICmpUGT(b_.CreateOr(x, y), llvm::ConstantInt::get(x->getType(), INT32_MAX)));
    return b_.either(b_.CreateFreeze(b_.CreateNot(b_.any(large))), in_32_bits, [&] {
        return b_.for_each_lane(mask_, {x, y}, [&](llvm::ArrayRef<Value*> lane) {
            return b_.CreateBinOp(opcode, lane[0], constant ? division.getOperand(1) : lane[1]);
        });
    });
}

} // namespace lathe::detail
