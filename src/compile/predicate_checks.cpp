// Finds runs of checks, and guards the accesses within each.
#include "compile/predicate_checks.hpp"

#include "compile/specialise.hpp"
#include "ir/memory.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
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

/// What a load gives when it is not made. Its own index costs no instruction, since that register is free by
/// then.
Value* unloaded_value(Instruction& load, Instruction* before) {
    using namespace llvm::PatternMatch;
    const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(accessed_pointer(load));
    Value* index = nullptr;
    if (!step || step->getNumIndices() != 1 || !match(step->getOperand(1), m_ZExtOrSExt(m_Value(index))) ||
        !llvm::CastInst::isBitCastable(index->getType(), load.getType()))
        return llvm::Constant::getNullValue(load.getType());
    // For a row of a matrix, it is the row's number, since the flat index may have wrapped.
    match(index, m_c_Add(m_c_Mul(m_CombineAnd(m_Load(m_Value()), m_Value(index)), m_Value()), m_Value()));
    if (!llvm::isa<llvm::LoadInst, llvm::PHINode>(index)) return llvm::Constant::getNullValue(load.getType());
    return llvm::IRBuilder<>(before).CreateBitCast(index, load.getType());
}

void guard(const Guarded& group) {
    llvm::BasicBlock* before = group.accesses.front()->getParent();
    Instruction* inside = llvm::SplitBlockAndInsertIfThen(group.predicate, group.accesses.front(), false);
    llvm::BasicBlock* after = inside->getSuccessor(0);
    for (Instruction* access : group.accesses) access->moveBefore(inside->getIterator());
    for (Instruction* access : group.accesses) {
        if (!access->isUsedOutsideOfBlock(inside->getParent())) continue;
        auto* result = llvm::PHINode::Create(access->getType(), 2, "", after->getFirstNonPHIIt());
        access->replaceUsesOutsideBlock(result, inside->getParent());
        result->addIncoming(access, inside->getParent());
        result->addIncoming(unloaded_value(*access, before->getTerminator()), before);
    }
}

/// Whether element 0 is harmless to take in place of the one that `step` picks. The access starts `offset`
/// past that.
bool can_redirect(const Entry& entry, Instruction& access, const llvm::GetElementPtrInst* step,
                  std::int64_t offset) {
    if (!step || step->getNumIndices() != 1 || access.isAtomic() || offset < 0) return false;
    const llvm::DataLayout& layout = access.getDataLayout();
    const std::uint64_t end = offset + layout.getTypeStoreSize(llvm::getLoadStoreType(&access));
    if (const auto* array = llvm::dyn_cast<llvm::AllocaInst>(step->getPointerOperand()))
        return end <= array->getAllocationSize(layout).value_or(llvm::TypeSize::getZero());
    const auto* argument = llvm::dyn_cast<llvm::Argument>(step->getPointerOperand());
    if (!argument || !entry.variant.none_empty || !llvm::isa<llvm::LoadInst>(access)) return false;
    const Slot slot = entry.arguments.rows[argument->getArgNo()].slot;
    if (slot.role != Slot::Role::pointer) return false;
    const Parameter& parameter = entry.kernel.signature.parameters[slot.owner];
    const bool is_aligned = llvm::getLoadStoreAlignment(&access) <= argument->getParamAlign().valueOrOne();
    return parameter.kind == ParameterKind::span && end <= parameter.type.size && is_aligned;
}

/// SPIR-V has no predicates, and a branch costs Intel's GPUs a dozen instructions. So there, a load whose
/// check has failed reads the argument's first element, and a private array's own first element takes the
/// place of any other.
bool redirect(const Entry& entry, Instruction& access, Value* predicate) {
    std::int64_t offset = 0;
    auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(
        llvm::GetPointerBaseWithConstantOffset(accessed_pointer(access), offset, access.getDataLayout()));
    if (entry.target.capabilities.kind != TargetKind::spirv || !can_redirect(entry, access, step, offset))
        return false;
    llvm::IRBuilder<> b(&access);
    auto* widened = llvm::dyn_cast<llvm::SExtInst>(step->getOperand(1));
    Value* index = widened ? widened->getOperand(0) : step->getOperand(1);
    index = b.CreateSExt(b.CreateSelect(predicate, index, llvm::Constant::getNullValue(index->getType())),
                         b.getInt64Ty());
    Value* pointer = b.CreateInBoundsGEP(step->getSourceElementType(), step->getPointerOperand(), index);
    set_accessed_pointer(access, offset ? b.CreateInBoundsPtrAdd(pointer, b.getInt64(offset)) : pointer);
    return true;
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
        const llvm::Argument* argument = argument_behind(accessed_pointer(access));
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
        // An access through `unchecked()` may rely on any check before it.
        const bool waits_for_all = access.mayWriteToMemory() || entry_.kernel.has_unchecked_views;
        const bool is_argument =
            accessed_pointer(access)->getType()->getPointerAddressSpace() == global_space;
        Value* predicate = passed_.lookup(any_parameter);
        if (waits_for_all || is_argument)
            predicate = predicate_for(waits_for_all ? any_parameter : parameter_of(access));
        if (predicate && redirect(entry_, access, predicate)) predicate = nullptr;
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

/// Whether predicates let global loads overlap that branches would keep apart: two with a check between them,
/// which wait for equally long chains of other loads.
bool could_overlap_loads(Instruction* first, Instruction* end) {
    while (first->getPrevNode() && !ends_run(*first->getPrevNode())) first = first->getPrevNode();
    llvm::DenseMap<const Value*, unsigned> depths;
    llvm::SmallDenseMap<unsigned, unsigned> checks_before_first; // By depth.
    unsigned checks = 0;
    for (Instruction& instruction : llvm::make_range(first->getIterator(), end->getIterator())) {
        checks += is_check(&instruction);
        unsigned depth = 0;
        for (const Value* operand : instruction.operand_values())
            depth = std::max(depth, depths.lookup(operand));
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
        depths[&instruction] = depth + (load != nullptr);
        if (load && load->getPointerAddressSpace() != private_space &&
            checks_before_first.try_emplace(depth, checks).first->second != checks)
            return true;
    }
    return false;
}

/// The first instruction from `at` on that ends a run.
Instruction* next_stop(Instruction* at) {
    while (!ends_run(*at)) at = at->getNextNode();
    return at;
}

/// The test comes before the first write that follows the last check. If `at_any_load`, it also comes before
/// a load.
Instruction* end_of_run(Instruction* first, Instruction* stop, bool at_any_load) {
    Instruction* end = nullptr;
    Instruction* after_check = nullptr;
    // Each index lives until its run's test, so compiling takes time in the square of a run's length.
    int checks_left = 128;
    for (Instruction* at = first; at != stop; at = at->getNextNode()) {
        if (is_check(at)) {
            if (--checks_left == 0) return at->getNextNode();
            end = nullptr;
            after_check = at->getNextNode();
        } else if (at_any_load && llvm::isa<llvm::LoadInst>(at)) {
            break;
        } else if (!end && at->mayWriteToMemory()) {
            end = at;
        }
    }
    return at_any_load ? after_check : end ? end : stop;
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
        Instruction* stop = next_stop(at);
        const bool at_any_load =
            entry.target.capabilities.kind != TargetKind::spirv && !could_overlap_loads(at, stop);
        while (at != stop) {
            if (is_check(at)) runs.emplace_back(at, end_of_run(at, stop, at_any_load));
            at = is_check(at) ? runs.back().second : at->getNextNode();
        }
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
