// A value is *needed* if a partial, an address or a branch depends on it. Only those are computed again, so a
// linear kernel's adjoint reads none of its inputs.
//
//     y[i] = 3 * x[i]        ->    dx[i] += 3 * dy[i]           x is not needed
//     y[i] = x[i] * x[i]     ->    dx[i] += 2 * x[i] * dy[i]    x is needed, and is loaded again
#include "derivatives/needs.hpp"

#include "derivatives/ownership.hpp"
#include "derivatives/primal.hpp"
#include "derivatives/refusal.hpp"
#include "derivatives/rules.hpp"
#include "ir/checks.hpp"

#include <fmt/format.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Loop;
using llvm::Value;

std::vector<Instruction*> code_of(llvm::Function& function) {
    std::vector<Instruction*> code;
    for (BasicBlock* block : llvm::ReversePostOrderTraversal(&function))
        for (Instruction& instruction : *block) code.push_back(&instruction);
    return code;
}

std::vector<Node> cells_of(llvm::ArrayRef<llvm::Argument*> pointers, const AdjointRequest& request) {
    std::vector<Node> cells;
    for (const auto& [pointer, gradient] : llvm::zip(pointers, request.gradients)) {
        if (gradient.kind == Gradient::none) continue;
        cells.emplace_back(pointer, Content::floats);
        if (gradient.has_bfloats) cells.emplace_back(pointer, Content::bfloats);
    }
    return cells;
}

/// Adds the values, and all that they are computed from within the loop, or anywhere if that is null.
void close_over(Instructions& found, llvm::ArrayRef<Value*> values, const Loop* loop) {
    const auto add = [&](Value* value) {
        auto* instruction = llvm::dyn_cast<Instruction>(value);
        if (instruction && (!loop || loop->contains(instruction))) found.insert(instruction);
    };
    std::size_t next = found.size();
    llvm::for_each(values, add);
    for (; next < found.size(); ++next) llvm::for_each(found[next]->operand_values(), add);
}

/// Whether the work-items of one group may disagree on it.
bool may_vary(Value* condition) {
    llvm::SmallSetVector<Value*, 16> inputs;
    inputs.insert(condition);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        auto* instruction = llvm::dyn_cast<Instruction>(inputs[i]);
        if (!instruction) continue;
        const std::optional<Builtin> builtin = builtin_of(instruction);
        if (builtin == Builtin::ballot || builtin == Builtin::has_reduce) continue;
        if (llvm::isa<llvm::AllocaInst>(instruction) ||
            (builtin && llvm::is_contained({Builtin::global_id, Builtin::local_id, Builtin::lane_id,
                                            Builtin::declare_private},
                                           *builtin)))
            return true;
        inputs.insert_range(instruction->operand_values());
        if (auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction))
            for (BasicBlock* from : phi->blocks()) inputs.insert(from->getTerminator());
    }
    return false;
}

} // namespace

Needs::Needs(llvm::Function& function, const Signature& signature, const AdjointRequest& request,
             std::vector<ParameterUse> writes)
    : primal{function}, analyses{function}, code{code_of(function)},
      pointers{span_pointers(function, signature)},
      activity{code, cells_of(pointers, request), cells_of(pointers, request)}, uses{std::move(writes)},
      signature_{signature}, request_{request} {
    for (Instruction* instruction : code)
        if (const Value* object = accessed_object(*instruction);
            object && !llvm::isa<llvm::LoadInst>(instruction))
            writes_[object].push_back(instruction);
    require_no_bits_to_leave();
    for (Loop* loop : analyses.loops.getLoopsInPreorder()) plan_counters(*loop);
    plan_gradients();
    plan_first_sweep();
    for (Loop* loop : analyses.loops.getLoopsInPreorder()) plan_replays(*loop);
    require_exits_apart();
}

int Needs::parameter_of(const Value* object) const {
    const auto found = std::ranges::find(pointers, object);
    return found == pointers.end() ? -1 : static_cast<int>(found - pointers.begin());
}

bool Needs::begins_array(Instruction& write) const {
    return llvm::isa<llvm::MemSetInst>(write) && writes_.at(accessed_object(write)).front() == &write &&
           !analyses.loops.getLoopFor(write.getParent());
}

