// Finds runs of checks, and guards the accesses within each.
#include "compile/predicate_checks.hpp"

#include "compile/specialise.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;

/// Stands for the memory that is no argument, and for the subject of a condition.
constexpr int any_parameter = -1;

bool ends_run(Instruction& instruction) {
    if (is_check(&instruction) || accessed_pointer(instruction)) return false;
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    return instruction.isTerminator() || instruction.mayReadOrWriteMemory() ||
           instruction.mayHaveSideEffects() || (call && call->isConvergent());
}

/// Neighbouring accesses under one predicate, which a target can still merge.
struct Guarded {
    Value* predicate;
    llvm::SmallVector<Instruction*, 4> accesses;
};

void guard(const Guarded& group) {
    llvm::BasicBlock* before = group.accesses.front()->getParent();
    Instruction* inside = llvm::SplitBlockAndInsertIfThen(group.predicate, group.accesses.front(), false);
    llvm::BasicBlock* after = inside->getSuccessor(0);
    for (Instruction* access : group.accesses) {
        access->moveBefore(inside->getIterator());
        if (access->use_empty()) continue;
        auto* result = llvm::PHINode::Create(access->getType(), 2, "", after->getFirstNonPHIIt());
        access->replaceAllUsesWith(result);
        result->addIncoming(access, inside->getParent());
        result->addIncoming(llvm::Constant::getNullValue(access->getType()), before);
    }
}

class Run {
public:
    explicit Run(const Entry& entry) : entry_{entry}, b_{*entry.context} {}

    /// Takes the instructions from the check `first` to just before `end`.
    void read(Instruction* first, Instruction* end) {
        for (Instruction& instruction :
             llvm::make_early_inc_range(llvm::make_range(first->getIterator(), end->getIterator()))) {
            b_.SetInsertPoint(&instruction);
            if (is_check(&instruction))
                add_check(llvm::cast<llvm::CallInst>(instruction));
            else if (accessed_pointer(instruction))
                add_access(instruction);
            else
                pass(instruction);
        }
        b_.SetInsertPoint(end);
        ok_ = predicate_for(any_parameter);
    }

    /// From the last, so that each split moves few instructions.
    Escape split(Instruction* end) {
        llvm::BranchInst* branch = branch_before(end, ok_);
        for (const Guarded& group : llvm::reverse(groups_)) guard(group);
        return {branch, std::move(calls_)};
    }

private:
    [[nodiscard]] int parameter_of(Instruction& access) const {
        const auto* argument =
            llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(accessed_pointer(access), 0));
        return argument ? entry_.arguments.rows[argument->getArgNo()].slot.owner : any_parameter;
    }

    /// Null if no check so far concerns this parameter.
    Value* predicate_for(int parameter) {
        const auto [known, added] = predicates_.try_emplace(parameter, nullptr);
        if (added)
            for (const auto& [subject, passed] : passed_)
                if (parameter == any_parameter || subject == any_parameter || subject == parameter)
                    known->second = known->second ? b_.CreateAnd(known->second, passed) : passed;
        return known->second;
    }

    void add_check(llvm::CallInst& check) {
        is_open_ = false;
        calls_.push_back(&check);
        predicates_.clear();
        Value* ok = passes(b_, check);
        Value*& passed = passed_[entry_.kernel.sites[constant_operand(check)].parameter];
        passed = passed ? b_.CreateAnd(passed, ok) : ok;
    }

    void add_access(Instruction& access) {
        const bool is_plain_load = !access.mayWriteToMemory();
        const bool is_argument =
            accessed_pointer(access)->getType()->getPointerAddressSpace() == global_space;
        Value* predicate = passed_.lookup(any_parameter);
        if (!is_plain_load || is_argument)
            predicate = predicate_for(is_plain_load ? parameter_of(access) : any_parameter);
        is_open_ = is_open_ && predicate == groups_.back().predicate;
        if (!predicate) return;
        if (!is_open_) groups_.push_back({predicate, {}});
        groups_.back().accesses.push_back(&access);
        is_open_ = true;
    }

    /// What computes the next address moves above the open group.
    void pass(Instruction& other) {
        if (!is_open_) return;
        const Guarded& group = groups_.back();
        is_open_ = llvm::none_of(other.operand_values(),
                                 [&](Value* value) { return llvm::is_contained(group.accesses, value); });
        if (is_open_) other.moveBefore(group.accesses.front()->getIterator());
    }

    const Entry& entry_;
    llvm::IRBuilder<> b_;
    llvm::SmallMapVector<int, Value*, 4> passed_; ///< Whether all checks of a parameter have passed.
    llvm::SmallDenseMap<int, Value*> predicates_;
    llvm::SmallVector<llvm::CallInst*> calls_;
    llvm::SmallVector<Guarded> groups_;
    bool is_open_ = false; ///< The last group can take another access.
    Value* ok_ = nullptr;
};

/// The test comes before the first write that follows the last check. For a lone check that only its own load
/// follows, a predicate gains nothing.
Instruction* end_of_run(Instruction* first) {
    Instruction* first_write = nullptr;
    int checks = 0;
    llvm::SmallPtrSet<const Value*, 4> loaded_from;
    Instruction* at = first;
    for (; !ends_run(*at); at = at->getNextNode()) {
        if (is_check(at)) {
            ++checks;
            first_write = nullptr;
        } else if (!first_write && at->mayWriteToMemory()) {
            first_write = at;
        } else if (!first_write && at->mayReadFromMemory()) {
            loaded_from.insert(llvm::getUnderlyingObject(accessed_pointer(*at)));
        }
    }
    if (checks == 1 && loaded_from.size() <= 1) return first->getNextNode();
    return first_write ? first_write : at;
}

} // namespace

llvm::BranchInst* branch_before(Instruction* place, Value* ok) {
    llvm::BasicBlock* block = place->getParent();
    llvm::BasicBlock* rest = block->splitBasicBlock(place);
    block->getTerminator()->eraseFromParent();
    return llvm::IRBuilder<>(block).CreateCondBr(
        ok, rest, rest, llvm::MDBuilder(block->getContext()).createLikelyBranchWeights());
}

llvm::SmallVector<Escape> predicate_checks(const Entry& entry, llvm::BasicBlock& block) {
    llvm::SmallVector<std::pair<Instruction*, Instruction*>> runs;
    for (Instruction* at = &block.front(); at; at = at->getNextNode()) {
        if (!is_check(at)) continue;
        runs.emplace_back(at, end_of_run(at));
        at = runs.back().second->getPrevNode();
    }
    llvm::SmallVector<Escape> escapes;
    for (const auto& [first, end] : llvm::reverse(runs)) {
        Run run(entry);
        run.read(first, end);
        escapes.push_back(run.split(end));
    }
    return escapes;
}

} // namespace lathe::detail
