// The interface of a driver's in-order queue, and of the markers and recordings that go in one.
#pragma once

#include <lathe/runtime/resources.hpp>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lathe::detail {

/// Every driver has one space of addresses for its own memory and the host's.
using DeviceAddress = std::uint64_t;

inline DeviceAddress address_of(const void* pointer) { return reinterpret_cast<DeviceAddress>(pointer); }
inline void* pointer_to(DeviceAddress address) { return reinterpret_cast<void*>(address); }

/// What keeps the calls to one device's driver apart. A call that takes it may let go while it blocks.
using DriverLock = std::unique_lock<std::mutex>;

class Unlocked {
public:
    explicit Unlocked(DriverLock& lock) : lock_{lock} { lock_.unlock(); }
    ~Unlocked() { lock_.lock(); } // NOLINT(bugprone-exception-escape): it holds a mutex that is unlocked
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;

private:
    DriverLock& lock_;
};

/// Loaded code. It is destroyed before its driver and after its launches have run, on any thread.
class Program {
public:
    virtual ~Program() = default;

    /// The largest group that this code can run, which its registers may hold below the device's limit.
    [[nodiscard]] virtual Index max_group_size() const = 0;
    /// Replaces what the runtime knows with what the driver does.
    virtual void describe(Resources& /*resources*/, int /*group_size*/,
                          std::size_t /*shared_block_bytes*/) const {}

    /// Those that its atomics may reach. Empty if the device has atomics on all memory.
    std::vector<int> atomic_parameters;
};

/// One grid of whole groups, within the limits of the device and of `DispatchLimits`, and not empty.
struct Dispatch {
    std::array<std::uint32_t, 3> groups = {};
    std::array<std::uint32_t, 3> group_size = {};
    std::size_t shared_block_bytes = 0;

    bool operator==(const Dispatch&) const = default;
};

/// A dispatch, or with no program a copy.
struct Command {
    std::shared_ptr<Program> program;
    Dispatch dispatch;
    std::vector<std::byte> arguments;
    DeviceAddress to = 0;
    DeviceAddress from = 0;
    std::size_t bytes = 0;
};

/// A point in a queue's work. It is kept until that point is reached, and until no queue waits for it.
class Marker {
public:
    virtual ~Marker() = default;

    virtual bool reached() = 0;
    virtual void wait(DriverLock& lock) = 0;
    /// Both are timed, and have been reached.
    virtual double seconds_after(Marker& earlier) = 0;
};

/// Work runs in the order of the calls, which return without waiting for it. No size is zero, and the two
/// ranges of a copy do not overlap. While one thread waits, others call only `mark`, `share` and
/// `capture_id`. It is destroyed idle.
class Queue {
public:
    virtual ~Queue() = default;

    virtual void zero(DeviceAddress to, std::size_t bytes) = 0;
    virtual void copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) = 0;
    /// From memory that is not pinned, and that is kept until the next wait.
    virtual void upload(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock& /*lock*/) {
        copy(to, from, bytes);
    }
    /// `arguments` are laid out by `Code::arguments`, and valid only during the call.
    virtual void dispatch(const std::shared_ptr<Program>& program, const Dispatch& dispatch,
                          const std::byte* arguments) = 0;

    virtual std::shared_ptr<Marker> mark(bool timed) = 0;
    /// Later work waits for a marker of another queue.
    virtual void follow(Marker& marker) = 0;

    virtual void wait(DriverLock& lock) = 0;
    /// For the caller's own memory, which nothing touches once this has returned or thrown.
    virtual void copy_and_wait(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock& lock) = 0;

    /// The driver's own handle. From now on the queue may hold work that it does not know of.
    virtual void* share() = 0;
    /// While the application captures the queue's work into a graph of its own, a number for that capture.
    virtual std::optional<std::uint64_t> capture_id() { return {}; }
    /// Makes the graph that is being captured, and all that is made from it, keep the object.
    virtual void keep_with_capture(const std::shared_ptr<void>& /*object*/) {}
    /// What the sanitizer has found since the last call.
    virtual std::string take_finding() { return {}; }

    void run(const Command& command) {
        if (command.program)
            dispatch(command.program, command.dispatch, command.arguments.data());
        else
            copy(command.to, command.from, command.bytes);
    }
};

/// Commands in the driver's own form. It is kept until its replays have run.
class Recording {
public:
    virtual ~Recording() = default;

    /// For later replays, a dispatch gets other arguments. Nothing else of it has changed.
    virtual void update(std::size_t index, const Command& command) = 0;
    virtual void replay(Queue& queue) = 0;
};

} // namespace lathe::detail
