// Broadcasts an expression's buffers, and keeps them apart from what is written.
#include "runtime/allocation.hpp"
#include "runtime/axes.hpp"
#include "runtime/copies.hpp"

#include <lathe/algorithms/run.hpp>

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using enum Leaf::Kind;

bool is_walked(const Leaf& leaf) { return leaf.kind == elements || leaf.kind == Leaf::Kind::index; }

[[noreturn]] void refuse_shapes(const char* algorithm, const Layout<Index>& a, const Layout<Index>& b) {
    throw Error(fmt::format("the sizes in {} differ, and do not broadcast: {} and {}", algorithm, shape_of(a),
                            shape_of(b)));
}

/// By NumPy's rule, if both can be broadcast to it.
Layout<Index> larger_shape(const Layout<Index>& a, const Layout<Index>& b) {
    Layout<Index> shape = a.rank >= b.rank ? a : b;
    const Layout<Index>& other = a.rank >= b.rank ? b : a;
    for (int back = 1; back <= other.rank; ++back)
        if (Index& extent = shape.extents[shape.rank - back]; extent == 1)
            extent = other.extents[other.rank - back];
    return shape;
}

/// The layouts that move together. The first is the shape's.
Layouts layouts_of(Region& shape, std::vector<Leaf>& leaves) {
    Layouts layouts{&shape};
    for (Leaf& leaf : leaves)
        if (is_walked(leaf)) layouts.push_back(&leaf.region);
    return layouts;
}

/// The same elements, each once.
Layout<Index> without_repeats(Layout<Index> layout) {
    for (int axis = 0; axis < layout.rank; ++axis)
        if (layout.strides[axis] == 0) layout.extents[axis] = std::min<Index>(layout.extents[axis], 1);
    return layout;
}

/// The buffer with the most memory to read.
Layout<Index> lead_of(std::span<const Leaf> leaves) {
    Layout<Index> lead{0};
    Index most = -1;
    for (const Leaf& leaf : leaves) {
        if (leaf.kind != elements) continue;
        const Index count = count_from(without_repeats(leaf.region), 0);
        if (count > most) lead = leaf.region;
        most = std::max(most, count);
    }
    return lead;
}

ParameterInfo parameter_for(const Leaf& leaf) {
    if (leaf.kind != whole) return {ParameterKind::value, *leaf.region.type};
    return {ParameterKind::span, *leaf.region.type, leaf.region.rank, leaf.is_written};
}

} // namespace

Region shape_of_leaves(const char* algorithm, const std::vector<Leaf>& leaves) {
    Region shape{{0}};
    for (const Leaf& leaf : leaves) {
        if (leaf.kind != elements && leaf.kind != whole) continue;
        if (!shape.allocation) shape.allocation = leaf.region.allocation;
        require_same_device(shape, leaf.region);
        if (leaf.kind == whole || same_extents(shape, leaf.region)) continue;
        const Layout<Index> both = larger_shape(shape, leaf.region);
        if (!broadcast<Index>(leaf.region, both).is_possible || !broadcast<Index>(shape, both).is_possible)
            refuse_shapes(algorithm, shape, leaf.region);
        static_cast<Layout<Index>&>(shape) = {both.rank, both.extents};
    }
    if (bytes_for(shape, ElementTraits<char>::info) > most_work_items)
        throw Error(fmt::format("the size of {}, {}, is past the limit of 2^62 elements", algorithm,
                                shape_of(shape)));
    return shape;
}

Source::Source(const char* algorithm, FormulaName name, std::vector<const TypeInfo*> results,
               std::vector<Leaf> leaves, Body formula)
    : algorithm_{algorithm}, results_{std::move(results)}, leaves_{std::move(leaves)},
      shape_{shape_of_leaves(algorithm, leaves_)} {
    take_shape(shape_);
    llvm::SmallVector<ParameterInfo, 8> parameters;
    for (const TypeInfo* type : results_) parameters.push_back({ParameterKind::value, *type});
    for (const Leaf& leaf : leaves_) parameters.push_back(parameter_for(leaf));
    formula_ = {algorithm, name, parameters, formula};
}

Source::Source(Leaf elements) : algorithm_{"a copy"}, results_{elements.region.type} {
    shape_.allocation = elements.region.allocation;
    take_shape(leaves_.emplace_back(std::move(elements)).region);
}

