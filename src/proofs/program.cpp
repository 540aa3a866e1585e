// Folds, shares and finally numbers the steps of the host's program.
#include "proofs/program.hpp"

namespace lathe::detail::proofs {

Register Program::add(const Node& node) {
    nodes_.push_back(node);
    return static_cast<Register>(nodes_.size() - 1);
}

Register Program::constant(Interval value) {
    const auto [entry, added] = constants_.try_emplace(value.empty() ? nothing : value);
    if (added) entry->second = add({Kind::constant, entry->first});
    return entry->second;
}

Register Program::input(const LaunchInput& input) {
    const auto [entry, added] = inputs_.try_emplace(input);
    if (added)
        entry->second = add({.kind = Kind::input, .widest = possible_values(input, false), .input = input});
    return entry->second;
}

std::optional<Register> Program::unchanged(const Proofs::Step& step) const {
    const auto covers = [&](Register outer, Register inner) {
        return outer == inner || (is_constant(outer) &&
                                  apply(IntervalOp::join, widest(outer), widest(inner), 0) == widest(outer));
    };
    const auto is_zero = [&](Register value) { return widest(value) == Interval::point(0); };
    const auto is_unknown = [&](Register value) { return is_constant(value) && widest(value) == unknown; };
    const auto& [op, a, b, k] = step;
    switch (op) {
    case IntervalOp::add:
        if (is_zero(b) || is_unknown(a)) return a;
        if ((is_zero(a) && k == 1) || is_unknown(b)) return b;
        break;
    case IntervalOp::meet:
        if (covers(a, b)) return b;
        if (covers(b, a)) return a;
        break;
    case IntervalOp::join:
        if (covers(a, b) || (is_constant(b) && widest(b).empty())) return a;
        if (covers(b, a) || (is_constant(a) && widest(a).empty())) return b;
        break;
    case IntervalOp::unless:
        if (is_unknown(b)) return a;
        break;
    case IntervalOp::as_signed:
        if (apply(IntervalOp::fits, widest(a), widest(a), k) == proved) return a;
        break;
    case IntervalOp::as_unsigned:
        if (widest(a).low >= 0) return a;
        break;
    default: break;
    }
    return {};
}

Register Program::step(IntervalOp op, Register a, Register b, std::int64_t k) {
    const Proofs::Step step{op, a, b, k};
    if (const std::optional<Register> same = unchanged(step)) return *same;
    const Interval range = apply(op, widest(a), widest(b), k);
    // All that `unless` does is to make its operand empty at some launches.
    const bool is_settled = range.empty() || (range.low == range.high && op != IntervalOp::unless);
    if (is_settled || (is_constant(a) && is_constant(b))) return constant(range);
    const auto [entry, added] = steps_.try_emplace({static_cast<unsigned>(op), a, b, k});
    if (added) entry->second = add({Kind::step, range, step});
    return entry->second;
}

void Program::finish(Proofs& proofs) const {
    std::vector<Register*> results;
    results.reserve(proofs.claims.size() + 3 * proofs.doubts.size());
    for (Register& claim : proofs.claims) results.push_back(&claim);
    for (Proofs::Doubt& doubt : proofs.doubts)
        results.insert(results.end(), {&doubt.verdict, &doubt.index, &doubt.extent});

    std::vector<bool> needed(nodes_.size());
    for (const Register* result : results) needed[*result] = true;
    for (std::size_t n = nodes_.size(); n-- > 0;) {
        if (!needed[n] || nodes_[n].kind != Kind::step) continue;
        needed[nodes_[n].step.a] = true;
        needed[nodes_[n].step.b] = true;
    }

    std::vector<Register> numbers(nodes_.size());
    Register next = 0;
    for (const Kind kind : {Kind::input, Kind::constant, Kind::step})
        for (std::size_t n = 0; n < nodes_.size(); ++n) {
            const Node& node = nodes_[n];
            if (!needed[n] || node.kind != kind) continue;
            numbers[n] = next++;
            if (kind == Kind::input)
                proofs.inputs.push_back(node.input);
            else if (kind == Kind::constant)
                proofs.constants.push_back(node.widest);
            else
                proofs.steps.push_back(
                    {node.step.op, numbers[node.step.a], numbers[node.step.b], node.step.k});
        }
    for (Register* result : results) *result = numbers[*result];
}

} // namespace lathe::detail::proofs
