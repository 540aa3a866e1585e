// A graph's steps, and their form in the driver.
#pragma once

#include "runtime/device_state.hpp"

#include <lathe/runtime/call.hpp>

#include <set>

namespace lathe::detail {

class GraphState {
public:
    explicit GraphState(std::shared_ptr<DeviceState> owner) : device{std::move(owner)} {}
    ~GraphState();
    GraphState(const GraphState&) = delete;
    GraphState& operator=(const GraphState&) = delete;

    void add_launch(const Call& call);
    void add_copy(const Region& to, const Region& from);
    void replay(DeviceState& on, StreamState& stream);

    const std::shared_ptr<DeviceState> device;

private:
    /// A call that owns its parts.
    struct Launch {
        explicit Launch(const Call& call);

        AnyKernel kernel;
        Size3 count;
        std::optional<Size3> group_size;
        bool is_grid;
        bool has_changing_integers = false;
        std::vector<Argument> arguments;
        std::vector<std::shared_ptr<void>> parts; ///< The value or the region of each argument.
    };
    struct Step {
        std::optional<Launch> launch;
        std::vector<Region> copied;
        std::size_t commands = 0;
        bool stale = false;
    };
    /// A `GraphScalar`.
    struct Cell {
        std::string seen;
        std::vector<std::size_t> steps;
    };

    std::vector<Command> plan(const Launch& launch);
    void add(Step step, std::vector<Command> commands);
    /// Plans again the launches whose scalars, or whose status block, have changed.
    void refresh(DeviceAddress status);
    /// Plans everything again when the graph gets hot, to ask for specialised code, and once more to take it.
    void count_replay();
    void make_all_stale();

    std::mutex mutex_;
    std::deque<Step> steps_;
    std::vector<Command> commands_;
    std::map<const void*, Cell> cells_;
    std::set<Access> accesses_;
    std::vector<Access> access_list_;
    std::map<Loaded*, std::shared_ptr<const TracedKernel>> kernels_;
    bool needs_status_ = false;
    bool any_stale_ = false;
    int replays_ = 0; ///< Up to one more than make it hot.
    DeviceAddress status_ = 0;
    std::shared_ptr<Recording> recording_;
};

} // namespace lathe::detail
