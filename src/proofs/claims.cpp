// Makes a claim of each check, each of the tracer's own tests, and each step of an index's arithmetic.
#include "proofs/claims.hpp"

#include "ir/checks.hpp"
#include "ir/expectations.hpp"
#include "ir/offsets.hpp"
#include "proofs/bounds.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <atomic>

namespace lathe::detail {
namespace {

using namespace proofs;
using llvm::Instruction;
using llvm::Value;
using Values = llvm::SetVector<const Value*>;
using Kind = Proofs::Consequence::Kind;

bool is_index_arithmetic(const Value* value) {
    return is_number(value) && llvm::isa<llvm::BinaryOperator, llvm::CastInst, llvm::SelectInst,
                                         llvm::PHINode, llvm::MinMaxIntrinsic>(value);
}

/// The integers from which the function computes its addresses and comparisons, and those that it converts.
Values index_arithmetic(const llvm::Function& function) {
    Values found;
    const auto add_operands = [&](const llvm::User& user) {
        for (const llvm::Use& operand : user.operands())
            if (const Value* index = as_if_dense(operand); is_index_arithmetic(index)) found.insert(index);
    };
    for (const Instruction& instruction : llvm::instructions(function))
        if (llvm::isa<llvm::GetElementPtrInst, llvm::ICmpInst, llvm::SIToFPInst>(instruction) ||
            is_check(&instruction))
            add_operands(instruction);
    for (std::size_t i = 0; i < found.size(); ++i) add_operands(*llvm::cast<llvm::User>(found[i]));
    return found;
}

/// What depends on memory, or on other work-items.
Values data_of(const llvm::Function& function, InputOf input_of) {
    Values found;
    for (const Instruction& instruction : llvm::instructions(function))
        if (instruction.mayReadFromMemory() && !input_of(&instruction)) found.insert(&instruction);
    for (std::size_t i = 0; i < found.size(); ++i) found.insert_range(found[i]->users());
    return found;
}

class Claims {
public:
    Claims(Program& program, Algebra& algebra, Guards& guards)
        : program_{program}, algebra_{algebra}, guards_{guards}, bounds_{program, algebra, guards} {}

    void add_check(const llvm::CallInst& check, std::uint32_t number, const Values& data) {
        const Context context = start(check);
        const Register any = program_.constant(unknown);
        Proofs::Doubt doubt{constant_operand(check), any, any, any, false};
        doubt.from_data =
            llvm::any_of(check.args(), [&](const Value* operand) { return data.contains(operand); });
        if (builtin_of(&check) == Builtin::check) {
            doubt.verdict = bounds_.holds(check.getArgOperand(1), true, context);
        } else {
            doubt.verdict = bounds_.in_bounds(check.getArgOperand(1), check.getArgOperand(2), context);
            doubt.index = bounds_.of(check.getArgOperand(1), context);
            doubt.extent = bounds_.of(check.getArgOperand(2), context);
        }
        claim(Kind::passes, number, doubt.verdict);
        if (program_.widest(doubt.verdict) != proved) proofs_.doubts.push_back(doubt);
    }

    void add_expectation(const Instruction& condition, std::uint32_t number, bool value) {
        claim(value ? Kind::is_true : Kind::is_false, number,
              bounds_.holds(&condition, value, start(condition)));
    }

    void add_arithmetic(const Instruction& instruction, std::uint32_t number) {
        const Context context = start(instruction);
        const unsigned bits = instruction.getType()->getIntegerBitWidth();
        if (bits == 64) {
            claim(Kind::is_narrow, number, is_narrow(instruction, context));
        } else if (bits == 32 && llvm::isa<llvm::OverflowingBinaryOperator>(instruction) &&
                   !instruction.isCast()) {
            if (const std::optional<Form> result = algebra_.unwrapped(instruction))
                claim(Kind::no_wrap, number, fits_32_bits(bounds_.of(*result, context)));
        }
    }

    Proofs finish() {
        static std::atomic<std::uint64_t> derived = 0;
        proofs_.serial = ++derived;
        program_.finish(proofs_);
        return std::move(proofs_);
    }

private:
    Context start(const Instruction& instruction) {
        bounds_.refuel();
        return guards_.at(instruction.getParent());
    }

    Register fits_32_bits(Register range) { return program_.unary(IntervalOp::fits, range, 32); }

    /// At a loop's head the counter has not yet met its limit, so for a phi it looks at what arrives.
    Register is_narrow(const Instruction& value, Context context) {
        Register verdict = program_.constant(proved);
        const auto require = [&](Register more) { verdict = program_.step(IntervalOp::join, verdict, more); };
        if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&value)) {
            for (const auto& [from, operand] : llvm::zip(phi->blocks(), phi->incoming_values()))
                require(fits_32_bits(bounds_.of(operand, guards_.at(from))));
        } else if (llvm::is_contained({Instruction::UDiv, Instruction::URem, Instruction::LShr},
                                      value.getOpcode())) {
            for (const Value* operand : value.operand_values()) {
                const Register range = bounds_.of(operand, context);
                require(fits_32_bits(range));
                require(program_.unary(IntervalOp::not_negative, range));
            }
        } else {
            require(fits_32_bits(bounds_.of(&value, context)));
        }
        return verdict;
    }

    void claim(Kind kind, std::uint32_t instruction, Register verdict) {
        if (program_.is_constant(verdict) && program_.widest(verdict) != proved) return;
        const auto [entry, added] = numbers_.try_emplace(verdict, proofs_.claims.size());
        if (added) proofs_.claims.push_back(verdict);
        proofs_.consequences.push_back({kind, instruction, entry->second});
    }

    Program& program_;
    Algebra& algebra_;
    Guards& guards_;
    Bounds bounds_;
    Proofs proofs_;
    llvm::DenseMap<Register, std::uint32_t> numbers_;
};

} // namespace

Proofs derive_proofs(llvm::Function& function, InputOf input_of, int subgroup_size) {
    const llvm::DominatorTree dominators(function);
    const llvm::ReversePostOrderTraversal<llvm::Function*> order(&function);
    const std::vector<llvm::BasicBlock*> blocks(order.begin(), order.end());
    Program program;
    Algebra algebra(program, input_of, subgroup_size);
    for (const llvm::BasicBlock* block : blocks) {
        const bool is_header = heads_loop(*block, dominators);
        for (const Instruction& instruction : *block) algebra.describe(instruction, is_header);
    }
    Guards guards(algebra, dominators, blocks);
    Claims claims(program, algebra, guards);

    // Checks come first, in case a very long kernel uses up the work that it is allowed.
    const Values data = data_of(function, input_of);
    for (const auto& [number, instruction] : llvm::enumerate(llvm::instructions(function))) {
        if (is_check(&instruction)) claims.add_check(llvm::cast<llvm::CallInst>(instruction), number, data);
        if (const std::optional<bool> value = expectation_of(instruction))
            claims.add_expectation(instruction, number, *value);
    }
    const Values indices = index_arithmetic(function);
    for (const auto& [number, instruction] : llvm::enumerate(llvm::instructions(function)))
        if (indices.contains(&instruction)) claims.add_arithmetic(instruction, number);
    return claims.finish();
}

} // namespace lathe::detail
