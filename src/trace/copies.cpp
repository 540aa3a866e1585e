// Asynchronous copies. Whether one can be so depends on address spaces, which a `Function` and a swapped span
// do not know, so both ways are traced and the end of the trace chooses.
#include "trace/tracer.hpp"

#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

bool goes_from_global_to_shared(const llvm::CallInst& call) {
    return call.getArgOperand(0)->getType()->getPointerAddressSpace() == shared_space &&
           call.getArgOperand(1)->getType()->getPointerAddressSpace() == global_space;
}

void on_ampere(Body body, Where where) {
    trace::branch(target_has(TargetKind::ampere), body, nullptr, where);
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
    can = b.CreateAnd(tracer.value(target_has(TargetKind::ampere)), can);
    otherwise(branch(tracer.handle(can, Scalar::boolean), start, nullptr, where), copy_now, nullptr, where);
}

void trace::commit_copies(Where where) {
    Tracer& tracer = Tracer::current();
    const auto commit = [&] { tracer.builder.CreateIntrinsic(Intrinsic::nvvm_cp_async_commit_group, {}); };
    on_ampere(commit, where);
    tracer.note(Note::commit);
}

void trace::wait_for_copies(int batches_left, Where where) {
    Tracer& tracer = Tracer::current();
    if (batches_left < 0) tracer.fail("wait_for_copies cannot leave a negative number of batches", where);
    const auto wait = [&] {
        tracer.builder.CreateIntrinsic(Intrinsic::nvvm_cp_async_wait_group,
                                       {tracer.builder.getInt32(batches_left)});
    };
    on_ampere(wait, where);
    tracer.note(Note::wait, tracer.builder.getInt64(batches_left));
}

void settle_copies(llvm::Function& function) {
    lower_builtin(function, Builtin::can_copy_async, [](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        return b.getInt1(goes_from_global_to_shared(call));
    });
    lower_builtin(function, Builtin::copy_async, [](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        const unsigned bytes = constant_operand(call, 2);
        if (goes_from_global_to_shared(call))
            b.CreateIntrinsic(bytes == 16  ? Intrinsic::nvvm_cp_async_cg_shared_global_16
                              : bytes == 8 ? Intrinsic::nvvm_cp_async_ca_shared_global_8
                                           : Intrinsic::nvvm_cp_async_ca_shared_global_4,
                              {call.getArgOperand(0), call.getArgOperand(1)});
        return nullptr;
    });
}

} // namespace lathe::detail
