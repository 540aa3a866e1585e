// Queues of work that may run side by side, and events in them.
#pragma once

#include <lathe/runtime/buffer.hpp>

namespace lathe {

namespace detail {
struct EventState;
class GraphState;
class StreamHandle;
struct StreamState;

/// While it lives, what its thread would put on a device's default stream goes to another, or into a graph.
class LATHE_API Route {
public:
    explicit Route(std::shared_ptr<const StreamHandle> to);
    explicit Route(std::shared_ptr<GraphState> to);
    ~Route();
    Route(const Route&) = delete;
    Route& operator=(const Route&) = delete;

    const DeviceState& device;
    StreamState& stream; ///< With a graph, it takes what must be done at once.
    GraphState* const graph;
    const Route* const outer;

private:
    std::shared_ptr<const void> kept_;
};

} // namespace detail

class Graph;

/// The point that a stream's work had come to when it was recorded. A cheap shared handle.
class LATHE_API Event {
public:
    explicit Event(std::shared_ptr<const detail::EventState> state) : state_{std::move(state)} {}
    Event(const Event&) = default;
    Event& operator=(const Event&) = default;

    /// Whether the work before it has run. It never waits.
    [[nodiscard]] bool done() const;
    /// Waits for that work alone, and throws a `KernelError` if any of it failed or was skipped.
    void synchronize() const;
    /// By the device's clock. It waits for both events, which must be of one device.
    [[nodiscard]] double seconds_since(const Event& earlier) const;

    [[nodiscard]] const detail::EventState& state() const { return *state_; }

private:
    std::shared_ptr<const detail::EventState> state_;
};

/// Its work runs in the order of the calls. Work that touches the same memory as earlier work on another
/// stream waits for that, unless both only read. A cheap shared handle; dropping the last waits for its work.
class LATHE_API Stream {
public:
    explicit Stream(const Device& device);
    Stream(const Stream&) = default;
    Stream& operator=(const Stream&) = default;

    /// The stream that the device's own launches, and the copies of its buffers, go to.
    static Stream default_of(const Device& device);
    /// On the application's `CUstream` or `cudaStream_t`, immediate `ze_command_list_handle_t` or in-order
    /// `cl_command_queue`, which must be of the device's context, and outlive the stream.
    static Stream adopt(const Device& device, void* native);

    [[nodiscard]] Device device() const;
    /// The handle of the kind that `adopt` takes; null on the CPU.
    [[nodiscard]] void* native() const;

    template <Launchable K, std::destructible S, class... A>
    void launch(const K& kernel, const S& shape, A&&... arguments) const {
        submit(detail::call_of(kernel, shape, detail::arguments_for(kernel, std::forward<A>(arguments)...)));
    }

    /// Queues a copy between buffers of this device, or a `PinnedBuffer` of it. The extents must be equal.
    template <WritableBuffer To>
    void copy(To&& to, const detail::SourceFor<To>& from) const {
        copy(to.lathe_region(), from.lathe_region());
    }

    void replay(const Graph& graph) const;

    /// Calls `body`, and gives its result. What this thread would put on the device's default stream
    /// meanwhile, such as an algorithm, goes on this one.
    template <std::invocable F>
    decltype(auto) run(F&& body) const {
        const detail::Route route{handle_};
        return std::forward<F>(body)();
    }

    [[nodiscard]] Event record() const;
    /// Later work waits for the event. If that is another device's, the calling thread waits.
    void wait_for(const Event& event) const;
    /// Waits for its work, writes what that printed, and throws a `KernelError` if a check failed.
    void synchronize() const;

    /// The buffer's address, for work that the application is about to put on `native()`. That work is then
    /// ordered with other streams as a launch would be.
    template <MaybeConstElement T, int Rank>
    T* use(BufferView<T, Rank>& buffer) const {
        return static_cast<T*>(use(buffer.lathe_region(), !std::is_const_v<T>));
    }
    template <MaybeConstElement T, int Rank>
    const T* use(const BufferView<T, Rank>& buffer) const {
        return static_cast<const T*>(use(buffer.lathe_region(), false));
    }

private:
    explicit Stream(std::shared_ptr<const detail::StreamHandle> handle) : handle_{std::move(handle)} {}

    void submit(const detail::Call& call) const;
    void copy(const detail::Region& to, const detail::Region& from) const;
    [[nodiscard]] void* use(const detail::Region& region, bool writes) const;

    std::shared_ptr<const detail::StreamHandle> handle_;
};

} // namespace lathe
