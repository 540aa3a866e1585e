// Moves elements between the host, a device, and other devices.
#include "runtime/copies.hpp"

#include <lathe/runtime/host_memory.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace lathe::detail {
namespace {

using Lock = DeviceState::Lock;

void require_count(const Region& region, std::size_t count) {
    if (count != static_cast<std::size_t>(region.size()))
        throw Error(
            fmt::format("the buffer has {} elements, but the host's range has {}", region.size(), count));
}

void require_same_extents(const Region& to, const Region& from) {
    if (!std::equal(to.extents.begin(), to.extents.begin() + to.rank, from.extents.begin()))
        throw Error(fmt::format("cannot copy {} elements to a buffer of {}", shape_of(from), shape_of(to)));
}

void queue_apart(DeviceState& device, StreamState& stream, DeviceAddress to, DeviceAddress from,
                 std::size_t bytes) {
    const Access accesses[] = {{to, to + bytes, true}, {from, from + bytes, false}};
    Lock lock{device};
    Queue& queue = lock.begin(stream, accesses);
    const Timeline::Span timed(stream.timeline, queue, "copy", "between buffers", bytes);
    queue.copy(to, from, bytes);
}

void between_devices(const Region& to, const Region& from) {
    DeviceState& target = device_of(to);
    DeviceState& source = device_of(from);
    const std::size_t bytes = to.bytes();
    if (target.in_process()) {
        void* address = region::await(to, true);
        return Lock{source}.transfer(address_of(address), address_of(from), bytes, access_to(from, false));
    }
    if (source.in_process() || (&source.backend == &target.backend && source.backend.has_peers)) {
        const void* address = region::await(from, false);
        return Lock{target}.transfer(address_of(to), address_of(address), bytes, access_to(to, true));
    }
    const std::size_t piece = std::min<std::size_t>(bytes, 16 << 20);
    const auto staged = std::make_unique_for_overwrite<std::byte[]>(piece);
    for (std::size_t done = 0; done < bytes; done += piece) {
        const std::size_t count = std::min(piece, bytes - done);
        Lock{source}.transfer(address_of(staged.get()), address_of(from) + done, count,
                              access_to(from, false));
        Lock{target}.transfer(address_of(to) + done, address_of(staged.get()), count, access_to(to, true));
    }
}

} // namespace

void require_copyable(const DeviceState& device, const Region& to, const Region& from) {
    for (const Region* region : {&to, &from})
        if (&device_of(*region) != &device)
            throw LaunchError(
                fmt::format("cannot queue a copy on {}: a buffer is on {}; between devices, write to = from",
                            device.info.id, device_of(*region).info.id));
    require_same_extents(to, from);
}

void queue_copy(StreamState& stream, const Region& to, const Region& from) {
    DeviceState& device = device_of(to);
    const std::size_t bytes = to.bytes();
    if (bytes == 0 || address_of(to) == address_of(from)) return;
    if (!access_to(to, true).overlaps(access_to(from, false)))
        return queue_apart(device, stream, address_of(to), address_of(from), bytes);
    const Allocation staged(to.allocation->device, bytes, MemoryKind::device);
    queue_apart(device, stream, staged.block.address, address_of(from), bytes);
    queue_apart(device, stream, address_of(to), staged.block.address, bytes);
}

void region::zero(const Region& region) {
    if (region.size() == 0) return;
    const Access access = access_to(region, true);
    StreamState& stream = device_of(region).default_stream();
    Lock lock{device_of(region)};
    Queue& queue = lock.begin(stream, {&access, 1});
    const Timeline::Span timed(stream.timeline, queue, "copy", "zero", region.bytes());
    queue.zero(access.begin, region.bytes());
}

void region::write(const Region& to, const void* from, std::size_t count) {
    // A small upload is cheaper to keep a copy of than to wait for.
    constexpr std::size_t largest_staged = std::size_t{1} << 20;
    DeviceState& device = device_of(to);
    Lock lock{device};
    require_count(to, count);
    if (count == 0) return;
    const Access access = access_to(to, true);
    const std::size_t bytes = to.bytes();
    if (bytes > largest_staged || device.in_process())
        return lock.transfer(access.begin, address_of(from), bytes, access);
    const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
    StreamState& stream = device.default_stream();
    Queue& queue = lock.begin(stream, {&access, 1});
    stream.hold(staged, bytes);
    const Timeline::Span timed(stream.timeline, queue, "copy", "to the device", bytes);
    queue.copy(access.begin, address_of(staged->data()), bytes);
}

void region::read(const Region& from, void* to, std::size_t count) {
    Lock lock{device_of(from)};
    require_count(from, count);
    if (from.allocation->kind == MemoryKind::mailbox) return lock.collect(to, address_of(from), from.bytes());
    if (count > 0)
        return lock.transfer(address_of(to), address_of(from), from.bytes(), access_to(from, false));
    lock.wait(device_of(from).default_stream());
    lock.throw_error();
}

void* region::await(const Region& region, bool writes) {
    Lock lock{device_of(region)};
    lock.settle(access_to(region, writes));
    lock.throw_error();
    return pointer_to(address_of(region));
}

void region::copy(const Region& to, const Region& from) {
    const bool same_device = &device_of(to) == &device_of(from);
    require_same_extents(to, from);
    if (same_device)
        queue_copy(device_of(to).default_stream(), to, from);
    else if (to.bytes() > 0)
        between_devices(to, from);
}

} // namespace lathe::detail
