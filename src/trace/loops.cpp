// range, while_, and the jumps out of them.
#include "trace/tracer.hpp"

#include "ir/expectations.hpp"
#include "trace/endless_loops.hpp"

#include <fmt/format.h>

#include <functional>

namespace lathe::detail {
namespace {

using llvm::Value;

/// Later code in the same body cannot be reached, but is still traced.
void continue_unreachable(Tracer& tracer) { tracer.enter(tracer.new_block("unreachable")); }

void hint_unroll(llvm::Instruction& back_edge, int count) {
    llvm::LLVMContext& context = back_edge.getContext();
    llvm::SmallVector<llvm::Metadata*, 2> hint{
        llvm::MDString::get(context, count == 1 ? "llvm.loop.unroll.disable" : "llvm.loop.unroll.count")};
    if (count > 1)
        hint.push_back(
            llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), count)));
    llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, llvm::MDNode::get(context, hint)});
    loop->replaceOperandWith(0, loop);
    back_edge.setMetadata(llvm::LLVMContext::MD_loop, loop);
}

/// A range's step, as a direction and a distance.
struct Step {
    Value* value; ///< As wide as the counter, or wider.
    Value* upward;
    Value* downward;
    bool is_signed;
};

Step step_of(Tracer& tracer, Handle handle, llvm::Type* counter) {
    auto& b = tracer.builder;
    const bool is_signed = is_signed_integer(handle.type);
    Value* step = tracer.value(handle);
    if (step->getType()->getIntegerBitWidth() < counter->getIntegerBitWidth())
        step = b.CreateIntCast(step, counter, is_signed);
    if (!is_signed) return {step, expect(b.CreateIsNotNull(step), true), b.getFalse(), false};
    Value* upward = expect(b.CreateICmpSGT(step, llvm::Constant::getNullValue(step->getType())), true);
    return {step, upward, expect(b.CreateIsNeg(step), false), true};
}

/// Whether one more step would take the counter past the end of its type.
Value* would_wrap(llvm::IRBuilderBase& b, Value* counter, bool is_signed, const Step& step) {
    // A counter that has not reached `end` always has room for a step of one.
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(step.value))
        if (constant->isOne() || (step.is_signed && constant->isMinusOne())) return b.getFalse();
    llvm::Type* type = counter->getType();
    Value* next = b.CreateAdd(counter, b.CreateTrunc(step.value, type));
    const auto below = is_signed ? llvm::CmpInst::ICMP_SLT : llvm::CmpInst::ICMP_ULT;
    Value* rose = b.CreateICmp(below, counter, next);
    Value* wraps = b.CreateSelect(step.downward, rose, b.CreateICmp(below, next, counter));
    if (step.value->getType() != type) {
        Value* distance = b.CreateSelect(step.downward, b.CreateNeg(step.value), step.value);
        wraps = b.CreateOr(wraps, b.CreateIsNotNull(b.CreateLShr(distance, type->getIntegerBitWidth())));
    }
    return expect(wraps, false);
}

} // namespace

Handle trace::begin_range(Handle begin, Handle end, Handle step_handle, int unroll, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Value* first = tracer.value(begin);
    Value* limit = tracer.value(end);
    llvm::Type* type = first->getType();
    const bool is_signed = is_signed_integer(begin.type);
    const Step step = step_of(tracer, step_handle, type);
    if (step.value == llvm::Constant::getNullValue(step.value->getType()))
        tracer.fail("the step of this range is 0", where);
    tracer.check(b.CreateIsNotNull(step.value), "the step of a range is 0", where);

    llvm::BasicBlock* header = tracer.new_block("range");
    llvm::BasicBlock* body = tracer.new_block("range.body");
    llvm::BasicBlock* back = tracer.new_block("range.step");
    OpenScope& scope = tracer.open("the range loop", where);
    scope.next = tracer.new_block("range.next");
    scope.exit = tracer.new_block("range.done");
    Value* variable = tracer.allocate(type, llvm::Align(info_of(begin.type).size));
    b.CreateStore(first, variable);
    b.CreateBr(header);

    tracer.enter(header);
    Value* counter = b.CreateLoad(type, variable);
    const auto below = is_signed ? llvm::CmpInst::ICMP_SLT : llvm::CmpInst::ICMP_ULT;
    Value* descending = b.CreateAnd(step.downward, b.CreateICmp(below, limit, counter));
    b.CreateCondBr(b.CreateSelect(step.upward, b.CreateICmp(below, counter, limit), descending), body,
                   scope.exit);

    b.SetInsertPoint(scope.next);
    b.CreateCondBr(would_wrap(b, counter, is_signed, step), scope.exit, back);
    b.SetInsertPoint(back);
    const bool same_kind = step.value->getType() == type && step.is_signed;
    Value* next = b.CreateAdd(counter, b.CreateTrunc(step.value, type), "",
                              !is_signed && step.downward == b.getFalse(), is_signed && same_kind);
    b.CreateStore(next, variable);
    llvm::BranchInst* back_edge = b.CreateBr(header);
    if (unroll > 0) hint_unroll(*back_edge, unroll);

    b.SetInsertPoint(header);
    tracer.enter(body);
    return tracer.handle(counter, begin.type);
}

