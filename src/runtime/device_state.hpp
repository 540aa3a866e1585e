// One open device: its driver, its streams and its pool of memory.
#pragma once

#include "runtime/capture.hpp"
#include "runtime/kept_kernels.hpp"
#include "runtime/programs.hpp"

#include <lathe/runtime/call.hpp>

#include <condition_variable>
#include <deque>
#include <list>
#include <map>

namespace lathe::detail {

/// What keeps the application's memory usable. The registration goes before the memory that it is of.
struct Owners {
    std::shared_ptr<void> memory;
    std::shared_ptr<void> registration;
};

/// The arguments through which a launch reports.
struct Tables {
    DeviceAddress status = 0;
    DeviceAddress ledger = 0;
    DeviceAddress board = 0;
    Gate gate;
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
    /// Without one, each launch that can fail is waited for at once.
    [[nodiscard]] bool has_ledger() const { return in_process() || maps_host_memory(); }
    /// Whether a result of this size comes to the host through a mailbox.
    [[nodiscard]] bool fits_mailbox(std::size_t bytes) const {
        return maps_host_memory() && bytes <= mailbox_bytes;
    }

    [[nodiscard]] const Generator& generator() const { return driver_->generator(); }
    [[nodiscard]] TensorMap encode(const TensorDescription& tensor) const {
        require_usable();
        return driver_->encode(tensor);
    }
    std::shared_ptr<Loaded> load(const CodeSource& source, const Variant& variant);

    /// Once it is lost, no call may reach the driver, not even from a destructor.
    [[nodiscard]] bool lost() const { return lost_because_ != nullptr; }
    /// Lets go of one of the driver's objects, from a destructor.
    void drop(std::shared_ptr<void> object) noexcept;

    void at_exit() noexcept;
    void before_fork() noexcept;
    void after_fork(bool in_child) noexcept;

    const Backend& backend;
    KeptKernels kept_kernels; ///< The lock guards it.

private:
    /// All that refers to the board, which a lost device must not touch.
    struct Books {
        Ledger ledger;
        Outcomes outcomes{ledger};
        std::list<Capture> captures;
    };

    void require_usable() const;
    void close() noexcept;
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
    StreamState keeper_; ///< It does the runtime's own small chores, which must not wait behind other work.
    std::uint64_t epochs_ = 0;
    std::shared_ptr<Books> books_ = std::make_shared<Books>();
    std::multimap<std::size_t, DeviceAddress> pool_;
    std::vector<Block> lent_; ///< Dropped, but another library may still be using it.
    std::size_t pooled_bytes_ = 0;
    std::vector<DeviceAddress> spare_mailboxes_;
    std::vector<DeviceAddress> spare_counters_;
    std::vector<Access> wrapped_host_;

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

    [[nodiscard]] Outcomes& outcomes() const { return device_.books_->outcomes; }

    // memory_pool.cpp

    /// From the pool if it can be. Throws a `DeviceError` if there is no room.
    Block allocate(std::size_t bytes, MemoryKind kind);
    /// Work that is already queued still sees the memory.
    void release(Block block, MemoryKind kind) noexcept;
    void trim() noexcept;
    Mapping map_host(DeviceAddress address, std::size_t bytes, bool writable);
    /// Waits for the work that uses the application's memory. If a captured graph uses it, that takes
    /// `owners`.
    void give_back(Block block, Owners& owners) noexcept;

    // ordering.cpp

    StreamState& open_stream(std::optional<void*> adopted);
    void close_stream(StreamState& stream) noexcept;

    /// Does whatever waiting must come before work that makes these accesses.
    void ready(StreamState& stream, std::span<const Access> accesses);
    /// Makes a ready stream follow the work that conflicts. It keeps the lock, and the caller queues at once.
    Queue& order(StreamState& stream, std::span<const Access> accesses);
    /// Both, for work that depends on nothing that can fail.
    Queue& begin(StreamState& stream, std::span<const Access> accesses);
    /// Notes that the stream's next work waits for the marker, which is at that point.
    static void follow(StreamState& stream, const std::shared_ptr<Marker>& marker, const Point& point);

    // admission.cpp

