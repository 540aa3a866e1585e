// Looks at what each loop's exits depend on.
#include "compile/loop_kinds.hpp"

#include "compile/regions.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

namespace lathe::detail {
namespace {

/// Whether an exit depends on memory or on floating-point values that the loop itself reads or computes, or
/// on which way a branch inside it went.
bool ends_on_its_results(const llvm::Loop& loop) {
    llvm::SmallVector<llvm::BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    llvm::SmallSetVector<const llvm::Instruction*, 16> causes;
    for (const llvm::BasicBlock* block : exiting) causes.insert(block->getTerminator());
    for (std::size_t i = 0; i < causes.size(); ++i) {
        const llvm::Instruction* cause = causes[i];
        const bool joins = llvm::isa<llvm::PHINode>(cause) && cause->getParent() != loop.getHeader();
        if (cause->mayReadFromMemory() || llvm::isa<llvm::FCmpInst>(cause) || joins) return true;
        for (const llvm::Value* operand : cause->operand_values())
            if (const auto* source = llvm::dyn_cast<llvm::Instruction>(operand);
                source && loop.contains(source))
                causes.insert(source);
    }
    return false;
}

} // namespace

Loops kind_of_loops(llvm::Function& function) {
    if (!has_loops(function)) return Loops::none;
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    const auto diverges = [](const llvm::Loop* loop) { return ends_on_its_results(*loop); };
    return llvm::any_of(loops.getLoopsInPreorder(), diverges) ? Loops::divergent : Loops::counted;
}

} // namespace lathe::detail