bool Needs::is_threads_own(const Value* object) const {
    const int parameter = parameter_of(object);
    return parameter >= 0 && uses[parameter].has_replicas && request_.gradients[parameter].is_for_threads;
}

/// A later kernel could make numbers of them again. An i16 that is active is a `BFloat16`.
void Needs::require_no_bits_to_leave() const {
    for (Instruction* instruction : code) {
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(instruction);
        if (!store || store->getPointerAddressSpace() != global_space) continue;
        const Value* value = store->getValueOperand();
        const ElementType& type = signature_.parameters[parameter_of(accessed_object(*instruction))].type;
        const bool may_be_bfloat =
            value->getType()->isIntegerTy(16) && (type.aggregate || type.scalar == Scalar::bf16);
        if (value->getType()->isIntegerTy() && activity.is_varied(value) && !may_be_bfloat)
            refuse(*llvm::cast<Instruction>(value),
                   "the bits of a floating-point value are stored as an integer, here or just after, which "
                   "would lose its derivative; if that is meant, take the bits of its stop_gradient");
    }
}

void Needs::plan_counters(Loop& loop) {
    using namespace llvm::PatternMatch;
    LoopNeeds& needs = loops[&loop];
    for (llvm::PHINode& phi : loop.getHeader()->phis()) {
        Value* step = nullptr;
        if (match(phi.getIncomingValueForBlock(loop.getLoopLatch()),
                  m_c_Add(m_Specific(&phi), m_Value(step))) &&
            loop.isLoopInvariant(step))
            needs.steps[&phi] = step;
    }
    llvm::ScalarEvolution& evolution = analyses.evolution;
    const llvm::SCEV* trips = evolution.getBackedgeTakenCount(&loop);
    if (llvm::isa<llvm::SCEVCouldNotCompute>(trips)) return;
    llvm::SCEVExpander expander(evolution, "trips", false);
    Instruction* before = loop.getLoopPreheader()->getTerminator();
    llvm::Type* type = llvm::Type::getInt64Ty(primal.getContext());
    if (expander.isSafeToExpandAt(trips, before) && evolution.getTypeSizeInBits(trips->getType()) <= 64)
        needs.trips = expander.expandCodeFor(evolution.getNoopOrZeroExtend(trips, type), type, before);
}

void Needs::plan_gradients() {
    llvm::MapVector<int, llvm::SmallVector<llvm::LoadInst*>> loads;
    for (Instruction* instruction : code) {
        auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction);
        if (!load || !activity.of(load)) continue;
        const int parameter = parameter_of(accessed_object(*load));
        if (parameter < 0 && load->getType()->getScalarSizeInBits() == 16)
            wide.insert(accessed_object(*load));
        if (parameter < 0) continue;
        if (request_.gradients[parameter].kind == Gradient::none)
            refuse(*load,
                   fmt::format("a derivative goes through argument '{}', which the kernel writes and then "
                               "reads here; pass it as a WithGradient",
                               signature_.parameters[parameter].name));
        loads[parameter].push_back(load);
    }
    for (const auto& [number, own] : loads) {
        const Parameter& parameter = signature_.parameters[number];
        const llvm::Argument* pointer = pointers[number];
        is_private[pointer] = llvm::ConstantInt::getFalse(primal.getContext());
        const auto [kind, has_bfloats, replicas, is_for_threads] = request_.gradients[number];
        llvm::SmallVector<Value*> strides;
        for (const auto& [at, slot] : llvm::enumerate(parameter_slots(parameter.kind, parameter.rank, 0)))
            if (slot.role == Slot::Role::stride) strides.push_back(primal.getArg(pointer->getArgNo() + at));
        if (kind == Gradient::apart)
            is_private[pointer] =
                is_read_privately(own, strides, parameter.type.size, request_.spreads, analyses.loops);
        if (uses[number].is_written) continue;
        if (kind == Gradient::apart || replicas != Replicas::never)
            for (llvm::LoadInst* load : own) sum_if_invariant(*load);
        const bool adds_in_loop = llvm::any_of(own, [&](const llvm::LoadInst* load) {
            return analyses.loops.getLoopFor(load->getParent()) && !summed_loads.contains(load);
        });
        const bool is_shared = is_private[pointer] == llvm::ConstantInt::getFalse(primal.getContext());
        const bool is_short = own.front()->getType()->getScalarSizeInBits() == 16;
        const bool may_be_shared = !llvm::isa<llvm::Constant>(is_private[pointer]) || is_shared;
        uses[number].has_replicas = replicas != Replicas::never &&
                                    (is_short ? may_be_shared || adds_in_loop
                                              : is_shared && (replicas == Replicas::always || adds_in_loop));
        uses[number].is_wide = uses[number].has_replicas && is_short;
        if (uses[number].is_wide) wide.insert(pointer);
    }
}