void Source::take_shape(Layout<Index> shape) {
    static_cast<Layout<Index>&>(shape_) = {shape.rank, shape.extents};
    for (Leaf& leaf : leaves_) {
        if (leaf.kind == elements && !same_extents(leaf.region, shape))
            leaf.region = with_layout(leaf.region, broadcast<Index>(leaf.region, shape).layout);
        if (leaf.kind != Leaf::Kind::index) continue;
        Layout<Index>& numbers = leaf.region;
        numbers = shape_;
        if (leaf.axis < 0 && size() > 0)
            numbers = row_major(numbers, 1);
        else if (leaf.axis >= 0 && leaf.axis < shape.rank)
            numbers.strides[leaf.axis] = 1;
    }
}

void Source::broadcast_to(const Region& out) {
    if (!shape_.allocation) shape_.allocation = out.allocation;
    require_same_device(shape_, out);
    if (same_extents(shape_, out)) return;
    if (shape_.rank > out.rank || !broadcast<Index>(shape_, out).is_possible)
        refuse_shapes(algorithm_, out, shape_);
    take_shape(out);
}

void Source::keep_apart_from(const Region& out, bool in_place_is_safe) {
    if (shape_.allocation) require_same_device(shape_, out);
    for (Leaf& leaf : leaves_) {
        if ((leaf.kind != elements && leaf.kind != whole) || leaf.is_written) continue;
        if (in_place_is_safe && leaf.kind == elements && same_places(leaf.region, out)) continue;
        if (!share_memory(leaf.region, out)) continue;
        const Region copy = dense_copy_of(with_layout(leaf.region, without_repeats(leaf.region)));
        leaf.region = with_layout(copy, broadcast<Index>(copy, leaf.region).layout);
    }
}

void Source::spread(bool (*wanted)(const Region&)) {
    for (Leaf& leaf : leaves_)
        if (leaf.kind == elements && is_broadcast(leaf.region) && wanted(leaf.region))
            leaf.region = dense_copy_of(leaf.region);
}

bool Source::reads(const Region& out) const {
    return std::ranges::any_of(leaves_, [&](const Leaf& leaf) {
        return (leaf.kind == elements || leaf.kind == whole) && share_memory(leaf.region, out);
    });
}

bool Source::is_one_row() const {
    return std::ranges::all_of(
        leaves_, [](const Leaf& leaf) { return leaf.kind != elements || detail::is_one_row(leaf.region); });
}

int Source::neighbours_in_load() const {
    constexpr std::uint32_t load_bytes = 16;
    std::uint32_t widest = 1;
    for (const Leaf& leaf : leaves_) {
        if (leaf.kind != elements || fastest_axis(leaf.region) < 0) continue;
        const Region& region = leaf.region;
        if (!detail::is_one_row(region) ||
            region.strides[fastest_axis(region)] != footprint_of(region).width() ||
            address_of(region) % load_bytes != 0)
            return 1;
        widest = std::max(widest, region.type->size);
    }
    return load_bytes % widest == 0 ? static_cast<int>(load_bytes / widest) : 1;
}

Folding Source::fold_along(int axis) {
    region::extent(shape_, axis);
    int last = shape_.rank - 1;
    while (last > 0 && (last == axis || shape_.extents[last] == 1)) --last;
    // The other axes keep their order, and so do the results.
    const int fastest = fastest_axis(lead_of(leaves_));
    return fold_along(axis, fastest == axis ? shape_.rank - 1 : fastest >= 0 ? std::min(axis, last) : axis);
}

Folding Source::fold_along(int axis, int place) {
    const Index length = region::extent(shape_, axis);
    move_axis(layouts_of(shape_, leaves_), axis, place);
    Layout<Index> before = shape_;
    before.rank = place;
    return {count_from(before, 0), length, count_from<Index>(shape_, place + 1), place};
}

Folding Source::fold_all() {
    constexpr Index shortest_row = 64;
    const Index count = size();
    if (count == 0) return {1, 0, 1};
    const Layouts layouts = layouts_of(shape_, leaves_);
    sort_axes(layouts, lead_of(leaves_));
    collapse(layouts, {0, 0, shape_.rank});
    const Index row = shape_.extents[shape_.rank - 1];
    if (row == count || row < shortest_row) return {1, count, 1};
    return {count / row, row, 1, shape_.rank - 1};
}

} // namespace lathe::detail
