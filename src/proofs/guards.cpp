// Collects facts from conditions and from loops.
#include "proofs/guards.hpp"

#include <llvm/IR/CFG.h>
#include <llvm/IR/PatternMatch.h>

namespace lathe::detail::proofs {
namespace {

using llvm::BasicBlock;
using llvm::CmpInst;
using llvm::Value;
using Kind = Atom::Kind;

constexpr int deepest_condition = 8;

} // namespace

bool heads_loop(const BasicBlock& block, const llvm::DominatorTree& dominators) {
    return llvm::any_of(llvm::predecessors(&block),
                        [&](const BasicBlock* from) { return dominators.dominates(&block, from); });
}

Ordering ordering_of(const llvm::ICmpInst& compare, bool value) {
    const CmpInst::Predicate predicate = value ? compare.getPredicate() : compare.getInversePredicate();
    const unsigned larger = llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate) ? 0 : 1;
    return {predicate, compare.getOperand(1 - larger), compare.getOperand(larger),
            CmpInst::isStrictPredicate(predicate) ? 1 : 0};
}

Guards::Guards(Algebra& algebra, const llvm::DominatorTree& dominators, llvm::ArrayRef<BasicBlock*> blocks)
    : algebra_{algebra}, dominators_{dominators} {
    for (const BasicBlock* block : blocks.drop_front()) {
        Context context = at(dominator(block));
        if (const BasicBlock* from = block->getSinglePredecessor())
            context = assume_edge(context, from, block);
        if (heads_loop(*block, dominators))
            for (const llvm::PHINode& phi : block->phis()) context = assume_monotone(context, phi);
        contexts_[block] = context;
    }
}

const BasicBlock* Guards::dominator(const BasicBlock* block) const {
    return dominators_.getNode(block)->getIDom()->getBlock();
}

Counter Guards::counter(const llvm::PHINode& phi) const {
    Counter found;
    for (const auto& [from, value] : llvm::zip(phi.blocks(), phi.incoming_values())) {
        if (dominators_.dominates(phi.getParent(), from))
            found.steps.emplace_back(from, value);
        else
            found.start = value;
    }
    if (found.steps.size() + 1 != phi.getNumIncomingValues()) found.start = nullptr;
    return found;
}

Context Guards::add(Context context, const std::optional<Form>& form, const Form& proviso, int depth) {
    if (!form || form->terms.empty()) return context;
    // What is below a minimum is below both of its operands.
    for (const auto [id, factor] : form->terms) {
        const Atom& atom = algebra_.atom(id);
        const IntervalOp splits = factor > 0 ? IntervalOp::min : IntervalOp::max;
        if (atom.kind != Kind::operation || atom.op != splits || atom.flag || depth >= 2) continue;
        for (const Form& operand : {atom.left, atom.right})
            context = add(context, combine(form->without(id), factor, operand), proviso, depth + 1);
    }
    const std::optional<Form> conditional = combine(*form, 1, proviso);
    if (!conditional) return context;
    const auto [entry, added] =
        known_.try_emplace({context, *conditional}, static_cast<Context>(facts_.size()));
    if (added) facts_.push_back({*conditional, context});
    return entry->second;
}

Context Guards::assume_comparison(Context context, const llvm::ICmpInst& compare, bool value,
                                  const Form& proviso) {
    const auto [predicate, first, second, gap] = ordering_of(compare, value);
    if (!is_number(first)) return context;
    const Form smaller = algebra_.exact(first);
    const Form larger = algebra_.exact(second);
    const auto add_if_not_negative = [&](const std::optional<Form>& form,
                                         const std::optional<Form>& condition) {
        if (!condition) return;
        const Form verdict = algebra_.form_of({.kind = Kind::not_negative, .left = *condition});
        if (const std::optional<Form> both = combine(proviso, 1, verdict))
            context = add(context, form, *both);
    };
    if (predicate == CmpInst::ICMP_NE) {
        // It excludes an end of the range, if it lies at one.
        add_if_not_negative(combine(larger, -1, smaller, -1), combine(larger, -1, smaller));
        add_if_not_negative(combine(smaller, -1, larger, -1), combine(smaller, -1, larger));
    } else if (CmpInst::isUnsigned(predicate)) {
        add_if_not_negative(smaller, larger);
        add_if_not_negative(combine(larger, -1, smaller, -gap), larger);
    } else {
        context = add(context, combine(larger, -1, smaller, -gap), proviso);
        if (predicate == CmpInst::ICMP_EQ) context = add(context, combine(smaller, -1, larger), proviso);
    }
    return context;
}

