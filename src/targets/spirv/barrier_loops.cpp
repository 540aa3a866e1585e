// Refuses the loops in which the work-items of an Intel GPU would miss each other at a barrier.
//
// The lanes of one hardware thread that leave a loop early wait at its exit until the others leave too. If
// the way from that exit leads to a barrier, they have missed the ones that the others passed meanwhile:
//
//     outer: record the fault, if any            a failed lane waits to go round the outer loop,
//     inner: barrier();                          while the others go round the inner one,
//            if (failed) goto outer;             and arrive at the barrier without it
//            goto inner;
//
// Intel's compiler also makes this of one loop with two latches, and of a cycle with two entries.
#include "compile/gpu_checks.hpp"
#include "targets/spirv/lower.hpp"

#include <lathe/error.hpp>

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/CycleInfo.h>

namespace lathe::detail::spirv {
namespace {

using llvm::BasicBlock;

bool has_barrier(const BasicBlock* block) {
    return llvm::any_of(*block, [](const llvm::Instruction& instruction) {
        const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        return call && call->getCalledOperand()->getName() == "_Z7barrierj";
    });
}

bool records_fault(const BasicBlock* block) {
    return llvm::any_of(*block, [](const llvm::Instruction& each) { return each.hasMetadata(claim_mark); });
}

void require(bool condition, const char* problem) {
    if (!condition)
        throw CompileError(std::string("internal error: a loop with a barrier ") + problem +
                           ", and could hang an Intel GPU");
}

void require_safe(const llvm::Cycle& loop) {
    require(loop.isReducible(), "has several entries");
    const auto is_inside = [&](const BasicBlock* block) { return loop.contains(block); };
    require(llvm::count_if(llvm::predecessors(loop.getHeader()), is_inside) == 1, "has several latches");
    llvm::SmallVector<BasicBlock*> exits;
    loop.getExitBlocks(exits);
    for (BasicBlock* exit : exits)
        require(!records_fault(exit) || llvm::none_of(llvm::depth_first(exit), has_barrier),
                "is left by a failed work-item on its way to a barrier");
}

} // namespace

void require_safe_barrier_loops(llvm::Function& function) {
    llvm::CycleInfo cycles;
    cycles.compute(function);
    llvm::SmallPtrSet<const llvm::Cycle*, 8> checked;
    for (const BasicBlock& block : function) {
        if (!has_barrier(&block)) continue;
        for (const llvm::Cycle* loop = cycles.getCycle(&block); loop && checked.insert(loop).second;
             loop = loop->getParentCycle())
            require_safe(*loop);
    }
}

} // namespace lathe::detail::spirv
