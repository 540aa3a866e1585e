// Bounds forms and atoms, and decides conditions.
#include "proofs/bounds.hpp"

#include <llvm/IR/PatternMatch.h>

namespace lathe::detail::proofs {
namespace {

using llvm::CmpInst;
using llvm::Value;
using Kind = Atom::Kind;

/// The highest power of two that divides each factor and `constant`.
std::int64_t common_power(const Form& form, std::int64_t constant) {
    auto bits = static_cast<std::uint64_t>(constant) | std::uint64_t{1} << 30;
    for (const Form::Term& term : form.terms) bits |= static_cast<std::uint64_t>(term.factor);
    return std::int64_t{1} << std::countr_zero(bits);
}

} // namespace

void Bounds::refuel() {
    constexpr int for_one_claim = 1000;
    constexpr std::size_t longest_program = 30'000;
    reserve_ += fuel_;
    fuel_ = program_.size() < longest_program ? std::min(for_one_claim, reserve_) : 0;
    reserve_ -= fuel_;
}

template <class Key>
Register Bounds::remembered(llvm::DenseMap<Key, Register>& known, const Key& key,
                            llvm::function_ref<Register()> compute) {
    constexpr int deepest = 48;
    if (const auto found = known.find(key); found != known.end()) return found->second;
    if (fuel_ == 0 || depth_ == deepest) return program_.constant(unknown);
    --fuel_;
    ++depth_;
    const Register result = compute();
    --depth_;
    // What ran out of fuel deserves another try.
    if (fuel_ > 0) known[key] = result;
    return result;
}

llvm::SmallVector<const Fact*, 16> Bounds::facts_of(Context context) const {
    constexpr std::size_t nearest = 48;
    llvm::SmallVector<const Fact*, 16> facts;
    for (; context != 0 && facts.size() < nearest; context = facts.back()->rest)
        facts.push_back(&guards_.fact(context));
    return facts;
}

Register Bounds::sum(const Form& form, llvm::function_ref<Context(AtomId)> context_of) {
    // The constant comes last, so that neighbouring indices share the rest.
    Register total = program_.constant(Interval::point(0));
    for (const auto [atom, factor] : form.terms)
        total = program_.step(IntervalOp::add, total, of_atom(atom, context_of(atom)), factor);
    return program_.step(IntervalOp::add, total, program_.constant(Interval::point(form.constant)), 1);
}

Register Bounds::of(const Form& form, Context context) {
    Register range = sum(form, [&](AtomId) { return context; });
    if (form.terms.size() < 2) return range;
    for (const Form::Term& term : form.terms)
        if (const std::optional<Register> other = through_division(form, term, context))
            range = program_.step(IntervalOp::meet, range, *other);
    for (const Fact* fact : facts_of(context)) {
        const auto shared = [&](const Form::Term& term) { return fact->form.factor_of(term.atom) != 0; };
        const auto* pivot = llvm::find_if(form.terms, [&](const Form::Term& term) {
            return shared(term) && algebra_.atom(term.atom).varies();
        });
        if (pivot == form.terms.end() || llvm::count_if(form.terms, shared) < 2) continue;
        const std::int64_t in_fact = fact->form.factor_of(pivot->atom);
        if (pivot->factor % in_fact != 0) continue;
        // The form is `times * fact + rest`, and the fact is not negative.
        const std::int64_t times = pivot->factor / in_fact;
        const std::optional<Form> rest = combine(form, -times, fact->form);
        if (!rest) continue;
        const Register others =
            sum(*rest, [&](AtomId atom) { return form.factor_of(atom) ? context : fact->rest; });
        range =
            program_.step(IntervalOp::meet, range,
                          program_.step(IntervalOp::add, others, program_.constant({0, INT64_MAX}), times));
    }
    return range;
}

/// In `x - x % d` and in `low + (high - low) / 2`, the dividend stands twice. Each is bounded better as a
/// whole, by writing the remainder or the quotient in terms of the other.
std::optional<Register> Bounds::through_division(const Form& form, const Form::Term& term, Context context) {
    const Atom& atom = algebra_.atom(term.atom);
    const Form rest = form.without(term.atom);
    const auto stands_twice = [&](const Form::Term& inner) {
        return algebra_.atom(inner.atom).varies() && rest.factor_of(inner.atom) != 0;
    };
    if (atom.kind != Kind::operation || atom.flag || llvm::none_of(atom.left.terms, stands_twice) ||
        fuel_ == 0)
        return {};
    --fuel_;
    if (atom.op == IntervalOp::remainder) {
        const Form quotient =
            algebra_.form_of({Kind::operation, atom.bits, IntervalOp::divide, false, atom.left, atom.right});
        const Form multiple = algebra_.form_of(
            {.kind = Kind::operation, .op = IntervalOp::multiply, .left = quotient, .right = atom.right});
        std::optional<Form> rewritten = combine(rest, term.factor, atom.left);
        if (rewritten) rewritten = combine(*rewritten, -term.factor, multiple);
        if (!rewritten) return {};
        return of(*rewritten, context);
    }
    const bool is_shift = atom.op == IntervalOp::shift_right && atom.right.constant < 32;
    if ((atom.op != IntervalOp::divide && !is_shift) || !atom.right.terms.empty() || atom.right.constant < 1)
        return {};
    const std::int64_t divisor = is_shift ? std::int64_t{1} << atom.right.constant : atom.right.constant;
    std::optional<Form> scaled = combine({}, divisor, rest);
    if (scaled) scaled = combine(*scaled, term.factor, atom.left);
    if (!scaled) return {};
    Register whole = program_.step(IntervalOp::add, of(*scaled, context), program_.constant({0, divisor - 1}),
                                   -term.factor);
    whole = program_.step(IntervalOp::add, whole, not_negative(atom.left, context), 1);
    return program_.step(IntervalOp::divide, whole, program_.constant(Interval::point(divisor)));
}

Register Bounds::of(const Value* value, Context context) {
    const unsigned bits = std::min(value->getType()->getIntegerBitWidth(), 64U);
    return program_.step(IntervalOp::meet, of(algebra_.exact(value), context),
                         program_.constant(Interval::of_bits(bits)));
}

Register Bounds::of_atom(AtomId id, Context context) {
    // Induction covers every iteration, so it may not use what is known of one.
    if (algebra_.atom(id).kind == Kind::monotone) context = 0;
    return remembered(atoms_, std::pair{id, context}, [&] { return narrowed(id, context); });
}

Register Bounds::narrowed(AtomId id, Context context) {
    const Atom& atom = algebra_.atom(id);
    Register range = defined(atom, context);
    if (atom.is_verdict()) return range;
    const auto varies = [&](const Form::Term& term) { return algebra_.atom(term.atom).varies(); };
    for (const Fact* fact : facts_of(context)) {
        const std::int64_t factor = fact->form.factor_of(id);
        // The host knows an input better than any comparison with an id could.
        if (factor == 0 || (!atom.varies() && llvm::any_of(fact->form.terms, varies))) continue;
        const Register rest = of(fact->form.without(id), fact->rest);
        range = program_.step(IntervalOp::meet, range, program_.unary(IntervalOp::solve, rest, factor));
    }
    return atom.kind == Kind::counter ? aligned(range, *llvm::cast<llvm::PHINode>(atom.value)) : range;
}

Register Bounds::defined(const Atom& atom, Context context) {
    switch (atom.kind) {
    case Kind::input:
    case Kind::leaf: return atom.range;
    case Kind::operation: return of_operation(atom, context);
    case Kind::choice: return of_choice(atom.value, context);
    case Kind::counter: return program_.constant(Interval::of_bits(atom.bits));
    case Kind::fits: return program_.unary(IntervalOp::fits, of(atom.left, context), atom.bits);
    case Kind::not_negative: return not_negative(atom.left, context);
    case Kind::holds: return holds(atom.value, atom.flag, context);
    case Kind::monotone: break;
    }
    return monotone(*llvm::cast<llvm::PHINode>(atom.value), atom.flag);
}

Register Bounds::of_operation(const Atom& atom, Context context) {
    // A widened value has one bit more than its operand, for the sign.
    const unsigned bits = atom.op == IntervalOp::as_unsigned ? atom.bits - 1 : atom.bits;
    const auto operand = [&](const Form& form) {
        const Register range = of(form, context);
        if (bits == 0) return range;
        const Register held =
            program_.step(IntervalOp::meet, range, program_.constant(Interval::of_bits(bits)));
        return atom.flag ? program_.unary(IntervalOp::as_unsigned, held, bits) : held;
    };
    const Register left = operand(atom.left);
    const Register result = program_.step(atom.op, left, operand(atom.right), bits);
    if (atom.flag) return program_.unary(IntervalOp::as_signed, result, bits);
    if (bits == 0) return result;
    return program_.step(IntervalOp::meet, result, program_.constant(Interval::of_bits(atom.bits)));
}

Register Bounds::of_choice(const Value* choice, Context context) {
    Register range = program_.constant(nothing);
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(choice)) {
        for (const auto& [from, value] : llvm::zip(phi->blocks(), phi->incoming_values()))
            range = program_.step(IntervalOp::join, range,
                                  of(value, guards_.assume_path(context, from, phi->getParent())));
        return range;
    }
    const auto* select = llvm::cast<llvm::SelectInst>(choice);
    for (const bool chosen : {true, false}) {
        const Register arm = of(chosen ? select->getTrueValue() : select->getFalseValue(),
                                guards_.assume(context, select->getCondition(), chosen));
        const Register never = holds(select->getCondition(), !chosen, context);
        range = program_.step(IntervalOp::join, range, program_.step(IntervalOp::unless, arm, never));
    }
    return range;
}