Context Guards::assume(Context context, const Value* condition, bool value, const Form& proviso, int depth) {
    using namespace llvm::PatternMatch;
    if (depth > deepest_condition) return context;
    const Value* first = nullptr;
    const Value* second = nullptr;
    const Value* selector = nullptr;
    if (const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(condition))
        return assume_comparison(context, *compare, value, proviso);
    if (match(condition, m_Not(m_Value(first)))) return assume(context, first, !value, proviso, depth + 1);
    if (value ? match(condition, m_LogicalAnd(m_Value(first), m_Value(second)))
              : match(condition, m_LogicalOr(m_Value(first), m_Value(second))))
        return assume(assume(context, first, value, proviso, depth + 1), second, value, proviso, depth + 1);
    if (match(condition, m_Select(m_Value(selector), m_Value(first), m_Value(second)))) {
        for (const bool chosen : {true, false}) {
            const Form verdict = algebra_.form_of({.kind = Kind::holds, .flag = chosen, .value = selector});
            if (const std::optional<Form> both = combine(proviso, 1, verdict))
                context = assume(context, chosen ? first : second, value, *both, depth + 1);
        }
        return context;
    }

    // A short circuit is a phi, of which only one operand can have this value.
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(condition);
    if (!phi || heads_loop(*phi->getParent(), dominators_)) return context;
    const Value* opposite = llvm::ConstantInt::getBool(phi->getContext(), !value);
    const auto possible = [&](const llvm::Use& operand) { return operand != opposite; };
    if (llvm::count_if(phi->incoming_values(), possible) != 1) return context;
    const llvm::Use& source = *llvm::find_if(phi->incoming_values(), possible);
    context = assume_path(context, phi->getIncomingBlock(source), phi->getParent(), proviso, depth + 1);
    return assume(context, source, value, proviso, depth + 1);
}

Context Guards::assume_edge(Context context, const BasicBlock* from, const BasicBlock* to,
                            const Form& proviso, int depth) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(from->getTerminator());
    if (!branch || branch->isUnconditional() || branch->getSuccessor(0) == branch->getSuccessor(1))
        return context;
    return assume(context, branch->getCondition(), branch->getSuccessor(0) == to, proviso, depth);
}

Context Guards::replay(Context context, Context first, Context last, const Form& proviso) {
    constexpr std::size_t most_facts = 32;
    llvm::SmallVector<Context> path;
    for (; last != first && last != 0 && path.size() < most_facts; last = facts_[last].rest)
        path.push_back(last);
    for (const Context step : llvm::reverse(path))
        context = add(context, facts_[step].form, proviso, deepest_condition);
    return context;
}

Context Guards::assume_path(Context context, const BasicBlock* from, const BasicBlock* join,
                            const Form& proviso, int depth) {
    return assume_edge(replay(context, at(dominator(join)), at(from), proviso), from, join, proviso, depth);
}

Context Guards::after_iteration(const BasicBlock* header, const BasicBlock* latch,
                                llvm::ArrayRef<Form> hypotheses) {
    Context start = at(dominator(header));
    for (const Form& hypothesis : hypotheses) start = add(start, hypothesis, {});
    return assume_edge(replay(start, at(header), at(latch), {}), latch, header);
}

const llvm::PHINode* Guards::approached_by(const llvm::PHINode& phi, bool upwards) const {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(phi.getParent()->getTerminator());
    const auto* compare =
        branch && branch->isConditional() ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition()) : nullptr;
    if (!compare || compare->isEquality()) return nullptr;
    const Ordering order = ordering_of(*compare, true);
    const auto* other = llvm::dyn_cast<llvm::PHINode>(upwards ? order.larger : order.smaller);
    const bool is_pair =
        (upwards ? order.smaller : order.larger) == &phi && other && other->getParent() == phi.getParent();
    return is_pair ? other : nullptr;
}

std::optional<Form> Guards::progress(const Value* value, const Counter& counter, bool upwards) {
    const Form now = algebra_.exact(value);
    const Form start = algebra_.exact(counter.start);
    return upwards ? combine(now, -1, start) : combine(start, -1, now);
}

/// A counter stays on one side of its start, given a verdict that `Bounds` reaches by induction.
Context Guards::assume_monotone(Context context, const llvm::PHINode& phi) {
    const Counter loop = counter(phi);
    if (!is_number(&phi) || !loop.start) return context;
    const std::optional<Form> step =
        combine(algebra_.modular(loop.steps[0].second), -1, algebra_.modular(&phi));
    const std::int64_t known_step = step && step->terms.empty() ? step->constant : 0;
    for (const bool upwards : {true, false})
        if (upwards ? known_step >= 0 : known_step <= 0)
            context = add(context, progress(&phi, loop, upwards),
                          algebra_.form_of({.kind = Kind::monotone, .flag = upwards, .value = &phi}));
    return context;
}

} // namespace lathe::detail::proofs
