// Reads and writes variables and elements.
#include "trace/tracer.hpp"

#include <cstring>

namespace lathe::detail {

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
    return tracer.handle(type == Scalar::boolean ? tracer.builder.CreateIsNotNull(value) : value, type);
}

void trace::store(Place place, Handle value) {
    Tracer& tracer = Tracer::current();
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
                         .where = whole.where});
}

} // namespace

void trace::copy(Place to, Place from, std::span<const Field> fields) {
    Tracer& tracer = Tracer::current();
    from = checked(tracer, from);
    to = checked(tracer, to);
    // All the loads come first, which lets a target merge them.
    std::vector<Handle> values;
    for (const Field field : fields) values.push_back(load(from.member(field.offset), field.type));
    for (const auto& [field, value] : llvm::zip(fields, values)) store(to.member(field.offset), value);
}

void trace::store_host(Place to, const void* from, std::span<const Field> fields) {
    for (const Field field : fields) {
        Number number{field.type, 0};
        std::memcpy(&number.bits, static_cast<const std::byte*>(from) + field.offset,
                    info_of(field.type).size);
        store(to.member(field.offset), constant(number));
    }
}

bool trace::is_element(Place place) { return Tracer::current().storage(place).within != nullptr; }

bool trace::is_made_here(Place place) { return place.scope == Tracer::current().scope(); }

Place trace::element(View view, std::initializer_list<Handle> indices, Where where) {
    Tracer& tracer = Tracer::current();
    where = tracer.reach(where);
    auto& b = tracer.builder;
    const Memory& memory = tracer.memory(view);
    Storage storage{.pointer = nullptr, .alignment = memory.alignment, .within = &memory, .where = where};
    llvm::Value* flat = nullptr;
    for (const auto& [d, handle] : llvm::enumerate(indices)) {
        llvm::Value* index = tracer.value(handle, Scalar::i64);
        flat = flat ? b.CreateAdd(b.CreateMul(flat, memory.extents[d], "", true, true), index, "", true, true)
                    : index;
        if (tracer.watches(memory))
            storage.bounds.push_back({tracer.site(Site::Kind::index, memory, static_cast<int>(d), where),
                                      index, memory.extents[d], memory.checked});
    }
    storage.pointer =
        b.CreateInBoundsGEP(llvm::ArrayType::get(b.getInt8Ty(), memory.element_size), memory.pointer, flat);
    return tracer.place(std::move(storage));
}

Place trace::component(Place whole, const TypeInfo& element, Index count, Handle index, Where where) {
    Tracer& tracer = Tracer::current();
    Storage unchecked = tracer.storage(whole);
    const auto outer_bounds = std::exchange(unchecked.bounds, {});
    const View parts = view_of(tracer.place(std::move(unchecked)).member(whole.offset), element, count);
    Storage part = tracer.storage(trace::element(parts, {index}, where));
    part.bounds.insert(part.bounds.begin(), outer_bounds.begin(), outer_bounds.end());
    return tracer.place(std::move(part));
}

void* trace::keep(std::size_t bytes) {
    return Tracer::current().elements->Allocate(bytes, alignof(std::max_align_t));
}

} // namespace lathe::detail
