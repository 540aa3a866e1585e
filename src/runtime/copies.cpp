// Moves elements between the host, a device, and other devices.
#include "runtime/copies.hpp"

#include "runtime/copy_kernel.hpp"
#include "runtime/graph_state.hpp"
#include "runtime/launch.hpp"
#include "runtime/tape_state.hpp"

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

[[noreturn]] void refuse_extents(const Region& to, const Region& from) {
    throw Error(fmt::format("cannot copy {} elements to a buffer of {}", shape_of(from), shape_of(to)));
}

/// False if the copy must be a kernel: a driver's copy has no strides and cannot be skipped, and one between
/// two places on the host blocks the caller.
bool queue_in_driver(StreamState& stream, const Region& to, const Region& from) {
    DeviceState& device = device_of(to);
    if (!to.is_dense || !from.is_dense) return false;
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

void queue_apart(Destination destination, const Region& to, const Region& from) {
    if (TapeState* tape = tape_on(device_of(to))) tape->copy(to, from, destination);
    if (destination.graph) return destination.graph->add_copy(to, from);
    if (queue_in_driver(destination.stream, to, from)) return;
    with_copy_kernel(to, from, [&](const Call& call) {
        launch(to.allocation->device, destination.stream, call,
               to.is_dense ? Purpose::copy : Purpose::launch);
    });
}

/// Both are dense.
void between_devices(const Region& to, const Region& from, StreamState& of_target, StreamState& of_source) {
    DeviceState& target = device_of(to);
    DeviceState& source = device_of(from);
    const std::size_t bytes = to.bytes();
    Lock{source}.await(access_to(from, false));
    if (target.in_process()) {
        Lock{target}.await(replacing(to));
        return Lock{source}.transfer(of_source, address_of(to), address_of(from), bytes,
                                     access_to(from, false));
    }
    if (source.in_process() || (&source.backend == &target.backend && source.backend.has_peers))
        return Lock{target}.transfer(of_target, address_of(to), address_of(from), bytes, replacing(to));
    const std::size_t piece = std::min<std::size_t>(bytes, 16 << 20);
    const auto staged = std::make_unique_for_overwrite<std::byte[]>(piece);
    for (std::size_t done = 0; done < bytes; done += piece) {
        const std::size_t count = std::min(piece, bytes - done);
        Lock{source}.transfer(of_source, address_of(staged.get()), address_of(from) + done, count,
                              access_to(from, false));
        Lock{target}.transfer(of_target, address_of(to) + done, address_of(staged.get()), count,
                              replacing(to));
    }
}

void zero_now(StreamState& stream, const Region& region) {
    const Access access = replacing(region);
    Lock lock{device_of(region)};
    Queue& queue = lock.begin(stream, {&access, 1});
    const Timeline::Span timed(stream.timeline, queue, "copy", "zero", region.bytes());
    queue.zero(access.begin, region.bytes());
}

void write_now(StreamState& stream, const Region& to, const void* from) {
    // A small upload is cheaper to keep a copy of than to wait for.
    constexpr std::size_t largest_staged = std::size_t{1} << 20;
    DeviceState& device = device_of(to);
    Lock lock{device};
    const std::size_t bytes = to.bytes();
    lock.await_if_wrapped({address_of(from), address_of(from) + bytes, false});
    if (bytes > largest_staged || device.in_process())
        return lock.transfer(stream, address_of(to), address_of(from), bytes, replacing(to));
    lock.upload(stream, replacing(to), std::make_shared<std::string>(static_cast<const char*>(from), bytes));
}

} // namespace

void require_copyable(const DeviceState& device, const Region& to, const Region& from) {
    for (const Region* region : {&to, &from})
        if (&device_of(*region) != &device)
            throw LaunchError(
                fmt::format("cannot queue a copy on {}: a buffer is on {}; between devices, write to = from",
                            device.info.id, device_of(*region).info.id));
    if (!same_extents(to, from)) refuse_extents(to, from);
}