/// A counter that strides reaches only some of the values below its limit.
Register Bounds::aligned(Register range, const llvm::PHINode& phi) {
    const Counter loop = guards_.counter(phi);
    if (!loop.start || loop.steps.size() != 1) return range;
    const Form start = algebra_.modular(loop.start);
    const Value* next = loop.steps[0].second;
    const std::optional<Form> step = combine(algebra_.modular(next), -1, algebra_.modular(&phi));
    if (!step) return range;

    // Wrapping keeps the remainder by a power of two, up to the counter's width.
    const unsigned bits = phi.getType()->getIntegerBitWidth();
    const std::int64_t power = std::min({common_power(start, 0), common_power(*step, step->constant),
                                         std::int64_t{1} << std::min(bits, 32U)});
    if (power > 1)
        range = program_.step(IntervalOp::align, range, program_.constant(Interval::point(power)),
                              start.constant);
    if (!is_tested_step(next) || !llvm::isa<llvm::ConstantInt>(loop.start)) return range;
    const std::optional<Form> stride = combine(algebra_.exact(next), -1, algebra_.exact(&phi));
    if (!stride || *stride == Form{power} || *stride == Form{1}) return range;
    return program_.step(IntervalOp::align, range, of(*stride, 0), start.constant);
}

/// By induction: if an iteration starts on this side of the start, then so does the next. Two counters that
/// close in on each other, as in a binary search, are proved together.
Register Bounds::monotone(const llvm::PHINode& phi, bool upwards) {
    llvm::SmallVector<std::pair<const llvm::PHINode*, bool>, 2> movers{{&phi, upwards}};
    if (const llvm::PHINode* other = guards_.approached_by(phi, upwards))
        movers.emplace_back(other, !upwards);
    llvm::SmallVector<Form, 2> hypotheses;
    for (const auto& [mover, direction] : movers) {
        const std::optional<Form> hypothesis = guards_.progress(mover, guards_.counter(*mover), direction);
        if (!hypothesis) return program_.constant(unknown);
        hypotheses.push_back(*hypothesis);
    }
    Register verdict = program_.constant(proved);
    for (const auto& [mover, direction] : movers) {
        const Counter loop = guards_.counter(*mover);
        for (const auto& [latch, next] : loop.steps)
            verdict =
                both(verdict, not_negative(guards_.progress(next, loop, direction),
                                           guards_.after_iteration(phi.getParent(), latch, hypotheses)));
    }
    return verdict;
}

