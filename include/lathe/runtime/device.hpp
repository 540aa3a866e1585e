// Devices, and launches on them.
#pragma once

#include <lathe/error.hpp>
#include <lathe/runtime/call.hpp>
#include <lathe/runtime/device_info.hpp>
#include <lathe/runtime/resources.hpp>

namespace lathe {

namespace detail {
class DeviceState;
} // namespace detail

/// A cheap shared handle, safe to use from many threads. Its own work, and that of its buffers, runs in the
/// order of the calls, on its default stream.
class LATHE_API Device {
public:
    /// Takes "cpu", "cuda:0", "level_zero:0" or "opencl:0". A missing device is a `DeviceError`.
    explicit Device(std::string_view id);
    /// The device in the application's own `CUcontext`, `ze_context_handle_t` or `cl_context`, which it keeps
    /// until the last of its buffers, streams and launched kernels is gone.
    Device(std::string_view id, std::shared_ptr<void> context);
    explicit Device(std::shared_ptr<detail::DeviceState> state) : state_{std::move(state)} {}
    // There is no move, so a handle is never empty.
    Device(const Device&) = default;
    Device& operator=(const Device&) = default;

    [[nodiscard]] const DeviceInfo& info() const;
    [[nodiscard]] NativeDevice native() const;

    /// Queues a kernel, which is compiled at its first launch of each kind.
    template <Launchable K, std::destructible S, class... A>
    void launch(const K& kernel, const S& shape, A&&... arguments) const {
        submit(detail::call_of(kernel, shape, detail::arguments_for(kernel, std::forward<A>(arguments)...)));
    }

    /// Compiles what that launch would run, and runs nothing.
    template <Launchable K, std::destructible S, class... A>
    [[nodiscard]] Resources resources(const K& kernel, const S& shape, A&&... arguments) const {
        return describe(
            detail::call_of(kernel, shape, detail::arguments_for(kernel, std::forward<A>(arguments)...)));
    }

    /// The checks that the code of that launch would still make, in the order of their lines. It runs
    /// nothing.
    template <Launchable K, std::destructible S, class... A>
    [[nodiscard]] std::vector<RemainingCheck> remaining_checks(const K& kernel, const S& shape,
                                                               A&&... arguments) const {
        return explain(
            detail::call_of(kernel, shape, detail::arguments_for(kernel, std::forward<A>(arguments)...)));
    }

    /// Waits for the work of every stream, writes what it printed, and throws a `KernelError` if a check
    /// failed.
    void synchronize() const;

    /// Gives the driver back the memory of dropped buffers, which is otherwise kept for new ones.
    void trim() const;

    bool operator==(const Device&) const = default;

    [[nodiscard]] const std::shared_ptr<detail::DeviceState>& state() const { return state_; }

private:
    void submit(const detail::Call& call) const;
    [[nodiscard]] Resources describe(const detail::Call& call) const;
    [[nodiscard]] std::vector<RemainingCheck> explain(const detail::Call& call) const;

    std::shared_ptr<detail::DeviceState> state_;
};

/// Every device: NVIDIA's, Intel's, the CPU, and then OpenCL's.
LATHE_API std::vector<Device> devices();

/// The one that LATHE_DEVICE names; without that an NVIDIA GPU, else an Intel GPU, else the CPU. A GPU that
/// is there and fails is a `DeviceError`.
LATHE_API Device default_device();

/// A back end that has no device here, or a device that cannot be opened.
struct Unavailable {
    std::string id; ///< "cuda", or "cuda:1".
    std::string reason;
    std::string remedy;
};
LATHE_API std::vector<Unavailable> unavailable_devices();

/// It gets each error that is left when a device closes or the process exits. It must not throw.
using ErrorHandler = void (*)(const KernelError&);

/// Gives the previous one. Null stands for the default, which writes to standard error, and makes the exit
/// status a failure.
LATHE_API ErrorHandler set_error_handler(ErrorHandler handler);

} // namespace lathe
