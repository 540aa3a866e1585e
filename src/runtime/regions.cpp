// Allocates and wraps device memory.
#include "runtime/regions.hpp"

#include <lathe/error.hpp>
#include <lathe/pipe_layout.hpp>
#include <lathe/runtime/host_memory.hpp>
#include <lathe/runtime/pipe.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace lathe::detail {

DeviceState& device_of(const Region& region) {
    if (!region.allocation) throw Error("this buffer or pipe was moved from");
    return *region.allocation->device;
}

std::string shape_of(const Layout<Index>& layout) {
    if (layout.rank == 0) return "1";
    return fmt::format("{}", fmt::join(layout.extents.begin(), layout.extents.begin() + layout.rank, " x "));
}

bool same_extents(const Layout<Index>& a, const Layout<Index>& b) {
    return a.rank == b.rank && std::equal(a.extents.begin(), a.extents.begin() + a.rank, b.extents.begin());
}

Layout<Index> shape_with(std::span<const Size> extents) {
    Layout<Index> shape{static_cast<int>(extents.size())};
    std::ranges::transform(extents, shape.extents.begin(), &Size::value);
    if (std::ranges::min(shape.extents) < 0)
        throw Error(fmt::format("a buffer's extents cannot be negative, as in {}", shape_of(shape)));
    return shape;
}

Index bytes_for(const Layout<Index>& shape, const TypeInfo& type) {
    Index bytes = type.size;
    for (const Index extent : std::span(shape.extents).first(shape.rank))
        if (__builtin_mul_overflow(bytes, extent, &bytes)) bytes = std::numeric_limits<Index>::max();
    return bytes;
}

namespace {

constexpr Index largest_bytes = Index{1} << 56;

/// With no memory yet. An empty one may have extents whose product overflows, so its strides stay zero.
Region dense_region(const Layout<Index>& shape, const TypeInfo& type) {
    Region region{{shape.rank, shape.extents}};
    region.type = &type;
    if (const Index bytes = bytes_for(shape, type); bytes > 0 && bytes <= largest_bytes)
        region.strides = row_major(shape, footprint_of(region).width()).strides;
    return region;
}

Region header_of(const Region& pipe) {
    device_of(pipe);
    return region::subspan(row_of(pipe, ElementTraits<Index>::info), 0, pipe_words);
}

Region allocate_as(MemoryKind kind, const Device& device, const TypeInfo& type, const Layout<Index>& shape) {
    const Index bytes = bytes_for(shape, type);
    if (bytes > (kind == MemoryKind::device ? static_cast<Index>(device.info().memory_bytes) : largest_bytes))
        throw DeviceError(
            fmt::format("out of memory: {} elements of {} bytes do not fit in the {} bytes of {}",
                        shape_of(shape), type.size, device.info().memory_bytes, device.info().id));
    Region region = dense_region(shape, type);
    region.allocation = std::make_shared<Allocation>(device.state(), bytes, kind);
    return region;
}

/// Gives the region these strides, which count elements. False if its ends would be too far apart.
bool set_strides(Region& region, std::span<const Size> strides) {
    Layout<Index> layout = region;
    for (int axis = 0; axis < region.rank; ++axis) {
        const Index stride = region.extents[axis] > 1 ? strides[axis].value : 0;
        const Index farthest = largest_bytes / region.type->size / region.extents[axis];
        if (stride < -farthest || stride > farthest) return false;
        layout.strides[axis] = stride * footprint_of(region).width();
    }
    region.repeats = true; // Until it is shown not to.
    region = with_layout(region, layout);
    return true;
}

} // namespace

Region row_of(const Region& dense, const TypeInfo& type) {
    Region row = dense_region({1, {static_cast<Index>(dense.bytes() / type.size)}}, type);
    row.allocation = dense.allocation;
    row.offset = dense.offset;
    return row;
}

Region allocate_like(const Region& region) {
    return allocate_as(MemoryKind::device, region::device(region), *region.type, region);
}

