// Copies between regions.
#pragma once

#include "runtime/allocation.hpp"

namespace lathe::detail {

/// Throws an `Error` if the region was moved from.
DeviceState& device_of(const Region& region);

/// "3 x 4".
std::string shape_of(const Region& region);

/// Throws an `Error` unless the extents are equal, and a `LaunchError` unless both are on the device.
void require_copyable(const DeviceState& device, const Region& to, const Region& from);

/// Both are on the stream's device, and may overlap.
void queue_copy(StreamState& stream, const Region& to, const Region& from);

} // namespace lathe::detail
