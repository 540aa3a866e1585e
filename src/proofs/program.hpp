// Builds the host's program of intervals, with each step written once.
#pragma once

#include "model/proofs.hpp"

#include <llvm/ADT/DenseMap.h>

#include <map>

namespace lathe::detail::proofs {

using Register = Proofs::Register;

/// It also runs each step on the widest inputs that any launch can give, so that whatever is the same for all
/// launches becomes a constant.
class Program {
public:
    Register constant(Interval value);
    Register input(const LaunchInput& input);
    Register step(IntervalOp op, Register a, Register b, std::int64_t k = 0);
    Register unary(IntervalOp op, Register a, std::int64_t k = 0) { return step(op, a, a, k); }

    /// Every launch's interval lies within this one.
    [[nodiscard]] Interval widest(Register value) const { return nodes_[value].widest; }
    [[nodiscard]] bool is_constant(Register value) const { return nodes_[value].kind == Kind::constant; }
    [[nodiscard]] std::size_t size() const { return nodes_.size(); }

    /// Fills in the inputs, constants and steps that the claims and doubts need, and renumbers those.
    void finish(Proofs& proofs) const;

private:
    enum class Kind : std::uint8_t { input, constant, step };
    struct Node {
        Kind kind;
        Interval widest;
        Proofs::Step step = {};
        LaunchInput input = {};
    };

    /// The operand that the step would give back unchanged, if there is one.
    [[nodiscard]] std::optional<Register> unchanged(const Proofs::Step& step) const;
    Register add(const Node& node);

    std::vector<Node> nodes_;
    std::map<Interval, Register> constants_;
    std::map<LaunchInput, Register> inputs_;
    llvm::DenseMap<std::tuple<unsigned, Register, Register, std::int64_t>, Register> steps_;
};

} // namespace lathe::detail::proofs
