// Finds the blocks that only compute a condition.
#include "compile/short_circuits.hpp"

#include "compile/unroll.hpp"

#include <llvm/Analysis/ValueTracking.h>

namespace lathe::detail {

void flatten_short_circuits(llvm::Function& function) {
    // Much of it is usually computed elsewhere too, or dead.
    constexpr unsigned most_cost = 24;
    for (llvm::BasicBlock& block : function) {
        llvm::BasicBlock* before = block.getSinglePredecessor();
        llvm::BasicBlock* after = block.getSingleSuccessor();
        if (!before || !after || !llvm::is_contained(llvm::successors(before), after)) continue;
        if (after->phis().empty() || llvm::any_of(after->phis(), [](const llvm::PHINode& phi) {
            return !phi.getType()->isIntegerTy(1);
        }))
            continue;
        unsigned cost = 0;
        for (const llvm::Instruction& instruction : llvm::drop_end(block)) {
            const bool is_free_to_move =
                llvm::isSafeToSpeculativelyExecute(&instruction) && !instruction.mayReadFromMemory();
            cost += is_free_to_move ? cost_of(instruction) : most_cost + 1;
        }
        if (cost <= most_cost)
            before->splice(before->getTerminator()->getIterator(), &block, block.begin(),
                           block.getTerminator()->getIterator());
    }
}

} // namespace lathe::detail
