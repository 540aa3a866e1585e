// Reads and writes variables and elements.
#include "trace/tracer.hpp"

#include "ir/offsets.hpp"

#include <cstring>

namespace lathe::detail {

using llvm::Value;

Place trace::variable(const TypeInfo& type) {
    Tracer& tracer = Tracer::current();
    llvm::Type* held = type.aggregate ? llvm::ArrayType::get(tracer.builder.getInt8Ty(), type.size)
                                      : tracer.value_type(type.scalar);
    return tracer.place({.pointer = tracer.allocate(held, llvm::Align(std::min(type.alignment, 16U))),
                         .alignment = type.alignment,
                         .holds_i1 = held->isIntegerTy(1)});
}

Handle trace::load(Place place, Scalar type) {
    Tracer& tracer = Tracer::current();
    const auto [address, alignment] = tracer.access(place);
    llvm::Type* held =
        tracer.storage(place).holds_i1 ? tracer.builder.getInt1Ty() : memory_type(tracer.context, type);
    llvm::Value* value = tracer.builder.CreateAlignedLoad(held, address, alignment);
    if (const Storage& storage = tracer.storage(place);
        storage.within && storage.within->parameter >= 0 &&
        tracer.signature.parameters[storage.within->parameter].writable)
        tracer.sign(value, storage.where);
    return tracer.handle(type == Scalar::boolean ? tracer.builder.CreateIsNotNull(value) : value, type);
}

void trace::store(Place place, Handle value) {
    Tracer& tracer = Tracer::current();
    const Storage& storage = tracer.storage(place);
    if (storage.outlives_element || (tracer.element_scope > place.scope && !storage.within))
        tracer.fail(
            "the code for one element of a tile cannot assign to a variable outside it; return a value, "
            "or reduce the tile",
            tracer.latest());
    const bool widen = value.type == Scalar::boolean && !tracer.storage(place).holds_i1;
    llvm::Value* stored = tracer.value(value, widen ? Scalar::u8 : value.type);
    const auto [address, alignment] = tracer.access(place);
    tracer.builder.CreateAlignedStore(stored, address, alignment);
}

namespace {

/// The same place with its bounds checked now, once for all of its fields.
Place checked(Tracer& tracer, Place place) {
    const auto [address, alignment] = tracer.access(place);
    const Storage& whole = tracer.storage(place);
    return tracer.place({.pointer = address,
                         .alignment = static_cast<std::uint32_t>(alignment.value()),
                         .within = whole.within,
                         .holds_i1 = whole.holds_i1,
                         .outlives_element = whole.outlives_element,
                         .where = whole.where});
}

} // namespace

void trace::copy(Place to, Place from, const std::vector<Field>& fields) {
    Tracer& tracer = Tracer::current();
    from = checked(tracer, from);
    to = checked(tracer, to);
    // All the loads come first, which lets a target merge them.
    std::vector<Handle> values;
    values.reserve(fields.size());
    for (const Field field : fields) values.push_back(load(from.member(field.offset), field.type));
    for (const auto& [field, value] : llvm::zip(fields, values)) store(to.member(field.offset), value);
}

void trace::store_host(Place to, const void* from, const std::vector<Field>& fields) {
    for (const Field field : fields) {
        Number number{field.type, 0};
        std::memcpy(&number.bits, static_cast<const std::byte*>(from) + field.offset,
                    info_of(field.type).size);
        store(to.member(field.offset), constant(number));
    }
}

bool trace::is_element(Place place) { return Tracer::current().storage(place).within != nullptr; }

bool trace::is_made_here(Place place) { return place.scope == Tracer::current().scope(); }

Value* element_address(Tracer& tracer, const Memory& memory, int first_axis, llvm::ArrayRef<Value*> indices,
                       llvm::function_ref<Value*()> dense_offset) {
    auto& b = tracer.builder;
    const auto step = [&](Value* from, Index bytes, Value* count) {
        return b.CreateInBoundsGEP(llvm::ArrayType::get(b.getInt8Ty(), bytes), from, count);
    };
    if (memory.is_dense == b.getTrue()) return step(memory.pointer, memory.element.size, dense_offset());
    llvm::SmallVector<Value*, 8> terms;
    for (int axis = first_axis; Value* index : indices)
        terms.append({index, memory.layout.strides[axis++].ir});
    if (memory.is_dense == b.getFalse())
        return step(memory.pointer, memory.element.unit(), strided_offset(b, terms));

    const auto offset = [&](Value* if_dense, llvm::ArrayRef<Value*> otherwise) {
        llvm::SmallVector<Value*, 8> operands{memory.is_dense, if_dense};
        operands.append(otherwise.begin(), otherwise.end());
        --tracer.progress.instructions; // It will not stay.
        return call_builtin(b, Builtin::offset, operands);
    };
    if (memory.element.width() == 1)
        return step(memory.pointer, memory.element.size, offset(dense_offset(), terms));
    // The two forms count in different units, so each has a step of its own, and one of those is of zero.
    Value* if_dense = step(memory.pointer, memory.element.size, offset(dense_offset(), {}));
    return step(if_dense, memory.element.unit(), offset(b.getInt64(0), terms));
}

Place trace::element(View view, std::span<const Handle> indices, Where where) {
    Tracer& tracer = Tracer::current();
    where = tracer.reach(where);
    auto& b = tracer.builder;
    const Memory& memory = tracer.memory(view);
    Storage storage{
        .pointer = nullptr, .alignment = memory.element.alignment, .within = &memory, .where = where};
    storage.outlives_element = tracer.element_scope > view.scope &&
                               memory.pointer->getType()->getPointerAddressSpace() == private_space;
    llvm::SmallVector<Value*, max_rank> at;
    Value* flat = b.getInt64(0);
    for (int axis = 0; const Handle handle : indices) {
        Value* index = at.emplace_back(tracer.value(handle, Scalar::i64));
        if (axis == 0 || memory.is_dense == b.getFalse())
            flat = index;
        else
            flat = b.CreateAdd(b.CreateMul(flat, memory.extent(axis), "", true, true), index, "", true, true);
        if (tracer.watches(memory))
            storage.bounds.push_back({tracer.site(Site::Kind::index, memory, axis, where), index,
                                      memory.extent(axis), memory.checked});
        ++axis;
    }
    storage.pointer = element_address(tracer, memory, 0, at, [&] { return flat; });
    return tracer.place(std::move(storage));
}

Place trace::component(Place whole, const TypeInfo& element, Index count, Handle index, Where where) {
    Tracer& tracer = Tracer::current();
    Storage unchecked = tracer.storage(whole);
    const auto outer_bounds = std::exchange(unchecked.bounds, {});
    const View parts = view_of(tracer.place(std::move(unchecked)).member(whole.offset), element, count);
    Storage part = tracer.storage(trace::element(parts, {&index, 1}, where));
    part.outlives_element = tracer.storage(whole).outlives_element ||
                            (tracer.element_scope > whole.scope && !tracer.storage(whole).within);
    part.bounds.insert(part.bounds.begin(), outer_bounds.begin(), outer_bounds.end());
    return tracer.place(std::move(part));
}

void* trace::keep(std::size_t bytes) {
    return Tracer::current().elements->Allocate(bytes, alignof(std::max_align_t));
}

} // namespace lathe::detail
