// Finds the code that every lane of a subgroup reaches.
//
// Shuffles and reductions ask `ballot(true)` which lanes are present, and keep a slow path for absent ones. A
// lane is absent if the group's size leaves the last subgroup partial, or if the lane has taken another way
// at a branch, say to return. So in whole subgroups the answer is a constant, except in the blocks between a
// branch on which lanes may disagree and the point where its ways meet again:
//
//     row = global_id() / 32              the same in all 32 lanes
//     if (row >= rows) return             so they stay or leave together
//     for (k = lane; k < n; k += 32)      lanes may be absent inside
//         ...
//     ballot(true)                        0xFFFFFFFF
//
// A lane that has failed a check is not counted as absent: after a failure, results may be anything.
#include "compile/subgroups.hpp"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/KnownBits.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

/// How far the lanes of one subgroup may differ in a value.
enum class Spread : std::uint8_t {
    none,
    low_bits, ///< In the bits that number a lane, as an id does.
    any,
};

/// It starts from no difference anywhere, and widens that until nothing changes.
class Divergence {
public:
    Divergence(const Entry& entry, unsigned lanes)
        : entry_{entry}, lane_bits_{llvm::Log2_32(lanes)},
          whole_rows_{entry.variant.group_size[0] % lanes == 0}, meetings_{*entry.function} {
        for (const Instruction& instruction : llvm::instructions(*entry.function)) update(instruction);
        while (!pending_.empty()) update(*pending_.pop_back_val());
    }

    [[nodiscard]] bool may_lack_lanes(const BasicBlock* block) const { return partial_.contains(block); }

private:
    [[nodiscard]] Spread of(const Value* value) const { return spreads_.lookup(value); }

    void update(const Instruction& instruction) {
        const Spread spread = compute(instruction);
        if (spread <= of(&instruction)) return;
        spreads_[&instruction] = spread;
        for (const llvm::User* user : instruction.users()) pending_.push_back(llvm::cast<Instruction>(user));
        if (instruction.isTerminator()) part_ways(instruction.getParent());
    }

    /// Marks the blocks from a branch to where its ways meet, which is nowhere if one of them returns first.
    void part_ways(const BasicBlock* branching) {
        const llvm::DomTreeNode* node = meetings_.getNode(branching);
        const BasicBlock* meeting = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
        llvm::SmallPtrSet<const BasicBlock*, 16> seen;
        llvm::SmallVector<const BasicBlock*> next(llvm::successors(branching));
        while (!next.empty()) {
            const BasicBlock* block = next.pop_back_val();
            if (!seen.insert(block).second) continue;
            if (block == meeting) {
                for (const llvm::PHINode& phi : block->phis()) pending_.push_back(&phi);
                meeting_points_.insert(block);
                continue;
            }
            if (partial_.insert(block).second) llvm::append_range(pending_, llvm::make_pointer_range(*block));
            llvm::append_range(next, llvm::successors(block));
        }
    }

    [[nodiscard]] Spread compute(const Instruction& instruction) const {
        // Lanes may leave a loop at different rounds, and so take different values of anything out of it.
        if (may_lack_lanes(instruction.getParent())) return Spread::any;
        if (llvm::isa<llvm::PHINode>(instruction) && meeting_points_.contains(instruction.getParent()))
            return Spread::any;
        if (const std::optional<Spread> own = regardless_of_operands(instruction)) return *own;
        if (llvm::all_of(instruction.operand_values(), [&](const Value* v) { return of(v) == Spread::none; }))
            return Spread::none;
        return from_ids(instruction);
    }

    [[nodiscard]] std::optional<Spread> regardless_of_operands(const Instruction& instruction) const {
        if (instruction.isAtomic() || llvm::isa<llvm::AllocaInst>(instruction)) return Spread::any;
        const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        if (!call) return {};
        const std::optional<Builtin> builtin = builtin_of(call);
        if (builtin == Builtin::ballot || builtin == Builtin::reduce) return Spread::none;
        if (builtin == Builtin::lane_id) return Spread::low_bits;
        if (builtin == Builtin::shuffle)
            return of(call->getArgOperand(1)) == Spread::none ? Spread::none : Spread::any;
        if (builtin == Builtin::hardware_local_id) {
            if (!whole_rows_) return Spread::any;
            return constant_operand(*call) == 0 ? Spread::low_bits : Spread::none;
        }
        const llvm::Function* callee = call->getCalledFunction();
        if (!callee || callee->isTargetIntrinsic() || !call->doesNotAccessMemory()) return Spread::any;
        return {};
    }

