// Makes a stream wait for the work of others that uses the same memory.
#include "runtime/device_state.hpp"

#include "model/status.hpp"

#include <algorithm>

namespace lathe::detail {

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

StreamState& DeviceState::Lock::open_stream(std::optional<void*> adopted) {
    std::unique_ptr<Queue> queue = device_.driver_->make_queue(adopted);
    std::deque<StreamState>& streams = device_.streams_;
    const auto unused =
        std::ranges::find_if(streams, [](const StreamState& stream) { return !stream.queue; });
    StreamState& stream =
        unused != streams.end() ? *unused : streams.emplace_back(StreamState{streams.size()});
    stream.queue = std::move(queue);
    if (stream.flag) stream.queue->expose(address_of(stream.flag));
    stream.followed.clear();
    stream.epoch = ++device_.epochs_;
    for (StreamState& each : streams) each.followed.resize(streams.size());
    return stream;
}

void DeviceState::Lock::close_stream(StreamState& stream) noexcept {
    try {
        wait(stream);
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a broken device fails the next call too
    }
    stream.completed = stream.submitted;
    stream.queue.reset();
}

void DeviceState::Lock::follow(StreamState& stream, const StreamState& other,
                               const std::shared_ptr<Marker>& marker, Ticket ticket) {
    stream.hold(marker);
    stream.queue->follow(*marker);
    stream.followed[other.number] = std::max(stream.followed[other.number], ticket);
    stream.has_followed = true;
}

Queue& DeviceState::Lock::begin(StreamState& stream, std::span<const Access> accesses) {
    // Past this, a wait costs less than the memory does.
    constexpr std::size_t most_held_bytes = std::size_t{64} << 20;
    if (stream.held_bytes > most_held_bytes || stream.timeline.is_full()) wait(stream);
    enter(stream);
    const Ticket ticket = ++stream.submitted;
    if (device_.streams_.size() == 1) {
        stream.uses.forget_through(ticket);
        return *stream.queue;
    }
    for (StreamState& other : device_.streams_) {
        const Ticket done = std::max(other.completed, stream.followed[other.number]);
        if (&other == &stream || done == other.submitted ||
            std::ranges::none_of(accesses,
                                 [&](const Access& access) { return other.uses.conflict(access, done); }))
            continue;
        const std::shared_ptr<Marker> marker = other.queue->mark(false);
        if (!other.waiting) other.hold(marker);
        follow(stream, other, marker, other.submitted);
    }
    for (const Access& access : accesses) stream.uses.add(access, ticket);
    return *stream.queue;
}

void DeviceState::Lock::add_flag(StreamState& stream) {
    const DeviceAddress address = allocate_fresh(sizeof(StatusFlag), MemoryKind::pinned);
    // Another thread may have come first, while the lock was lent.
    if (stream.flag) return device_.driver_->free(address, MemoryKind::pinned);
    stream.flag = new (pointer_to(address)) StatusFlag;
    stream.queue->expose(address);
}

DeviceAddress DeviceState::Lock::status_of(StreamState& stream) {
    if (stream.status) return stream.status;
    if (!stream.flag && device_.maps_host_memory()) add_flag(stream);
    constexpr std::size_t bytes = flag_address_offset + sizeof(DeviceAddress);
    const Block block{allocate_fresh(bytes, MemoryKind::device), bytes};
    try {
        const Access access{block.address, block.address + bytes, true};
        Queue& queue = begin(stream, {&access, 1});
        queue.zero(block.address, sizeof(Status));
        if (stream.flag)
            queue.copy(block.address + flag_address_offset, address_of(&stream.flag->own_address),
                       sizeof(DeviceAddress));
    } catch (...) {
        free(block, MemoryKind::device);
        throw;
    }
    // Another thread may have come first, while the lock was lent.
    if (!stream.status) return stream.status = block.address;
    free(block, MemoryKind::device);
    return stream.status;
}

} // namespace lathe::detail
