// Cuts a kernel into its skeleton and the regions between, and adds a way round each region.
#include "compile/in_step.hpp"

#include "compile/gpu_checks.hpp"
#include "compile/regions.hpp"
#include "compile/skeleton.hpp"
#include "compile/steering.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

bool needs_data(const Instruction* instruction) {
    if (is_collective(*instruction)) return takes_from_others(*instruction);
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction);
    const auto* argument =
        load ? llvm::dyn_cast<llvm::Argument>(load->getPointerOperand()->stripInBoundsConstantOffsets())
             : nullptr;
    return instruction->mayReadFromMemory() && !(argument && argument->hasByValAttr());
}

/// Where a failed work-item can point a collective that reads shared memory: the start of the array, if that
/// is known.
Value* harmless_address(Value* pointer) {
    Value* array = llvm::getUnderlyingObject(pointer, 0);
    return llvm::isa<llvm::Constant>(array) || builtin_of(array) == Builtin::shared_block ? array : nullptr;
}

/// A user's own instructions may do anything.
bool can_join_in(const Instruction& instruction) {
    if (!is_collective(instruction)) return true;
    const auto& call = llvm::cast<llvm::CallInst>(instruction);
    return !call.isInlineAsm() && llvm::all_of(call.args(), [](Value* operand) {
        return !operand->getType()->isPointerTy() || harmless_address(operand);
    });
}

class InStep {
public:
    InStep(const Entry& entry, Skeleton skeleton)
        : entry_{entry}, function_{*entry.function}, skeleton_{std::move(skeleton)}, b_{*entry.context} {}

    void run(llvm::ArrayRef<Escape> escapes) {
        BasicBlock& first = function_.getEntryBlock();
        b_.SetInsertPoint(&first, first.getFirstNonPHIOrDbgOrAlloca());
        alive_ = b_.CreateAlloca(b_.getInt1Ty());
        skeleton_.insert(b_.CreateStore(b_.getTrue(), alive_));
        join_returns();
        note_addresses();
        for (BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function_))) cut(*block);
        find_regions();
        for (const Escape& escape : escapes)
            regions_[target_of_.lookup(escape.branch->getParent())].escapes.push_back(escape);
        for (auto& [target, region] : regions_) add_way_round(target, region);
        for (auto& [target, region] : regions_) repair_values(region);
        make_addresses_harmless();
        llvm::DominatorTree dominators(function_);
        llvm::PromoteMemToReg(alive_, dominators);
        for (BasicBlock& block : llvm::make_early_inc_range(function_))
            llvm::MergeBlockIntoPredecessor(&block);
    }

