// Puts variables in SSA form.
//
// For each variable that is stored more than once, `mem2reg` walks every block that its stores dominate. In a
// long kernel that is most of what follows, for each of thousands of variables. There `SSAUpdater` takes
// them instead, which walks back from each load, and so only as far as the variable lives.
#include "ir/variables.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

namespace lathe::detail {
namespace {

constexpr std::size_t most_blocks_to_walk = 500;

bool is_stored_again(const llvm::AllocaInst& variable) {
    return llvm::count_if(variable.users(), llvm::IsaPred<llvm::StoreInst>) > 1 &&
           llvm::all_of(variable.users(), llvm::IsaPred<llvm::LoadInst, llvm::StoreInst>);
}

void promote_from_loads(llvm::AllocaInst& variable) {
    llvm::SmallVector<llvm::Instruction*> accesses;
    for (llvm::User* user : variable.users()) accesses.push_back(llvm::cast<llvm::Instruction>(user));
    llvm::SSAUpdater updater;
    llvm::LoadAndStorePromoter(accesses, updater).run(accesses);
    variable.eraseFromParent();
}

bool is_in_one_block(const llvm::AllocaInst& variable) {
    const auto block_of = [](const llvm::User* user) {
        return llvm::cast<llvm::Instruction>(user)->getParent();
    };
    return llvm::all_equal(llvm::map_range(variable.users(), block_of));
}

} // namespace

void promote_variables(llvm::Function& function) {
    const bool is_long = function.size() > most_blocks_to_walk;
    llvm::SmallVector<llvm::AllocaInst*> usual;
    llvm::SmallVector<llvm::AllocaInst*> costly;
    for (llvm::Instruction& instruction : function.getEntryBlock()) {
        auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        if (!variable || !llvm::isAllocaPromotable(variable)) continue;
        const bool needs_walk = is_long && is_stored_again(*variable) && !is_in_one_block(*variable);
        (needs_walk ? costly : usual).push_back(variable);
    }
    llvm::DominatorTree dominators(function);
    llvm::PromoteMemToReg(usual, dominators);
    for (llvm::AllocaInst* variable : costly) promote_from_loads(*variable);
}

} // namespace lathe::detail
