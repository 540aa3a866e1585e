// Loads by which each work-item walks along a row of its own. One read of each row, turned on its side,
// serves several trips of the loop, where each would otherwise be a gather.
#include "targets/cpu/widener.hpp"

#include "compile/narrow_indices.hpp"
#include "targets/cpu/loops.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>

namespace lathe::detail {
namespace {

using llvm::Value;

/// What each trip seems to add to a value. A wrong answer costs only time.
std::optional<std::int64_t> step_of(Value* value, const llvm::Loop& loop, int depth = 0) {
    using namespace llvm::PatternMatch;
    if (loop.isLoopInvariant(value)) return 0;
    if (depth > 8) return {};
    const auto sum = [&](Value* a, Value* b, std::int64_t scale) -> std::optional<std::int64_t> {
        const auto first = step_of(a, loop, depth + 1), second = step_of(b, loop, depth + 1);
        if (first && second) return *first + *second * scale;
        return {};
    };
    auto* instruction = llvm::cast<llvm::Instruction>(value);
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(value); phi && phi->getParent() == loop.getHeader())
        return match(phi->getIncomingValueForBlock(loop.getLoopLatch()), m_Add(m_Specific(phi), m_One()))
                   ? std::optional<std::int64_t>{1}
                   : std::nullopt;
    if (llvm::isa<llvm::CastInst>(value)) return step_of(instruction->getOperand(0), loop, depth + 1);
    if (instruction->getOpcode() == llvm::Instruction::Add)
        return sum(instruction->getOperand(0), instruction->getOperand(1), 1);
    if (auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(value);
        address && address->getNumIndices() == 1)
        return sum(address->getOperand(0), address->getOperand(1),
                   static_cast<std::int64_t>(
                       address->getDataLayout().getTypeAllocSize(address->getSourceElementType())));
    return {};
}

/// Each round interleaves the first half of the rows with the second.
void transpose(VectorBuilder& b, llvm::SmallVector<Value*>& rows) {
    const auto side = static_cast<unsigned>(rows.size());
    const llvm::SmallVector<int, 16> zip = llvm::createInterleaveMask(side, 2);
    for (unsigned round = 1; round < side; round *= 2) {
        llvm::SmallVector<Value*> next;
        for (unsigned row = 0; row < side / 2; ++row)
            for (const unsigned from : {0U, side})
                next.push_back(b.CreateShuffleVector(rows[row], rows[row + side / 2],
                                                     llvm::ArrayRef(zip).slice(from, side)));
        rows = std::move(next);
    }
}

} // namespace

Value* Widener::along_rows(llvm::LoadInst& load) {
    Value* pointer = load.getPointerOperand();
    llvm::Type* type = load.getType();
    const llvm::Loop* loop = shapes_.schedule().loops().getLoopFor(load.getParent());
    auto* span = llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(pointer));
    const auto size = static_cast<unsigned>(load.getDataLayout().getTypeStoreSize(type));
    const unsigned side = std::min({b_.width, host_.vector_bits / 8 / size, 16U});
    constexpr int most_tiles = 4;
    if (!loop || !span || !span->hasNoAliasAttr() || !span->onlyReadsMemory() || !load.isSimple() ||
        side < 4 || !has_small_indices(entry_, span, size) || step_of(pointer, *loop) != size ||
        tiles_ == most_tiles)
        return nullptr;
    const int owner = entry_.arguments.rows[span->getArgNo()].slot.owner;
    const Parameter& parameter = entry_.kernel.signature.parameters[owner];
    const Addresses where = addresses(pointer, 0);
    if (parameter.type.size != size || where.scale != size || parameter.rank == 0 ||
        entry_.variant.layout_of(owner).is_strided)
        return nullptr;
    ++tiles_;

    llvm::Type* word = b_.getInt32Ty();
    Value* skipped = b_.CreateTrunc(b_.CreatePtrDiff(type, where.base, scalar(span)), word);
    Value* places =
        b_.CreateFreeze(b_.CreateAdd(b_.CreateTrunc(where.index, b_.wide(word)), b_.splat(skipped)));
    // Row n of the tile has the elements at `starts` + n. No place is within reach of a start of `none`.
    llvm::Constant* none = llvm::ConstantInt::getSigned(b_.wide(word), -std::int64_t{side});
    llvm::AllocaInst* starts = b_.variable(b_.wide(word));
    llvm::IRBuilder<>(starts->getNextNode()).CreateStore(none, starts);
    llvm::AllocaInst* tile = b_.variable(llvm::ArrayType::get(b_.wide(type), side));
    const auto row_of_tile = [&](Value* row) { return b_.CreateGEP(b_.wide(type), tile, row); };

    const auto refill = [&] {
        Value* from = b_.blend(mask_, places, llvm::Constant::getNullValue(b_.wide(word)));
        b_.CreateAlignedStore(from, b_.temporary(0), llvm::Align(64));
        for (unsigned first = 0; first < b_.width; first += side) {
            llvm::SmallVector<Value*> rows;
            for (unsigned lane = first; lane < first + side; ++lane) {
                Value* start = b_.CreateLoad(word, b_.CreateConstGEP1_32(word, b_.temporary(0), lane));
                Value* row = b_.CreateGEP(type, scalar(span), start);
                rows.push_back(
                    b_.CreateAlignedLoad(llvm::FixedVectorType::get(type, side), row, llvm::Align(1)));
                // There are more rows than the processor's own prefetcher follows.
                prefetch(b_, row, 192);
            }
            transpose(b_, rows);
            for (unsigned row = 0; row < side; ++row)
                b_.CreateStore(rows[row], b_.CreateConstGEP1_32(type, row_of_tile(b_.getInt32(row)), first));
        }
        b_.CreateStore(b_.blend(mask_, places, none), starts);
        return b_.CreateLoad(b_.wide(type), tile);
    };
    Value* distances = b_.CreateSub(places, b_.CreateLoad(b_.wide(word), starts));
    Value* distance = b_.CreateExtractElement(distances, b_.first_lane(mask_));
    Value* apart = b_.any(b_.where(mask_, b_.CreateICmpNE(distances, b_.splat(distance))));
    return b_.either(b_.CreateAnd(b_.CreateNot(apart), b_.CreateICmpULT(distance, b_.getInt32(side))),
                     [&] { return b_.CreateLoad(b_.wide(type), row_of_tile(distance)); }, [&] {
        Value* count = b_.getInt32(1);
        for (int d = 0; d < parameter.rank; ++d)
            count = b_.CreateMul(
                count, b_.CreateTrunc(scalar(entry_.argument({Slot::Role::extent, owner, d})), word));
        Value* past_end = b_.CreateICmpSGT(places, b_.splat(b_.CreateSub(count, b_.getInt32(side))));
        return b_.either(b_.CreateNot(b_.any(b_.where(mask_, past_end))), refill,
                         [&] { return scattered(load, pointer, 0, nullptr); });
    });
}

} // namespace lathe::detail
