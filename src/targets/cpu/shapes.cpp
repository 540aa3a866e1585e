// Infers how each value varies across the lanes, which decides what the vectoriser makes of it:
//
//     i = global_id()        linear, with a stride of 1     one scalar, for lane 0
//     k = n * 3              uniform                        one scalar
//     j = min(i + k, last)   linear, under a guard          that scalar, and a test that no lane is clamped
//     v = x[j]               varying                        one vector load if the test holds, or else a
//     gather
//
// It starts from the hope that everything is uniform, and gives up what it must until nothing changes. A
// branch on a value that is not uniform makes the phis vary where its lanes meet again, and those may steer
// more branches; so the schedule's divergence is found in the same loop.
#include "targets/cpu/shapes.hpp"

#include "ir/builtins.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using Guard = Linearity::Guard;

constexpr LaneShape varying{.linear = false};
/// Small enough that the strides of all lanes together cannot overflow.
constexpr std::int64_t largest_stride = std::int64_t{1} << 48;

LaneShape meet(LaneShape a, LaneShape b) {
    return a.linear && b.linear && a.stride == b.stride ? LaneShape{true, a.guarded || b.guarded, a.stride}
                                                        : varying;
}

/// A stride that was computed modulo 2^64, in the width of `type`.
std::optional<Linearity> with_stride(std::uint64_t bits, const llvm::Type* type) {
    const std::int64_t stride =
        llvm::SignExtend64(bits, type->isPointerTy() ? 64 : type->getIntegerBitWidth());
    if (stride < -largest_stride || stride > largest_stride) return {};
    return Linearity{stride};
}

const llvm::ConstantInt* constant_on_right(const Instruction& instruction) {
    return instruction.getNumOperands() == 2 ? llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(1))
                                             : nullptr;
}

} // namespace

bool is_disjoint_or(const Instruction& instruction) {
    const auto* either = llvm::dyn_cast<llvm::PossiblyDisjointInst>(&instruction);
    return either && either->isDisjoint();
}

Shapes::Shapes(Schedule& schedule, unsigned width) : schedule_{schedule}, width_{width} {
    for (bool first = true, changed = true; changed; first = false) {
        changed = false;
        for (const Schedule::Step& step : schedule.steps()) {
            if (!step.block) continue;
            for (const Instruction& instruction : *step.block) {
                if (first) note_range(instruction);
                const LaneShape found = infer(instruction);
                LaneShape& shape = shapes_.try_emplace(&instruction, found).first->second;
                changed |= first || shape != meet(shape, found);
                shape = meet(shape, found);
            }
        }
        while (schedule.find_divergence([&](const llvm::BasicBlock& block) { return parts_lanes(block); }))
            changed = true;
    }
}

bool Shapes::parts_lanes(const llvm::BasicBlock& block) const {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    return branch && branch->isConditional() && !of(branch->getCondition()).uniform();
}

llvm::ConstantRange Shapes::range(const llvm::Value* value) const {
    if (const auto known = ranges_.find(value); known != ranges_.end()) return known->second;
    if (llvm::isa<Instruction>(value))
        return llvm::ConstantRange::getFull(value->getType()->getIntegerBitWidth());
    return llvm::computeConstantRange(value, false);
}

void Shapes::note_range(const Instruction& instruction) {
    if (!instruction.getType()->isIntegerTy()) return;
    const unsigned bits = instruction.getType()->getIntegerBitWidth();
    const auto note = [&](const llvm::ConstantRange& values) { ranges_.try_emplace(&instruction, values); };
    if (const auto* binary = llvm::dyn_cast<llvm::BinaryOperator>(&instruction))
        note(range(binary->getOperand(0))
                 .binaryOp(is_disjoint_or(instruction) ? Instruction::Add : binary->getOpcode(),
                           range(binary->getOperand(1))));
    else if (llvm::isa<llvm::ZExtInst, llvm::SExtInst, llvm::TruncInst>(instruction))
        note(range(instruction.getOperand(0))
                 .castOp(llvm::cast<llvm::CastInst>(instruction).getOpcode(), bits));
    else if (builtin_of(&instruction) == Builtin::lane_id)
        note({llvm::APInt(bits, 0), llvm::APInt(bits, width_)});
    else if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
             call && !llvm::isa<llvm::IntrinsicInst>(call))
        note(call->getRange().value_or(llvm::ConstantRange::getFull(bits)));
}

