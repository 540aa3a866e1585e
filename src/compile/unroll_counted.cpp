// Builds the unrolled copies of a loop whose length is known when it starts.
#include "compile/unroll.hpp"

#include "compile/chain_addresses.hpp"
#include "compile/evolution.hpp"
#include "compile/predicate_checks.hpp"
#include "compile/safe_iterations.hpp"
#include "compile/steering.hpp"

#include <llvm/Analysis/LoopIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include <bit>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Loop;
using llvm::Value;

/// All that is needed of the analyses, which the first copy makes stale.
struct Plan {
    llvm::SmallVector<BasicBlock*> blocks; ///< The header first, and each before its successors.
    BasicBlock* preheader;
    BasicBlock* latch;
    llvm::SmallVector<unsigned, 2> factors;
    Value* iterations = nullptr; ///< i32: how many may run without the exits and checks that are left out.
    llvm::SmallPtrSet<Instruction*, 8> covered_checks;
    bool writes = false;
};

/// None for a loop that should stay as it is.
llvm::SmallVector<unsigned, 2> factors_for(const Loop& loop, Unrolling unrolling) {
    constexpr unsigned most_copies = 16;
    constexpr unsigned for_short_runs = 4;
    constexpr unsigned most_cost = 160;
    unsigned cost = 0;
    bool loads = false;
    for (const BasicBlock* block : loop.blocks())
        for (const Instruction& instruction : *block) {
            if (is_collective(instruction)) return {};
            cost += cost_of(instruction);
            loads |= llvm::isa<llvm::LoadInst>(instruction);
        }
    if (llvm::hasUnrollTransformation(&loop) & llvm::TM_Disable) return {};
    if (const std::optional<int> asked = llvm::getOptionalIntLoopAttribute(&loop, "llvm.loop.unroll.count"))
        return {std::min(static_cast<unsigned>(*asked), std::max(20'000 / std::max(cost, 1U), 1U))};
    const unsigned factor =
        std::min(std::bit_floor(most_cost / std::max(cost, 1U)), loads ? most_copies : for_short_runs);
    if (factor < 2) return {};
    if (unrolling == Unrolling::with_checks) return {std::min(factor, for_short_runs)};
    if (factor > 2 * for_short_runs) return {factor, for_short_runs};
    return {factor};
}

std::optional<Plan> plan_for(Loop& loop, Evolution& analyses, Unrolling unrolling) {
    Plan plan{{}, loop.getLoopPreheader(), loop.getLoopLatch(), factors_for(loop, unrolling)};
    if (plan.factors.empty() || !plan.preheader || !plan.latch) return {};
    llvm::LoopBlocksRPO order(&loop);
    order.perform(&analyses.loops);
    plan.blocks.assign(order.begin(), order.end());

    llvm::SCEVExpander expander(analyses.evolution, "");
    Instruction* before = plan.preheader->getTerminator();
    llvm::SmallVector<std::pair<LinearTest, bool>>
        tests; // Each with whether it comes at the end of an iteration.
    const auto add_tests = [&](Value* condition, bool value, bool at_end) {
        const auto found = as_linear_tests(condition, value, loop, analyses.evolution);
        const auto can_expand = [&](const LinearTest& test) {
            return llvm::all_of(std::array{test.start, test.step, test.limit}, [&](const llvm::SCEV* part) {
                return expander.isSafeToExpandAt(part, before);
            });
        };
        if (!found || !llvm::all_of(*found, can_expand)) return false;
        for (const LinearTest& test : *found) tests.emplace_back(test, at_end);
        return true;
    };
    for (BasicBlock* block : plan.blocks) {
        const bool always_runs = analyses.dominators.dominates(block, plan.latch);
        for (Instruction& instruction : *block) {
            if (!is_check(&instruction)) {
                plan.writes |= instruction.mayWriteToMemory();
                continue;
            }
            llvm::IRBuilder<> b(&instruction);
            if (always_runs && add_tests(passes(b, llvm::cast<llvm::CallInst>(instruction)), true, false))
                plan.covered_checks.insert(&instruction);
        }
        if (!loop.isLoopExiting(block)) continue;
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
        if (!branch ||
            !add_tests(branch->getCondition(), loop.contains(branch->getSuccessor(0)), block == plan.latch))
            return {};
    }

    const bool has_hint = llvm::hasUnrollTransformation(&loop) & llvm::TM_Force;
    if (unrolling == Unrolling::with_checks && plan.covered_checks.empty() && !has_hint) return {};

    llvm::IRBuilder<> b(before);
    const auto expand = [&](const llvm::SCEV* part) { return expander.expandCodeFor(part, nullptr, before); };
    for (const auto& [test, at_end] : tests) {
        Value* count = b.CreateAdd(safe_iterations(b, test, expand), b.getInt32(at_end));
        plan.iterations =
            plan.iterations ? b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, plan.iterations, count) : count;
    }
    if (!plan.iterations) return {};
    return plan;
}

/// Copies that write nothing, and the loop that can run the same iterations again.
struct Restart {
    BasicBlock* copies;
    BasicBlock* careful;
};

void start_again_on_failure(const Entry& entry, const Restart& restart) {
    for (const Escape& escape : predicate_checks(entry, *restart.copies)) {
        escape.branch->setSuccessor(1, restart.careful);
        for (llvm::CallInst* check : escape.checks) check->eraseFromParent();
    }
}

/// The header's phis go through variables, which always hold the values at the start of the copies.
class Unroller {
public:
    Unroller(const Entry& entry, const Plan& plan, llvm::SmallVectorImpl<llvm::AllocaInst*>& all_variables,
             std::vector<Restart>& restarts)
        : entry_{entry}, plan_{plan}, restarts_{restarts}, header_{plan.blocks.front()},
          b_{plan.preheader->getTerminator()} {
        for (llvm::PHINode& phi : header_->phis()) {
            variables_.push_back(new llvm::AllocaInst(phi.getType(), private_space, "",
                                                      entry.function->getEntryBlock().begin()));
            b_.CreateStore(phi.getIncomingValueForBlock(plan.preheader), variables_.back());
        }
        all_variables.append(variables_);
    }

    void run() {
        careful_ = new_block("remainder");
        b_.SetInsertPoint(careful_);
        header_->replacePhiUsesWith(plan_.preheader, careful_);
        for (const auto& [phi, variable] : llvm::zip(header_->phis(), variables_))
            phi.setIncomingValueForBlock(careful_, b_.CreateLoad(phi.getType(), variable));
        b_.CreateBr(header_);

        plan_.preheader->getTerminator()->eraseFromParent();
        b_.SetInsertPoint(plan_.preheader);
        Value* left = plan_.iterations;
        for (const unsigned factor : plan_.factors) {
            Value* rounds = b_.CreateUDiv(left, b_.getInt32(factor));
            left = b_.CreateURem(left, b_.getInt32(factor));
            add_loop(factor, rounds);
        }
        b_.CreateBr(careful_);
    }

private:
    BasicBlock* new_block(const char* name) {
        return BasicBlock::Create(*entry_.context, name, entry_.function, careful_ ? careful_ : header_);
    }

    Value* copy_of(Value* value) {
        Value* copy = copies_.lookup(value);
        return copy ? copy : value;
    }

    /// Continues from the builder's block, and leaves it at the end of the copy of the latch.
    void add_iteration(llvm::SmallVectorImpl<Value*>& carried, llvm::SmallVectorImpl<BasicBlock*>& made) {
        copies_.clear();
        const std::size_t first = made.size();
        for (BasicBlock* block : plan_.blocks) {
            made.push_back(llvm::CloneBasicBlock(block, copies_, "", entry_.function));
            made.back()->moveBefore(careful_);
            copies_[block] = made.back();
        }
        for (const auto& [phi, value] : llvm::zip(header_->phis(), carried)) {
            llvm::cast<Instruction>(copy_of(&phi))->eraseFromParent();
            copies_[&phi] = value;
        }
        for (Instruction* check : plan_.covered_checks)
            llvm::cast<Instruction>(copy_of(check))->eraseFromParent();
        b_.CreateBr(made[first]);
        for (BasicBlock* block : plan_.blocks) {
            auto* copy = llvm::cast<BasicBlock>(copy_of(block));
            const auto inside = [&](BasicBlock* next) { return llvm::is_contained(plan_.blocks, next); };
            if (llvm::all_of(llvm::successors(block), inside) && block != plan_.latch) continue;
            copy->getTerminator()->eraseFromParent();
            if (block != plan_.latch)
                llvm::BranchInst::Create(*llvm::find_if(llvm::successors(block), inside), copy);
        }
        llvm::remapInstructionsInBlocks(llvm::ArrayRef(made).drop_front(first), copies_);
        for (const auto& [phi, value] : llvm::zip(header_->phis(), carried))
            value = copy_of(phi.getIncomingValueForBlock(plan_.latch));
        b_.SetInsertPoint(llvm::cast<BasicBlock>(copy_of(plan_.latch)));
    }

    void add_loop(unsigned factor, Value* rounds) {
        BasicBlock* from = b_.GetInsertBlock();
        BasicBlock* head = new_block("unrolled");
        BasicBlock* ended = new_block("unrolled.end");
        BasicBlock* after = new_block("unrolled.after");
        b_.CreateCondBr(b_.CreateIsNull(rounds), after, head);
        b_.SetInsertPoint(head);
        llvm::PHINode* rounds_left = b_.CreatePHI(b_.getInt32Ty(), 2);
        rounds_left->addIncoming(rounds, from);
        llvm::SmallVector<Value*> carried;
        for (llvm::AllocaInst* variable : variables_)
            carried.push_back(b_.CreateLoad(variable->getAllocatedType(), variable));
        llvm::SmallVector<BasicBlock*> made;
        for (unsigned copy = 0; copy < factor; ++copy) add_iteration(carried, made);

        BasicBlock* tail = new_block("unrolled.next");
        b_.CreateBr(tail);
        b_.SetInsertPoint(tail);
        for (const auto& [variable, value] : llvm::zip(variables_, carried)) b_.CreateStore(value, variable);
        Value* fewer = b_.CreateSub(rounds_left, b_.getInt32(1));
        rounds_left->addIncoming(fewer, tail);
        b_.CreateCondBr(b_.CreateIsNull(fewer), ended, head)
            ->setMetadata(llvm::LLVMContext::MD_loop, no_more_unrolling());
        ended->moveAfter(tail);
        after->moveAfter(ended);
        repeat_last_test(ended, after);

        llvm::erase_if(made, [](BasicBlock* block) { return llvm::MergeBlockIntoPredecessor(block); });
        // With branches, the values at the start would have to be copied at each of them.
        if (!plan_.writes && made.empty()) restarts_.push_back({head, careful_});
        b_.SetInsertPoint(after);
    }

    /// The last copy may have been the loop's last iteration.
    void repeat_last_test(BasicBlock* block, BasicBlock* go_on) {
        b_.SetInsertPoint(block);
        const auto* test = llvm::cast<llvm::BranchInst>(plan_.latch->getTerminator());
        if (test->isUnconditional()) {
            b_.CreateBr(go_on);
            return;
        }
        const bool repeats = test->getSuccessor(0) == header_;
        BasicBlock* exit = test->getSuccessor(repeats ? 1 : 0);
        b_.CreateCondBr(copy_of(test->getCondition()), repeats ? go_on : exit, repeats ? exit : go_on);
        for (llvm::PHINode& phi : exit->phis())
            phi.addIncoming(copy_of(phi.getIncomingValueForBlock(plan_.latch)), block);
    }

    llvm::MDNode* no_more_unrolling() {
        llvm::LLVMContext& context = *entry_.context;
        llvm::MDNode* disable =
            llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
        return llvm::makePostTransformationMetadata(context, nullptr, {}, disable);
    }

    const Entry& entry_;
    const Plan& plan_;
    std::vector<Restart>& restarts_;
    BasicBlock* header_;
    BasicBlock* careful_ = nullptr;
    llvm::IRBuilder<> b_;
    llvm::SmallVector<llvm::AllocaInst*> variables_;
    llvm::ValueToValueMapTy copies_;
};

} // namespace

void unroll_counted_loops(const Entry& entry, Unrolling unrolling) {
    llvm::Function& function = *entry.function;
    std::vector<Plan> plans;
    {
        Evolution analyses(function);
        for (Loop* loop : llvm::to_vector(analyses.loops))
            llvm::simplifyLoop(loop, &analyses.dominators, &analyses.loops, nullptr, nullptr, nullptr, false);
        // Past this many, more copies would cost more to compile than they are likely to gain.
        constexpr std::size_t most_loops = 24;
        for (Loop* loop : analyses.loops.getLoopsInPreorder()) {
            std::optional<Plan> plan = loop->isInnermost() && plans.size() < most_loops
                                           ? plan_for(*loop, analyses, unrolling)
                                           : std::nullopt;
            if (!plan) continue;
            loop->setLoopAlreadyUnrolled();
            plans.push_back(std::move(*plan));
        }
        // Only now, since one loop's count may read another's results.
        for (Loop* loop : analyses.loops)
            llvm::formLCSSARecursively(*loop, analyses.dominators, &analyses.loops, nullptr);
    }
    llvm::SmallVector<llvm::AllocaInst*> variables;
    std::vector<Restart> restarts;
    for (const Plan& plan : plans) Unroller(entry, plan, variables, restarts).run();
    std::erase_if(restarts, [](const Restart& restart) {
        return llvm::none_of(*restart.copies, [](const Instruction& each) { return is_check(&each); });
    });
    if (!restarts.empty()) chain_addresses(entry);
    for (const Restart& restart : restarts) start_again_on_failure(entry, restart);
    llvm::DominatorTree dominators(function);
    llvm::PromoteMemToReg(variables, dominators);
}

} // namespace lathe::detail
