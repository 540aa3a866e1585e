// Views of memory, each checked where it is made.
#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using llvm::Value;

/// Moves the start of `memory` to that index along an axis.
void advance(Tracer& tracer, Memory& memory, int axis, KernelInteger index) {
    memory.pointer = element_address(tracer, memory, axis, index.ir,
                                     [&] { return (index * count_from(memory.layout, axis + 1)).ir; });
}

/// A view of `memory` with another layout. One that `stays_dense` is dense if `memory` is.
View with_layout(Tracer& tracer, Memory memory, const Layout<KernelInteger>& layout, bool stays_dense,
                 const std::optional<Lineage>& lineage = {}) {
    memory.layout = layout;
    memory.lineage = lineage;
    if (!stays_dense) memory.is_dense = tracer.builder.getFalse();
    if (layout.rank == 0) memory.is_dense = tracer.builder.getTrue();
    return tracer.view(std::move(memory));
}

void refuse_if(const Tracer& tracer, const Memory& memory, const char* view, const std::string& problem,
               Where where) {
    if (!problem.empty()) tracer.fail(fmt::format("in {} of {}, {}", view, memory.name, problem), where);
}

/// The memory of a view that has this axis.
Memory along(Tracer& tracer, View view, int axis, const char* what, Where where) {
    const Memory& memory = tracer.memory(view);
    refuse_if(tracer, memory, what, problem_with_axis(axis, memory.layout.rank), where);
    return memory;
}

/// Checks that the extents multiply to `size`, with no overflow.
KernelTruth multiply_to(const Layout<KernelInteger>& shape, KernelInteger size) {
    llvm::IRBuilderBase& b = current_builder();
    KernelTruth ok = true;
    KernelInteger count = 1;
    for (int axis = 0; axis < shape.rank; ++axis) {
        const KernelInteger extent = shape.extents[axis];
        ok = ok && b.CreateIsNotNeg(extent.ir);
        if (axis > 0)
            ok = ok && b.CreateIsNull(call_builtin(b, Builtin::unsigned_mul_hi, {count.ir, extent.ir}));
        count = count * extent;
    }
    return ok && count == size;
}

} // namespace

Memory Memory::dense(Value* pointer, const Layout<KernelInteger>& shape, const TypeInfo& element,
                     std::string name) {
    const Footprint footprint{element.size, element.alignment};
    return {pointer, row_major(shape, footprint.width()), current_builder().getTrue(), footprint,
            std::move(name)};
}

namespace {

/// Never destroyed, since a thread may trace while another exits.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it takes a few hundred bytes, as the library loads
const auto& slots_by_rank = *[] {
    auto* all = new std::array<std::vector<Slot>, max_rank + 1>;
    for (int rank = 0; rank <= max_rank; ++rank) (*all)[rank] = parameter_slots(ParameterKind::span, rank, 0);
    return all;
}();

} // namespace

const std::vector<Slot>& Memory::slots() const { return slots_by_rank[layout.rank]; }

Value*& Memory::part(Slot slot) {
    switch (slot.role) {
    case Slot::Role::extent: return layout.extents[slot.dimension].ir;
    case Slot::Role::stride: return layout.strides[slot.dimension].ir;
    case Slot::Role::is_dense: return is_dense;
    default: return pointer;
    }
}

Layout<KernelInteger> shape_of(Tracer& tracer, std::span<const Handle> extents) {
    Layout<KernelInteger> shape{0};
    for (const Handle extent : extents) shape.extents[shape.rank++] = tracer.value(extent, Scalar::i64);
    return shape;
}

Handle trace::extent(View view, int dimension, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    if (dimension < 0 || dimension >= memory.layout.rank)
        tracer.fail(
            fmt::format("{} has rank {}, so it has no extent {}", memory.name, memory.layout.rank, dimension),
            where);
    return tracer.handle(memory.extent(dimension), Scalar::i64);
}

Handle trace::stride(View view, int axis, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory memory = along(tracer, view, axis, "the stride", where);
    const KernelInteger units = memory.layout.strides[axis];
    tracer.check_layout(memory, memory.layout.extents[axis] <= 1 || units % memory.element.width() == 0,
                        fmt::format("the stride of {} is not a whole number of its elements", memory.name),
                        where);
    return tracer.handle((units / memory.element.width()).ir, Scalar::i64);
}