    void open_ledger();
    /// Orders a launch, and gives the arguments with which the caller queues it at once, and then calls
    /// `conclude`. Gives nothing if the launch is skipped.
    std::optional<Tables> admit(StreamState& stream, std::span<const Access> accesses, Loaded& loaded,
                                const std::shared_ptr<const TracedKernel>& kernel);
    void conclude(StreamState& stream);
    /// Readies the stream for a graph, and gives the graph's sources.
    OutcomeList ready_for_replay(StreamState& stream, std::span<const Access> accesses, bool can_fail);
    /// Orders a replay that has sources or can fail, and gives its chain, which `graph` then has.
    const Chain& admit_replay(StreamState& stream, std::span<const Access> accesses,
                              const OutcomeList& sources, std::shared_ptr<Replayed>& graph, std::size_t steps,
                              TracedKernels kernels);
    /// If a source is known to have failed, notes that the work is skipped, and says so.
    bool skips(StreamState& stream, std::span<const Access> accesses, const OutcomeList& sources,
               const std::shared_ptr<const TracedKernel>& kernel);
    /// Without a gate. Call it before `ready`.
    Tables tables_for(StreamState& stream, bool needs_status);
    /// Keeps what a launch on this stream needs until the next wait.
    static void note(StreamState& stream, Loaded& loaded, const std::shared_ptr<const TracedKernel>& kernel);

    // captures.cpp

    /// Null unless the application is capturing the stream into a graph of its own.
    Capture* capture_of(StreamState& stream) {
        return stream.is_shared && stream.queue ? find_capture(stream) : nullptr;
    }

    /// Finds the failures of captured graphs, and lets go of what those that are gone had kept.
    void review_captures();

    // waits.cpp

    /// Waits, writes what was printed, and learns what has failed. It throws no `KernelError`.
    void wait(StreamState& stream);
    void wait_for_all();
    void wait_for(Marker& marker);
    /// Waits for the work that conflicts with the host's own access, and throws the failures in what it
    /// reads.
    void await(const Access& access);
    /// The same, but it leaves a stream that is being captured alone.
    void await_unless_captured(const Access& access);
    /// For memory that the caller passes as a plain range, and that may also be wrapped.
    void await_if_wrapped(const Access& access);

    /// Copies to or from the caller's own memory, on that stream, and waits.
    void transfer(StreamState& stream, DeviceAddress to, DeviceAddress from, std::size_t bytes,
                  const Access& access);
    /// Queues a copy of bytes that the stream then keeps.
    void upload(StreamState& stream, const Access& to, const std::shared_ptr<const std::string>& bytes);
    /// Waits for the stream, whose work has filled a mailbox, and copies from that unless the work
    /// failed.
    void collect(StreamState& stream, void* to, DeviceAddress mailbox, std::size_t bytes);

private:
    /// Runs a call that may block, without the lock if the driver allows that.
    template <std::invocable Call>
    auto aside(Call call) {
        std::optional<Unlocked> unlocked;
        if (device_.driver_->is_thread_safe()) unlocked.emplace(lock_);
        return call();
    }
    DeviceAddress allocate_fresh(std::size_t bytes, MemoryKind kind);
    std::optional<Block> take_pooled(std::size_t bytes);
    void free(Block block, MemoryKind kind) noexcept;
    Capture* wait_until_unused(Block block) noexcept;

    /// Returns once no other thread waits for the stream.
    void enter(StreamState& stream) {
        while (stream.waiting) device_.wait_ended_.wait(lock_);
    }
    class Waiting;

    struct Needs;
    OutcomeList sources_when_ready(StreamState& stream, std::span<const Access> accesses, const Needs& needs);
    void make_room(std::size_t slots, std::size_t links);
    DeviceAddress new_zeroed(std::size_t bytes,
                             std::initializer_list<std::pair<std::size_t, std::size_t>> parts);
    Queue& keeper();
    /// After a call has failed, since a queue must be idle when it goes.
    void drain_keeper() noexcept;

    Capture* find_capture(StreamState& stream);
    Capture* capture_using(Block block);
    /// One whose stream has unfinished work that conflicts.
    Capture* capture_in_the_way(const Access& access);
    void watch_in_capture(Capture& capture, const OutcomeList& sources);
    void require_not_captured(StreamState& stream);
    void review(Capture& capture, bool is_gone);
    void end_capture(Capture& capture) noexcept;

    void settle(const Access& access);
    void retire(StreamState& stream);
    void let_go(HeldObjects& objects);
    void tidy();
    struct Reports {
        std::string fault;
        std::string of_prints;
    };
    Reports read_reports(Queue& queue, const StatusBlock& block);
    void read_through_mailbox(StreamState& stream, void* to, DeviceAddress from, std::size_t bytes,
                              const Access& access);

    friend DeviceState;

    DeviceState& device_;
    std::vector<std::shared_ptr<const void>>
        dropped_; ///< Destroyed after the lock is let go, as that may block.
    DriverLock lock_;
};

/// Keeps other threads' work out of a stream while the lock is lent.
class DeviceState::Lock::Waiting {
public:
    Waiting(Lock& lock, StreamState& stream) : device_{lock.device_}, stream_{stream} {
        lock.enter(stream);
        stream.waiting = true;
    }
    ~Waiting() {
        stream_.waiting = false;
        device_.wait_ended_.notify_all();
    }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

private:
    DeviceState& device_;
    StreamState& stream_;
};

} // namespace lathe::detail