void Needs::sum_if_invariant(llvm::LoadInst& load) {
    const Loop* outermost = nullptr;
    bool has_moved = false;
    for (const Loop* loop = analyses.loops.getLoopFor(load.getParent());
         loop && loop->makeLoopInvariant(load.getPointerOperand(), has_moved); loop = loop->getParentLoop())
        outermost = loop;
    if (!outermost) return;
    loops[outermost].summed_loads.push_back(&load);
    summed_loads.insert(&load);
}

/// A replay is of an iteration that is known to go on, so it needs no test of an exit.
llvm::SmallVector<Value*> Needs::roots_in(const Loop* loop) const {
    llvm::SmallVector<Value*> roots;
    for (Instruction* instruction : code) {
        if (loop && !loop->contains(instruction)) continue;
        if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(instruction)) {
            if (branch->isConditional() && !(loop && loop->isLoopExiting(branch->getParent())))
                roots.push_back(branch->getCondition());
        } else if (accessed_object(*instruction)) {
            if (!activity.of(instruction) && !activity.changes_shadow(*instruction)) continue;
            if (Value* pointer = accessed_pointer(*instruction))
                roots.push_back(pointer);
            else
                llvm::append_range(roots, instruction->operand_values());
        } else if (activity.of(instruction)) {
            for (const unsigned operand : flowing_operands(*instruction))
                if (activity.of(instruction->getOperand(operand)))
                    llvm::append_range(roots, inputs_of_partial(*instruction, operand));
        }
    }
    for (const auto& [inner, needs] : loops)
        if (needs.trips && (!loop || loop->contains(inner))) roots.push_back(needs.trips);
    return roots;
}

void Needs::plan_first_sweep() {
    llvm::SmallVector<Value*> roots = roots_in(nullptr);
    for (Instruction* instruction : code) {
        const std::optional<Builtin> builtin = builtin_of(instruction);
        if (is_check(instruction) || activity.has_shadow(instruction) ||
            (builtin && llvm::is_contained(
                            {Builtin::check_layout, Builtin::barrier, Builtin::subgroup_barrier}, *builtin)))
            roots.push_back(instruction);
    }
    llvm::append_range(roots, llvm::make_second_range(is_private));
    close_over(first_sweep, roots, nullptr);
    for (std::size_t i = 0; i < first_sweep.size(); ++i) {
        Instruction& instruction = *first_sweep[i];
        if (instruction.isAtomic() && llvm::any_of(instruction.users(), [&](llvm::User* user) {
            return first_sweep.contains(llvm::cast<Instruction>(user));
        }))
            refuse(instruction,
                   "an address, a branch or a derivative depends on what this atomic gives, which "
                   "would differ in a second run");
        if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
            close_over(first_sweep, stores_behind(*load), nullptr);
    }
}

/// The writes that must run for a needed load to read what it did.
llvm::SmallVector<Value*> Needs::stores_behind(llvm::LoadInst& load) {
    const Value* object = accessed_object(load);
    const int parameter = parameter_of(object);
    if (parameter < 0) {
        const auto writes = writes_.lookup(object);
        return {writes.begin(), writes.end()};
    }
    ParameterUse& use = uses[parameter];
    const std::string& name = signature_.parameters[parameter].name;
    use.is_needed = true;
    if (use.is_written && !request_.options.inputs_restored)
        refuse(load,
               fmt::format("the derivative needs what is read here from argument '{}', which the kernel "
                           "overwrites; record the launch on a Tape, or put the old values back and "
                           "set inputs_restored",
                           name));
    llvm::SmallVector<Value*> earlier;
    for (Instruction* write : writes_.lookup(object)) {
        if (!llvm::isPotentiallyReachable(write, &load, nullptr, &analyses.dominators, &analyses.loops))
            continue;
        if (write->isAtomic())
            refuse(*write,
                   fmt::format("the derivative needs what this atomic leaves in argument '{}'", name));
        use.is_written_again = true;
        earlier.push_back(write);
    }
    return earlier;
}

