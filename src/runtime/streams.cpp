// The public face of streams and events.
#include "runtime/copies.hpp"
#include "runtime/graph_state.hpp"
#include "runtime/launch.hpp"
#include "runtime/tape_state.hpp"

#include <lathe/runtime/graph.hpp>

#include <fmt/format.h>

namespace lathe {
namespace detail {

class StreamHandle {
public:
    StreamHandle(std::shared_ptr<DeviceState> owner, StreamState& own)
        : device{std::move(owner)}, state{own} {}
    StreamHandle(std::shared_ptr<DeviceState> owner, std::optional<void*> adopted)
        : device{std::move(owner)}, state{DeviceState::Lock{*device}.open_stream(adopted)} {}
    ~StreamHandle() {
        try {
            if (&state != &device->default_stream()) DeviceState::Lock{*device}.close_stream(state);
        } catch (const DeviceError&) { // NOLINT(bugprone-empty-catch): the queue went with the device
        }
    }
    StreamHandle(const StreamHandle&) = delete;
    StreamHandle& operator=(const StreamHandle&) = delete;

    /// A handle of the default stream follows the thread's route.
    [[nodiscard]] Destination destination() const {
        return &state == &device->default_stream() ? default_destination(*device) : Destination{state};
    }
    /// For a call that no graph can record.
    [[nodiscard]] StreamState& stream_for(const char* call) const {
        return &state == &device->default_stream() ? stream_to_wait_on(*device, call) : state;
    }

    const std::shared_ptr<DeviceState> device;
    StreamState& state;
};

Route::Route(std::shared_ptr<const StreamHandle> to)
    : device{*to->device}, stream{to->destination().stream}, graph{to->destination().graph},
      outer{std::exchange(current_route(), this)}, kept_{std::move(to)} {}

struct EventState {
    EventState(std::shared_ptr<DeviceState> owner, StreamState& on) : device{std::move(owner)}, stream{on} {
        DeviceState::Lock lock{*device};
        marker = lock.begin(stream, {}).mark(true);
        stream.hold(marker);
        points = stream.awaited;
        points.push_back(stream.point());
    }
    ~EventState() { device->drop(std::move(marker)); }
    EventState(const EventState&) = delete;
    EventState& operator=(const EventState&) = delete;

    std::shared_ptr<DeviceState> device;
    StreamState& stream;
    std::shared_ptr<Marker> marker;
    std::vector<Point> points; ///< Those of the events that it follows, and last its own.
};

namespace {

/// After a wait for these points, and for all the work of the stream with that serial.
void report(DeviceState::Lock& lock, const std::vector<Point>& points, std::uint64_t serial = 0) {
    for (const Point& point : points) lock.outcomes().judge_through(point);
    lock.outcomes().report_wait([&](const Point& work) {
        return work.serial == serial || work.serial == 0 ||
               std::ranges::any_of(points, [&](const Point& point) { return point.follows(work); });
    });
}

void add_awaited(StreamState& stream, const Point& point) {
    // Past this, the device's own wait still throws the failures of the oldest.
    constexpr std::size_t most_streams = 1024;
    if (stream.awaited.size() == most_streams) stream.awaited.erase(stream.awaited.begin());
    const auto known = std::ranges::find(stream.awaited, point.serial, &Point::serial);
    if (known == stream.awaited.end())
        stream.awaited.push_back(point);
    else if (point.ticket > known->ticket)
        *known = point;
}

} // namespace

} // namespace detail

using Lock = detail::DeviceState::Lock;

bool Event::done() const {
    const Lock lock{*state_->device};
    return state_->marker->reached();
}

void Event::synchronize() const {
    detail::stream_to_wait_on(*state_->device, "an event's synchronize");
    Lock lock{*state_->device};
    if (state_->stream.submitted == state_->points.back().ticket && !lock.capture_of(state_->stream))
        lock.wait(state_->stream);
    else
        lock.wait_for(*state_->marker);
    detail::report(lock, state_->points);
}

double Event::seconds_since(const Event& earlier) const {
    if (state_->device != earlier.state_->device)
        throw Error(fmt::format("an event of {} cannot be timed from one of {}", state_->device->info.id,
                                earlier.state_->device->info.id));
    earlier.synchronize();
    synchronize();
    const Lock lock{*state_->device};
    return state_->marker->seconds_after(*earlier.state_->marker);
}

Stream::Stream(const Device& device)
    : Stream{std::make_shared<detail::StreamHandle>(device.state(), std::nullopt)} {}

Stream Stream::default_of(const Device& device) {
    return Stream{std::make_shared<detail::StreamHandle>(device.state(), device.state()->default_stream())};
}

Stream Stream::adopt(const Device& device, void* native) {
    return Stream{std::make_shared<detail::StreamHandle>(device.state(), native)};
}

Device Stream::device() const { return Device{handle_->device}; }

void* Stream::native() const {
    detail::StreamState& stream = handle_->stream_for("work on a stream's native handle");
    Lock lock{*handle_->device};
    stream.is_shared = true;
    return lock.begin(stream, {}).share();
}

void Stream::submit(const detail::Call& call) const {
    detail::submit(handle_->device, handle_->destination(), call);
}

void Stream::copy(const detail::Region& to, const detail::Region& from) const {
    detail::require_copyable(*handle_->device, to, from);
    detail::queue_copy(handle_->destination(), to, from);
}

void Stream::replay(const Graph& graph) const {
    graph.state().replay(*handle_->device, handle_->destination());
}

Event Stream::record() const {
    return Event{std::make_shared<detail::EventState>(handle_->device, handle_->stream_for("an event"))};
}

void Stream::wait_for(const Event& event) const {
    detail::StreamState& stream = handle_->stream_for("wait_for");
    const detail::EventState& point = event.state();
    if (point.device != handle_->device) return event.synchronize();
    Lock lock{*handle_->device};
    lock.begin(stream, {});
    if (&point.stream != &stream) Lock::follow(stream, point.marker, point.points.back());
    for (const detail::Point& earlier : point.points) detail::add_awaited(stream, earlier);
}

void Stream::synchronize() const {
    detail::stream_to_wait_on(*handle_->device, "synchronize");
    detail::StreamState& stream = handle_->destination().stream;
    Lock lock{*handle_->device};
    const std::vector<detail::Point> points = std::exchange(stream.awaited, {});
    lock.wait(stream);
    detail::report(lock, points, stream.serial);
}

void* Stream::use(const detail::Region& region, bool writes) const {
    if (&detail::device_of(region) != handle_->device.get())
        throw LaunchError(fmt::format("the buffer is on {}, but the stream is on {}",
                                      detail::device_of(region).info.id, handle_->device->info.id));
    detail::StreamState& stream = handle_->stream_for("use");
    detail::tell_tape_of_escape(region, writes, "use");
    const detail::Access access = detail::access_to(region, writes);
    Lock lock{*handle_->device};
    stream.is_shared = true;
    // The application's work has no gate, and on the CPU no queue either.
    const bool is_at_risk = !lock.capture_of(stream) && !lock.outcomes().sources_of({&access, 1}).empty();
    if (is_at_risk || handle_->device->in_process()) lock.await(access);
    lock.begin(stream, {&access, 1}).share();
    return detail::pointer_to(detail::address_of(region));
}

} // namespace lathe