Handle trace::is_contiguous(View view) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    return tracer.handle((memory.is_dense || is_row_major(memory.layout, memory.element.width())).ir,
                         Scalar::boolean);
}

Handle trace::size(View view) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(count_from(tracer.memory(view).layout, 0).ir, Scalar::i64);
}

View trace::view_of(Place place, const TypeInfo& element, Index count) {
    Tracer& tracer = Tracer::current();
    const Memory* within = tracer.storage(place).within;
    return tracer.view(Memory::dense(tracer.access(place).first, {1, {count}}, element,
                                     within ? "an element of " + within->name : "a variable"));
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
    Memory memory = tracer.memory(view);
    const KernelInteger first = tracer.value(offset, Scalar::i64);
    const KernelInteger rows = tracer.value(count, Scalar::i64);
    const KernelInteger past = memory.layout.extents[0] + 1;
    if (tracer.watches(memory)) {
        tracer.check(
            {tracer.site(Site::Kind::subspan_offset, memory, 0, where), first.ir, past.ir, memory.checked});
        tracer.check({tracer.site(Site::Kind::subspan_count, memory, 0, where), rows.ir, (past - first).ir,
                      memory.checked});
    }
    advance(tracer, memory, 0, first);
    memory.layout.extents[0] = rows;
    memory.lineage.reset();
    return tracer.view(std::move(memory));
}

View trace::slice(View view, int axis, std::array<Handle, 3> first_last_step, Where where) {
    Tracer& tracer = Tracer::current();
    Memory memory = along(tracer, view, axis, "a slice", where);
    const KernelInteger first = tracer.value(first_last_step[0], Scalar::i64);
    const KernelInteger last = tracer.value(first_last_step[1], Scalar::i64);
    const KernelInteger step = tracer.value(first_last_step[2], Scalar::i64);
    tracer.check_view(
        memory, can_slice(memory.layout, axis, first, last, step).ir,
        fmt::format("a slice of {} along axis {} needs 0 <= first <= last <= extent, and a positive step",
                    memory.name, axis),
        where);
    advance(tracer, memory, axis, first);
    return with_layout(tracer, memory, sliced(memory.layout, axis, first, last, step),
                       axis == 0 && is_surely_one(step));
}

View trace::pick(View view, int axis, Handle index, Where where) {
    Tracer& tracer = Tracer::current();
    Memory memory = along(tracer, view, axis, "a pick", where);
    Value* which = tracer.value(index, Scalar::i64);
    if (tracer.watches(memory))
        tracer.check({tracer.site(Site::Kind::index, memory, axis, where), which, memory.extent(axis),
                      memory.checked});
    advance(tracer, memory, axis, which);
    std::optional<Lineage> lineage = memory.lineage;
    if (lineage) {
        lineage->picks[lineage->axes[axis]] = which;
        std::shift_left(lineage->axes.begin() + axis, lineage->axes.end(), 1);
    }
    return with_layout(tracer, memory, without_axis(memory.layout, axis), axis == 0, lineage);
}

View trace::permuted(View view, std::span<const int> order, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    refuse_if(tracer, memory, "a permutation", problem_with_order(order), where);
    std::optional<Lineage> lineage = memory.lineage;
    for (std::size_t axis = 0; memory.lineage && lineage && axis < order.size(); ++axis)
        lineage->axes[axis] = memory.lineage->axes[order[axis]];
    return with_layout(tracer, memory, detail::permuted(memory.layout, order), std::ranges::is_sorted(order),
                       lineage);
}

View trace::flipped(View view, int axis, Where where) {
    Tracer& tracer = Tracer::current();
    Memory memory = along(tracer, view, axis, "a flip", where);
    const KernelInteger extent = memory.layout.extents[axis];
    advance(tracer, memory, axis, either_of(extent == 0, 0, extent - 1));
    return with_layout(tracer, memory, detail::flipped(memory.layout, axis), false);
}

View trace::with_axis(View view, int axis, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    refuse_if(tracer, memory, "with_axis", problem_with_axis(axis, memory.layout.rank + 1), where);
    return with_layout(tracer, memory, detail::with_axis(memory.layout, axis), true);
}

