// Runs the primal's code in the adjoint: once as a whole, and again for the iterations of its loops.
#include "derivatives/sweeps.hpp"

#include <llvm/ADT/PostOrderIterator.h>

namespace lathe::detail::derivatives {

llvm::SmallSetVector<llvm::BasicBlock*, 4> ways_into(llvm::BasicBlock& block) {
    return {llvm::pred_begin(&block), llvm::pred_end(&block)};
}

Sweeps::Sweeps(const Needs& needs, BasicBlock& entry, llvm::ArrayRef<Value*> gradients,
               std::uint64_t log_bytes, std::uint32_t log_site)
    : needs_{needs}, loops_{needs.analyses.loops}, b_{&entry}, log_{b_, log_bytes, log_site} {
    llvm::append_range(order_, llvm::ReversePostOrderTraversal(&needs.primal));
    for (const llvm::Argument& argument : needs.primal.args())
        slots_.fix(&argument, entry.getParent()->getArg(argument.getArgNo()));
    for (const auto& [pointer, gradient] : llvm::zip(needs.pointers, gradients))
        if (gradient) shadows_[pointer] = gradient;
    slots_.on_reading = [this](Slots::Slot slot) {
        const Reversal* owner = current_;
        while (owner && owner->loop && !owner->loop->contains(slot.home)) owner = owner->outer;
        if (owner && owner->loop && needs_.loops.at(owner->loop).is_logged)
            frames_[owner->loop].variables.insert(slot.variable);
    };
}

// Work-items that meet no collective must not join the others on their way back, since those count on their
// having ended.
void Sweeps::write() {
    std::array<Reversal, 2> reversals;
    run(nullptr, [&](BasicBlock& last) {
        b_.CreateBr(reversed(reversals[needs_.after_collectives.contains(&last)], last));
    });
    for (Reversal& reversal : reversals) finish(reversal);
    write_frames();
}

/// The whole primal if `loop` is null, and otherwise one iteration that goes back to the header. `at_end`
/// must end the block, for each `ret` or for the latch.
void Sweeps::run(const llvm::Loop* loop, llvm::function_ref<void(BasicBlock&)> at_end) {
    const Instructions& wanted = loop ? needs_.loops.at(loop).replayed : needs_.first_sweep;
    const std::size_t first_written = slots_.written.size();
    llvm::MapVector<BasicBlock*, BasicBlock*> copies;
    for (BasicBlock* block : order_)
        if (!loop || loop->contains(block)) copies[block] = b_.new_block("forward");
    b_.CreateBr(copies.front().second);
    for (const auto& [block, copy] : copies) {
        b_.SetInsertPoint(copy);
        run_block(*block, wanted);
        const auto go_to = [&, from = block](BasicBlock* to) {
            if (loop && to == loop->getHeader()) return at_end(*from);
            cross(*from, *to, wanted);
            b_.CreateBr(copies.lookup(to));
        };
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
        if (!branch) {
            at_end(*block);
        } else if (branch->isUnconditional() || !copies.contains(branch->getSuccessor(1))) {
            go_to(branch->getSuccessor(0));
        } else if (!copies.contains(branch->getSuccessor(0))) {
            go_to(branch->getSuccessor(1));
        } else {
            const std::array edges{b_.new_block("edge"), b_.new_block("edge")};
            b_.CreateCondBr(slots_.read(branch->getCondition()), edges[0], edges[1]);
            for (const unsigned side : {0, 1}) {
                b_.SetInsertPoint(edges[side]);
                go_to(branch->getSuccessor(side));
            }
        }
    }
    for (const auto& [block, copy] : copies)
        if (loops_.isLoopHeader(block)) clear_slots(*loops_.getLoopFor(block), *copy, first_written);
}

void Sweeps::run_block(BasicBlock& block, const Instructions& wanted) {
    for (Instruction& instruction : block) {
        if (!wanted.contains(&instruction) || llvm::isa<llvm::PHINode>(instruction) ||
            Slots::has_no_slot(instruction))
            continue;
        if (!llvm::isa<llvm::LoadInst>(instruction) && needs_.undone.contains(accessed_object(instruction)))
            keep_overwritten(instruction);
        if (const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&instruction)) {
            clear(slots_.read(fill->getRawDest()), slots_.read(fill->getLength()));
            continue;
        }
        Instruction* copy = slots_.copy(instruction);
        if (llvm::isa<llvm::AllocaInst>(copy)) copy->moveBefore(copy->getFunction()->getEntryBlock().begin());
        if (block.isEntryBlock())
            slots_.fix(&instruction, copy);
        else if (!copy->getType()->isVoidTy() && !copy->isAtomic())
            slots_.set(&instruction, Slots::result, copy);
    }
    if (block.isEntryBlock()) make_shadows();
}

void Sweeps::set_phis(BasicBlock& from, BasicBlock& to, const Instructions& wanted) {
    llvm::SmallVector<std::pair<llvm::PHINode*, Value*>> arriving;
    for (llvm::PHINode& phi : to.phis())
        if (wanted.contains(&phi))
            arriving.emplace_back(&phi, slots_.read(phi.getIncomingValueForBlock(&from)));
    for (const auto& [phi, value] : arriving) slots_.set(phi, Slots::result, value);
}

/// Flag n of a join is set if it was entered by its n-th way, and all the earlier flags are then clear.
void Sweeps::cross(BasicBlock& from, BasicBlock& to, const Instructions& wanted) {
    if (loops_.isLoopHeader(&to)) {
        const llvm::Loop* loop = loops_.getLoopFor(&to);
        const LoopNeeds& needs = needs_.loops.at(loop);
        const bool repeats = loop->contains(&from);
        if (repeats && needs.is_logged) {
            b_.enter(frames_[loop].push = b_.new_block("push"));
            b_.enter(b_.new_block("pushed"));
        }
        if (!needs.trips)
            slots_.set(&to, Slots::trips,
                       repeats
                           ? b_.CreateNUWAdd(slots_.get(&to, Slots::trips, b_.getInt64Ty()), b_.getInt64(1))
                           : b_.getInt64(0));
    } else {
        const auto ways = ways_into(to);
        for (unsigned n = 0; n + 1 < ways.size(); ++n) {
            slots_.set(&to, Slots::first_flag + n, b_.getInt1(ways[n] == &from));
            if (ways[n] == &from) break;
        }
    }
    set_phis(from, to, wanted);
}

/// A slot that only some paths set would otherwise stay alive round the loop.
void Sweeps::clear_slots(const llvm::Loop& loop, BasicBlock& header, std::size_t first_written) {
    llvm::IRBuilder<> b(&header, header.begin());
    llvm::SmallPtrSet<Value*, 32> cleared;
    for (const Slots::Slot slot : llvm::drop_begin(slots_.written, first_written))
        if (slot.home != loop.getHeader() && loop.contains(slot.home) && cleared.insert(slot.variable).second)
            b.CreateStore(llvm::Constant::getNullValue(slot.variable->getAllocatedType()), slot.variable);
}

} // namespace lathe::detail::derivatives
