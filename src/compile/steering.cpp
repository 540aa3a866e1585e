// Follows each loop's exits back to their causes.
#include "compile/steering.hpp"

#include "compile/faults.hpp"
#include "compile/regions.hpp"
#include "ir/memory.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using Instructions = llvm::SmallSetVector<const Instruction*, 32>;

/// Adds the branches that decide which operand a phi takes.
void add_choosers(const llvm::PHINode& phi, const llvm::DominatorTree& dominators,
                  const llvm::LoopInfo& loops, Instructions& causes) {
    const BasicBlock* join = phi.getParent();
    if (loops.isLoopHeader(join) && loops.getLoopFor(join)->getLoopLatch()) return;
    const BasicBlock* fork = dominators.getNode(join)->getIDom()->getBlock();
    llvm::SmallSetVector<const BasicBlock*, 8> between(phi.block_begin(), phi.block_end());
    for (std::size_t i = 0; i < between.size(); ++i) {
        causes.insert(between[i]->getTerminator());
        if (between[i] != fork) between.insert_range(llvm::predecessors(between[i]));
    }
}

bool depend_on_others(Instructions causes, const llvm::DominatorTree& dominators,
                      const llvm::LoopInfo& loops) {
    constexpr std::size_t longest_search = 2000;
    for (std::size_t i = 0; i < causes.size(); ++i) {
        const Instruction* cause = causes[i];
        if (may_come_from_others(*cause) || i == longest_search) return true;
        if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(cause))
            add_choosers(*phi, dominators, loops, causes);
        for (const llvm::Value* operand : cause->operand_values())
            if (const auto* source = llvm::dyn_cast<Instruction>(operand)) causes.insert(source);
    }
    return false;
}

/// A loop is safe if its only exit is; with several, any branch inside it may decide which one is reached.
bool is_steered(const llvm::Loop& loop, const llvm::DominatorTree& dominators, const llvm::LoopInfo& loops) {
    Instructions causes;
    const BasicBlock* exiting = loop.getExitingBlock();
    if (exiting && loop.getLoopLatch() && dominators.dominates(exiting, loop.getLoopLatch()))
        causes.insert(exiting->getTerminator());
    else
        for (const BasicBlock* block : loop.blocks()) causes.insert(block->getTerminator());
    return depend_on_others(std::move(causes), dominators, loops);
}

bool communicates(const llvm::Loop& loop) {
    return llvm::any_of(loop.blocks(), [](const BasicBlock* block) {
        return llvm::any_of(*block,
                            [](const Instruction& each) { return each.isAtomic() || is_collective(each); });
    });
}

} // namespace

bool is_collective(const Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    return call && call->isConvergent();
}

bool takes_from_others(const Instruction& instruction) {
    if (instruction.getType()->isVoidTy()) return false;
    // Who is present is the same after a failure, or else the caller polls anyway.
    if (builtin_of(&instruction) == Builtin::ballot)
        return !llvm::isa<llvm::Constant>(instruction.getOperand(0));
    if (is_collective(instruction) || instruction.isAtomic()) return true;
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (!load) return instruction.mayReadFromMemory();
    if (load->getPointerAddressSpace() == private_space) return false;
    const llvm::Value* object = llvm::getUnderlyingObject(load->getPointerOperand(), 0);
    if (const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(object)) return !table->isConstant();
    return !is_never_written(object);
}

bool may_come_from_others(const Instruction& instruction) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    return takes_from_others(instruction) ||
           (load && llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(load->getPointerOperand(), 0)));
}

llvm::SmallVector<Instruction*> places_to_poll(const Entry& entry) {
    llvm::Function& function = *entry.function;
    const Signature& signature = entry.kernel.signature;
    // The checks of a kernel with tiles are all at its end.
    if (!signature.features.communicates() || !signature.tiles.empty() || !has_loops(function)) return {};
    llvm::DominatorTree dominators(function);
    llvm::LoopInfo loops(dominators);
    for (llvm::Loop* loop : llvm::to_vector(loops))
        simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
    for (llvm::Loop* loop : loops) formLCSSARecursively(*loop, dominators, &loops, nullptr);

    llvm::SmallSetVector<Instruction*, 8> places;
    const llvm::SmallVector<llvm::Loop*> waiting = loops_that_wait(loops);
    for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
        if (llvm::is_contained(waiting, loop)) {
            places.insert(&*loop->getHeader()->getFirstNonPHIIt());
        } else if (is_steered(*loop, dominators, loops)) {
            while (loop->getParentLoop() && !communicates(*loop->getParentLoop()))
                loop = loop->getParentLoop();
            places.insert(loop->getLoopPreheader()->getTerminator());
        }
    }
    return llvm::to_vector(places);
}

} // namespace lathe::detail
