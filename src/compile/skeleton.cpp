// Slices a kernel backwards, through operands and through control dependence.
#include "compile/skeleton.hpp"

#include "compile/evolution.hpp"
#include "compile/steering.hpp"
#include "ir/checks.hpp"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using Controllers = llvm::DenseMap<const BasicBlock*, llvm::SmallVector<Instruction*, 2>>;

/// For each block, the branches that directly decide whether it runs.
Controllers controllers_of(llvm::Function& function) {
    const llvm::PostDominatorTree tree(function);
    Controllers controllers;
    for (BasicBlock& block : function) {
        const llvm::DomTreeNode* merge = tree.getNode(&block)->getIDom();
        for (const BasicBlock* next : llvm::successors(&block))
            for (const llvm::DomTreeNode* node = tree.getNode(next); node && node != merge;
                 node = node->getIDom())
                controllers[node->getBlock()].push_back(block.getTerminator());
    }
    return controllers;
}

bool has_long_loop(llvm::Function& function, const Skeleton& skeleton) {
    constexpr unsigned most_iterations = 1 << 16;
    Evolution analyses(function);
    return llvm::any_of(analyses.loops.getLoopsInPreorder(), [&](const llvm::Loop* loop) {
        const auto is_kept = [&](BasicBlock* block) { return skeleton.contains(block->getTerminator()); };
        if (llvm::none_of(loop->blocks(), is_kept)) return false;
        const unsigned iterations = analyses.evolution.getSmallConstantMaxTripCount(loop);
        return iterations == 0 || iterations > most_iterations;
    });
}

} // namespace

Skeleton skeleton_of(llvm::Function& function) {
    Skeleton skeleton;
    if (llvm::none_of(llvm::instructions(function), is_collective)) return skeleton;
    Controllers controllers = controllers_of(function);
    for (const Instruction& instruction : llvm::instructions(function))
        if (is_collective(instruction)) skeleton.insert_range(controllers[instruction.getParent()]);
    for (std::size_t i = 0; i < skeleton.size(); ++i) {
        Instruction* instruction = skeleton[i];
        skeleton.insert_range(controllers[instruction->getParent()]);
        if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction))
            for (BasicBlock* from : phi->blocks()) skeleton.insert(from->getTerminator());
        for (llvm::Value* operand : instruction->operand_values())
            if (auto* source = llvm::dyn_cast<Instruction>(operand)) skeleton.insert(source);
    }
    return skeleton;
}

bool checks_may_end_a_loop(llvm::Function& function, const Skeleton& skeleton) {
    if (!has_long_loop(function, skeleton)) return false;
    llvm::SmallSetVector<llvm::Value*, 32> tested;
    for (const llvm::CallInst* check : checks_in(function)) {
        llvm::Value* index = bound_of(*check).index;
        if (llvm::isa<llvm::Constant>(index)) return true;
        tested.insert(index);
    }
    llvm::DenseSet<const llvm::Value*> steering;
    for (const Instruction* instruction : skeleton) steering.insert_range(instruction->operand_values());
    for (std::size_t i = 0; i < tested.size(); ++i) {
        llvm::Value* value = tested[i];
        if (llvm::isa<llvm::Constant>(value)) continue;
        if (steering.contains(value)) return true;
        auto* step = llvm::dyn_cast<Instruction>(value);
        if (step && !step->mayReadFromMemory()) tested.insert_range(step->operand_values());
    }
    return false;
}

} // namespace lathe::detail
