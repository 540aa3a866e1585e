// Turns instructions into forms.
#include "proofs/algebra.hpp"

#include "ir/builtins.hpp"

#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail::proofs {
namespace {

using llvm::Instruction;
using llvm::Value;
using Kind = Atom::Kind;

unsigned width_of(const Value* value) { return value->getType()->getIntegerBitWidth(); }

} // namespace

bool Atom::operator<(const Atom& other) const {
    const auto numbers = [](const Atom& a) {
        return std::tuple(a.kind, a.value, a.range, a.bits, a.op, a.flag);
    };
    if (numbers(*this) != numbers(other)) return numbers(*this) < numbers(other);
    return left != other.left ? left < other.left : right < other.right;
}

bool is_number(const Value* value) {
    return value->getType()->isIntegerTy() && width_of(value) > 1 && width_of(value) <= 64;
}

bool is_tested_step(const Value* value) {
    // The tracer's only other sums with this flag are flat indices, which have both flags.
    const auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(value);
    return sum && sum->getOpcode() == Instruction::Add && sum->hasNoSignedWrap() && !sum->hasNoUnsignedWrap();
}

Form Algebra::form_of(const Atom& atom) {
    const auto [entry, added] = atom_ids_.try_emplace(atom, static_cast<AtomId>(atoms_.size()));
    if (added) atoms_.push_back(atom);
    return Form::of(entry->second);
}

Form Algebra::leaf(const Value* value, Interval range) {
    return form_of(
        {.kind = Kind::leaf, .bits = width_of(value), .value = value, .range = program_.constant(range)});
}

Form Algebra::input(const LaunchInput& input) {
    return form_of({.kind = Kind::input, .bits = 8 * input.size, .range = program_.input(input)});
}

Form Algebra::modular(const Value* value) {
    if (!is_number(value))
        return form_of({.kind = Kind::leaf, .value = value, .range = program_.constant(unknown)});
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) return {number->getSExtValue()};
    if (const auto known = forms_.find(value); known != forms_.end()) return known->second;
    const std::optional<LaunchInput> given = input_of_(value);
    return forms_[value] = given ? input(*given) : leaf(value, Interval::of_bits(width_of(value)));
}

Form Algebra::exact(const Value* value) {
    Form form = modular(value);
    if (!is_number(value)) return form;
    if (is_tested_step(value))
        if (const std::optional<Form> sum = unwrapped(*llvm::cast<Instruction>(value))) return *sum;
    const unsigned bits = width_of(value);
    if (form.terms.empty()) return {llvm::SignExtend64(form.constant, bits)};
    const Atom& first = atoms_[form.terms[0].atom];
    if (form.is_atom() && !first.is_verdict() && first.bits > 0 && first.bits <= bits) return form;
    const Form wrapping = form_of({.kind = Kind::fits, .bits = bits, .left = form});
    return combine(form, 1, wrapping).value_or(leaf(value, Interval::of_bits(bits)));
}

std::optional<Form> Algebra::unwrapped(const Instruction& instruction) {
    return arithmetic(instruction, &Algebra::exact);
}

std::optional<Form> Algebra::arithmetic(const Instruction& instruction, Reading read) {
    if (!llvm::isa<llvm::BinaryOperator>(instruction)) return {};
    const Value* left = instruction.getOperand(0);
    const Value* right = instruction.getOperand(1);
    const auto* number = llvm::dyn_cast<llvm::ConstantInt>(right);
    switch (instruction.getOpcode()) {
    case Instruction::Add: return combine((this->*read)(left), 1, (this->*read)(right));
    case Instruction::Sub: return combine((this->*read)(left), -1, (this->*read)(right));
    case Instruction::Xor:
        if (!number || !number->isMinusOne()) return {};
        return combine({-1}, -1, (this->*read)(left));
    case Instruction::Shl: {
        if (number && !number->uge(62))
            return combine({}, std::int64_t{1} << number->getZExtValue(), (this->*read)(left));
        const Form scale =
            form_of({.kind = Kind::operation, .op = IntervalOp::power_of_two, .left = exact(right)});
        return form_of(
            {.kind = Kind::operation, .op = IntervalOp::multiply, .left = exact(left), .right = scale});
    }
    case Instruction::Mul:
        if (number) return combine({}, number->getSExtValue(), (this->*read)(left));
        if (const auto* factor = llvm::dyn_cast<llvm::ConstantInt>(left))
            return combine({}, factor->getSExtValue(), (this->*read)(right));
        return form_of({.kind = Kind::operation,
                        .op = IntervalOp::multiply,
                        .left = std::min(exact(left), exact(right)),
                        .right = std::max(exact(left), exact(right))});
    default: return {};
    }
}

Form Algebra::operation(IntervalOp op, const Instruction& instruction, bool is_unsigned) {
    return form_of({Kind::operation, width_of(&instruction), op, is_unsigned,
                    exact(instruction.getOperand(0)), exact(instruction.getOperand(1))});
}

