// Where the work goes that is meant for a device's default stream.
#pragma once

#include "runtime/device_state.hpp"

#include <lathe/runtime/stream.hpp>

namespace lathe::detail {

/// A stream, or a graph that is being recorded.
struct Destination {
    StreamState& stream; ///< With a graph, it takes what must be done at once.
    GraphState* graph = nullptr;
};

/// The default stream, unless the thread is inside `Stream::run` or `Graph::record`.
Destination default_destination(const DeviceState& device);

/// The same for a call that waits, which is an `Error` that names it while a graph is recorded.
StreamState& stream_to_wait_on(const DeviceState& device, const char* call);

/// The innermost `Route` of the calling thread, or null.
const Route*& current_route();

} // namespace lathe::detail