void trace::end_range(Handle counter) {
    Tracer& tracer = Tracer::current();
    const OpenScope scope = tracer.scopes.back();
    tracer.close(counter.scope);
    tracer.builder.CreateBr(scope.next);
    tracer.enter(scope.next);
    tracer.enter(scope.next->getTerminator()->getSuccessor(1));
    tracer.enter(scope.exit);
}

void trace::abandon_range(Handle counter) noexcept {
    Tracer* tracer = Tracer::current_if_any();
    if (!tracer) return;
    if (const auto loop = std::ranges::find(tracer->scopes, counter.scope, &OpenScope::id);
        loop != tracer->scopes.end())
        tracer->spoil("a native break, return or exception left this range loop; write break_() or return_()",
                      loop->where);
}

void trace::loop_while(Body test, const Handle& condition, Body body, Where where) {
    Tracer& tracer = Tracer::current();
    llvm::BasicBlock* header = tracer.new_block("while");
    llvm::BasicBlock* exit = tracer.new_block("while.done");
    tracer.builder.CreateBr(header);
    tracer.enter(header);
    llvm::BranchInst* test_branch = nullptr;
    const auto loop = [&] {
        tracer.scopes.back().next = header;
        tracer.scopes.back().exit = exit;
        test();
        llvm::BasicBlock* inside = tracer.new_block("while.body");
        test_branch = tracer.builder.CreateCondBr(tracer.value(condition, Scalar::boolean), inside, exit);
        tracer.enter(inside);
        body();
    };
    tracer.run(loop, "the while_ loop", where);
    if (never_ends(*test_branch, *tracer.builder.CreateBr(header)))
        tracer.fail("once it starts, this while_ never ends: it has no break_() and changes nothing that its "
                    "condition reads. A host variable changes only once; use a Var",
                    where);
    tracer.enter(exit);
}

void trace::leave_loop(bool to_next_iteration, Where where) {
    Tracer& tracer = Tracer::current();
    const auto loop = std::find_if(tracer.scopes.rbegin(), tracer.scopes.rend(),
                                   [](const OpenScope& scope) { return scope.next; });
    if (!to_next_iteration && std::any_of(tracer.scopes.rbegin(), loop, std::mem_fn(&OpenScope::is_case)))
        tracer.fail(
            "in C++ a break here would leave only the switch. A case ends by itself; to leave the loop, "
            "set a Var<bool> here and call break_() under an if_ after the switch_",
            where);
    if (loop == tracer.scopes.rend())
        tracer.fail(fmt::format("{} is not inside a range or while_ loop; a native loop does not count",
                                to_next_iteration ? "continue_()" : "break_()"),
                    where);
    require_no_sealed_scope(tracer, static_cast<std::size_t>(tracer.scopes.rend() - loop) - 1, where);
    tracer.builder.CreateBr(to_next_iteration ? loop->next : loop->exit);
    continue_unreachable(tracer);
}

void trace::end_work_item(Where where) {
    Tracer& tracer = Tracer::current();
    if (tracer.is_function)
        tracer.fail("return_() ends the work-item, which a Function may not; assign to a Var and return that",
                    where);
    require_no_sealed_scope(tracer, 0, where);
    tracer.reach(where);
    tracer.note(Note::early_end);
    tracer.builder.CreateRetVoid();
    continue_unreachable(tracer);
}

} // namespace lathe::detail