private:
    /// The blocks outside the skeleton from which `target` is the next block in it.
    struct Region {
        llvm::SmallVector<BasicBlock*> blocks;
        llvm::SmallVector<Escape> escapes;
        BasicBlock* way_round = nullptr;
    };

    void join_returns() {
        end_ = BasicBlock::Create(*entry_.context, "end", &function_);
        for (BasicBlock& block : function_) {
            if (!llvm::isa_and_nonnull<llvm::ReturnInst>(block.getTerminator())) continue;
            const bool in_skeleton = skeleton_.remove(block.getTerminator());
            block.getTerminator()->eraseFromParent();
            Instruction* jump = llvm::BranchInst::Create(end_, &block);
            if (in_skeleton) skeleton_.insert(jump);
        }
        skeleton_.insert(llvm::ReturnInst::Create(*entry_.context, end_));
    }

    [[nodiscard]] bool is_kept(Instruction& instruction) const {
        return is_collective(instruction) || skeleton_.contains(&instruction);
    }

    [[nodiscard]] bool is_skipped(Instruction& instruction) const {
        if (is_kept(instruction) || llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction)) return false;
        if (instruction.isTerminator()) return instruction.getNumSuccessors() != 1;
        return instruction.mayReadOrWriteMemory() || !llvm::isSafeToSpeculativelyExecute(&instruction);
    }

    /// Gives a block of its own to what must be skipped between each two collectives.
    void cut(BasicBlock& block) {
        llvm::SmallVector<std::pair<Instruction*, Instruction*>> stretches;
        bool is_open = false;
        for (Instruction& instruction : llvm::make_early_inc_range(block)) {
            if (is_collective(instruction) || (instruction.isTerminator() && is_kept(instruction))) {
                is_open = false;
            } else if (is_kept(instruction)) {
                if (is_open) instruction.moveBefore(stretches.back().first->getIterator());
            } else if (is_skipped(instruction)) {
                if (!is_open) stretches.emplace_back(&instruction, nullptr);
                stretches.back().second = &instruction;
                is_open = true;
            }
        }
        for (const auto& [first, last] : llvm::reverse(stretches)) {
            if (!last->isTerminator()) block.splitBasicBlock(last->getNextNode());
            block.splitBasicBlock(first);
        }
    }

    void find_regions() {
        for (BasicBlock& block : function_)
            if (llvm::any_of(block, [&](Instruction& each) { return is_kept(each); })) kept_.insert(&block);
        const llvm::PostDominatorTree tree(function_);
        for (const llvm::DomTreeNode* node : llvm::depth_first(tree.getRootNode())) {
            BasicBlock* block = node->getBlock();
            if (!block || kept_.contains(block)) continue;
            BasicBlock* next = node->getIDom()->getBlock();
            BasicBlock* target = !next ? end_ : target_of_.lookup_or(next, next);
            target_of_[block] = target;
            regions_[target].blocks.push_back(block);
        }
    }

    void add_way_round(BasicBlock* target, Region& region) {
        const auto has_skipped = [&](BasicBlock* block) {
            return llvm::any_of(*block, [&](Instruction& each) { return is_skipped(each); });
        };
        if (llvm::none_of(region.blocks, has_skipped)) return;
        region.way_round = BasicBlock::Create(*entry_.context, "skip", &function_, target);
        llvm::BranchInst::Create(target, region.way_round);
        for (llvm::PHINode& phi : target->phis()) phi.addIncoming(filler(phi.getType()), region.way_round);

        for (BasicBlock* block : region.blocks)
            for (BasicBlock* from :
                 llvm::SmallSetVector<BasicBlock*, 4>(pred_begin(block), pred_end(block))) {
                if (!kept_.contains(from)) continue;
                BasicBlock* gate = llvm::SplitBlockPredecessors(block, from, ".gate");
                gate->getTerminator()->eraseFromParent();
                b_.SetInsertPoint(gate);
                b_.CreateCondBr(b_.CreateLoad(b_.getInt1Ty(), alive_), block, region.way_round);
            }
        if (region.escapes.empty()) return;
        b_.SetInsertPoint(join_escapes(entry_, region.escapes));
        b_.CreateStore(b_.getFalse(), alive_);
        b_.CreateBr(region.way_round);
    }

    void repair_values(const Region& region) {
        if (!region.way_round) return;
        const Blocks inside(region.blocks.begin(), region.blocks.end());
        for (BasicBlock* block : region.blocks)
            for (Instruction& value : *block) {
                llvm::SmallVector<llvm::Use*> outside;
                for (llvm::Use& use : value.uses())
                    if (!inside.contains(reader(use)->getParent())) outside.push_back(&use);
                if (outside.empty()) continue;
                llvm::SSAUpdater updater;
                updater.Initialize(value.getType(), "");
                updater.AddAvailableValue(block, &value);
                updater.AddAvailableValue(region.way_round, filler(value.getType()));
                for (llvm::Use* use : outside) updater.RewriteUse(*use);
            }
    }

    /// This comes first, because the phis that `repair_values` adds hide which array a pointer is in.
    void note_addresses() {
        for (Instruction& instruction : llvm::instructions(function_)) {
            if (!is_collective(instruction)) continue;
            for (llvm::Use& operand : llvm::cast<llvm::CallInst>(instruction).args())
                if (operand->getType()->isPointerTy())
                    addresses_.emplace_back(&operand, harmless_address(operand));
        }
    }

    void make_addresses_harmless() {
        for (auto [operand, array] : addresses_) {
            b_.SetInsertPoint(llvm::cast<Instruction>(operand->getUser()));
            if (const auto* computed = llvm::dyn_cast<Instruction>(array))
                array = b_.Insert(computed->clone());
            operand->set(b_.CreateSelect(b_.CreateLoad(b_.getInt1Ty(), alive_), *operand, array));
        }
    }

    const Entry& entry_;
    llvm::Function& function_;
    Skeleton skeleton_;
    llvm::IRBuilder<> b_;
    llvm::AllocaInst* alive_ = nullptr;
    BasicBlock* end_ = nullptr;
    llvm::SmallVector<std::pair<llvm::Use*, Value*>> addresses_; ///< Of collectives, each with its array.
    Blocks kept_;
    llvm::DenseMap<BasicBlock*, BasicBlock*> target_of_;
    llvm::MapVector<BasicBlock*, Region> regions_;
};

} // namespace

bool keep_in_step(const Entry& entry, llvm::ArrayRef<Escape> escapes) {
    llvm::Function& function = *entry.function;
    // The checks of a kernel with tiles follow its last collective.
    if (!entry.kernel.signature.tiles.empty() || llvm::none_of(llvm::instructions(function), is_collective)) {
        llvm::ReturnInst::Create(*entry.context, join_escapes(entry, escapes));
        return true;
    }
    Skeleton skeleton = skeleton_of(function);
    if (llvm::any_of(skeleton, needs_data) || !llvm::all_of(llvm::instructions(function), can_join_in))
        return false;
    if (checks_may_end_a_loop(function, skeleton)) return false;
    InStep(entry, std::move(skeleton)).run(escapes);
    return true;
}

} // namespace lathe::detail
