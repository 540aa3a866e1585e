// Launches and copies that are recorded once, and replayed.
#pragma once

#include <lathe/runtime/stream.hpp>

namespace lathe {

/// An argument whose value a graph reads again at each replay. Copies of it share the value.
template <Element T>
class GraphScalar {
public:
    explicit GraphScalar(const T& value) : cell_{std::make_shared<T>(value)} {}
    GraphScalar(const GraphScalar&) = default;
    GraphScalar& operator=(const GraphScalar&) = delete;

    GraphScalar& operator=(const T& value) {
        *static_cast<T*>(cell_.get()) = value;
        return *this;
    }
    [[nodiscard]] const T& get() const { return *static_cast<const T*>(cell_.get()); }

    [[nodiscard]] const std::shared_ptr<void>& lathe_cell() const { return cell_; }

private:
    std::shared_ptr<void> cell_;
};

/// Recording checks and compiles, and runs nothing. A replay runs the steps in order. The graph keeps its
/// kernels and buffers alive. A cheap shared handle.
class LATHE_API Graph {
public:
    explicit Graph(const Device& device);
    Graph(const Graph&) = default;
    Graph& operator=(const Graph&) = default;

    template <Launchable K, std::destructible S, class... A>
    void launch(const K& kernel, const S& shape, A&&... arguments) {
        add(detail::call_of(kernel, shape, detail::arguments_for(kernel, std::forward<A>(arguments)...)));
    }

    /// As `Stream::copy`, but the two must not overlap.
    template <WritableBuffer To>
    void copy(To&& to, const detail::SourceFor<To>& from) {
        add(to.lathe_region(), from.lathe_region());
    }

    /// Calls `body`, and adds as steps what this thread would put on the device's default stream meanwhile,
    /// such as an algorithm. A call that would wait is an `Error`. If `body` throws, the graph is as it was.
    template <std::invocable F>
    void record(F&& body) {
        const std::size_t before = steps();
        try {
            const detail::Route route{state_};
            std::forward<F>(body)();
        } catch (...) {
            keep_first(before);
            throw;
        }
    }

    /// Queues the steps on the device's default stream. `Stream::replay` takes another.
    void replay() const;

    [[nodiscard]] detail::GraphState& state() const { return *state_; }

private:
    [[nodiscard]] std::size_t steps() const;
    void keep_first(std::size_t count);
    void add(const detail::Call& call);
    void add(const detail::Region& to, const detail::Region& from);

    std::shared_ptr<detail::GraphState> state_;
};

} // namespace lathe
