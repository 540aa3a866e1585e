// One open device: its driver, its streams and its pool of memory.
#pragma once

#include "runtime/programs.hpp"
#include "runtime/stream_state.hpp"

#include <lathe/runtime/call.hpp>

#include <condition_variable>
#include <deque>
#include <map>

namespace lathe::detail {

/// Memory as the driver gave it.
struct Block {
    DeviceAddress address;
    std::size_t bytes;
};

/// The size of every `MemoryKind::mailbox`.
inline constexpr std::size_t mailbox_bytes = std::size_t{16} << 10;

class DeviceState {
public:
    /// `context` is the application's own, or null.
    DeviceState(const Backend& family, int ordinal, std::shared_ptr<void> context);
    ~DeviceState();
    DeviceState(const DeviceState&) = delete;
    DeviceState& operator=(const DeviceState&) = delete;

    class Lock;

    [[nodiscard]] StreamState& default_stream() const { return *default_stream_; }
    [[nodiscard]] bool in_process() const { return driver_->in_process(); }
    [[nodiscard]] bool maps_host_memory() const { return driver_->maps_host_memory(); }
    /// Whether a result of this size comes to the host through a mailbox.
    [[nodiscard]] bool fits_mailbox(std::size_t bytes) const {
        return maps_host_memory() && bytes <= mailbox_bytes;
    }

    [[nodiscard]] const Generator& generator() const { return driver_->generator(); }
    std::shared_ptr<Loaded> load(const TracedKernel& kernel, const Variant& variant);

    /// Once it is lost, no call may reach the driver, not even from a destructor.
    [[nodiscard]] bool lost() const { return lost_because_ != nullptr; }
    /// Lets go of one of the driver's objects, from a destructor.
    void drop(std::shared_ptr<void> object) noexcept;

    void at_exit() noexcept;
    void before_fork() noexcept;
    void after_fork(bool in_child) noexcept;

    const Backend& backend;
    /// The algorithms' kernels, by recipe and variant. The lock guards it.
    std::map<std::pair<std::uint64_t, Index>, AnyKernel> kept_kernels;

private:
    void require_usable() const;
    /// Waits one last time. A report that no one is left to catch goes to the error handler.
    void finish() noexcept;

    std::shared_ptr<void> context_;
    std::unique_ptr<Driver> driver_;
    Programs programs_{*driver_};

    std::mutex mutex_;
    std::condition_variable wait_ended_;
    std::atomic<const char*> lost_because_ = nullptr;
    std::deque<StreamState> streams_;
    StreamState* default_stream_ = nullptr;
    StreamState reader_; ///< It looks at the status blocks of streams that are still running.
    std::uint64_t epochs_ = 0;
    std::string error_; ///< The first that has been found and not yet thrown.
    std::multimap<std::size_t, DeviceAddress> pool_;
    std::size_t pooled_bytes_ = 0;
    std::vector<DeviceAddress> spare_mailboxes_;

public:
    const DeviceInfo info = driver_->info();
    const DispatchLimits limits = driver_->limits();
};

/// The right to call the driver, which one thread has at a time. Whatever waits may lend it to others.
class DeviceState::Lock {
public:
    /// Throws a `DeviceError` if the device has been lost to a fork or to the end of the process.
    explicit Lock(DeviceState& device) : device_{device}, lock_{(device.require_usable(), device.mutex_)} {}

    Driver* operator->() const { return device_.driver_.get(); }

    // memory_pool.cpp

    /// From the pool if it can be. Throws a `DeviceError` if there is no room.
    Block allocate(std::size_t bytes, MemoryKind kind);
    /// Work that is already queued still sees the memory.
    void release(Block block, MemoryKind kind) noexcept;
    void trim() noexcept;

    // ordering.cpp

    StreamState& open_stream(std::optional<void*> adopted);
    void close_stream(StreamState& stream) noexcept;

    /// Readies the stream for work that makes these accesses, which the caller queues at once.
    Queue& begin(StreamState& stream, std::span<const Access> accesses);
    /// Notes that the stream's next work waits for the marker, which is at a ticket of `other`.
    void follow(StreamState& stream, const StreamState& other, const std::shared_ptr<Marker>& marker,
                Ticket ticket);
    /// The stream's status block. Call it before `begin`.
    DeviceAddress status_of(StreamState& stream);

    /// Keeps what a launch on this stream needs until the next wait. Call it after `begin`.
    static void note(StreamState& stream, Loaded& loaded, const std::shared_ptr<const TracedKernel>& kernel) {
        if (loaded.noted_in == stream.epoch) return;
        stream.hold(loaded.program, 64 << 10);
        if (loaded.traits.reports && stream.hold(kernel)) stream.may_report.push_back(kernel);
        loaded.noted_in = stream.epoch;
    }

    // waits.cpp

    /// Waits, and writes what was printed. An error is kept for `throw_error`.
    void wait(StreamState& stream);
    void wait_for_all();
    void wait_for(Marker& marker) { marker.wait(lock_); }
    /// Waits for the work that conflicts with the host's own access.
    void settle(const Access& access);
    /// Waits for each stream in which a check has failed by now.
    void find_failures();
    void throw_error();

    /// Copies to or from the caller's own memory, on the default stream, and waits.
    void transfer(DeviceAddress to, DeviceAddress from, std::size_t bytes, const Access& access);
    /// Waits for the default stream, whose work has filled a mailbox, and copies from that unless the work
    /// failed.
    void collect(void* to, DeviceAddress mailbox, std::size_t bytes);

private:
    DeviceAddress allocate_fresh(std::size_t bytes, MemoryKind kind);
    void free(Block block, MemoryKind kind) noexcept;
    /// Returns once no other thread waits for the stream.
    void enter(StreamState& stream) {
        while (stream.waiting) device_.wait_ended_.wait(lock_);
    }
    class Waiting;
    void add_flag(StreamState& stream);
    void read_reports(StreamState& stream);
    void read_through_mailbox(void* to, DeviceAddress from, std::size_t bytes, const Access& access);

    DeviceState& device_;
    DriverLock lock_;
};

/// Memory that a device uses, which keeps the device open.
class Allocation {
public:
    Allocation(std::shared_ptr<DeviceState> owner, std::size_t bytes, MemoryKind which)
        : device{std::move(owner)}, kind{which}, block{DeviceState::Lock{*device}.allocate(bytes, kind)} {}
    /// The application's memory, which `keeper` keeps.
    Allocation(std::shared_ptr<DeviceState> owner, Mapping mapping, std::size_t bytes,
               std::shared_ptr<void> keeper)
        : device{std::move(owner)}, kind{MemoryKind::foreign}, block{mapping.address, bytes},
          keeper_{std::move(keeper)}, registration_{std::move(mapping.registration)} {}
    ~Allocation();
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;

    const std::shared_ptr<DeviceState> device;
    const MemoryKind kind;
    const Block block;

private:
    std::shared_ptr<void> keeper_;
    std::shared_ptr<void> registration_;
};

inline DeviceAddress address_of(const Region& region) {
    return region.allocation->block.address + region.offset;
}

inline Access access_to(const Region& region, bool writes) {
    return {address_of(region), address_of(region) + region.bytes(), writes};
}

} // namespace lathe::detail
