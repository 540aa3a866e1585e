// One stream's queue, and what the runtime remembers of the work in it.
#pragma once

#include "drivers/driver.hpp"
#include "model/traced_kernel.hpp"
#include "runtime/access.hpp"
#include "runtime/profile.hpp"

#include <algorithm>
#include <unordered_set>

namespace lathe::detail {

struct Capture;
struct Outcome;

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

/// Device memory for prints, and for the fault of a launch that has no slot in the ledger.
struct StatusBlock {
    /// After the block itself come words that stand in for the ledger, on a device that has none.
    static constexpr std::size_t spare_bytes = 16;

    DeviceAddress address = 0;
    std::vector<std::shared_ptr<const TracedKernel>> kernels; ///< Those that may have written it.
};

using HeldObjects = std::unordered_set<std::shared_ptr<const void>>;

/// It lives as long as its device, and a later stream may take it over. The device's lock guards it.
struct StreamState {
    std::size_t number = 0;
    std::uint64_t serial = 0;
    std::unique_ptr<Queue> queue; ///< Null while no stream has it.
    bool waiting = false;         ///< A thread has let go of the lock to wait for it.
    bool is_shared = false;       ///< The application has its native handle.
    Capture* capture = nullptr;   ///< Where its work goes, as `Lock::ready` last found.

    Ticket submitted = 0;
    Ticket completed = 0;
    PendingUses uses;
    std::vector<Ticket> followed; ///< For each other stream, by number, the work that this one waits for.
    std::vector<Point> awaited; ///< The events that it was told to wait for, since it was last synchronised.

    // These are let go at each wait, which starts a new epoch.
    std::uint64_t epoch = 0;
    HeldObjects held;
    std::size_t held_bytes = 0;
    Timeline timeline;
    StatusBlock status;
    std::uint64_t printer = 0; ///< The number of the thread that last launched a kernel that prints.
    std::shared_ptr<Outcome> unrecorded; ///< The launch whose fault would be in the status block.

    [[nodiscard]] Point point() const { return {number, serial, submitted}; }

    /// Keeps an object until the next wait, which comes early once too much is held.
    void hold(std::shared_ptr<const void> object, std::size_t bytes = 0);
};

} // namespace lathe::detail
