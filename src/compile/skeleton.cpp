// Slices a kernel backwards, through operands and through control dependence.
#include "compile/skeleton.hpp"

#include "compile/steering.hpp"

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

} // namespace lathe::detail
