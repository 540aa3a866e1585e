// Views of a region, each checked where it is made.
#include "runtime/regions.hpp"

#include <lathe/runtime/buffer.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lathe::detail {
namespace {

void refuse_if(const Region& region, const char* view, const std::string& problem) {
    if (!problem.empty())
        throw Error(fmt::format("in {} of {} elements, {}", view, shape_of(region), problem));
}

/// The extent along an axis, which must be there.
Index extent_for(const char* view, const Region& region, int axis) {
    refuse_if(region, view, problem_with_axis(axis, region.rank));
    return region::extent(region, axis);
}

/// The bytes from the first element to that index of an axis.
Index bytes_to(const Region& region, int axis, Index index) {
    return index * region.strides[axis] * footprint_of(region).unit();
}

std::string strides_of(const Region& region) {
    std::vector<Index> bytes(region.rank);
    for (int axis = 0; axis < region.rank; ++axis) bytes[axis] = bytes_to(region, axis, 1);
    return fmt::format("({}) bytes", fmt::join(bytes, ", "));
}

} // namespace

Region with_layout(Region region, const Layout<Index>& layout, Index offset) {
    const Footprint element = footprint_of(region);
    static_cast<Layout<Index>&>(region) = layout;
    if (bytes_for(layout, *region.type) == 0) {
        region.strides = {};
        region.is_dense = true;
    } else {
        region.offset += offset;
        region.is_dense = is_row_major(layout, element.width());
        if (region.is_dense) region.strides = row_major(layout, element.width()).strides;
    }
    region.repeats = region.repeats && !region.is_dense && repeats_bytes(layout, element);
    return region;
}

bool share_memory(const Region& a, const Region& b) {
    if (a.size() == 0 || b.size() == 0 || !access_to(a, true).overlaps(access_to(b, true))) return false;
    return (a.is_dense && b.is_dense) || share_bytes(a, footprint_of(a), b, footprint_of(b),
                                                     static_cast<Index>(address_of(b) - address_of(a)));
}

bool same_places(const Region& a, const Region& b) {
    for (int axis = 0; axis < a.rank; ++axis)
        if (a.extents[axis] > 1 && bytes_to(a, axis, 1) != bytes_to(b, axis, 1)) return false;
    return address_of(a) == address_of(b) && a.type->size == b.type->size;
}

Index region::extent(const Region& region, int dimension) {
    if (dimension < 0 || dimension >= region.rank)
        throw Error(fmt::format("a buffer of rank {} has no extent {}", region.rank, dimension));
    return region.allocation ? region.extents[dimension] : 0;
}

Index region::stride(const Region& region, int axis) {
    const Index width = footprint_of(region).width();
    if (extent_for("the stride", region, axis) > 1 && region.strides[axis] % width != 0)
        throw Error(fmt::format("a stride of {} bytes is not a whole number of {}", bytes_to(region, axis, 1),
                                region.type->name));
    return region.strides[axis] / width;
}

Region region::subspan(const Region& region, Index offset, Index count) {
    const Index rows = extent(region, 0);
    if (offset < 0 || count < 0 || offset > rows || count > rows - offset)
        throw Error(
            fmt::format("a view of {} from offset {} is out of bounds for a buffer whose extent is {}", count,
                        offset, rows));
    return slice(region, 0, offset, offset + count, 1);
}

Region region::slice(const Region& region, int axis, Index first, Index last, Index step) {
    const Index length = extent_for("a slice", region, axis);
    if (!can_slice<Index>(region, axis, first, last, step))
        throw Error(fmt::format(
            "cannot slice {}:{}:{} along axis {} of {} elements; it needs 0 <= first <= last <= {}, "
            "and a positive step",
            first, last, step, axis, shape_of(region), length));
    // A step past the end leaves one element, and must not make the stride overflow.
    if (step >= last - first) {
        last = std::min(last, first + 1);
        step = 1;
    }
    return with_layout(region, sliced<Index>(region, axis, first, last, step), bytes_to(region, axis, first));
}

