// Keeps dropped memory for new buffers. Uses are ordered by address, so it can be reused while still in use.
#include "runtime/allocation.hpp"
#include "runtime/routes.hpp"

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
    const auto ask = [&] { return device_.driver_->allocate(bytes, kind); };
    DeviceAddress address = aside(ask);
    if (!address && device_.pooled_bytes_ > 0) {
        trim();
        address = aside(ask);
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
    if (kind == MemoryKind::counter) {
        std::vector<DeviceAddress>& spare = device_.spare_counters_;
        if (spare.empty()) return {new_zeroed(granule, {{0, granule}}), granule};
        const Block block{spare.back(), granule};
        spare.pop_back();
        return block;
    }
    // Never nothing; and an atomic on a `Half` may work on the word around it.
    bytes = std::max((bytes + granule - 1) / granule * granule, granule);
    const std::optional<Block> pooled = kind == MemoryKind::device ? take_pooled(bytes) : std::nullopt;
    return pooled ? *pooled : Block{allocate_fresh(bytes, kind), bytes};
}

std::optional<Block> DeviceState::Lock::take_pooled(std::size_t bytes) {
    const auto pooled = device_.pool_.lower_bound(bytes);
    if (pooled == device_.pool_.end() || pooled->first > bytes + bytes / 4) return {};
    const Block block{pooled->second, pooled->first};
    // Its new owner fills it on the default stream, which cannot follow another that is being captured.
    const auto is_in_the_way = [&](StreamState& stream) {
        return stream.is_shared && &stream != &default_destination(device_).stream && stream.queue &&
               stream.uses.conflict(block.written(), stream.completed) && stream.queue->capture_id();
    };
    if (std::ranges::any_of(device_.streams_, is_in_the_way)) return {};
    device_.pooled_bytes_ -= std::max(block.bytes, least_bytes);
    device_.pool_.erase(pooled);
    return block;
}

void DeviceState::Lock::release(Block block, MemoryKind kind) noexcept {
    const Access whole = block.written();
    outcomes().overwrite({&whole, 1});
    if (Capture* capture = capture_using(block)) {
        capture->blocks.emplace_back(block, kind);
        return;
    }
    if (kind == MemoryKind::mailbox) return device_.spare_mailboxes_.push_back(block.address);
    if (kind == MemoryKind::counter) return device_.spare_counters_.push_back(block.address);
    if (kind == MemoryKind::pinned || block.bytes > most_pooled(device_.info)) return free(block, kind);
    if (device_.pooled_bytes_ + block.bytes > most_pooled(device_.info)) trim();
    if (kind == MemoryKind::lent)
        device_.lent_.push_back(block);
    else
        device_.pool_.emplace(block.bytes, block.address);
    device_.pooled_bytes_ += std::max(block.bytes, least_bytes);
}

void DeviceState::Lock::trim() noexcept {
    std::vector<Block> blocks = std::exchange(device_.lent_, {});
    for (const auto& [bytes, address] : std::exchange(device_.pool_, {})) blocks.push_back({address, bytes});
    for (const DeviceAddress address : std::exchange(device_.spare_counters_, {}))
        blocks.push_back({address, granule});
    device_.pooled_bytes_ = 0;
    for (const Block& block : blocks) free(block, MemoryKind::device);
    for (const DeviceAddress address : std::exchange(device_.spare_mailboxes_, {}))
        free({address, mailbox_bytes}, MemoryKind::pinned);
}

/// Gives the capture that keeps it from waiting, if there is one.
Capture* DeviceState::Lock::wait_until_unused(Block block) noexcept {
    try {
        if (Capture* capture = capture_in_the_way(block.written())) return capture;
        settle(block.written());
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a broken device fails the next call too
    }
    return nullptr;
}

void DeviceState::Lock::free(Block block, MemoryKind kind) noexcept {
    if (Capture* capture = wait_until_unused(block))
        capture->blocks.emplace_back(block, kind == MemoryKind::device ? MemoryKind::lent : kind);
    else
        aside([&] {
            device_.driver_->free(block.address, kind == MemoryKind::lent ? MemoryKind::device : kind);
        });
}

Mapping DeviceState::Lock::map_host(DeviceAddress address, std::size_t bytes, bool writable) {
    Mapping mapping = aside([&] { return device_.driver_->map_host(address, bytes, writable); });
    device_.wrapped_host_.push_back(Block{mapping.address, bytes}.written());
    return mapping;
}

void DeviceState::Lock::give_back(Block block, Owners& owners) noexcept {
    Capture* capture = wait_until_unused(block);
    if (!capture) capture = capture_using(block);
    if (capture) capture->held.insert(std::make_shared<Owners>(std::move(owners)));
    outcomes().give_back(block.written());
    std::vector<Access>& wrapped = device_.wrapped_host_;
    if (const auto found = std::ranges::find(wrapped, block.written()); found != wrapped.end())
        wrapped.erase(found);
}

Allocation::~Allocation() {
    try {
        DeviceState::Lock lock{*device};
        if (kind == MemoryKind::foreign)
            lock.give_back(block, owners_);
        else
            lock.release(block, is_lent && kind == MemoryKind::device ? MemoryKind::lent : kind);
    } catch (const DeviceError&) {
        // The memory went with the device, and so did the driver that would unregister it.
        if (owners_.registration) abandon(std::move(owners_.registration));
    }
}

} // namespace lathe::detail