bool Shapes::never_wraps(const llvm::Value* value, bool is_signed) const {
    // A wrap takes one lane within a stride of the top, and the next within a stride of the bottom.
    const llvm::ConstantRange values = range(value);
    const llvm::ConstantRange all = llvm::ConstantRange::getFull(values.getBitWidth());
    const llvm::APInt above =
        is_signed ? all.getSignedMax() - values.getSignedMax() : ~values.getUnsignedMax();
    const llvm::APInt below =
        is_signed ? values.getSignedMin() - all.getSignedMin() : values.getUnsignedMin();
    const auto stride = static_cast<std::uint64_t>(std::abs(of(value).stride));
    return above.uge(stride) || below.uge(stride);
}

LaneShape Shapes::infer_phi(const llvm::PHINode& phi) const {
    if (schedule_.is_join(phi.getParent())) return varying;
    std::optional<LaneShape> shape;
    for (const llvm::Value* value : phi.incoming_values())
        if (!llvm::isa<Instruction>(value) || shapes_.contains(value))
            shape = meet(shape.value_or(of(value)), of(value));
    return shape.value_or(varying);
}

LaneShape Shapes::infer(const Instruction& instruction) const {
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) return infer_phi(*phi);
    // One lane needs no vectors, and the back end cannot select some masks of one.
    if (width_ == 1) return {};
    if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) return varying;
    const std::optional<Builtin> builtin = builtin_of(&instruction);
    if (builtin == Builtin::lane_id) return {.stride = 1};
    if (builtin == Builtin::ballot || builtin == Builtin::watch) return {};
    if (builtin == Builtin::shuffle)
        return of(instruction.getOperand(0)).uniform() || of(instruction.getOperand(1)).uniform()
                   ? LaneShape{}
                   : varying;
    if (llvm::all_of(instruction.operands(), [&](const llvm::Value* v) { return of(v).uniform(); }))
        return {};
    const std::optional<Linearity> linear = linearity(instruction);
    if (!linear) return varying;
    const bool inherits =
        llvm::any_of(instruction.operands(), [&](const llvm::Value* v) { return of(v).guarded; });
    return {true, inherits || linear->guard != Guard::none, linear->stride};
}

std::optional<Linearity> Shapes::address_linearity(const llvm::GetElementPtrInst& address) const {
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> terms;
    llvm::APInt constant(64, 0);
    if (!address.collectOffset(address.getDataLayout(), 64, terms, constant)) return {};
    std::uint64_t stride = of(address.getPointerOperand()).stride;
    for (const auto& [index, scale] : terms) {
        if (of(index).stride != 0 && !index->getType()->isIntegerTy(64)) return {};
        stride += of(index).stride * scale.getZExtValue();
    }
    return with_stride(stride, address.getType());
}

std::optional<Linearity> Shapes::linearity(const Instruction& instruction) const {
    const llvm::Type* type = instruction.getType();
    if (!type->isIntOrPtrTy() || type->isIntegerTy(1) || type->getScalarSizeInBits() > 64 ||
        instruction.mayReadOrWriteMemory() ||
        !llvm::all_of(instruction.operands(), [&](const llvm::Value* v) { return of(v).linear; }))
        return {};
    if (const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction))
        return address_linearity(*address);
    if (llvm::all_of(instruction.operands(), [&](const llvm::Value* v) { return of(v).stride == 0; })) {
        if (!llvm::isSafeToSpeculativelyExecute(&instruction)) return {};
        return Linearity{};
    }
    const auto stride = [&](unsigned operand) {
        return static_cast<std::uint64_t>(of(instruction.getOperand(operand)).stride);
    };
    const llvm::ConstantInt* constant = constant_on_right(instruction);
    switch (is_disjoint_or(instruction) ? unsigned{Instruction::Add} : instruction.getOpcode()) {
    case Instruction::Add: return with_stride(stride(0) + stride(1), type);
    case Instruction::Sub: return with_stride(stride(0) - stride(1), type);
    case Instruction::Mul:
        return constant ? with_stride(stride(0) * constant->getZExtValue(), type) : std::nullopt;
    case Instruction::Shl:
        return constant ? with_stride(stride(0) << constant->getLimitedValue(63), type) : std::nullopt;
    case Instruction::Xor:
        return constant && constant->isMinusOne() ? with_stride(-stride(0), type)
                                                  : guarded_linearity(instruction);
    case Instruction::Trunc:
    case Instruction::PtrToInt: return with_stride(stride(0), type);
    case Instruction::Freeze:
        return of(instruction.getOperand(0)).guarded ? std::nullopt : with_stride(stride(0), type);
    case Instruction::Select:
        return stride(1) == stride(2) && !of(instruction.getOperand(1)).guarded &&
                       !of(instruction.getOperand(2)).guarded
                   ? with_stride(stride(1), type)
                   : std::nullopt;
    default: return guarded_linearity(instruction);
    }
}

