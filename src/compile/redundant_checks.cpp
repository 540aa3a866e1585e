// Proves checks with scalar evolution.
#include "compile/redundant_checks.hpp"

#include "compile/evolution.hpp"
#include "ir/checks.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>

namespace lathe::detail {
namespace {

using llvm::ICmpInst;

class Prover {
public:
    explicit Prover(llvm::Function& function) : analyses_(function) {}

    [[nodiscard]] llvm::DominatorTree& dominators() { return analyses_.dominators; }

    /// Checks must be offered with dominators first. One stands for another only if they are about the same
    /// parameter, since that decides which loads its predicate holds back.
    bool proves(llvm::CallInst& check, int parameter) {
        llvm::Value* subject = check.getArgOperand(1);
        llvm::Value* extent = check.arg_size() > 2 ? check.getArgOperand(2) : nullptr;
        llvm::CallInst*& earlier = latest_[{subject, extent, parameter}];
        if (earlier && dominators().dominates(earlier, &check)) return true;
        if (extent ? in_bounds(subject, extent, check) : always(subject)) return true;
        earlier = &check;
        return false;
    }

private:
    bool always(llvm::Value* condition) {
        if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(condition)) return constant->isOne();
        auto* compare = llvm::dyn_cast<ICmpInst>(condition);
        return compare &&
               analyses_.evolution.isKnownPredicate(compare->getPredicate(), of(compare->getOperand(0)),
                                                    of(compare->getOperand(1)));
    }

    bool in_bounds(llvm::Value* index_value, llvm::Value* extent_value, const llvm::CallInst& at) {
        llvm::ScalarEvolution& evolution = analyses_.evolution;
        const llvm::SCEV* index = of(index_value);
        const llvm::SCEV* extent = of(extent_value);
        if (evolution.getUnsignedRange(index).icmp(ICmpInst::ICMP_ULT, evolution.getUnsignedRange(extent)))
            return true;
        // Each of these proofs walks the dominating branches, so a long kernel gets a fixed number of them.
        if (costly_proofs_ == 0) return false;
        --costly_proofs_;
        if (evolution.isKnownPredicateAt(ICmpInst::ICMP_ULT, index, extent, &at)) return true;
        return evolution.isKnownNonNegative(index) &&
               evolution.isKnownPredicateAt(ICmpInst::ICMP_SLT, index, extent, &at);
    }

    const llvm::SCEV* of(llvm::Value* value) { return analyses_.evolution.getSCEV(value); }

    Evolution analyses_;
    llvm::DenseMap<std::tuple<llvm::Value*, llvm::Value*, int>, llvm::CallInst*> latest_;
    int costly_proofs_ = 128;
};

} // namespace

void remove_redundant_checks(const Entry& entry) {
    if (checks_in(*entry.function).empty()) return;
    Prover prover(*entry.function);
    for (const llvm::DomTreeNode* node : llvm::depth_first(prover.dominators().getRootNode()))
        for (llvm::Instruction& instruction : llvm::make_early_inc_range(*node->getBlock())) {
            if (!is_check(&instruction)) continue;
            auto& check = llvm::cast<llvm::CallInst>(instruction);
            if (prover.proves(check, entry.kernel.sites[constant_operand(check)].parameter))
                check.eraseFromParent();
        }
}

} // namespace lathe::detail
