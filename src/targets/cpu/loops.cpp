// Looks at the addresses in innermost loops.
#include "targets/cpu/loops.hpp"

#include "compile/evolution.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

namespace lathe::detail {
namespace {

using llvm::Value;
using ValueSet = llvm::SetVector<Value*>;

ValueSet with_all_users(ValueSet values) {
    for (std::size_t i = 0; i < values.size(); ++i) values.insert_range(values[i]->users());
    return values;
}

/// The address and the type of a load of a vector from global memory.
std::pair<Value*, llvm::Type*> vector_load(llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    const bool loads = llvm::isa<llvm::LoadInst>(instruction) ||
                       (call && call->getIntrinsicID() == llvm::Intrinsic::masked_load);
    if (!loads || !instruction.getType()->isVectorTy() ||
        instruction.getOperand(0)->getType()->getPointerAddressSpace() != global_space)
        return {};
    return {instruction.getOperand(0), instruction.getType()};
}

} // namespace

bool chases_indices(llvm::Function& function) {
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    if (loops.empty()) return false;
    ValueSet seeds;
    seeds.insert_range(builtin_calls(function, Builtin::hardware_local_id));
    ValueSet loaded;
    for (Value* value : with_all_users(seeds))
        if (llvm::isa<llvm::LoadInst>(value)) loaded.insert(value);
    const ValueSet scattered = with_all_users(loaded);

    std::size_t gathers = 0;
    std::size_t instructions = 0;
    for (llvm::BasicBlock& block : function) {
        if (!loops.getLoopFor(&block)) continue;
        for (llvm::Instruction& instruction : block) {
            constexpr std::size_t library_call = 40;
            instructions += builtin_of(&instruction) == Builtin::math ? library_call : 1;
            gathers +=
                llvm::isa<llvm::LoadInst>(instruction) && scattered.contains(instruction.getOperand(0));
        }
    }
    constexpr std::size_t gather_cost = 8;
    return gathers * gather_cost >= instructions;
}

void prefetch(llvm::IRBuilderBase& b, Value* pointer, std::uint64_t bytes) {
    constexpr unsigned for_reading = 0, keep_close = 3, is_data = 1;
    b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::prefetch,
                      {b.CreatePtrAdd(pointer, b.getInt64(bytes)), b.getInt32(for_reading),
                       b.getInt32(keep_close), b.getInt32(is_data)});
}

void prefetch_strides(llvm::Function& function) {
    constexpr int trips_ahead = 8;
    constexpr std::uint64_t line = 64;
    constexpr std::size_t most_streams = 4;
    Evolution analyses(function);
    llvm::ScalarEvolution& evolution = analyses.evolution;
    llvm::SCEVExpander expander(evolution, "ahead");
    for (llvm::Loop* loop : analyses.loops.getLoopsInPreorder()) {
        // The outer loops are over groups and chunks, whose addresses are consecutive.
        if (loop->isOutermost() || !loop->getLoopPredecessor()) continue;
        const unsigned most_trips = evolution.getSmallConstantMaxTripCount(loop);
        if (most_trips != 0 && most_trips <= trips_ahead) continue;
        std::size_t streams = 0;
        for (llvm::BasicBlock* block : loop->blocks())
            for (llvm::Instruction& instruction : *block) {
                const auto [pointer, type] = vector_load(instruction);
                const auto* moving = pointer && analyses.loops.getLoopFor(block) == loop
                                         ? llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution.getSCEV(pointer))
                                         : nullptr;
                if (!moving || moving->getLoop() != loop || !moving->isAffine()) continue;
                const llvm::SCEV* step = moving->getStepRecurrence(evolution);
                const std::uint64_t bytes = function.getDataLayout().getTypeStoreSize(type);
                const bool is_consecutive = evolution.getUnsignedRangeMax(step).ule(bytes);
                const bool is_masked = llvm::isa<llvm::IntrinsicInst>(instruction);
                if (is_consecutive && !is_masked) continue;
                if (!expander.isSafeToExpand(step) || ++streams > most_streams) continue;
                Value* ahead = expander.expandCodeFor(
                    evolution.getMulExpr(step, evolution.getConstant(step->getType(), trips_ahead)), nullptr,
                    &instruction);
                llvm::IRBuilder<> b(&instruction);
                for (std::uint64_t at = 0; at < bytes; at += line)
                    prefetch(b, b.CreatePtrAdd(pointer, ahead), at);
            }
    }
}

} // namespace lathe::detail
