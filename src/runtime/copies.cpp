// Moves elements between the host, a device, and other devices.
#include "runtime/copies.hpp"

#include "runtime/copy_kernel.hpp"
#include "runtime/launch.hpp"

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

/// False if the copy must be a kernel: a driver's copy cannot be skipped, and one between two places on the
/// host blocks the caller.
bool queue_in_driver(StreamState& stream, const Region& to, const Region& from) {
    DeviceState& device = device_of(to);
    if (device.info.is_gpu && to.allocation->is_on_host && from.allocation->is_on_host) return false;
    const Access accesses[] = {replacing(to), access_to(from, false)};
    Lock lock{device};
    lock.ready(stream, accesses);
    if (stream.capture || !lock.outcomes().sources_of(accesses).empty()) return false;
    Queue& queue = lock.order(stream, accesses);
    lock.outcomes().overwrite(accesses);
    const Timeline::Span timed(stream.timeline, queue, "copy", "between buffers", to.bytes());
    queue.copy(address_of(to), address_of(from), to.bytes());
    return true;
}

void queue_apart(StreamState& stream, const Region& to, const Region& from) {
    if (queue_in_driver(stream, to, from)) return;
    with_copy_kernel(to, from,
                     [&](const Call& call) { launch(to.allocation->device, stream, call, Purpose::copy); });
}

void between_devices(const Region& to, const Region& from) {
    DeviceState& target = device_of(to);
    DeviceState& source = device_of(from);
    const std::size_t bytes = to.bytes();
    Lock{source}.await(access_to(from, false));
    if (target.in_process()) {
        Lock{target}.await(replacing(to));
        return Lock{source}.transfer(address_of(to), address_of(from), bytes, access_to(from, false));
    }
    if (source.in_process() || (&source.backend == &target.backend && source.backend.has_peers))
        return Lock{target}.transfer(address_of(to), address_of(from), bytes, replacing(to));
    const std::size_t piece = std::min<std::size_t>(bytes, 16 << 20);
    const auto staged = std::make_unique_for_overwrite<std::byte[]>(piece);
    for (std::size_t done = 0; done < bytes; done += piece) {
        const std::size_t count = std::min(piece, bytes - done);
        Lock{source}.transfer(address_of(staged.get()), address_of(from) + done, count,
                              access_to(from, false));
        Lock{target}.transfer(address_of(to) + done, address_of(staged.get()), count, replacing(to));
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
    const std::size_t bytes = to.bytes();
    if (bytes == 0 || address_of(to) == address_of(from)) return;
    if (!access_to(to, true).overlaps(access_to(from, false))) return queue_apart(stream, to, from);
    Region staged = from;
    staged.allocation = std::make_shared<Allocation>(to.allocation->device, bytes, MemoryKind::device);
    staged.offset = 0;
    queue_apart(stream, staged, from);
    queue_apart(stream, to, staged);
}

void region::zero(const Region& region) {
    if (region.size() == 0) return;
    const Access access = replacing(region);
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
    const std::size_t bytes = to.bytes();
    lock.await_if_wrapped({address_of(from), address_of(from) + bytes, false});
    if (bytes > largest_staged || device.in_process())
        return lock.transfer(address_of(to), address_of(from), bytes, replacing(to));
    lock.upload(replacing(to), std::make_shared<std::string>(static_cast<const char*>(from), bytes));
}

void region::read(const Region& from, void* to, std::size_t count) {
    Lock lock{device_of(from)};
    require_count(from, count);
    if (count == 0) return lock.wait(device_of(from).default_stream());
    if (from.allocation->kind == MemoryKind::mailbox) return lock.collect(to, address_of(from), from.bytes());
    lock.await_if_wrapped({address_of(to), address_of(to) + from.bytes(), true});
    lock.transfer(address_of(to), address_of(from), from.bytes(), access_to(from, false));
}

void* region::await(const Region& region, bool writes) {
    Lock lock{device_of(region)};
    lock.await(access_to(region, writes));
    return pointer_to(address_of(region));
}

void* region::native(const Region& region, bool writes) {
    Lock lock{device_of(region)};
    lock.await_unless_captured(access_to(region, writes));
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