std::optional<Form> Algebra::position(const llvm::CallInst& call) {
    using Input = LaunchInput::Kind;
    const std::optional<Builtin> which = builtin_of(&call);
    if (!which) return {};
    const auto size = [&](Input kind, unsigned dimension) { return program_.input({kind, 0, dimension}); };
    // The callee and the dimension stand for the id, so that all of its calls are one atom.
    const auto between = [&](Register first, Register last) {
        return form_of({.kind = Kind::leaf,
                        .bits = width_of(&call),
                        .left = {call.arg_empty() ? 0 : constant_operand(call)},
                        .value = call.getCalledFunction(),
                        .range = program_.step(IntervalOp::join, first, last)});
    };
    const auto up_to = [&](Register last) { return between(program_.constant(Interval::point(0)), last); };
    const auto before = [&](Register count) {
        return program_.step(IntervalOp::add, count, program_.constant(Interval::point(-1)), 1);
    };
    constexpr Interval any_subgroup{4, 64};
    const Register lanes =
        program_.constant(subgroup_size_ > 0 ? Interval::point(subgroup_size_) : any_subgroup);
    switch (*which) {
    case Builtin::global_id: {
        const Register origin = size(Input::origin, constant_operand(call));
        const Register last = before(size(Input::global_size, constant_operand(call)));
        return between(origin, program_.step(IntervalOp::add, origin, last, 1));
    }
    case Builtin::local_id: return up_to(before(size(Input::local_size, constant_operand(call))));
    case Builtin::group_id: return up_to(before(size(Input::group_count, constant_operand(call))));
    case Builtin::global_size: return input({Input::global_size, 0, constant_operand(call)});
    case Builtin::group_count: return input({Input::group_count, 0, constant_operand(call)});
    case Builtin::lane_id: return up_to(before(lanes));
    case Builtin::subgroup_size:
        if (subgroup_size_ > 0) return Form{subgroup_size_};
        return form_of({.kind = Kind::input, .bits = 64, .range = lanes});
    case Builtin::subgroup_id: {
        Register items = size(Input::local_size, 0);
        for (const unsigned d : {1U, 2U})
            items = program_.step(IntervalOp::multiply, items, size(Input::local_size, d));
        return up_to(program_.step(IntervalOp::divide, before(items), lanes));
    }
    default: return {};
    }
}

std::optional<Form> Algebra::intrinsic(const llvm::CallInst& call) {
    using namespace llvm::Intrinsic;
    const unsigned bits = width_of(&call);
    switch (call.getIntrinsicID()) {
    case smin: return operation(IntervalOp::min, call, false);
    case smax: return operation(IntervalOp::max, call, false);
    case umin: return operation(IntervalOp::min, call, true);
    case umax: return operation(IntervalOp::max, call, true);
    case ctpop:
    case ctlz:
    case cttz: return leaf(&call, {0, bits});
    case llvm::Intrinsic::abs: {
        const Form value = exact(call.getArgOperand(0));
        const std::optional<Form> negative = combine({}, -1, value);
        if (!negative) return {};
        const Form larger =
            form_of({.kind = Kind::operation, .op = IntervalOp::max, .left = value, .right = *negative});
        return form_of({.kind = Kind::operation, .op = IntervalOp::max, .left = larger});
    }
    default: return position(call);
    }
}

std::optional<Form> Algebra::nonlinear(const Instruction& instruction) {
    const unsigned bits = width_of(&instruction);
    switch (instruction.getOpcode()) {
    case Instruction::SDiv: return operation(IntervalOp::divide, instruction, false);
    case Instruction::UDiv: return operation(IntervalOp::divide, instruction, true);
    case Instruction::SRem: return operation(IntervalOp::remainder, instruction, false);
    case Instruction::URem: return operation(IntervalOp::remainder, instruction, true);
    case Instruction::AShr: return operation(IntervalOp::shift_right, instruction, false);
    case Instruction::LShr: return operation(IntervalOp::shift_right, instruction, true);
    case Instruction::And: return operation(IntervalOp::bit_and, instruction, false);
    case Instruction::Or: return operation(IntervalOp::bit_or, instruction, false);
    case Instruction::Xor: return operation(IntervalOp::bit_xor, instruction, false);
    case Instruction::Trunc:
        if (!is_number(instruction.getOperand(0))) return {};
        return modular(instruction.getOperand(0));
    case Instruction::SExt:
        if (!is_number(instruction.getOperand(0))) return leaf(&instruction, {-1, 0});
        return exact(instruction.getOperand(0));
    case Instruction::ZExt:
        if (!is_number(instruction.getOperand(0))) return leaf(&instruction, {0, 1});
        return form_of({.kind = Kind::operation,
                        .bits = width_of(instruction.getOperand(0)) + 1,
                        .op = IntervalOp::as_unsigned,
                        .left = exact(instruction.getOperand(0))});
    case Instruction::Select:
    case Instruction::PHI: return form_of({.kind = Kind::choice, .bits = bits, .value = &instruction});
    case Instruction::Call: return intrinsic(llvm::cast<llvm::CallInst>(instruction));
    default: return {};
    }
}

void Algebra::describe(const Instruction& instruction, bool heads_loop) {
    if (!is_number(&instruction)) return;
    std::optional<Form> form;
    if (heads_loop && llvm::isa<llvm::PHINode>(instruction))
        form = form_of({.kind = Kind::counter, .bits = width_of(&instruction), .value = &instruction});
    if (!form) form = arithmetic(instruction, &Algebra::modular);
    if (!form) form = nonlinear(instruction);
    if (form) forms_[&instruction] = std::move(*form);
}

} // namespace lathe::detail::proofs