void Needs::plan_replays(Loop& loop) {
    LoopNeeds& needs = loops[&loop];
    needs.is_logged = llvm::any_of(first_sweep, [&](Instruction* instruction) {
        return accessed_object(*instruction) && !llvm::isa<llvm::LoadInst>(instruction) &&
               loop.contains(instruction);
    });
    if (needs.is_logged) return;
    close_over(needs.replayed, roots_in(&loop), &loop);
    for (llvm::PHINode& phi : loop.getHeader()->phis())
        if (needs.replayed.contains(&phi) && !needs.steps.contains(&phi)) needs.state.push_back(&phi);
    for (Instruction* instruction : needs.replayed) {
        if (!llvm::isa<llvm::LoadInst>(instruction)) continue;
        const Value* object = accessed_object(*instruction);
        // What is written only before the loop is still there when it is replayed.
        const auto writes = writes_.lookup(object);
        const auto comes_later = [&](Instruction* write) {
            return first_sweep.contains(write) &&
                   llvm::isPotentiallyReachable(instruction, write, nullptr, &analyses.dominators,
                                                &analyses.loops);
        };
        if (llvm::none_of(writes, comes_later)) continue;
        undone.insert(object);
        for (Instruction* write : writes)
            if (write->isAtomic() && first_sweep.contains(write))
                refuse(*write, "a loop needs what an array held before this atomic, which cannot be undone");
    }
}

/// Whether it is a write whose reverse must wait for that of other work-items' reads.
bool Needs::others_may_read(Instruction& instruction) const {
    const Value* object = accessed_object(instruction);
    if (!object || llvm::isa<llvm::LoadInst>(instruction)) return false;
    const unsigned space = object->getType()->getPointerAddressSpace();
    const bool is_read = space == shared_space || (space == global_space && is_private.contains(object));
    return (is_read && activity.changes_shadow(instruction)) ||
           (space != private_space && undone.contains(object));
}

/// A work-item that ends early starts on its reverse while the others go on. They would then meet at
/// different collectives, if it had passed one already. Nor can it wait for the gradient of what it has left
/// for them.
void Needs::require_exits_apart() {
    llvm::SetVector<BasicBlock*> before_collectives;
    for (Instruction* instruction : code)
        if (is_collective(*instruction)) before_collectives.insert(instruction->getParent());
    after_collectives = before_collectives;
    for (std::size_t i = 0; i < before_collectives.size(); ++i)
        before_collectives.insert_range(llvm::predecessors(before_collectives[i]));
    for (std::size_t i = 0; i < after_collectives.size(); ++i)
        after_collectives.insert_range(llvm::successors(after_collectives[i]));
    llvm::SmallVector<Instruction*> messages;
    llvm::copy_if(code, std::back_inserter(messages),
                  [&](Instruction* each) { return others_may_read(*each); });
    for (BasicBlock* block : before_collectives) {
        auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
        if (!branch || !branch->isConditional()) continue;
        const bool first_goes_on = before_collectives.contains(branch->getSuccessor(0));
        if (first_goes_on == before_collectives.contains(branch->getSuccessor(1))) continue;
        const Instruction* way_out = &branch->getSuccessor(first_goes_on ? 1 : 0)->front();
        const auto is_left = [&](const Instruction* write) {
            return llvm::isPotentiallyReachable(write, branch) ||
                   llvm::isPotentiallyReachable(way_out, write);
        };
        if (!after_collectives.contains(block) && llvm::none_of(messages, is_left)) continue;
        if (!may_vary(branch->getCondition())) continue;
        const auto is_missed = [&](Instruction* instruction) {
            return is_collective(*instruction) && llvm::isPotentiallyReachable(branch, instruction);
        };
        refuse(**llvm::find_if(code, is_missed),
               "some work-items end before this barrier or subgroup operation, and after an earlier one or a "
               "store that others may read; let them go on with zeros, or end sooner");
    }
}

} // namespace lathe::detail::derivatives