Register Bounds::not_negative(const std::optional<Form>& form, Context context) {
    return form ? program_.unary(IntervalOp::not_negative, of(*form, context)) : program_.constant(unknown);
}

Register Bounds::in_bounds(const Value* index, const Value* extent, Context context) {
    const Form place = algebra_.exact(index);
    const Register from_start = not_negative(place, context);
    return both(from_start, not_negative(combine(algebra_.exact(extent), -1, place, -1), context));
}

Register Bounds::compared(const llvm::ICmpInst& compare, bool value, Context context) {
    const auto [predicate, first, second, gap] = ordering_of(compare, value);
    if (!is_number(first)) return program_.constant(unknown);
    const Form smaller = algebra_.exact(first);
    const Form larger = algebra_.exact(second);
    const auto at_most = [&](const Form& low, const Form& high, int by) {
        return not_negative(combine(high, -1, low, -by), context);
    };
    const Register ordered = at_most(smaller, larger, predicate == CmpInst::ICMP_NE ? 1 : gap);
    if (predicate == CmpInst::ICMP_NE) return either(ordered, at_most(larger, smaller, 1));
    if (predicate == CmpInst::ICMP_EQ) return both(ordered, at_most(larger, smaller, 0));
    return CmpInst::isUnsigned(predicate) ? both(ordered, not_negative(smaller, context)) : ordered;
}

