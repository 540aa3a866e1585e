// Keeps each thread's routes.
#include "runtime/routes.hpp"

#include <fmt/format.h>

namespace lathe::detail {

const Route*& current_route() {
    thread_local const Route* innermost = nullptr;
    return innermost;
}

Route::~Route() { current_route() = outer; }

Destination default_destination(const DeviceState& device) {
    for (const Route* route = current_route(); route; route = route->outer)
        if (&route->device == &device) return {route->stream, route->graph};
    return {device.default_stream()};
}

StreamState& stream_to_wait_on(const DeviceState& device, const char* call) {
    const auto [stream, graph] = default_destination(device);
    if (graph)
        throw Error(
            fmt::format("{} would wait for {}, which a graph cannot record; call it after the replay, and "
                        "keep a total on the device with all_axes",
                        call, device.info.id));
    return stream;
}

} // namespace lathe::detail