Region region::pick(const Region& region, int axis, Index index) {
    if (const Index length = extent_for("a pick", region, axis); index < 0 || index >= length)
        throw Error(fmt::format("index {} is out of bounds along axis {} of a buffer whose extent is {}",
                                index, axis, length));
    return with_layout(region, without_axis<Index>(region, axis), bytes_to(region, axis, index));
}

Region region::permuted(const Region& region, std::span<const int> order) {
    refuse_if(region, "a permutation", problem_with_order(order));
    return with_layout(region, detail::permuted<Index>(region, order));
}

Region region::flipped(const Region& region, int axis) {
    const Index length = extent_for("a flip", region, axis);
    return with_layout(region, detail::flipped<Index>(region, axis), bytes_to(region, axis, length - 1));
}

Region region::with_axis(const Region& region, int axis) {
    refuse_if(region, "with_axis", problem_with_axis(axis, region.rank + 1));
    return with_layout(region, detail::with_axis<Index>(region, axis));
}

Region region::broadcast(const Region& region, std::span<const Size> extents) {
    const Layout<Index> shape = shape_with(extents);
    const auto [layout, fits] = detail::broadcast<Index>(region, shape);
    if (!fits || bytes_for(shape, *region.type) > most_work_items)
        throw Error(fmt::format("cannot broadcast {} elements to {}{}", shape_of(region), shape_of(shape),
                                fits ? ", which is past the limit of 2^62 bytes" : ""));
    Region repeating = region;
    repeating.repeats = true;
    return with_layout(repeating, layout);
}

Region region::member(const Region& region, const TypeInfo& type, std::size_t offset) {
    Region view = region;
    view.type = &type;
    refuse_if(region, "a member", problem_with_member(footprint_of(region), footprint_of(view), offset));
    return with_layout(view, in_unit_of<Index>(region, footprint_of(region), footprint_of(view)).layout,
                       static_cast<Index>(offset));
}

Region region::reshape(const Region& region, std::span<const Size> extents) {
    const Layout<Index> shape = shape_with(extents);
    if (bytes_for(shape, *region.type) != static_cast<Index>(region.bytes()))
        throw Error(fmt::format("cannot reshape {} elements as {}", region.size(), shape_of(shape)));
    if (region.size() == 0) return with_layout(region, shape);
    const auto [layout, fits] = reshaped<Index>(region, shape, footprint_of(region).width());
    if (!fits)
        throw Error(fmt::format(
            "cannot reshape {} elements with strides of {} as {} without a copy; assign them to a "
            "Buffer first",
            shape_of(region), strides_of(region), shape_of(shape)));
    return with_layout(region, layout);
}

Region region::view_as(const Region& region, const TypeInfo& type) {
    const std::uint64_t row_bytes =
        static_cast<std::uint64_t>(region.rank > 0 ? region.extents[region.rank - 1] : 1) * region.type->size;
    if (row_bytes % type.size != 0 || (region.rank == 0 && row_bytes != type.size))
        throw Error(fmt::format("{} bytes are not {} {}, which has {}", row_bytes,
                                region.rank > 0 ? "a whole number of" : "one", type.name, type.size));
    if (const std::uint32_t needed = stride_unit(type.alignment);
        region.allocation && address_of(region) % needed != 0)
        throw Error(fmt::format("this view starts at byte {}, but {} needs a multiple of {}",
                                region.allocation->block.address % 16 + region.offset, type.name, needed));
    Region view = region;
    view.type = &type;
    const auto [layout, fits] = retyped<Index>(region, footprint_of(region), footprint_of(view),
                                               static_cast<Index>(row_bytes / type.size));
    if (!fits && region.size() > 0)
        throw Error(
            fmt::format("cannot view {} elements with strides of {} as {} without a copy; assign them to a "
                        "Buffer first",
                        shape_of(region), strides_of(region), type.name));
    return with_layout(view, layout);
}

} // namespace lathe::detail