void queue_copy(Destination destination, const Region& to, const Region& from) {
    if (to.size() == 0 || (same_places(to, from) && !to.repeats)) return;
    if (!share_memory(to, from)) return queue_apart(destination, to, from);
    const Region staged = allocate_like(from);
    queue_apart(destination, staged, from);
    queue_apart(destination, to, staged);
}

Region dense_copy_of(const Region& region) {
    Region copy = allocate_like(region);
    queue_copy(default_destination(device_of(region)), copy, region);
    return copy;
}

void region::zero(const Region& region) {
    if (region.size() == 0) return;
    const Destination destination = default_destination(device_of(region));
    zero_now(destination.stream, region);
    if (!destination.graph) return;
    // Each replay starts from zeros too.
    const Region element = allocate(device(region), *region.type, {});
    zero_now(destination.stream, element);
    assign(region, element);
}

void region::write(const Region& to, const void* from, std::size_t count) {
    const Destination destination = default_destination(device_of(to));
    require_count(to, count);
    if (count == 0) return;
    if (to.is_dense && !destination.graph) {
        if (TapeState* tape = tape_on(device_of(to))) tape->replace(to);
        return write_now(destination.stream, to, from);
    }
    // A graph keeps the elements as they are now.
    const Region staged = allocate_like(to);
    write_now(destination.stream, staged, from);
    queue_copy(destination, to, staged);
}

void region::initialise(const Region& to, const void* from, std::size_t count) {
    write(to, from, count);
    const Destination destination = default_destination(device_of(to));
    if (destination.graph && count > 0) write_now(destination.stream, to, from);
}

void region::read(const Region& from, void* to, std::size_t count, const char* call) {
    StreamState& stream = stream_to_wait_on(device_of(from), call);
    require_count(from, count);
    tell_tape_of_escape(from, false, call);
    if (!from.is_dense) return read(dense_copy_of(from), to, count, call);
    Lock lock{device_of(from)};
    if (count == 0) return lock.wait(stream);
    if (from.allocation->kind == MemoryKind::mailbox)
        return lock.collect(stream, to, address_of(from), from.bytes());
    lock.await_if_wrapped({address_of(to), address_of(to) + from.bytes(), true});
    lock.transfer(stream, address_of(to), address_of(from), from.bytes(), access_to(from, false));
}

void* region::await(const Region& region, bool writes, const char* call) {
    stream_to_wait_on(device_of(region), call);
    tell_tape_of_escape(region, writes, call);
    Lock lock{device_of(region)};
    lock.await(access_to(region, writes));
    return pointer_to(address_of(region));
}

void* region::native(const Region& region, bool writes) {
    stream_to_wait_on(device_of(region), "native");
    tell_tape_of_escape(region, writes, "native");
    Lock lock{device_of(region)};
    lock.await_unless_captured(access_to(region, writes));
    return pointer_to(address_of(region));
}

void region::copy(const Region& to, const Region& from) {
    const bool same_device = &device_of(to) == &device_of(from);
    if (!same_extents(to, from)) refuse_extents(to, from);
    if (same_device) return queue_copy(default_destination(device_of(to)), to, from);
    constexpr const char* call = "a copy between devices";
    StreamState& of_target = stream_to_wait_on(device_of(to), call);
    StreamState& of_source = stream_to_wait_on(device_of(from), call);
    if (to.size() == 0) return;
    tell_tape_of_escape(from, false, call);
    if (TapeState* tape = tape_on(device_of(to))) tape->replace(to);
    const Region source = from.is_dense ? from : dense_copy_of(from);
    const Region target = to.is_dense ? to : allocate_like(to);
    between_devices(target, source, of_target, of_source);
    if (!to.is_dense) queue_copy({of_target}, to, target);
}

void region::assign(const Region& to, const Region& from) {
    if (same_extents(to, from)) return copy(to, from);
    const auto [layout, fits] = detail::broadcast<Index>(from, to);
    if (!fits) refuse_extents(to, from);
    copy(to, with_layout(from, layout));
}

} // namespace lathe::detail
