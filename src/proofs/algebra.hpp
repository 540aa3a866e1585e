// Describes each of a kernel's integers as a linear form over atoms.
//
// Sums, differences and multiples stay linear, so `(top + y) * 4 - 1` has two atoms. The kernel's arithmetic
// wraps, which makes a value equal to its form only modulo its width. Where the exact value matters, as in a
// comparison or an index, the form gains an atom for what wrapping has added. That atom is zero if the rest
// provably fits, and it cancels between a guard and an index that are the same expression.
#pragma once

#include "proofs/form.hpp"
#include "proofs/program.hpp"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Instructions.h>

#include <deque>

namespace lathe::detail::proofs {

struct Atom {
    enum class Kind : std::uint8_t {
        input,     ///< The same for every work-item, and in `range`.
        leaf,      ///< Something in `range`: an id, or data.
        operation, ///< `op` of `left` and `right`.
        choice,    ///< `value` is a select, or a phi that joins branches.
        counter,   ///< `value` is a phi at the head of a loop.

        // These are verdicts: zero if the statement is proved, and otherwise anything.
        fits,         ///< `left` fits `bits`. So it is also what wrapping `left` adds.
        not_negative, ///< `left` >= 0
        holds,        ///< The condition `value` equals `flag`.
        monotone,     ///< The counter `value` never passes its start: downwards if `flag`, and else upwards.
    };
    Kind kind;
    unsigned bits = 0; ///< The width of the signed integer that it is. Zero for one that may be wider.
    IntervalOp op = IntervalOp::add;
    bool flag = false; ///< For an operation, that it reads its operands as unsigned.
    Form left = {};
    Form right = {};
    const llvm::Value* value = nullptr;
    Register range = 0;

    [[nodiscard]] bool is_verdict() const { return kind >= Kind::fits; }
    /// Whether it can differ between work-items or iterations, so that a guard can say something about it.
    [[nodiscard]] bool varies() const { return kind != Kind::input && !is_verdict(); }
    bool operator<(const Atom& other) const;
};

/// What the launch gives the kernel as this value, if anything.
using InputOf = llvm::function_ref<std::optional<LaunchInput>(const llvm::Value*)>;

class Algebra {
public:
    /// `subgroup_size` is zero if the target chooses it.
    Algebra(Program& program, InputOf input_of, int subgroup_size)
        : program_{program}, input_of_{input_of}, subgroup_size_{subgroup_size} {}

    /// Offer each instruction after those that it uses, phis aside.
    void describe(const llvm::Instruction& instruction, bool heads_loop);

    /// A form that equals the integer, modulo its width.
    Form modular(const llvm::Value* value);
    /// A form that equals the integer, read as signed.
    Form exact(const llvm::Value* value);
    /// The result of a sum, difference, product or shift, if it did not wrap.
    std::optional<Form> unwrapped(const llvm::Instruction& instruction);

    Form form_of(const Atom& atom);
    [[nodiscard]] const Atom& atom(AtomId id) const { return atoms_[id]; }

private:
    using Reading = Form (Algebra::*)(const llvm::Value*);

    std::optional<Form> arithmetic(const llvm::Instruction& instruction, Reading read);
    std::optional<Form> nonlinear(const llvm::Instruction& instruction);
    std::optional<Form> intrinsic(const llvm::CallInst& call);
    std::optional<Form> position(const llvm::CallInst& call);
    Form operation(IntervalOp op, const llvm::Instruction& instruction, bool is_unsigned);
    Form leaf(const llvm::Value* value, Interval range);
    Form input(const LaunchInput& input);

    Program& program_;
    InputOf input_of_;
    int subgroup_size_;
    std::deque<Atom> atoms_;
    std::map<Atom, AtomId> atom_ids_;
    llvm::DenseMap<const llvm::Value*, Form> forms_;
};

/// Whether it has the type of an integer that is not a condition.
bool is_number(const llvm::Value* value);

/// Whether it is a loop's counter after a step that the loop has tested for wrapping.
bool is_tested_step(const llvm::Value* value);

} // namespace lathe::detail::proofs
