// if_, else_, switch_ and the short circuits.
#include "trace/tracer.hpp"

#include <lathe/dsl/switch.hpp>

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using ArmEnds = std::vector<llvm::BranchInst*>;

void trace_arm(Tracer& tracer, Body body, const char* name, Where where) {
    llvm::BasicBlock* first = tracer.builder.GetInsertBlock();
    const llvm::Instruction* last = first->empty() ? nullptr : &first->back();
    tracer.run(body, name ? "the branch" : "an arm of select", where);
    if (name && (first->empty() ? nullptr : &first->back()) == last)
        tracer.fail(
            fmt::format("the body of this {} traces nothing. A native return, break or continue leaves only "
                        "its lambda, and a host variable changes only once; write return_(), break_(), "
                        "continue_() or use a Var",
                        name),
            where);
}

/// Traces an arm, and goes on in the block that is reached when it is skipped. Until an `else_` claims that
/// block, the arms end there too. So what an `else_` body captures by copy is read on its own path.
void add_arm(Tracer& tracer, ArmEnds& ends, Handle condition, Body body, const char* name, Where where) {
    llvm::Value* taken = tracer.value(condition, Scalar::boolean);
    llvm::BasicBlock* arm = tracer.new_block("then");
    llvm::BasicBlock* after = tracer.new_block("else");
    tracer.builder.CreateCondBr(taken, arm, after);
    tracer.enter(arm);
    trace_arm(tracer, body, name, where);
    ends.push_back(tracer.builder.CreateBr(after));
    tracer.enter(after);
}

/// Joins the earlier arms to the current path.
void join(Tracer& tracer, ArmEnds& ends) {
    llvm::BasicBlock* after = tracer.new_block("endif");
    for (llvm::BranchInst* end : ends) end->setSuccessor(0, after);
    tracer.builder.CreateBr(after);
    tracer.enter(after);
}

ArmEnds& ends_of(const Tracer& tracer, trace::Arms arms) {
    tracer.require_open(arms.scope);
    return *static_cast<ArmEnds*>(arms.record);
}

/// A case's value in the selector's type, which must hold it.
Number case_value(const Tracer& tracer, Number value, Scalar type, Where where) {
    const std::optional<Number> fitted = fit(value, type);
    if (!fitted)
        tracer.fail(fmt::format("the case {} can never be taken, since switch_ was given a value of type {}",
                                to_string(value), info_of(type).name),
                    where);
    return *fitted;
}

} // namespace

Handle trace::target_has(Capability capability) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(call_builtin(tracer.builder, Builtin::target_has,
                                      tracer.builder.getInt32(static_cast<unsigned>(capability))),
                         Scalar::boolean);
}

trace::Arms trace::branch(Handle condition, Body body, const char* name, Where where) {
    Tracer& tracer = Tracer::current();
    tracer.reach(where);
    ArmEnds& ends = tracer.arm_ends.emplace_back();
    add_arm(tracer, ends, condition, body, name, where);
    return {&ends, tracer.scope()};
}

void trace::otherwise(Arms arms, Body body, const char* name, Where where) {
    Tracer& tracer = Tracer::current();
    ArmEnds& ends = ends_of(tracer, arms);
    trace_arm(tracer, body, name, where);
    join(tracer, ends);
}

trace::Arms trace::else_if(Arms arms, Body test, const Handle& condition, Body body, Where where) {
    Tracer& tracer = Tracer::current();
    ArmEnds& ends = ends_of(tracer, arms);
    const auto arm = [&] {
        test();
        add_arm(tracer, ends, condition, body, "else_if_", where);
    };
    tracer.run(arm, "the condition", where);
    for (llvm::BranchInst* end : ends) end->setSuccessor(0, tracer.builder.GetInsertBlock());
    return arms;
}

trace::Arms trace::begin_switch(Where where) {
    Tracer& tracer = Tracer::current();
    tracer.reach(where);
    return {&tracer.arm_ends.emplace_back(), tracer.scope()};
}

void trace::add_case(Arms arms, Handle selector, std::span<const Number> values,
                     std::span<const Number> taken, Body body, bool may_be_empty, Where where) {
    Tracer& tracer = Tracer::current();
    tracer.reach(where);
    ArmEnds& ends = ends_of(tracer, arms);
    const auto in_case = [&] {
        tracer.scopes.back().what = "the case";
        tracer.scopes.back().is_case = true;
        body();
    };
    if (values.empty()) {
        trace_arm(tracer, in_case, may_be_empty ? nullptr : "default_", where);
        return join(tracer, ends);
    }

    std::vector<std::uint64_t> seen;
    for (const Number value : taken) seen.push_back(case_value(tracer, value, selector.type, where).bits);
    Handle matches = constant(number_of(false));
    for (const Number written : values) {
        const Number value = case_value(tracer, written, selector.type, where);
        if (llvm::is_contained(seen, value.bits))
            tracer.fail(fmt::format("this switch_ already has a case {}", to_string(value)), where);
        seen.push_back(value.bits);
        const Handle equal = binary(Op::equal, selector.type, selector, constant(value));
        matches = binary(Op::bit_or, Scalar::boolean, matches, equal);
    }
    add_arm(tracer, ends, matches, in_case, may_be_empty ? nullptr : "case_", where);
    for (llvm::BranchInst* end : ends) end->setSuccessor(0, tracer.builder.GetInsertBlock());
}

std::uint64_t trace::begin_short_circuit(Handle left, bool when, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    llvm::Value* first = tracer.value(left, Scalar::boolean);
    OpenScope& scope = tracer.open(when ? "the right side of &&" : "the right side of ||", where);
    scope.result = tracer.allocate(b.getInt1Ty(), llvm::Align(1));
    scope.exit = tracer.new_block("decided");
    llvm::BasicBlock* right = tracer.new_block("right");
    b.CreateStore(b.getInt1(!when), scope.result);
    b.CreateCondBr(first, when ? right : scope.exit, when ? scope.exit : right);
    tracer.enter(right);
    return scope.id;
}

Handle trace::end_short_circuit(std::uint64_t id, Handle right) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    llvm::Value* second = tracer.value(right, Scalar::boolean);
    const OpenScope scope = tracer.scopes.back();
    tracer.close(id);
    b.CreateStore(second, scope.result);
    b.CreateBr(scope.exit);
    tracer.enter(scope.exit);
    return tracer.handle(b.CreateLoad(b.getInt1Ty(), scope.result), Scalar::boolean);
}

} // namespace lathe::detail
