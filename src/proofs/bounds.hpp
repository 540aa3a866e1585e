// Writes the steps with which the host bounds a form, or decides a condition, at one point of a kernel.
//
// A form's bounds are the sum of its atoms', and an atom's come from its definition, narrowed by each fact
// that names it. Where a fact shares several atoms with the form, subtracting it gives a second bound: under
// `k < i`, the index `i - k` is positive, whatever the two ranges. A fact is itself bounded with only the
// facts before it, so the search ends.
#pragma once

#include "proofs/guards.hpp"

namespace lathe::detail::proofs {

class Bounds {
public:
    Bounds(Program& program, Algebra& algebra, Guards& guards)
        : program_{program}, algebra_{algebra}, guards_{guards} {}

    /// Allows a fixed amount of further work. Whatever would take more is unbounded, or not proved.
    void refuel();

    Register of(const Form& form, Context context);
    /// The range of an integer, read as signed.
    Register of(const llvm::Value* value, Context context);

    // These give verdicts.
    Register not_negative(const std::optional<Form>& form, Context context);
    Register holds(const llvm::Value* condition, bool value, Context context);
    /// `index < extent`, with neither negative.
    Register in_bounds(const llvm::Value* index, const llvm::Value* extent, Context context);

private:
    Register sum(const Form& form, llvm::function_ref<Context(AtomId)> context_of);
    std::optional<Register> through_division(const Form& form, const Form::Term& term, Context context);
    Register of_atom(AtomId id, Context context);
    Register narrowed(AtomId id, Context context);
    Register defined(const Atom& atom, Context context);
    Register of_operation(const Atom& atom, Context context);
    Register of_choice(const llvm::Value* choice, Context context);
    Register aligned(Register range, const llvm::PHINode& phi);
    Register monotone(const llvm::PHINode& phi, bool upwards);
    Register compared(const llvm::ICmpInst& compare, bool value, Context context);
    Register decided(const llvm::Value* condition, bool value, Context context);

    /// Gives what `compute` does, once for each key.
    template <class Key>
    Register remembered(llvm::DenseMap<Key, Register>& known, const Key& key,
                        llvm::function_ref<Register()> compute);
    /// The nearest facts. Far ones seldom matter, and a long kernel has thousands.
    [[nodiscard]] llvm::SmallVector<const Fact*, 16> facts_of(Context context) const;

    Register both(Register a, Register b) { return program_.step(IntervalOp::join, a, b); }
    Register either(Register a, Register b) { return program_.step(IntervalOp::meet, a, b); }

    Program& program_;
    Algebra& algebra_;
    Guards& guards_;
    llvm::DenseMap<std::pair<AtomId, Context>, Register> atoms_;
    llvm::DenseMap<std::tuple<const llvm::Value*, unsigned, Context>, Register> conditions_;
    int depth_ = 0;
    int fuel_ = 0;
    int reserve_ = 200'000;
};

} // namespace lathe::detail::proofs
