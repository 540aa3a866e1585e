// The public face of streams and events.
#include "runtime/copies.hpp"
#include "runtime/graph_state.hpp"
#include "runtime/launch.hpp"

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

    const std::shared_ptr<DeviceState> device;
    StreamState& state;
};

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
    Lock lock{*handle_->device};
    handle_->state.is_shared = true;
    return lock.begin(handle_->state, {}).share();
}

void Stream::submit(const detail::Call& call) const { detail::launch(handle_->device, handle_->state, call); }

void Stream::copy(const detail::Region& to, const detail::Region& from) const {
    detail::require_copyable(*handle_->device, to, from);
    detail::queue_copy(handle_->state, to, from);
}

void Stream::replay(const Graph& graph) const { graph.state().replay(*handle_->device, handle_->state); }

Event Stream::record() const {
    return Event{std::make_shared<detail::EventState>(handle_->device, handle_->state)};
}

void Stream::wait_for(const Event& event) const {
    const detail::EventState& point = event.state();
    if (point.device != handle_->device) return event.synchronize();
    Lock lock{*handle_->device};
    lock.begin(handle_->state, {});
    if (&point.stream != &handle_->state) Lock::follow(handle_->state, point.marker, point.points.back());
    for (const detail::Point& earlier : point.points) detail::add_awaited(handle_->state, earlier);
}

void Stream::synchronize() const {
    detail::StreamState& stream = handle_->state;
    Lock lock{*handle_->device};
    const std::vector<detail::Point> points = std::exchange(stream.awaited, {});
    lock.wait(stream);
    detail::report(lock, points, stream.serial);
}

void* Stream::use(const detail::Region& region, bool writes) const {
    if (&detail::device_of(region) != handle_->device.get())
        throw LaunchError(fmt::format("the buffer is on {}, but the stream is on {}",
                                      detail::device_of(region).info.id, handle_->device->info.id));
    const detail::Access access = detail::access_to(region, writes);
    Lock lock{*handle_->device};
    handle_->state.is_shared = true;
    // The application's work has no gate, and on the CPU no queue either.
    const bool is_at_risk =
        !lock.capture_of(handle_->state) && !lock.outcomes().sources_of({&access, 1}).empty();
    if (is_at_risk || handle_->device->in_process()) lock.await(access);
    lock.begin(handle_->state, {&access, 1}).share();
    return detail::pointer_to(access.begin);
}

} // namespace lathe
