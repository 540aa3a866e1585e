// One stream's queue, and what the runtime remembers of the work in it.
#pragma once

#include "drivers/driver.hpp"
#include "model/traced_kernel.hpp"
#include "runtime/profile.hpp"

#include <algorithm>
#include <unordered_set>

namespace lathe::detail {

/// Memory that some work reads or writes.
struct Access {
    DeviceAddress begin;
    DeviceAddress end;
    bool writes;

    [[nodiscard]] bool overlaps(const Access& other) const { return begin < other.end && other.begin < end; }
    [[nodiscard]] bool conflicts(const Access& other) const {
        return (writes || other.writes) && overlaps(other);
    }

    auto operator<=>(const Access&) const = default;
};

/// Counts the work of one stream.
using Ticket = std::uint64_t;

/// The memory that a stream's unfinished work uses, in a bounded space: it answers yes for all it has
/// forgotten.
class PendingUses {
public:
    void add(const Access& access, Ticket ticket);
    void forget_through(Ticket ticket) { forgotten_ = ticket; }
    void clear() { uses_.clear(); }
    /// Whether work with a ticket above `done` may conflict with the access.
    [[nodiscard]] bool conflict(const Access& access, Ticket done) const;

private:
    std::vector<std::pair<Access, Ticket>> uses_; ///< From the oldest.
    Ticket forgotten_ = 0;
};

/// Pinned memory in which a stream's kernels say that they have written its status block.
struct StatusFlag {
    std::atomic<std::uint32_t> raised = 0;
    DeviceAddress own_address = address_of(this); ///< It is copied to the end of the status block.
};

/// It lives as long as its device, and a later stream may take it over. The device's lock guards it.
struct StreamState {
    std::size_t number = 0;
    std::unique_ptr<Queue> queue; ///< Null while no stream has it.
    bool waiting = false;         ///< A thread has let go of the lock to wait for it.

    Ticket submitted = 0;
    Ticket completed = 0;
    PendingUses uses;
    std::vector<Ticket> followed; ///< For each other stream, by number, the work that this one waits for.
    bool has_followed = false;    ///< Since its last wait.

    // These are let go at each wait, which starts a new epoch.
    std::uint64_t epoch = 0;
    std::unordered_set<std::shared_ptr<const void>> held;
    std::size_t held_bytes = 0;
    std::vector<std::shared_ptr<const TracedKernel>> may_report;
    Timeline timeline;

    DeviceAddress status = 0;
    StatusFlag* flag = nullptr; ///< Null on a device that does not map the host's memory.

    /// Whether the work since the last wait may have written the status block by now. Saved kernels raise no
    /// flag.
    [[nodiscard]] bool may_have_reported() const {
        if (may_report.empty()) return false;
        return !flag || flag->raised ||
               std::ranges::any_of(may_report, [](const auto& kernel) { return !kernel->saved.empty(); });
    }

    /// Keeps an object until the next wait, which comes early once too much is held. False if it already was.
    bool hold(std::shared_ptr<const void> object, std::size_t bytes = 0) {
        constexpr std::size_t least_bytes = 16 << 10;
        if (!held.insert(std::move(object)).second) return false;
        held_bytes += bytes + least_bytes;
        return true;
    }
};

} // namespace lathe::detail
