// The interface of a driver: memory, programs and queues on one device.
#pragma once

#include "drivers/queue.hpp"
#include "model/tensor_map.hpp"
#include "targets/generator.hpp"

#include <lathe/error.hpp>
#include <lathe/runtime/argument.hpp>
#include <lathe/runtime/device_info.hpp>

#include <atomic>
#include <optional>

namespace lathe::detail {

/// There is no driver or no device, or one that is too old. Any other error is of a device that should work.
class NoDevice : public DeviceError {
public:
    using DeviceError::DeviceError;
};

struct DispatchLimits {
    std::array<std::uint32_t, 3> max_groups; ///< At most 2^31 - 1. The runtime splits a larger launch.
    std::uint32_t range_group_size;          ///< The work-items a group should have when a `Range` is run.
    /// Whether a kernel gives the same bits, and runs faster, with its integer arguments compiled in.
    bool specialises = false;
    /// Whether code is faster if it may take each allocation to be below 4 GiB.
    bool has_short_addresses = false;
    /// For a kernel without loops, where starting a group costs so much that it should be larger.
    std::uint32_t short_kernel_group_size = 0;
};

enum class MemoryKind : std::uint8_t {
    device,
    pinned,  ///< The host's, where copies and kernels reach it.
    mailbox, ///< A small pinned block that the runtime reuses. A driver is asked for `pinned`.
    counter, ///< A word of the device's that starts as zero, and is reused as it was left. Not for a driver.
    foreign, ///< The application's own.
    lent,    ///< The device's, which another library has used, and so is freed and never reused. Not for a
             ///< driver.
};

/// The host's memory as the device sees it, for as long as `registration` lives.
struct Mapping {
    DeviceAddress address;
    std::shared_ptr<void> registration = {};
};

/// Calls come from any thread, one at a time with those of its queues, except that `load` may run beside any
/// other. A failure is a `DeviceError` that names the driver's call and the cause. No size is zero.
class Driver {
public:
    virtual ~Driver() = default;

    [[nodiscard]] const DeviceInfo& info() const { return info_; }
    [[nodiscard]] DispatchLimits limits() const { return limits_; }
    [[nodiscard]] const Generator& generator() const { return *generator_; }
    /// Whether kernels can write pinned memory, and the host read that for less than a copy costs.
    [[nodiscard]] bool maps_host_memory() const { return maps_host_memory_; }
    [[nodiscard]] virtual NativeDevice native() const = 0;

    /// Uninitialised memory, aligned to 64 bytes or more. Zero if there is none left.
    virtual DeviceAddress allocate(std::size_t bytes, MemoryKind kind) = 0;
    /// None of its queues uses the memory. Work of other libraries still may, and the call must outwait that.
    virtual void free(DeviceAddress address, MemoryKind kind) noexcept = 0;
    /// False if the driver knows that kernels cannot use this address.
    virtual bool reaches(DeviceAddress address) = 0;
    /// Whether kernels can do atomics on memory that they reach.
    virtual bool has_atomics_at(DeviceAddress /*address*/) { return true; }
    /// Of an address that it reaches.
    virtual Location location_of(DeviceAddress /*address*/) { return Location::device; }
    virtual Mapping map_host(DeviceAddress address, std::size_t bytes, bool writable) = 0;

    /// Loads `code.native` if there is any. Otherwise it compiles `code.bytes`, and fills that in if it can.
    virtual std::shared_ptr<Program> load(Code& code, const Signature& signature) = 0;

    /// For a device with `Capability::warpgroups`. It may run beside any other call.
    virtual TensorMap encode(const TensorDescription& /*tensor*/) { return {}; }

    /// A new queue, or one on the application's own handle, which it never destroys.
    virtual std::unique_ptr<Queue> make_queue(std::optional<void*> adopted) = 0;
    /// Null if the driver has no quicker way than running the commands one by one.
    virtual std::shared_ptr<Recording> record(std::span<const Command> /*commands*/) { return nullptr; }

    /// Whether `allocate`, `free`, `map_host`, and the destructors of what it makes, may run beside other
    /// calls.
    [[nodiscard]] virtual bool is_thread_safe() const { return false; }
    /// For a driver whose queues can be captured: waits for all the work in its context, whoever queued it.
    virtual void wait_for_context(DriverLock& /*lock*/) {}

    /// Whether its memory and its state are this process's own, and so survive a fork and the exit handlers.
    [[nodiscard]] virtual bool in_process() const { return false; }
    virtual void before_fork() {}
    virtual void restart_after_fork() {}

protected:
    /// Each driver calls it once, after it has filled in the rest of `info_`.
    void use_generator(std::shared_ptr<const Generator> generator) {
        const Capabilities& capabilities = generator->capabilities;
        info_.capabilities = capabilities;
        info_.fp64 = capabilities.has(Capability::fp64);
        info_.fp16 = capabilities.has(Capability::fp16);
        info_.subgroups = !capabilities.subgroup_sizes().empty();
        info_.matrix_subgroup_size = capabilities.matrix_lanes();
        info_.vector_bytes = capabilities.vector_bytes;
        generator_ = std::move(generator);
    }

    DeviceInfo info_;
    DispatchLimits limits_{};
    bool maps_host_memory_ = false;

private:
    std::shared_ptr<const Generator> generator_;
};

/// A family of devices. Its library is loaded at the first call.
struct Backend {
    const char* name;   ///< "cuda" in "cuda:0".
    const char* remedy; ///< What to do if it has no device.
    /// How many devices there are. Throws a `DeviceError` that says why the back end is unavailable.
    int (*count)();
    /// `context` is the application's own, or null.
    std::unique_ptr<Driver> (*open)(int ordinal, void* context);
    /// Whether a copy on one of its devices can read the memory of another.
    bool has_peers = false;
};

template <std::derived_from<Driver> D>
std::unique_ptr<Driver> open_driver(int ordinal, void* context) {
    return std::make_unique<D>(ordinal, context);
}

extern const Backend cuda_backend;
extern const Backend level_zero_backend;
extern const Backend cpu_backend;
extern const Backend opencl_backend;

inline constexpr const char* forked_reason =
    "in a process that was forked after its driver started; fork first, or use the CPU";

/// Keeps for ever an object whose destructor would reach a driver or a thread that is gone.
inline void abandon(std::shared_ptr<void> object) {
    struct Kept {
        std::shared_ptr<void> object;
        Kept* next;
    };
    static std::atomic<Kept*> kept = nullptr;
    auto* first = new Kept{std::move(object), nullptr};
    first->next = kept.exchange(first);
}

} // namespace lathe::detail