std::optional<Linearity> Shapes::guarded_linearity(const Instruction& instruction) const {
    const auto* extreme = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&instruction);
    const unsigned moving = extreme && of(extreme->getLHS()).stride == 0 ? 1 : 0;
    const llvm::Value* operand = instruction.getOperand(moving);
    const std::int64_t stride = of(operand).stride;
    const auto span = static_cast<std::uint64_t>(std::abs(stride)) * (width_ - 1);
    if (!operand->getType()->isIntegerTy() ||
        !llvm::isUIntN(operand->getType()->getIntegerBitWidth() - 1, span))
        return {};
    if (instruction.getNumOperands() > 1 && !of(instruction.getOperand(1 - moving)).uniform()) return {};
    if (extreme) return Linearity{stride, Guard::unclamped, extreme->isSigned(), moving};

    const auto unwrapped = [&](std::int64_t result, bool is_signed) {
        return Linearity{result, never_wraps(operand, is_signed) ? Guard::none : Guard::no_wrap, is_signed};
    };
    const llvm::ConstantInt* constant = constant_on_right(instruction);
    const auto divided = [&](bool keeps_remainder, bool is_signed,
                             std::uint64_t power) -> std::optional<Linearity> {
        if (power && range(operand).getUnsignedMax().ult(power))
            return Linearity{keeps_remainder ? stride : 0};
        if (stride < 0 || (constant && (power ? power : constant->getZExtValue()) <= span)) return {};
        return Linearity{keeps_remainder ? stride : 0, Guard::one_quotient, is_signed, 0, power};
    };
    switch (const unsigned opcode = instruction.getOpcode()) {
    case Instruction::ZExt:
    case Instruction::SExt: return unwrapped(stride, opcode == Instruction::SExt);
    case Instruction::UDiv:
    case Instruction::SDiv: return divided(false, opcode == Instruction::SDiv, 0);
    case Instruction::URem:
    case Instruction::SRem: return divided(true, opcode == Instruction::SRem, 0);
    case Instruction::LShr:
    case Instruction::AShr: {
        if (!constant || constant->uge(std::min(63U, constant->getBitWidth()))) return {};
        const std::int64_t power = std::int64_t{1} << constant->getZExtValue();
        return stride % power == 0 ? unwrapped(stride / power, opcode == Instruction::AShr)
                                   : divided(false, false, power);
    }
    case Instruction::Xor: {
        // LLVM writes `255 - i` this way.
        std::optional<Linearity> mirrored = constant && constant->getValue().isMask()
                                                ? divided(true, false, constant->getZExtValue() + 1)
                                                : std::nullopt;
        if (mirrored) mirrored->stride = -stride;
        return mirrored;
    }
    case Instruction::And:
        if (!constant || constant->isMinusOne()) return {};
        if (constant->getValue().isMask()) return divided(true, false, constant->getZExtValue() + 1);
        if (constant->getValue().isShiftedMask())
            return divided(false, false, std::uint64_t{1} << constant->getValue().countr_zero());
        return {};
    default: return {};
    }
}

} // namespace lathe::detail