Register Bounds::holds(const Value* condition, bool value, Context context) {
    return remembered(conditions_, std::tuple{condition, unsigned{value}, context},
                      [&] { return decided(condition, value, context); });
}

Register Bounds::decided(const Value* condition, bool value, Context context) {
    using namespace llvm::PatternMatch;
    const Value* first = nullptr;
    const Value* second = nullptr;
    const Value* selector = nullptr;
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(condition))
        return program_.constant(constant->isOne() == value ? proved : unknown);
    if (const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(condition))
        return compared(*compare, value, context);
    if (match(condition, m_Not(m_Value(first)))) return holds(first, !value, context);
    const bool is_and = match(condition, m_LogicalAnd(m_Value(first), m_Value(second)));
    if (is_and || match(condition, m_LogicalOr(m_Value(first), m_Value(second)))) {
        const Register left = holds(first, value, context);
        const Register right = holds(second, value, context);
        return is_and == value ? both(left, right) : either(left, right);
    }

    // Each operand of a choice has the value, or is not chosen.
    Register verdict = program_.constant(proved);
    if (match(condition, m_Select(m_Value(selector), m_Value(first), m_Value(second)))) {
        for (const bool chosen : {true, false}) {
            const Register never = holds(selector, !chosen, context);
            const Context inside = guards_.assume(context, selector, chosen);
            verdict = both(verdict, either(never, holds(chosen ? first : second, value, inside)));
        }
        return verdict;
    }
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(condition);
    if (!phi || !guards_.counter(*phi).steps.empty()) return program_.constant(unknown);
    for (const auto& [from, operand] : llvm::zip(phi->blocks(), phi->incoming_values())) {
        Register edge = holds(operand, value, guards_.assume_path(context, from, phi->getParent()));
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(from->getTerminator());
        if (branch && branch->isConditional() && branch->getSuccessor(0) != branch->getSuccessor(1))
            edge = either(
                edge, holds(branch->getCondition(), branch->getSuccessor(0) != phi->getParent(), context));
        verdict = both(verdict, edge);
    }
    return verdict;
}

} // namespace lathe::detail::proofs
