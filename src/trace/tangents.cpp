// Marks what forward mode differentiates, and the derivatives that users state.
#include "trace/tracer.hpp"

#include "derivatives/forward.hpp"
#include "derivatives/refusal.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

namespace lathe::detail {

using llvm::Value;

Handle trace::derived(Handle value, std::span<const Handle> inputs, std::span<const Handle> slopes) {
    Tracer& tracer = Tracer::current();
    if (!is_floating(value.type)) return value;
    llvm::SmallVector<Value*> terms;
    for (const auto& [input, slope] : llvm::zip(inputs, slopes))
        if (is_floating(input.type))
            terms.append({tracer.value(input), tracer.value(slope, working_type(value.type))});
    return tracer.handle(call_derived(tracer.builder, tracer.value(value), terms), value.type);
}

void trace::differentiate(Tangents input, Tangents output, Body body, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const auto read = [&](Place place, Field field) {
        return tracer.value(load(place.member(field.offset), field.type));
    };
    const auto write = [&](Place place, Field field, Value* value) {
        store(place.member(field.offset), tracer.handle(value, field.type));
    };
    Value* region =
        tracer.sign(call_builtin(b, Builtin::derivative_start, b.getInt32(input.along.size())), where);
    for (const Field field : input.fields) {
        if (!is_floating(field.type)) continue;
        llvm::SmallVector<Value*> operands{read(input.value, field), region};
        for (const Place direction : input.along) operands.push_back(read(direction, field));
        write(input.value, field, call_builtin(b, Builtin::seed, operands));
    }
    const auto sealed = [&] {
        tracer.scopes.back().is_sealed = true;
        body();
    };
    tracer.run(sealed, "the function that is differentiated", where);
    for (const Field field : output.fields) {
        if (!is_floating(field.type)) continue;
        for (const auto& [number, slope] : llvm::enumerate(output.along))
            write(slope, field,
                  call_builtin(b, Builtin::tangent, {read(output.value, field), region, b.getInt32(number)}));
    }
    call_builtin(b, Builtin::derivative_end, region);
}

void settle_tangents(Tracer& tracer, Where where) {
    try {
        derivatives::expand_tangents(*tracer.function);
    } catch (const derivatives::Refusal& refusal) {
        throw TraceError(fmt::format("{}: in kernel '{}': there is no derivative: {}",
                                     refusal.place.empty() ? to_string(where) : refusal.place,
                                     tracer.signature.name, refusal.what()));
    }
}

} // namespace lathe::detail
