// Follows each loop's branches back to what they depend on.
#include "targets/cpu/spin_loops.hpp"

#include "ir/builtins.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;

llvm::SetVector<Instruction*> causes_of_branches(const llvm::Loop& loop) {
    llvm::SetVector<Instruction*> causes;
    for (llvm::BasicBlock* block : loop.blocks()) causes.insert(block->getTerminator());
    for (std::size_t i = 0; i < causes.size(); ++i)
        for (llvm::Value* operand : causes[i]->operand_values())
            if (auto* source = llvm::dyn_cast<Instruction>(operand); source && loop.contains(source))
                causes.insert(source);
    return causes;
}

} // namespace

llvm::SetVector<Instruction*> state_of_spin_loops(llvm::Function& function) {
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    const auto hears_host = [&](const Instruction* cause) {
        return llvm::getAtomicSyncScopeID(cause) == sync_scope(function.getContext(), Scope::system);
    };
    llvm::SetVector<Instruction*> state;
    for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
        const llvm::SetVector<Instruction*> causes = causes_of_branches(*loop);
        if (llvm::none_of(causes, std::mem_fn(&Instruction::isAtomic)) || llvm::any_of(causes, hears_host))
            continue;
        for (Instruction* cause : causes)
            if (accessed_pointer(*cause) ||
                (llvm::isa<llvm::PHINode>(cause) && cause->getParent() == loop->getHeader()))
                state.insert(cause);
    }
    return state;
}

} // namespace lathe::detail
