// Accesses whose lanes keep a fixed pattern within a short stretch of memory. One load and a shuffle then do
// a gather's work.
//
//     keys[t ^ 2]     ->     base + {2, 3, 0, 1, 6, 7, 4, 5, ...}     if base is a multiple of the width
//     a[t - t % 4]    ->     base + {0, 0, 0, 0, 4, 4, 4, 4, ...}
//
// An integer is followed back to linear values, as a scalar plus a constant for each lane. Work on its bits
// keeps that form while the scalar has zeros wherever the constants have ones, which a guard tests.
#include "targets/cpu/widener.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/VectorUtils.h>

namespace lathe::detail {

using llvm::Instruction;
using llvm::Value;

namespace {

/// Small enough that no sum or product of them overflows.
constexpr std::int64_t largest_offset = 1 << 20;

} // namespace

/// The least of `offsets` is 0.
struct Widener::Pattern {
    Value* base;
    std::vector<std::int64_t> offsets;
    Value* guard = nullptr;

    [[nodiscard]] std::int64_t span() const { return *llvm::max_element(offsets); }

    /// Moves the least offset into the base. Nothing if the rest are far apart.
    static std::optional<Pattern> settled(VectorBuilder& b, Pattern pattern) {
        const std::int64_t least = *llvm::min_element(pattern.offsets);
        for (std::int64_t& offset : pattern.offsets) offset -= least;
        llvm::Type* type = pattern.base->getType();
        if (pattern.span() > largest_offset || !llvm::isIntN(type->getIntegerBitWidth(), pattern.span()))
            return {};
        Value* shift = llvm::ConstantInt::getSigned(b.getInt64Ty(), least);
        pattern.base = b.CreateAdd(pattern.base, b.CreateTrunc(shift, type));
        return pattern;
    }

    static std::optional<Pattern> scaled(VectorBuilder& b, std::optional<Pattern> pattern,
                                         std::int64_t factor) {
        if (!pattern || factor > largest_offset || factor < -largest_offset) return {};
        llvm::Type* type = pattern->base->getType();
        pattern->base = b.CreateMul(pattern->base, b.CreateTrunc(b.getInt64(factor), type));
        for (std::int64_t& offset : pattern->offsets) offset *= factor;
        return settled(b, *pattern);
    }

    static std::optional<Pattern> sum(VectorBuilder& b, std::optional<Pattern> first,
                                      const std::optional<Pattern>& second) {
        if (!first || !second) return {};
        first->base = b.CreateAdd(first->base, second->base);
        first->guard = b.both(first->guard, second->guard);
        for (const auto& [offset, other] : llvm::zip(first->offsets, second->offsets)) offset += other;
        return settled(b, *first);
    }

    /// For `and`, `or`, `xor` and `lshr`.
    static std::optional<Pattern> on_bits(VectorBuilder& b, Pattern pattern, Instruction::BinaryOps opcode,
                                          llvm::ConstantInt& constant) {
        const auto low = static_cast<std::int64_t>(llvm::NextPowerOf2(pattern.span()) - 1);
        const std::int64_t operand = constant.getSExtValue();
        pattern.guard = b.both(pattern.guard, b.CreateIsNull(b.CreateAnd(pattern.base, low)));
        pattern.base = b.CreateBinOp(opcode, pattern.base, &constant);
        if (opcode != Instruction::LShr)
            pattern.base = b.CreateAnd(pattern.base, llvm::ConstantInt::getSigned(constant.getType(), ~low));
        for (std::int64_t& offset : pattern.offsets) {
            if (opcode == Instruction::LShr) offset >>= operand & 63;
            if (opcode == Instruction::And) offset &= operand;
            if (opcode == Instruction::Or) offset |= operand & low;
            if (opcode == Instruction::Xor) offset ^= operand & low;
        }
        return settled(b, pattern);
    }

