// Each removal may leave more that is unused, so it goes round until nothing changes.
#include "derivatives/prune.hpp"

#include "compile/passes.hpp"
#include "derivatives/activity.hpp"
#include "derivatives/rules.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::Instruction;
using llvm::Value;

/// Such a store stays, so that it can be refused.
bool may_store_bits(Instruction& write) {
    llvm::SmallSetVector<Value*, 16> inputs;
    for (Value* operand : write.operand_values())
        if (operand->getType()->isIntegerTy()) inputs.insert(operand);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        auto* instruction = llvm::dyn_cast<Instruction>(inputs[i]);
        if (!instruction) continue;
        if (llvm::isa<llvm::BitCastInst>(instruction)) return true;
        if (const Value* object = accessed_object(*instruction)) {
            if (!llvm::isa<llvm::Argument>(object)) return true;
            continue;
        }
        for (const unsigned operand : flowing_operands(*instruction))
            inputs.insert(instruction->getOperand(operand));
    }
    return false;
}

bool remove_writes(llvm::Function& function, llvm::ArrayRef<const Value*> spans) {
    llvm::SmallVector<Instruction*> writes;
    llvm::DenseMap<const Value*, llvm::SmallVector<Instruction*>> reads;
    for (Instruction& instruction : llvm::instructions(function)) {
        const Value* object = accessed_object(instruction);
        if (object && llvm::is_contained(spans, object))
            (instruction.use_empty() ? writes : reads[object]).push_back(&instruction);
    }
    bool has_changed = false;
    for (Instruction* write : writes) {
        const auto follows = [&](const Instruction* read) {
            return llvm::isPotentiallyReachable(write, read);
        };
        if (llvm::any_of(reads[accessed_object(*write)], follows) || may_store_bits(*write)) continue;
        write->eraseFromParent();
        has_changed = true;
    }
    return has_changed;
}

/// A check guards only the accesses that it dominates.
bool remove_idle_checks(llvm::Function& function) {
    const llvm::DominatorTree dominators(function);
    llvm::SmallPtrSet<const llvm::DomTreeNode*, 32> above_accesses;
    bool has_changed = false;
    for (const llvm::DomTreeNode* node : llvm::post_order(dominators.getRootNode())) {
        bool guards = above_accesses.contains(node);
        for (Instruction& instruction : llvm::make_early_inc_range(llvm::reverse(*node->getBlock()))) {
            guards |= address_in(instruction) != nullptr;
            if (guards || builtin_of(&instruction) != Builtin::check_index) continue;
            instruction.eraseFromParent();
            has_changed = true;
        }
        if (guards) above_accesses.insert(node->getIDom());
    }
    return has_changed;
}

} // namespace

void prune_writes(llvm::Function& function, llvm::ArrayRef<const Value*> spans) {
    while (remove_writes(function, spans)) {
        do run_passes(*function.getParent(), nullptr, "function(adce)");
        while (remove_idle_checks(function));
    }
}

} // namespace lathe::detail::derivatives
