// Assertions, and prints, which append their values to the status block for the host to format.
#include "trace/tracer.hpp"

#include "model/status.hpp"

#include <fmt/format.h>

namespace lathe::detail {

void trace::assertion(Handle condition, std::string_view message, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const std::string problem =
        message.empty() ? "an assertion failed" : fmt::format("assertion failed: {}", message);
    call_builtin(b, Builtin::check,
                 {b.getInt32(tracer.site(Site::Kind::condition, problem, where)),
                  tracer.value(condition, Scalar::boolean)});
}

void trace::print(std::string_view format, std::span<const Handle> values, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    if (values.size() > max_print_values)
        tracer.fail(fmt::format("print takes at most {} values, not {}", max_print_values, values.size()),
                    where);
    Site site{Site::Kind::print, std::string(format), where.file_name(), where.line()};
    std::vector<Number> samples;
    for (const Handle value : values) samples.push_back({site.values.emplace_back(value.type), 0});
    try {
        format_numbers(format, samples);
    } catch (const fmt::format_error& error) {
        tracer.fail(fmt::format("the format \"{}\" does not suit its values: {}", format, error.what()),
                    where);
    }

    llvm::Type* word = b.getInt64Ty();
    llvm::SmallVector<llvm::Value*> record{
        call_builtin(b, Builtin::fingerprint),
        b.CreateZExt(call_builtin(b, Builtin::site_number, b.getInt32(tracer.site(std::move(site)))), word)};
    for (const Handle handle : values) {
        llvm::Value* value = tracer.value(handle);
        record.push_back(
            b.CreateZExt(b.CreateBitCast(value, b.getIntNTy(value->getType()->getScalarSizeInBits())), word));
    }
    llvm::Value* status = call_builtin(b, Builtin::status);
    llvm::Value* first = b.CreateAtomicRMW(
        llvm::AtomicRMWInst::Add, b.CreateInBoundsPtrAdd(status, b.getInt64(offsetof(Status, print_words))),
        b.getInt64(record.size()), llvm::Align(8), llvm::AtomicOrdering::Monotonic,
        sync_scope(tracer.context, Scope::device));
    llvm::BasicBlock* write = tracer.new_block("print");
    llvm::BasicBlock* done = tracer.new_block("print.done");
    b.CreateCondBr(b.CreateICmpULT(first, b.getInt64(print_capacity_words)), write, done);
    tracer.enter(write);
    llvm::Value* start =
        b.CreateInBoundsGEP(word, b.CreateInBoundsPtrAdd(status, b.getInt64(sizeof(Status))), first);
    for (const auto& [i, value] : llvm::enumerate(record))
        b.CreateAlignedStore(value, b.CreateConstInBoundsGEP1_64(word, start, i), llvm::Align(8));
    b.CreateBr(done);
    tracer.enter(done);
}

} // namespace lathe::detail