    static std::optional<Pattern> converted(VectorBuilder& b, Pattern pattern, const llvm::CastInst& cast) {
        if (!llvm::isa<llvm::TruncInst>(cast)) {
            Value* last = b.CreateAdd(pattern.base, llvm::ConstantInt::get(cast.getSrcTy(), pattern.span()));
            const auto rises =
                llvm::isa<llvm::SExtInst>(cast) ? llvm::CmpInst::ICMP_SLE : llvm::CmpInst::ICMP_ULE;
            pattern.guard = b.both(pattern.guard, b.CreateICmp(rises, pattern.base, last));
        }
        pattern.base = b.CreateCast(cast.getOpcode(), pattern.base, cast.getType());
        return settled(b, pattern);
    }
};

std::optional<Widener::Pattern> Widener::pattern_of(Value* value, int depth) {
    constexpr int deepest = 8;
    const unsigned bits = value->getType()->isIntegerTy() ? value->getType()->getIntegerBitWidth() : 0;
    if ((bits != 32 && bits != 64) || depth > deepest) return {};
    if (const LaneShape shape = shapes_.of(value); shape.linear) {
        Pattern steps{scalar(value), {}, lanes(value).guard};
        for (unsigned lane = 0; lane < b_.width; ++lane) steps.offsets.push_back(shape.stride * lane);
        return Pattern::settled(b_, steps);
    }
    auto* instruction = llvm::cast<Instruction>(value);
    if (!llvm::isa<llvm::BinaryOperator, llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(instruction))
        return {};
    const std::optional<Pattern> first = pattern_of(instruction->getOperand(0), depth + 1);
    if (!first) return {};
    if (auto* cast = llvm::dyn_cast<llvm::CastInst>(instruction))
        return Pattern::converted(b_, *first, *cast);

    const auto opcode = is_disjoint_or(*instruction)
                            ? Instruction::Add
                            : llvm::cast<llvm::BinaryOperator>(instruction)->getOpcode();
    if (opcode == Instruction::Add || opcode == Instruction::Sub) {
        const std::optional<Pattern> second = pattern_of(instruction->getOperand(1), depth + 1);
        return Pattern::sum(b_, first, Pattern::scaled(b_, second, opcode == Instruction::Add ? 1 : -1));
    }
    auto* constant = llvm::dyn_cast<llvm::ConstantInt>(instruction->getOperand(1));
    if (!constant) return {};
    if (opcode == Instruction::Mul) return Pattern::scaled(b_, first, constant->getSExtValue());
    if (opcode == Instruction::Shl)
        return Pattern::scaled(b_, first, std::int64_t{1} << constant->getLimitedValue(62));
    if (instruction->isBitwiseLogicOp() || opcode == Instruction::LShr)
        return Pattern::on_bits(b_, *first, opcode, *constant);
    return {};
}

Value* Widener::in_pattern(llvm::LoadInst& load, llvm::function_ref<Value*()> gather) {
    const auto size = static_cast<std::int64_t>(load.getDataLayout().getTypeStoreSize(load.getType()));
    llvm::SmallMapVector<Value*, llvm::APInt, 4> terms;
    llvm::APInt constant(64, 0);
    Value* root = load.getPointerOperand();
    while (!shapes_.of(root).uniform()) {
        auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(root);
        if (!step || !step->collectOffset(step->getDataLayout(), 64, terms, constant)) return gather();
        root = step->getPointerOperand();
    }
    std::optional<Pattern> bytes = Pattern{b_.getInt(constant), std::vector<std::int64_t>(b_.width)};
    for (const auto& [term, scale] : terms) {
        if (!term->getType()->isIntegerTy(64)) return gather();
        bytes = Pattern::sum(b_, bytes, Pattern::scaled(b_, pattern_of(term), scale.getSExtValue()));
    }
    const auto is_whole = [&](std::int64_t offset) { return offset % size == 0; };
    if (!bytes || !load.isSimple() || bytes->span() >= 2 * size * b_.width ||
        !llvm::all_of(bytes->offsets, is_whole))
        return gather();

    llvm::SmallVector<int> sources;
    for (const std::int64_t offset : bytes->offsets) sources.push_back(static_cast<int>(offset / size));
    const auto length = static_cast<unsigned>(bytes->span() / size + 1);
    const auto shuffled = [&] {
        Value* start = b_.CreatePtrAdd(scalar(root), bytes->base);
        Value* stretch =
            b_.CreateAlignedLoad(llvm::FixedVectorType::get(load.getType(), length), start, llvm::Align(1));
        return b_.CreateShuffleVector(stretch, sources);
    };
    return b_.either(b_.both(b_.all(mask_), bytes->guard), shuffled, gather);
}

} // namespace lathe::detail
