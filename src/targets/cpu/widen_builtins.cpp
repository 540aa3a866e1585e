// Widens checks, barriers, the primitives of subgroups and math.
#include "sanitizer/watched.hpp"
#include "targets/cpu/vector_math.hpp"
#include "targets/cpu/widener.hpp"

#include <llvm/ADT/SmallVectorExtras.h>

namespace lathe::detail {

using llvm::Value;

/// `ok` is a vector or a scalar. The index and the extent are the kernel's own values.
void Widener::require(Value* site, Value* ok, Value* index, Value* extent) {
    const bool varies = ok->getType()->isVectorTy();
    Value* failing = varies ? b_.where(mask_, b_.CreateNot(ok)) : mask_;
    llvm::BasicBlock* failed = b_.new_block("failed");
    b_.leave_unless(varies ? b_.CreateNot(b_.any(failing)) : ok, failed);
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    b_.SetInsertPoint(failed);
    Value* lane = b_.first_lane(failing);
    const auto in_lane = [&](Value* v) {
        return shapes_.of(v).uniform() ? scalar(v) : b_.CreateExtractElement(vector(v), lane);
    };
    Value* bad_index = in_lane(index);
    faults_.fail(site, lane, bad_index, in_lane(extent));
}

void Widener::check_index(llvm::CallInst& call) {
    Value* site = call.getArgOperand(0);
    Value* index = call.getArgOperand(1);
    Value* extent = call.getArgOperand(2);
    const auto every_lane = [&]() -> Value* {
        Value* indices = vector(index);
        require(site, b_.CreateICmpULT(indices, vector(extent)), index, extent);
        return nullptr;
    };
    const LaneShape shape = shapes_.of(index);
    // If the first and last lanes are in bounds, so are those between.
    const auto outer_lanes = [&]() -> Value* {
        const auto inside = [&](Value* lane) {
            return b_.CreateICmpULT(
                b_.CreateAdd(scalar(index), b_.CreateMul(lane, b_.getInt64(shape.stride))), scalar(extent));
        };
        Value* ok = inside(b_.first_lane(mask_));
        ok = b_.CreateAnd(ok, inside(b_.last_lane(mask_)));
        faults_.require_linear(ok, site, b_.bits(mask_), scalar(index), shape.stride, scalar(extent));
        return nullptr;
    };
    if (!shape.linear || !shapes_.of(extent).uniform()) {
        every_lane();
        return;
    }
    // Nearly always the whole chunk is in bounds, idle lanes and all, which one comparison shows.
    const auto span = static_cast<std::uint64_t>(std::abs(shape.stride)) * (b_.width - 1);
    Value* limit =
        span == 0 ? scalar(extent)
                  : b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, scalar(extent), b_.getInt64(span));
    Value* inside = b_.CreateICmpULT(shape.stride < 0 ? last_of(index) : scalar(index), limit);
    if (Value* guard = lanes(index).guard)
        b_.either(b_.both(guard, inside), [] { return nullptr; }, every_lane);
    else if (span == 0 || mask_ == b_.all_lanes())
        faults_.require_linear(inside, site, b_.bits(mask_), scalar(index), shape.stride, scalar(extent));
    else
        b_.either(inside, [] { return nullptr; }, outer_lanes);
}

Lanes Widener::shuffle(llvm::CallInst& call) {
    Value* value = call.getArgOperand(0);
    Value* source = call.getArgOperand(1);
    if (shapes_.of(value).uniform()) return {scalar(value)};
    Value* values = b_.CreateFreeze(vector(value));
    if (shapes_.of(source).uniform()) return {b_.CreateExtractElement(values, scalar(source))};
    Value* sources = vector(source);
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(sources))
        return {.vector = b_.CreateShuffleVector(values, values, b_.CreateAnd(constant, b_.width - 1))};
    if (!b_.permutes_words())
        return {.vector = b_.for_each_lane(mask_, sources, [&](llvm::ArrayRef<Value*> lane) {
            return b_.CreateExtractElement(values, lane[0]);
        })};
    return {.vector = b_.permute_words(values, sources)};
}

Value* Widener::watch(llvm::CallInst& call) {
    Value* item = call.getArgOperand(1);
    Value* address = call.getArgOperand(3);
    const LaneShape shape = shapes_.of(address);
    // Under a test of an id, the optimiser may have made the id wrong in the lanes that are idle.
    Value* first_item = nullptr;
    if (shapes_.of(item).linear && shapes_.of(item).stride == 1) {
        first_item = scalar(item);
    } else {
        Value* lane = b_.first_lane(mask_);
        first_item = b_.CreateSub(b_.CreateExtractElement(vector(item), lane), lane);
    }
    const auto tell = [&](Value* first, Value* addresses) {
        Value* const operands[] = {
            call.getArgOperand(0),
            b_.bits(mask_),
            b_.CreateZExt(b_.CreateNot(b_.any(b_.CreateXor(mask_, live_))), b_.getInt32Ty()),
            first_item,
            scalar(call.getArgOperand(2)),
            first,
            b_.getInt64(shape.stride),
            addresses};
        auto* type = llvm::FunctionType::get(
            b_.getInt8Ty(), llvm::map_to_vector(operands, [](Value* v) { return v->getType(); }), false);
        return b_.CreateIsNotNull(b_.CreateCall(
            type,
            b_.CreateIntToPtr(b_.getInt64(reinterpret_cast<std::uint64_t>(&sanitizer_watch)), b_.getPtrTy()),
            operands));
    };
    return b_.either(shape.linear ? lanes(address).guard : b_.getFalse(), [&] {
        return tell(scalar(address), llvm::ConstantPointerNull::get(b_.getPtrTy()));
    }, [&] {
        b_.CreateAlignedStore(vector(address), b_.temporary(0), llvm::Align(64));
        return tell(b_.getInt64(0), b_.temporary(0));
    });
}

Lanes Widener::builtin(llvm::CallInst& call, Builtin which) {
    Value* zero = b_.getInt64(0);
    switch (which) {
    case Builtin::check: {
        Value* ok = call.getArgOperand(1);
        require(call.getArgOperand(0), shapes_.of(ok).uniform() ? scalar(ok) : vector(ok), zero, zero);
        return {};
    }
    case Builtin::check_index: check_index(call); return {};
    case Builtin::barrier:
        if (mask_ != live_)
            require(call.getArgOperand(0), b_.CreateNot(b_.any(b_.CreateXor(mask_, live_))), zero, zero);
        return {on_scalars(call)};
    case Builtin::subgroup_barrier: return {};
    case Builtin::lane_id: return {b_.getInt32(0)};
    case Builtin::ballot: return {b_.bits(b_.where(mask_, vector(call.getArgOperand(0))))};
    case Builtin::watch: return {watch(call)};
    case Builtin::shuffle: return shuffle(call);
    case Builtin::math: {
        // A uniform call takes the same path, in one lane, so that it gives the same bits.
        const bool uniform = shapes_.of(&call).uniform();
        llvm::SmallVector<Value*> operands;
        for (Value* operand : call.args()) operands.push_back(vector(operand));
        Value* mask = uniform ? b_.CreateIsNull(b_.steps(b_.getInt32Ty(), 1)) : mask_;
        Value* result = vector_math(b_, math_name(call), operands, mask, call.hasApproxFunc());
        return uniform ? Lanes{b_.CreateExtractElement(result, zero)} : Lanes{.vector = result};
    }
    default: return {on_scalars(call)};
    }
}

} // namespace lathe::detail
