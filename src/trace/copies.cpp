// Asynchronous copies. Whether one can be so depends on address spaces, which a `Function` and a swapped span
// do not know, so both ways are traced and the end of the trace chooses.
#include "trace/tracer.hpp"

namespace lathe::detail {
namespace {

using llvm::Value;

bool goes_from_global_to_shared(const llvm::CallInst& call) {
    return call.getArgOperand(0)->getType()->getPointerAddressSpace() == shared_space &&
           call.getArgOperand(1)->getType()->getPointerAddressSpace() == global_space;
}

void if_asynchronous(Body body, Where where) {
    trace::branch(trace::target_has(Capability::async_copies), body, nullptr, where);
}

} // namespace

void trace::copy_async(Place to, Place from, const TypeInfo& type, Body plainly, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const auto copy_now = [&] {
        tracer.note(Note::copy_start);
        plainly();
        tracer.note(Note::copy_end);
    };
    if (type.alignment != type.size || !llvm::is_contained({4U, 8U, 16U}, type.size)) return copy_now();
    const auto start = [&] {
        Value* source = tracer.access(from).first;
        call_builtin(b, Builtin::copy_async, {tracer.access(to).first, source, b.getInt32(type.size)});
    };
    Value* can =
        call_builtin(b, Builtin::can_copy_async, {tracer.storage(to).pointer, tracer.storage(from).pointer});
    can = b.CreateAnd(tracer.value(target_has(Capability::async_copies)), can);
    otherwise(branch(tracer.handle(can, Scalar::boolean), start, nullptr, where), copy_now, nullptr, where);
}

void trace::commit_copies(Where where) {
    Tracer& tracer = Tracer::current();
    const auto commit = [&] { call_builtin(tracer.builder, Builtin::commit_copies); };
    if_asynchronous(commit, where);
    tracer.note(Note::commit);
}

void trace::wait_for_copies(int batches_left, Where where) {
    Tracer& tracer = Tracer::current();
    if (batches_left < 0) tracer.fail("wait_for_copies cannot leave a negative number of batches", where);
    const auto wait = [&] {
        call_builtin(tracer.builder, Builtin::wait_for_copies, tracer.builder.getInt32(batches_left));
    };
    if_asynchronous(wait, where);
    tracer.note(Note::wait, tracer.builder.getInt64(batches_left));
}

void settle_copies(llvm::Function& function) {
    lower_builtin(function, Builtin::can_copy_async, [](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        return b.getInt1(goes_from_global_to_shared(call));
    });
    for (llvm::CallInst* copy : builtin_calls(function, Builtin::copy_async))
        if (!goes_from_global_to_shared(*copy)) copy->eraseFromParent();
}

} // namespace lathe::detail
