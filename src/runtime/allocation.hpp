// The memory behind a buffer.
#pragma once

#include "model/layout.hpp"
#include "runtime/device_state.hpp"

namespace lathe::detail {

/// Memory that a device uses, which keeps the device open.
class Allocation {
public:
    Allocation(std::shared_ptr<DeviceState> owner, std::size_t bytes, MemoryKind which)
        : device{std::move(owner)}, kind{which}, block{DeviceState::Lock{*device}.allocate(bytes, kind)},
          is_on_host{kind != MemoryKind::device && kind != MemoryKind::counter} {}
    /// The application's memory.
    Allocation(std::shared_ptr<DeviceState> owner, Block wrapped, bool on_host, Owners owners)
        : device{std::move(owner)}, kind{MemoryKind::foreign}, block{wrapped}, is_on_host{on_host},
          owners_{std::move(owners)} {}
    ~Allocation();
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;

    const std::shared_ptr<DeviceState> device;
    const MemoryKind kind;
    const Block block;
    const bool is_on_host;
    std::atomic<bool> is_lent = false; ///< To another library, through DLPack.

private:
    Owners owners_;
};

inline DeviceAddress address_of(const Region& region) {
    return region.allocation->block.address + region.offset;
}

inline Footprint footprint_of(const Region& region) { return {region.type->size, region.type->alignment}; }

/// From its lowest byte to its highest, gaps included.
inline Access access_to(const Region& region, bool writes) {
    const DeviceAddress first = address_of(region);
    if (region.is_dense) return {first, first + region.bytes(), writes};
    const auto [low, high] = reach_of(region, footprint_of(region));
    return {first + low, first + high, writes};
}

/// For a write of every element.
inline Access replacing(const Region& region) {
    Access access = access_to(region, true);
    access.replaces = region.is_dense;
    return access;
}

} // namespace lathe::detail
