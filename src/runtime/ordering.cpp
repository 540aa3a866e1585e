// Makes a stream wait for the work of others that uses the same memory.
#include "runtime/device_state.hpp"

#include <lathe/error.hpp>

#include <algorithm>

namespace lathe::detail {

namespace {

bool must_follow(const StreamState& stream, const StreamState& other, std::span<const Access> accesses) {
    const Ticket done = std::max(other.completed, stream.followed[other.number]);
    return &other != &stream && done != other.submitted &&
           std::ranges::any_of(accesses,
                               [&](const Access& access) { return other.uses.conflict(access, done); });
}

} // namespace

void PendingUses::add(const Access& access, Ticket ticket) {
    constexpr std::size_t most_uses = 64;
    std::erase_if(uses_, [&](const auto& use) {
        return access.begin <= use.first.begin && use.first.end <= access.end &&
               (access.writes || !use.first.writes);
    });
    if (uses_.size() == most_uses) {
        forgotten_ = std::max(forgotten_, uses_.front().second);
        uses_.erase(uses_.begin());
    }
    uses_.emplace_back(access, ticket);
}

bool PendingUses::conflict(const Access& access, Ticket done) const {
    return forgotten_ > done || std::ranges::any_of(uses_, [&](const auto& use) {
        return use.second > done && use.first.conflicts(access);
    });
}

void StreamState::hold(std::shared_ptr<const void> object, std::size_t bytes) {
    constexpr std::size_t least_bytes = 16 << 10;
    if (capture)
        capture->held.insert(std::move(object));
    else if (held.insert(std::move(object)).second)
        held_bytes += bytes + least_bytes;
}

StreamState& DeviceState::Lock::open_stream(std::optional<void*> adopted) {
    std::unique_ptr<Queue> queue = device_.driver_->make_queue(adopted);
    std::deque<StreamState>& streams = device_.streams_;
    const auto unused =
        std::ranges::find_if(streams, [](const StreamState& stream) { return !stream.queue; });
    StreamState& stream =
        unused != streams.end() ? *unused : streams.emplace_back(StreamState{streams.size()});
    stream.queue = std::move(queue);
    stream.is_shared = adopted.has_value();
    stream.awaited.clear();
    stream.followed.clear();
    stream.serial = stream.epoch = ++device_.epochs_;
    for (StreamState& each : streams) each.followed.resize(streams.size());
    return stream;
}

void DeviceState::Lock::close_stream(StreamState& stream) noexcept {
    try {
        // What it ran before the capture began cannot be waited for now, so the graph keeps what that needs.
        if (Capture* capture = capture_of(stream)) {
            capture->held.merge(stream.held);
            if (const DeviceAddress status = std::exchange(stream.status.address, 0))
                capture->blocks.emplace_back(Block{status, status_block_bytes}, MemoryKind::lent);
        } else {
            wait(stream);
        }
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a broken device fails the next call too
    }
    enter(stream);
    retire(stream);
    stream.capture = nullptr;
    stream.timeline = {};
    stream.queue.reset();
    if (const DeviceAddress status = std::exchange(stream.status.address, 0))
        aside([&] { device_.driver_->free(status, MemoryKind::device); });
}

void DeviceState::Lock::follow(StreamState& stream, const std::shared_ptr<Marker>& marker,
                               const Point& point) {
    stream.hold(marker);
    stream.queue->follow(*marker);
    if (!stream.capture)
        stream.followed[point.stream] = std::max(stream.followed[point.stream], point.ticket);
}

void DeviceState::Lock::ready(StreamState& stream, std::span<const Access> accesses) {
    // Past these, a wait costs less than the memory does.
    constexpr std::size_t most_held_bytes = std::size_t{64} << 20;
    constexpr std::size_t most_outcomes = 4096;
    Capture* capture = capture_of(stream);
    if (capture) {
        // A graph cannot follow work outside it, so that must have ended.
        for (std::size_t n = 0; n < device_.streams_.size();
             ++n) // NOLINT(modernize-loop-convert): it may grow
            if (StreamState& other = device_.streams_[n];
                must_follow(stream, other, accesses) && !capture_of(other))
                wait(other);
    } else if (stream.held_bytes > most_held_bytes || stream.timeline.is_full() ||
               outcomes().pending_on(stream.number).size() >= most_outcomes) {
        wait(stream);
    }
    enter(stream);
    stream.capture = capture;
    stream.timeline.pause(capture != nullptr);
}

Queue& DeviceState::Lock::order(StreamState& stream, std::span<const Access> accesses) {
    if (stream.capture) stream.capture->accesses.insert(accesses.begin(), accesses.end());
    if (device_.streams_.size() == 1) {
        stream.uses.forget_through(++stream.submitted);
        return *stream.queue;
    }
    for (StreamState& other : device_.streams_) {
        if (!must_follow(stream, other, accesses)) continue;
        if (!stream.capture && other.is_shared && other.queue->capture_id())
            throw DeviceError(
                "this work must follow that of a stream which is being captured; queue it on that "
                "stream, or end the capture first");
        const std::shared_ptr<Marker> marker = other.queue->mark(false);
        other.capture = stream.capture;
        if (!other.waiting) other.hold(marker);
        follow(stream, marker, other.point());
    }
    const Ticket ticket = ++stream.submitted;
    for (const Access& access : accesses) stream.uses.add(access, ticket);
    return *stream.queue;
}

Queue& DeviceState::Lock::begin(StreamState& stream, std::span<const Access> accesses) {
    ready(stream, accesses);
    Queue& queue = order(stream, accesses);
    if (!stream.capture) outcomes().overwrite(accesses);
    return queue;
}

} // namespace lathe::detail
