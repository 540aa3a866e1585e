// Reachability and liveness.
#include "compile/regions.hpp"

#include <llvm/Analysis/CFG.h>

#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>

namespace lathe::detail {

Blocks blocks_from(llvm::ArrayRef<llvm::BasicBlock*> first,
                   llvm::function_ref<bool(llvm::BasicBlock*)> enters) {
    Blocks found(first.begin(), first.end());
    for (std::size_t i = 0; i < found.size(); ++i)
        for (llvm::BasicBlock* next : llvm::successors(found[i]))
            if (enters(next)) found.insert(next);
    return found;
}

llvm::Instruction* reader(const llvm::Use& use) {
    auto* phi = llvm::dyn_cast<llvm::PHINode>(use.getUser());
    return phi ? phi->getIncomingBlock(use)->getTerminator() : llvm::cast<llvm::Instruction>(use.getUser());
}

Blocks live_blocks(llvm::Instruction& value) {
    Blocks live;
    const auto add = [&](llvm::BasicBlock* block) {
        if (block != value.getParent()) live.insert(block);
    };
    for (const llvm::Use& use : value.uses()) add(reader(use)->getParent());
    for (std::size_t i = 0; i < live.size(); ++i) llvm::for_each(llvm::predecessors(live[i]), add);
    return live;
}

bool has_loops(const llvm::Function& function) {
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
    llvm::FindFunctionBackedges(function, back_edges);
    return !back_edges.empty();
}

llvm::BasicBlock* split_after_allocas(llvm::Function& function) {
    llvm::BasicBlock& first = function.getEntryBlock();
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(first))
        if (llvm::isa<llvm::AllocaInst>(instruction)) instruction.moveBefore(first.begin());
    llvm::BasicBlock* body = first.splitBasicBlock(first.getFirstNonPHIOrDbgOrAlloca(), "body");
    first.getTerminator()->eraseFromParent();
    return body;
}

} // namespace lathe::detail
