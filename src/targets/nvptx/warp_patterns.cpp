// Chooses `redux`, and the forms of `shfl` that compute their own source lane.
//
// A shuffle's source is often a function of the lane alone, however it was written. So it is evaluated for
// each of the 32 lanes, and the table is compared with those of `shfl.bfly`, `shfl.up` and `shfl.down`.
#include "targets/nvptx/lower.hpp"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;
using Sources = std::array<int, warp_size>;

/// The values that one lane computes from its number and constants.
class LaneValues {
public:
    explicit LaneValues(int lane) : lane_{lane} {}

    /// Null if the value depends on anything else.
    llvm::Constant* of(Value* value, int depth = 0) {
        constexpr int deepest = 16;
        if (auto* constant = llvm::dyn_cast<llvm::Constant>(value)) return constant;
        if (builtin_of(value) == Builtin::lane_id) return llvm::ConstantInt::get(value->getType(), lane_);
        if (const auto found = known_.find(value); found != known_.end()) return found->second;
        auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
        if (!instruction || depth == deepest || llvm::isa<llvm::PHINode>(value) ||
            instruction->mayReadOrWriteMemory())
            return nullptr;
        llvm::SmallVector<llvm::Constant*, 4> operands;
        for (Value* operand : instruction->operand_values())
            if (!operands.emplace_back(of(operand, depth + 1))) return nullptr;
        return known_[value] =
                   llvm::ConstantFoldInstOperands(instruction, operands, instruction->getDataLayout());
    }

private:
    int lane_;
    llvm::SmallDenseMap<Value*, llvm::Constant*, 16> known_;
};

std::optional<Sources> evaluate(Value* source) {
    Sources sources{};
    for (int lane = 0; lane < warp_size; ++lane) {
        const auto* number = llvm::dyn_cast_or_null<llvm::ConstantInt>(LaneValues(lane).of(source));
        if (!number) return {};
        sources[lane] = static_cast<int>(number->getZExtValue());
    }
    return sources;
}

/// A form of `shfl`. A lane whose source is outside the warp keeps its own value.
struct Form {
    Intrinsic::ID intrinsic;
    int bound; ///< The first or last lane that can be a source.
    int (*source)(int lane, int distance);

    [[nodiscard]] bool gives(const Sources& sources, int distance) const {
        return llvm::all_of(llvm::seq(warp_size), [&](int lane) {
            const int wanted = source(lane, distance);
            return sources[lane] == (wanted >= 0 && wanted < warp_size ? wanted : lane);
        });
    }
};

constexpr Form forms[] = {
    {Intrinsic::nvvm_shfl_sync_bfly_i32, warp_size - 1,
     [](int lane, int distance) { return lane ^ distance; }},
    {Intrinsic::nvvm_shfl_sync_up_i32, 0, [](int lane, int distance) { return lane - distance; }},
    {Intrinsic::nvvm_shfl_sync_down_i32, warp_size - 1,
     [](int lane, int distance) { return lane + distance; }}};

/// Null if no form fits.
Value* patterned_shuffle(llvm::IRBuilderBase& b, llvm::CallInst& call) {
    const std::optional<Sources> sources = evaluate(call.getArgOperand(1));
    if (!sources) return nullptr;
    for (const Form& form : forms)
        for (int distance = 0; distance < warp_size; ++distance)
            if (form.gives(*sources, distance))
                return b.CreateIntrinsic(form.intrinsic, {b.getInt32(whole_warp), call.getArgOperand(0),
                                                          b.getInt32(distance), b.getInt32(form.bound)});
    return nullptr;
}

} // namespace

void lower_warp_patterns(Entry& entry) {
    lower_builtin(*entry.function, Builtin::reduce, [](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        // In the order of `Reduction`.
        constexpr Intrinsic::ID reductions[] = {
            Intrinsic::nvvm_redux_sync_add, Intrinsic::nvvm_redux_sync_min, Intrinsic::nvvm_redux_sync_max,
            Intrinsic::nvvm_redux_sync_umin, Intrinsic::nvvm_redux_sync_umax};
        return b.CreateIntrinsic(reductions[constant_operand(call, 1)],
                                 {call.getArgOperand(0), b.getInt32(whole_warp)});
    });
    lower_builtin(*entry.function, Builtin::shuffle,
                  [](llvm::IRBuilderBase& b, llvm::CallInst& call) -> Value* {
        if (Value* result = patterned_shuffle(b, call)) return result;
        return b.Insert(call.clone());
    });
}

} // namespace lathe::detail::nvptx
