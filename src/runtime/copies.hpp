// Copies between regions.
#pragma once

#include "runtime/regions.hpp"
#include "runtime/routes.hpp"

namespace lathe::detail {

/// Throws an `Error` unless the extents are equal, and a `LaunchError` unless both are on the device.
void require_copyable(const DeviceState& device, const Region& to, const Region& from);

/// Both are on the destination's device, and may overlap.
void queue_copy(Destination destination, const Region& to, const Region& from);

/// A dense copy of the elements, by way of the default destination.
Region dense_copy_of(const Region& region);

} // namespace lathe::detail
