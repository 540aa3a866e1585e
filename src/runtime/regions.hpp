// What the runtime asks of regions.
#pragma once

#include "runtime/allocation.hpp"

#include <optional>

namespace lathe::detail {

/// Throws an `Error` if the region was moved from.
DeviceState& device_of(const Region& region);

/// "3 x 4".
std::string shape_of(const Layout<Index>& layout);

bool same_extents(const Layout<Index>& a, const Layout<Index>& b);

/// With no strides. Throws an `Error` if one is negative.
Layout<Index> shape_with(std::span<const Size> extents);

/// The size in bytes of dense elements, or the largest `Index` if that overflows.
Index bytes_for(const Layout<Index>& shape, const TypeInfo& type);

/// The region's memory under another layout, from `offset` bytes past its first element.
Region with_layout(Region region, const Layout<Index>& layout, Index offset = 0);

/// The bytes of a dense region as one row of another type.
Region row_of(const Region& dense, const TypeInfo& type);

/// Uninitialised, dense, and of the same device, type and extents.
Region allocate_like(const Region& region);

/// Whether two elements share memory. It does not rely on `Region::repeats`, which algorithms leave unset.
inline bool is_broadcast(const Region& region) {
    return !region.is_dense && repeats_bytes(region, footprint_of(region));
}

/// Whether an element of each is in the same memory. Both are on one device.
bool share_memory(const Region& a, const Region& b);

/// Whether each element of one is where the other has the element of the same indices. Their extents are
/// equal.
bool same_places(const Region& a, const Region& b);

} // namespace lathe::detail