View trace::broadcast(View view, std::span<const Handle> extents, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    const auto [layout, fits] = detail::broadcast(memory.layout, shape_of(tracer, extents));
    tracer.check_view(memory, fits.ir, fmt::format("{} cannot be broadcast to these extents", memory.name),
                      where);
    return with_layout(tracer, memory, layout, false);
}

View trace::member(View view, const TypeInfo& type, std::size_t offset, Where where) {
    Tracer& tracer = Tracer::current();
    Memory memory = tracer.memory(view);
    const Footprint whole = std::exchange(memory.element, {type.size, type.alignment});
    refuse_if(tracer, memory, "a member", problem_with_member(whole, memory.element, offset), where);
    memory.pointer = tracer.builder.CreateInBoundsPtrAdd(memory.pointer, tracer.builder.getInt64(offset));
    return with_layout(tracer, memory, in_unit_of(memory.layout, whole, memory.element).layout, false);
}

View trace::reshape(View view, std::span<const Handle> extents, Where where) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(view);
    const KernelInteger size = count_from(memory.layout, 0);
    const Index width = memory.element.width();
    Layout<KernelInteger> layout = row_major(shape_of(tracer, extents), width);
    tracer.check_view(memory, multiply_to(layout, size).ir,
                      fmt::format("the extents of a reshape do not multiply to the size of {}", memory.name),
                      where);
    if (memory.is_dense != tracer.builder.getTrue()) {
        const auto [strided, fits] = reshaped(memory.layout, layout, width);
        tracer.check_layout(
            memory, fits,
            fmt::format("the strides of {} do not allow this reshape; pass a contiguous copy", memory.name),
            where);
        for (int axis = 0; axis < layout.rank; ++axis)
            layout.strides[axis] = either_of(memory.is_dense, layout.strides[axis], strided.strides[axis]);
    }
    return with_layout(tracer, memory, layout, true);
}

View trace::view_as(View view, Scalars held, const TypeInfo& element, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    if (((held ^ element.scalars) & floating_scalars) != 0 ||
        (held != element.scalars && (held & floating_scalars) != 0))
        tracer.sign(call_builtin(b, Builtin::recast), where);
    Memory memory = tracer.memory(view);
    const Footprint old = std::exchange(memory.element, {element.size, element.alignment});
    const int rank = memory.layout.rank;
    Value* bytes = b.CreateMul(rank > 0 ? memory.extent(rank - 1) : b.getInt64(1), b.getInt64(old.size));
    if (old.size % element.size != 0)
        tracer.check_view(memory, b.CreateIsNull(b.CreateURem(bytes, b.getInt64(element.size))),
                          fmt::format("{} does not hold a whole number of {}", memory.name, element.name),
                          where);
    if (const std::uint32_t needed = stride_unit(element.alignment);
        tracer.watches(memory) && needed > old.alignment) {
        // Not through the builder, which would fold the address of a table into a constant expression.
        Value* address = b.Insert(new llvm::PtrToIntInst(memory.pointer, b.getInt64Ty()));
        tracer.check_view(memory, b.CreateIsNull(b.CreateAnd(address, needed - 1)),
                          fmt::format("this view of {} does not start at a multiple of {} bytes, as {} needs",
                                      memory.name, needed, element.name),
                          where);
    }
    const auto [layout, fits] = retyped<KernelInteger>(memory.layout, old, memory.element,
                                                       b.CreateUDiv(bytes, b.getInt64(element.size)));
    tracer.check_layout(memory, fits || count_from(memory.layout, 0) == 0,
                        fmt::format("the strides of {} do not allow a view as {}; pass a contiguous copy",
                                    memory.name, element.name),
                        where);
    return with_layout(tracer, memory, layout, true);
}

View trace::pipe_part(View pipe, const TypeInfo& element, std::size_t offset) {
    Tracer& tracer = Tracer::current();
    const Memory& whole = tracer.memory(pipe);
    Memory part =
        Memory::dense(tracer.builder.CreateInBoundsPtrAdd(whole.pointer, tracer.builder.getInt64(offset)),
                      {1, {0}}, element, whole.name);
    part.checked = false;
    part.is_in_pipe = true;
    return tracer.view(std::move(part));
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
    return tracer.view(Memory::dense(global, {1, {count}}, element, "the table made at " + to_string(where)));
}

} // namespace lathe::detail
