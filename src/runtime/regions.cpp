// Allocates, wraps and slices device memory.
#include "runtime/copies.hpp"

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

std::string shape_of(const Region& region) {
    return fmt::format("{}", fmt::join(region.extents.begin(), region.extents.begin() + region.rank, " x "));
}

namespace {

constexpr std::size_t largest_bytes = std::size_t{1} << 56;

/// Sets the extents, and gives the size in bytes: the largest `Index` if that overflows.
std::size_t set_extents(Region& region, std::span<const Size> extents) {
    region.rank = static_cast<int>(extents.size());
    std::ranges::transform(extents, region.extents.begin(), &Size::value);
    Index bytes = region.type->size;
    for (const Size extent : extents) {
        if (extent.value < 0)
            throw Error(fmt::format("a buffer's extents cannot be negative, as in {}", shape_of(region)));
        if (__builtin_mul_overflow(bytes, extent.value, &bytes)) bytes = std::numeric_limits<Index>::max();
    }
    return static_cast<std::size_t>(bytes);
}

Region header_of(const Region& pipe) {
    return {pipe.allocation, 0, &ElementTraits<Index>::info, 1, {pipe_words}};
}

Region allocate_as(MemoryKind kind, const Device& device, const TypeInfo& type,
                   std::span<const Size> extents) {
    Region region{.type = &type};
    const std::size_t bytes = set_extents(region, extents);
    if (bytes > (kind == MemoryKind::device ? device.info().memory_bytes : largest_bytes))
        throw DeviceError(
            fmt::format("out of memory: {} elements of {} bytes do not fit in the {} bytes of {}",
                        shape_of(region), type.size, device.info().memory_bytes, device.info().id));
    region.allocation = std::make_shared<Allocation>(device.state(), bytes, kind);
    return region;
}

} // namespace

Region region::allocate(const Device& device, const TypeInfo& type, std::span<const Size> extents) {
    return allocate_as(MemoryKind::device, device, type, extents);
}

Region region::pinned(const Device& device, const TypeInfo& type, std::span<const Size> extents) {
    Region region = allocate_as(MemoryKind::pinned, device, type, extents);
    std::memset(address(region), 0, region.bytes());
    return region;
}

Region region::wrap(const Device& device, const TypeInfo& type, std::span<const Size> extents,
                    const void* address, Wrapped memory, std::shared_ptr<void> owner) {
    Region region{.type = &type};
    const std::size_t bytes = set_extents(region, extents);
    // Some drivers take no null argument, even one that is never read.
    if (bytes == 0) return allocate(device, type, extents);
    const DeviceAddress first = address_of(address);
    const auto refuse = [&](std::string_view problem) {
        throw DeviceError(fmt::format("cannot wrap {} elements of {} at {}: {}", shape_of(region), type.name,
                                      address, problem));
    };
    if (!address) refuse("the address is null");
    if (bytes > largest_bytes) refuse("no memory is that large");
    if (const std::uint32_t needed = std::min(type.alignment, 16U); first % needed != 0)
        refuse(fmt::format("the address is not a multiple of {}", needed));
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

Index region::extent(const Region& region, int dimension) {
    if (dimension < 0 || dimension >= region.rank)
        throw Error(fmt::format("a buffer of rank {} has no extent {}", region.rank, dimension));
    return region.allocation ? region.extents[dimension] : 0;
}

Region region::subspan(const Region& region, Index offset, Index count) {
    const Index rows = extent(region, 0);
    if (offset < 0 || count < 0 || offset > rows || count > rows - offset)
        throw Error(
            fmt::format("a view of {} from offset {} is out of bounds for a buffer whose extent is {}", count,
                        offset, rows));
    Region view = region;
    view.extents[0] = offset;
    view.offset += view.bytes();
    view.extents[0] = count;
    return view;
}

Region region::row(const Region& region, Index index) {
    Region view = subspan(region, index, 1);
    std::shift_left(view.extents.begin(), view.extents.end(), 1);
    --view.rank;
    return view;
}

Region region::reshape(const Region& region, std::span<const Size> extents) {
    Region view = region;
    if (set_extents(view, extents) != region.bytes())
        throw Error(fmt::format("cannot reshape {} elements as {}", region.size(), shape_of(view)));
    return view;
}

Region region::view_as(const Region& region, const TypeInfo& type) {
    Region view = region;
    Index& last = view.extents[view.rank - 1];
    const std::uint64_t row_bytes = static_cast<std::uint64_t>(last) * region.type->size;
    if (row_bytes % type.size != 0)
        throw Error(fmt::format("{} bytes are not a whole number of {}, which has {}", row_bytes, type.name,
                                type.size));
    if (const std::uint32_t needed = std::min(type.alignment, 16U);
        region.allocation && address_of(region) % needed != 0)
        throw Error(fmt::format("this view starts at byte {}, but {} needs a multiple of {}",
                                region.allocation->block.address % 16 + region.offset, type.name, needed));
    last = static_cast<Index>(row_bytes / type.size);
    view.type = &type;
    return view;
}

Region pipe::allocate(const Device& device, const TypeInfo& type, Index capacity) {
    if (capacity < 0) throw Error(fmt::format("a pipe's capacity cannot be negative, as {} is", capacity));
    // A power of two spares each push and pop a division.
    const std::uint64_t slots = std::bit_ceil(static_cast<std::uint64_t>(capacity));
    const std::uint64_t header_elements = (pipe_slots_offset + type.size - 1) / type.size;
    Region pipe = region::allocate(device, type, std::array{Size{header_elements + slots}});
    Index words[pipe_words] = {};
    words[pipe_capacity] = capacity;
    words[pipe_slot_mask] = static_cast<Index>(slots - 1);
    region::write(header_of(pipe), words, pipe_words);
    return pipe;
}

std::size_t pipe::size(const Region& pipe) {
    Index words[pipe_words] = {};
    region::read(header_of(pipe), words, pipe_words);
    return static_cast<std::size_t>(words[pipe_pushed] - words[pipe_popped]);
}

} // namespace lathe::detail