    /// Follows an id through the sums that make it, to the division that leaves a subgroup's number.
    [[nodiscard]] Spread from_ids(const Instruction& instruction) const {
        if (!instruction.getType()->isIntegerTy() ||
            instruction.getType()->getIntegerBitWidth() <= lane_bits_)
            return Spread::any;
        const auto is_id = [&](unsigned operand) {
            return of(instruction.getOperand(operand)) == Spread::low_bits;
        };
        const auto known = [&](unsigned operand) {
            return llvm::computeKnownBits(instruction.getOperand(operand), entry_.module->getDataLayout());
        };
        const auto is_whole_subgroups = [&](unsigned operand) {
            return of(instruction.getOperand(operand)) == Spread::none &&
                   known(operand).countMinTrailingZeros() >= lane_bits_;
        };
        switch (instruction.getOpcode()) {
        case Instruction::ZExt:
        case Instruction::SExt:
        case Instruction::Trunc: return of(instruction.getOperand(0));
        case Instruction::Add:
            return (is_id(0) && is_whole_subgroups(1)) || (is_id(1) && is_whole_subgroups(0))
                       ? Spread::low_bits
                       : Spread::any;
        case Instruction::LShr:
        case Instruction::AShr:
            return is_id(0) && of(instruction.getOperand(1)) == Spread::none &&
                           known(1).getMinValue().uge(lane_bits_)
                       ? Spread::none
                       : Spread::any;
        case Instruction::UDiv: return is_id(0) && is_whole_subgroups(1) ? Spread::none : Spread::any;
        // A negative id would round up, and so part from the one below it.
        case Instruction::SDiv:
            return is_id(0) && is_whole_subgroups(1) && known(0).isNonNegative() ? Spread::none : Spread::any;
        default: return Spread::any;
        }
    }

    const Entry& entry_;
    unsigned lane_bits_;
    bool whole_rows_; ///< No subgroup spans two rows of its group.
    llvm::PostDominatorTree meetings_;
    llvm::DenseMap<const Value*, Spread> spreads_;
    llvm::SmallPtrSet<const BasicBlock*, 16> partial_;
    llvm::SmallPtrSet<const BasicBlock*, 16> meeting_points_;
    llvm::SmallVector<const Instruction*> pending_;
};

/// Makes a shuffle from an absent lane give the caller's own value.
void keep_if_absent(llvm::CallInst& shuffle) {
    llvm::IRBuilder<> b(shuffle.getNextNode());
    Value* present = call_builtin(b, Builtin::ballot, b.getTrue());
    Value* bit = b.CreateShl(b.getInt64(1), b.CreateZExt(shuffle.getArgOperand(1), b.getInt64Ty()));
    Value* result =
        b.CreateSelect(b.CreateIsNull(b.CreateAnd(present, bit)), shuffle.getArgOperand(0), &shuffle);
    shuffle.replaceUsesWithIf(result, [&](const llvm::Use& use) { return use.getUser() != result; });
}

} // namespace

void settle_subgroups(Entry& entry, const SubgroupFacts& facts) {
    llvm::Function& function = *entry.function;
    lower_builtin(function, Builtin::has_reduce,
                  [&](llvm::IRBuilderBase& b, auto&) { return b.getInt1(facts.has_reduce); });

    const auto [x, y, z] = entry.variant.group_size;
    const auto lanes = static_cast<unsigned>(facts.size);
    llvm::SmallVector<llvm::CallInst*> roll_calls = builtin_calls(function, Builtin::ballot);
    llvm::erase_if(roll_calls, [&](const llvm::CallInst* call) {
        return call->getArgOperand(0) != llvm::ConstantInt::getTrue(*entry.context);
    });
    llvm::SmallVector<llvm::CallInst*> shuffles = builtin_calls(function, Builtin::shuffle);
    llvm::erase_if(shuffles,
                   [](const llvm::CallInst* call) { return !call->hasMetadata(any_lane_metadata); });
    if (roll_calls.empty() && shuffles.empty()) return;
    std::optional<Divergence> divergence;
    if (x != 0 && x * y * z % lanes == 0) divergence.emplace(entry, lanes);
    const auto may_lack_lanes = [&](const llvm::CallInst* call) {
        return !divergence || divergence->may_lack_lanes(call->getParent());
    };
    for (llvm::CallInst* call : shuffles)
        if (may_lack_lanes(call)) keep_if_absent(*call);
    for (llvm::CallInst* call : roll_calls) {
        if (may_lack_lanes(call)) continue;
        call->replaceAllUsesWith(
            llvm::ConstantInt::get(call->getType(), llvm::APInt::getLowBitsSet(64, lanes)));
        call->eraseFromParent();
    }
}

} // namespace lathe::detail
