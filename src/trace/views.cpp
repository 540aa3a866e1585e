// Views of memory, each checked where it is made.
#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using llvm::Value;

Value* product(llvm::IRBuilderBase& b, llvm::ArrayRef<Value*> extents) {
    Value* count = b.getInt64(1);
    for (Value* extent : extents) count = b.CreateMul(count, extent);
    return count;
}

/// Moves the start of `memory` on by `rows` along its first dimension.
void advance(llvm::IRBuilderBase& b, Memory& memory, Value* rows) {
    Value* elements = b.CreateMul(rows, product(b, llvm::ArrayRef(memory.extents).drop_front()));
    memory.pointer = b.CreateInBoundsGEP(llvm::ArrayType::get(b.getInt8Ty(), memory.element_size),
                                         memory.pointer, elements);
}

} // namespace

Handle trace::extent(View view, int dimension, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    if (dimension < 0 || dimension >= std::ssize(memory.extents))
        tracer.fail(fmt::format("{} has rank {}, so it has no extent {}", memory.name, memory.extents.size(),
                                dimension),
                    where);
    return tracer.handle(memory.extents[dimension], Scalar::i64);
}

Handle trace::size(View view) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(product(tracer.builder, tracer.memory(view).extents), Scalar::i64);
}

View trace::view_of(Place place, const TypeInfo& element, Index count) {
    Tracer& tracer = Tracer::current();
    const Memory* within = tracer.storage(place).within;
    return tracer.view({tracer.access(place).first,
                        {tracer.builder.getInt64(count)},
                        element.size,
                        element.alignment,
                        within ? "an element of " + within->name : "a variable"});
}

View trace::unchecked(View view) {
    Tracer& tracer = Tracer::current();
    Memory memory = tracer.memory(view);
    memory.checked = false;
    tracer.has_unchecked_views = true;
    return tracer.view(std::move(memory));
}

View trace::subspan(View view, Handle offset, Handle count, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Memory memory = tracer.memory(view);
    Value* first = tracer.value(offset, Scalar::i64);
    Value* rows = tracer.value(count, Scalar::i64);
    Value* past = b.CreateAdd(memory.extents[0], b.getInt64(1));
    if (tracer.watches(memory)) {
        tracer.check(
            {tracer.site(Site::Kind::subspan_offset, memory, 0, where), first, past, memory.checked});
        tracer.check({tracer.site(Site::Kind::subspan_count, memory, 0, where), rows,
                      b.CreateSub(past, first), memory.checked});
    }
    advance(b, memory, first);
    memory.extents[0] = rows;
    return tracer.view(std::move(memory));
}

View trace::row(View view, Handle index, Where where) {
    Tracer& tracer = Tracer::current();
    Memory memory = tracer.memory(view);
    Value* which = tracer.value(index, Scalar::i64);
    if (tracer.watches(memory))
        tracer.check(
            {tracer.site(Site::Kind::index, memory, 0, where), which, memory.extents[0], memory.checked});
    advance(tracer.builder, memory, which);
    memory.extents.erase(memory.extents.begin());
    return tracer.view(std::move(memory));
}

View trace::reshape(View view, std::initializer_list<Handle> extents, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Memory memory = tracer.memory(view);
    Value* size = product(b, memory.extents);
    memory.extents.clear();
    Value* ok = b.getTrue();
    Value* count = nullptr;
    for (const Handle handle : extents) {
        Value* extent = memory.extents.emplace_back(tracer.value(handle, Scalar::i64));
        ok = b.CreateAnd(ok, b.CreateIsNotNeg(extent));
        if (count)
            ok = b.CreateAnd(ok, b.CreateIsNull(call_builtin(b, Builtin::unsigned_mul_hi, {count, extent})));
        count = count ? b.CreateMul(count, extent) : extent;
    }
    tracer.check_view(memory, b.CreateAnd(ok, b.CreateICmpEQ(count, size)),
                      fmt::format("the extents of a reshape do not multiply to the size of {}", memory.name),
                      where);
    return tracer.view(std::move(memory));
}

View trace::view_as(View view, const TypeInfo& element, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Memory memory = tracer.memory(view);
    Value* bytes = b.CreateMul(memory.extents.back(), b.getInt64(memory.element_size));
    if (memory.element_size % element.size != 0)
        tracer.check_view(memory, b.CreateIsNull(b.CreateURem(bytes, b.getInt64(element.size))),
                          fmt::format("{} does not hold a whole number of {}", memory.name, element.name),
                          where);
    if (const std::uint32_t needed = std::min(element.alignment, 16U);
        tracer.watches(memory) && needed > memory.alignment) {
        // Not through the builder, which would fold the address of a table into a constant expression.
        Value* address = b.Insert(new llvm::PtrToIntInst(memory.pointer, b.getInt64Ty()));
        tracer.check_view(memory, b.CreateIsNull(b.CreateAnd(address, needed - 1)),
                          fmt::format("this view of {} does not start at a multiple of {} bytes, as {} needs",
                                      memory.name, needed, element.name),
                          where);
    }
    memory.extents.back() = b.CreateUDiv(bytes, b.getInt64(element.size));
    memory.element_size = element.size;
    memory.alignment = element.alignment;
    return tracer.view(std::move(memory));
}

View trace::pipe_part(View pipe, const TypeInfo& element, std::size_t offset) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(pipe);
    return tracer.view({tracer.builder.CreateInBoundsPtrAdd(memory.pointer, tracer.builder.getInt64(offset)),
                        {},
                        element.size,
                        element.alignment,
                        memory.name,
                        -1,
                        false});
}

View trace::table(const TypeInfo& element, const void* elements, std::size_t count, Where where) {
    Tracer& tracer = Tracer::current();
    const std::size_t bytes = count * element.size;
    // No target takes an empty global.
    const std::string data =
        bytes ? std::string(static_cast<const char*>(elements), bytes) : std::string(element.size, 0);
    const std::uint32_t word = std::min(element.alignment, 4U);
    auto* contents =
        llvm::ConstantDataArray::getRaw(data, data.size() / word, tracer.builder.getIntNTy(8 * word));
    auto* global = new llvm::GlobalVariable(tracer.module, contents->getType(), true,
                                            llvm::GlobalValue::InternalLinkage, contents, "table", nullptr,
                                            llvm::GlobalValue::NotThreadLocal, constant_space);
    global->setAlignment(llvm::Align(16));
    global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    return tracer.view({global,
                        {tracer.builder.getInt64(count)},
                        element.size,
                        element.alignment,
                        "the table made at " + to_string(where)});
}

} // namespace lathe::detail
