// Positions, barriers and the primitives of subgroups.
#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace lathe::detail {
namespace {

Tracer& tracer_using_subgroups() {
    Tracer& tracer = Tracer::current();
    tracer.signature.features.subgroups = true;
    return tracer;
}

} // namespace

Handle trace::position(Position which, int dimension, Where where) {
    static_assert(static_cast<int>(Position::subgroup_id) == static_cast<int>(Builtin::subgroup_id));
    Tracer& tracer = which < Position::subgroup_size ? Tracer::current() : tracer_using_subgroups();
    tracer.reach(where);
    auto& b = tracer.builder;
    if (dimension < 0 || dimension > 2)
        tracer.fail(fmt::format("a launch has dimensions 0, 1 and 2, not {}", dimension), where);
    llvm::Value* value = nullptr;
    if (which == Position::lane_id)
        value = b.CreateZExt(call_builtin(b, Builtin::lane_id), b.getInt64Ty());
    else if (which >= Position::subgroup_size)
        value = call_builtin(b, static_cast<Builtin>(which));
    else
        value = call_builtin(b, static_cast<Builtin>(which), b.getInt32(dimension));
    return tracer.handle(value, Scalar::i64);
}

void trace::barrier(Where where) {
    Tracer& tracer = Tracer::current();
    tracer.signature.features.barriers = true;
    tracer.reach(where);
    tracer.sign(call_builtin(tracer.builder, Builtin::barrier,
                             tracer.builder.getInt32(tracer.site(Site::Kind::barrier, "", where))));
}

void trace::subgroup_barrier() {
    Tracer& tracer = tracer_using_subgroups();
    tracer.sign(call_builtin(tracer.builder, Builtin::subgroup_barrier));
}

Handle trace::shuffle(Handle value, Handle lane, Source source_is) {
    Tracer& tracer = tracer_using_subgroups();
    auto& b = tracer.builder;
    llvm::Value* last =
        b.CreateSub(b.CreateTrunc(call_builtin(b, Builtin::subgroup_size), b.getInt32Ty()), b.getInt32(1));
    llvm::Value* source = b.CreateAnd(tracer.value(lane, Scalar::i32), last);
    llvm::MDNode* any_lane = source_is == Source::any ? llvm::MDNode::get(tracer.context, {}) : nullptr;
    llvm::Value* own = tracer.value(value);
    if (!own->getType()->isFloatingPointTy())
        return tracer.handle(shuffle_words(b, own, source, any_lane), value.type);
    llvm::CallInst* moved = call_builtin(b, Builtin::shuffle_float, {own, source});
    moved->setMetadata(any_lane_metadata, any_lane);
    return tracer.handle(tracer.sign(moved), value.type);
}

void trace::require_together(std::initializer_list<Handle> arguments, Where where) {
    Tracer& tracer = tracer_using_subgroups();
    if (!tracer.sanitized) return;
    tracer.reach(where);
    for (const Handle argument : arguments) tracer.note(Note::together, tracer.value(argument, Scalar::i64));
}

void trace::pause(Handle nanoseconds, Where where) {
    Tracer& tracer = Tracer::current();
    const auto sleep = [&] {
        call_builtin(tracer.builder, Builtin::pause, tracer.value(nanoseconds, Scalar::u32));
    };
    branch(target_has(Capability::pause), sleep, nullptr, where);
}

Handle trace::ballot(Handle condition) {
    Tracer& tracer = tracer_using_subgroups();
    return tracer.handle(
        tracer.sign(call_builtin(tracer.builder, Builtin::ballot, tracer.value(condition, Scalar::boolean))),
        Scalar::u64);
}

Handle trace::has_reduce() {
    Tracer& tracer = tracer_using_subgroups();
    return tracer.handle(call_builtin(tracer.builder, Builtin::has_reduce), Scalar::boolean);
}

Handle trace::reduce(Op op, Handle value) {
    Tracer& tracer = tracer_using_subgroups();
    auto& b = tracer.builder;
    const bool is_signed = is_signed_integer(value.type);
    const Scalar word = is_signed ? Scalar::i32 : Scalar::u32;
    const Reduction least = is_signed ? Reduction::signed_min : Reduction::unsigned_min;
    const Reduction greatest = is_signed ? Reduction::signed_max : Reduction::unsigned_max;
    const Reduction which = op == Op::add ? Reduction::add : op == Op::min ? least : greatest;
    llvm::Value* total = call_builtin(b, Builtin::reduce,
                                      {tracer.value(value, word), b.getInt32(static_cast<unsigned>(which))});
    return convert(tracer.handle(total, word), value.type);
}

} // namespace lathe::detail