Region region::allocate(const Device& device, const TypeInfo& type, std::span<const Size> extents) {
    return allocate_as(MemoryKind::device, device, type, shape_with(extents));
}

Region region::pinned(const Device& device, const TypeInfo& type, std::span<const Size> extents) {
    Region region = allocate_as(MemoryKind::pinned, device, type, shape_with(extents));
    std::memset(address(region), 0, region.bytes());
    return region;
}

Region region::wrap(const Device& device, const TypeInfo& type, std::span<const Size> extents,
                    std::span<const Size> strides, const void* address, Wrapped memory,
                    std::shared_ptr<void> owner) {
    Region region = dense_region(shape_with(extents), type);
    // Some drivers take no null argument, even one that is never read.
    if (bytes_for(region, type) == 0) return allocate(device, type, extents);
    const auto refuse = [&](std::string_view problem) {
        throw DeviceError(fmt::format("cannot wrap {} elements of {} at {}: {}", shape_of(region), type.name,
                                      address, problem));
    };
    if (!address) refuse("the address is null");
    if (bytes_for(region, type) > largest_bytes || (!strides.empty() && !set_strides(region, strides)))
        refuse("no memory is that large");
    if (const std::uint32_t needed = stride_unit(type.alignment); address_of(address) % needed != 0)
        refuse(fmt::format("the address is not a multiple of {}", needed));
    const auto [low, high] = reach_of(region, footprint_of(region));
    const DeviceAddress first = address_of(address) + low;
    const auto bytes = static_cast<std::size_t>(high - low);
    region.offset = static_cast<std::size_t>(-low);
    DeviceState::Lock lock{*device.state()};
    const bool maps = memory != Wrapped::on_device;
    if (!maps && !(lock->reaches(first) && lock->reaches(first + bytes - 1)))
        refuse(fmt::format("that is not memory of {}; for the host's, write wrap_host", device.info().id));
    const bool is_on_host = maps || lock->location_of(first) == Location::host;
    Mapping mapping = maps ? lock.map_host(first, bytes, memory == Wrapped::on_host) : Mapping{first};
    region.allocation =
        std::make_shared<Allocation>(device.state(), Block{mapping.address, bytes}, is_on_host,
                                     Owners{std::move(owner), std::move(mapping.registration)});
    return region;
}

void* region::address(const Region& region) {
    device_of(region);
    return pointer_to(address_of(region));
}

Location region::lend(const Region& region) {
    DeviceState& device = device_of(region);
    Allocation& allocation = *region.allocation;
    allocation.is_lent = !device.in_process();
    if (allocation.is_on_host) return Location::host;
    if (allocation.kind != MemoryKind::foreign) return Location::device;
    return DeviceState::Lock{device}->location_of(allocation.block.address);
}

Device region::device(const Region& region) {
    device_of(region);
    return Device{region.allocation->device};
}

bool region::equal_extents(const Region& a, const Region& b) { return same_extents(a, b); }

Region pipe::allocate(const Device& device, const TypeInfo& type, Index capacity) {
    if (capacity < 0) throw Error(fmt::format("a pipe's capacity cannot be negative, as {} is", capacity));
    // A power of two spares each push and pop a division.
    const std::uint64_t slots = std::bit_ceil(static_cast<std::uint64_t>(capacity));
    const std::uint64_t header_elements = (pipe_slots_offset + type.size - 1) / type.size;
    Region pipe = region::allocate(device, type, std::array{Size{header_elements + slots}});
    Index words[pipe_words] = {};
    words[pipe_capacity] = capacity;
    words[pipe_slot_mask] = static_cast<Index>(slots - 1);
    region::initialise(header_of(pipe), words, pipe_words);
    return pipe;
}

std::size_t pipe::size(const Region& pipe) {
    Index words[pipe_words] = {};
    region::read(header_of(pipe), words, pipe_words, "a pipe's size");
    return static_cast<std::size_t>(words[pipe_pushed] - words[pipe_popped]);
}

} // namespace lathe::detail
