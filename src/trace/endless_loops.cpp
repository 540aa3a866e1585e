// A loop ends by its condition, a jump or a failed check. It never does if it has no jump, and its condition
// and checks are computed from what it does not change.
#include "trace/endless_loops.hpp"

#include "ir/builtins.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallPtrSet.h>

namespace lathe::detail {
namespace {

using Blocks = llvm::SmallPtrSet<const llvm::BasicBlock*, 16>;

bool reads_steady_variable(const llvm::Instruction& instruction, const Blocks& loop) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    const auto* variable = load ? llvm::dyn_cast<llvm::AllocaInst>(load->getPointerOperand()) : nullptr;
    return variable && llvm::all_of(variable->users(), [&](const llvm::User* user) {
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
        return llvm::isa<llvm::LoadInst>(user) ||
               (store && store->getPointerOperand() == variable && !loop.contains(store->getParent()));
    });
}

/// Whether the operands of `user` are the same on every trip.
bool has_steady_operands(const llvm::Instruction& user, const Blocks& loop) {
    llvm::SmallSetVector<const llvm::Instruction*, 16> causes;
    causes.insert(&user);
    for (std::size_t i = 0; i < causes.size(); ++i)
        for (const llvm::Value* operand : causes[i]->operand_values()) {
            const auto* source = llvm::dyn_cast<llvm::Instruction>(operand);
            if (!source || !loop.contains(source->getParent()) || reads_steady_variable(*source, loop))
                continue;
            if (source->mayReadOrWriteMemory() || llvm::isa<llvm::PHINode>(source)) return false;
            causes.insert(source);
        }
    return true;
}

} // namespace

bool never_ends(const llvm::BranchInst& test, llvm::BranchInst& back_edge) {
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(test.getCondition());
    if ((known && known->isZero()) || !test.getSuccessor(1)->hasNPredecessors(1)) return false;
    const auto blocks = llvm::make_range(back_edge.getSuccessor(0)->getIterator(),
                                         std::next(back_edge.getParent()->getIterator()));
    const Blocks loop(llvm::from_range, llvm::make_pointer_range(blocks));
    if (!has_steady_operands(test, loop)) return false;
    for (const llvm::BasicBlock& block : blocks)
        for (const llvm::Instruction& instruction : block) {
            if (llvm::isa<llvm::ReturnInst>(instruction)) return false;
            const std::optional<Builtin> builtin = builtin_of(&instruction);
            const bool checks = builtin == Builtin::check || builtin == Builtin::check_index;
            if (checks && !has_steady_operands(instruction, loop)) return false;
        }
    return true;
}

} // namespace lathe::detail
