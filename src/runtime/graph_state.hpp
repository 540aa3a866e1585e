// A graph's steps, and their form in the driver.
#pragma once

#include "runtime/kernel_state.hpp"
#include "runtime/routes.hpp"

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
    void replay(DeviceState& on, Destination destination);
    [[nodiscard]] std::size_t size();
    /// Removes the later steps.
    void keep_first(std::size_t count);

    const std::shared_ptr<DeviceState> device;

private:
    /// A call that owns its parts.
    struct Launch {
        explicit Launch(const Call& call);

        [[nodiscard]] Call call() const {
            return {kernel,  count,     group_size ? &*group_size : nullptr,
                    is_grid, arguments, origin ? &*origin : nullptr};
        }

        AnyKernel kernel;
        Size3 count;
        std::optional<Size3> group_size;
        std::optional<Size3> origin;
        bool is_grid;
        bool has_changing_integers = false;
        std::vector<Argument> arguments;
        std::vector<std::size_t> cells;           ///< The arguments that are a `GraphScalar`.
        std::vector<std::shared_ptr<void>> parts; ///< The value or the region of each argument.
    };
    struct Step {
        std::optional<Launch> launch; ///< A copy has one too, once the graph is gated.
        std::vector<Region> copied;
        std::shared_ptr<KernelState::Compiled> compiled;
        Loaded* loaded = nullptr; ///< Null if it runs no kernel.
        std::size_t commands = 0;
        bool stale = false;
        bool is_installed = false; ///< Its commands have their tables, here and in the recording.
    };
    /// A `GraphScalar`.
    struct Cell {
        std::string seen;
        std::vector<std::size_t> steps;
    };

    std::vector<Command> plan(Step& step);
    void add(Step step, std::vector<Command> commands);
    void add_planned(const Launch& launch);
    /// Adds the steps to a graph that is being recorded.
    void copy_steps_to(GraphState& other);
    void forget_recording();
    /// Plans again the launches whose scalars have changed.
    void refresh();
    /// Sums up what the steps' code needs.
    void survey();
    /// Makes kernels of the copies, so that they can be skipped.
    void gate_copies();
    /// Gives the commands their tables and their gates, which are null without a chain.
    void install(const Tables& tables, const Chain* chain);
    enum class Attempt : std::uint8_t { done, copies_need_gates, step_by_step };
    Attempt replay_as_one(StreamState& stream);
    void replay_step_by_step(StreamState& stream);
    /// Plans everything again when the graph gets hot, to ask for specialised code, and once more to take it.
    void count_replay();
    void make_all_stale();

    LongMutex mutex_{"this graph"};
    std::deque<Step> steps_;
    std::vector<Command> commands_;
    std::map<const void*, Cell> cells_;
    std::set<Access> accesses_;
    std::vector<Access> access_list_;
    std::map<Loaded*, std::shared_ptr<const TracedKernel>> programs_;
    std::vector<std::shared_ptr<const TracedKernel>> kernels_;
    bool can_fail_ = false;
    bool prints_ = false;
    bool has_plain_copies_ = false;
    bool needs_own_launches_ = false; ///< A step has no gate, or runs under the sanitizer.
    bool is_surveyed_ = false;
    bool is_installed_ = false;
    bool any_stale_ = false;
    int replays_ = 0; ///< Up to one more than make it hot.
    DeviceAddress status_ = 0;
    std::array<std::uint64_t, Chain::slots_needed> gates_ =
        {};                              ///< Of the first commands, which tell the rest.
    std::shared_ptr<Replayed> replayed_; ///< Null until it could be skipped or fail.
    std::shared_ptr<Recording> recording_;
};

} // namespace lathe::detail
