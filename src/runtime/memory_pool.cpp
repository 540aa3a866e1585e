// Keeps dropped memory for new buffers. Uses are ordered by address, so it can be reused while still in use.
#include "runtime/device_state.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <utility>

namespace lathe::detail {
namespace {

/// Small blocks share a few sizes, and count for more than they hold, which bounds their number.
constexpr std::size_t granule = 64;
constexpr std::size_t least_bytes = 4096;

std::size_t most_pooled(const DeviceInfo& device) {
    return std::min(device.memory_bytes / 8, std::size_t{1} << 30);
}

} // namespace

DeviceAddress DeviceState::Lock::allocate_fresh(std::size_t bytes, MemoryKind kind) {
    DeviceAddress address = device_.driver_->allocate(bytes, kind);
    if (!address && !device_.pool_.empty()) {
        trim();
        address = device_.driver_->allocate(bytes, kind);
    }
    if (address) return address;
    throw DeviceError(fmt::format("out of memory: {} cannot allocate {} bytes{}", device_.info.id, bytes,
                                  kind == MemoryKind::pinned ? " of pinned memory" : ""));
}

Block DeviceState::Lock::allocate(std::size_t bytes, MemoryKind kind) {
    if (kind == MemoryKind::mailbox) {
        std::vector<DeviceAddress>& spare = device_.spare_mailboxes_;
        if (spare.empty()) return {allocate_fresh(mailbox_bytes, MemoryKind::pinned), mailbox_bytes};
        const Block block{spare.back(), mailbox_bytes};
        spare.pop_back();
        return block;
    }
    // Never nothing; and an atomic on a `Half` may work on the word around it.
    bytes = std::max((bytes + granule - 1) / granule * granule, granule);
    const auto pooled = device_.pool_.lower_bound(bytes);
    if (kind != MemoryKind::device || pooled == device_.pool_.end() || pooled->first > bytes + bytes / 4)
        return {allocate_fresh(bytes, kind), bytes};
    const Block block{pooled->second, pooled->first};
    device_.pooled_bytes_ -= std::max(block.bytes, least_bytes);
    device_.pool_.erase(pooled);
    return block;
}

void DeviceState::Lock::release(Block block, MemoryKind kind) noexcept {
    if (kind == MemoryKind::mailbox) return device_.spare_mailboxes_.push_back(block.address);
    if (kind != MemoryKind::device || block.bytes > most_pooled(device_.info)) return free(block, kind);
    if (device_.pooled_bytes_ + block.bytes > most_pooled(device_.info)) trim();
    device_.pool_.emplace(block.bytes, block.address);
    device_.pooled_bytes_ += std::max(block.bytes, least_bytes);
}

void DeviceState::Lock::trim() noexcept {
    device_.pooled_bytes_ = 0;
    for (const auto& [bytes, address] : std::exchange(device_.pool_, {}))
        free({address, bytes}, MemoryKind::device);
    for (const DeviceAddress address : std::exchange(device_.spare_mailboxes_, {}))
        free({address, mailbox_bytes}, MemoryKind::pinned);
}

void DeviceState::Lock::free(Block block, MemoryKind kind) noexcept {
    try {
        settle({block.address, block.address + block.bytes, true});
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a broken device fails the next call too
    }
    if (kind != MemoryKind::foreign) device_.driver_->free(block.address, kind);
}

Allocation::~Allocation() {
    try {
        DeviceState::Lock{*device}.release(block, kind);
    } catch (const DeviceError&) { // NOLINT(bugprone-empty-catch): the memory went with the device
    }
    device->drop(std::move(registration_));
}

} // namespace lathe::detail
