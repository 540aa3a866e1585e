// Records a graph's steps as commands, and keeps those up to date.
#include "runtime/graph_state.hpp"

#include "model/numbers.hpp"
#include "runtime/copies.hpp"
#include "runtime/launch.hpp"

#include <lathe/runtime/graph.hpp>

#include <fmt/format.h>

#include <cstring>

namespace lathe {
namespace detail {

GraphState::Launch::Launch(const Call& call)
    : kernel{call.kernel}, count{call.count}, is_grid{call.is_grid},
      arguments(call.arguments.begin(), call.arguments.end()) {
    if (call.group_size) group_size = *call.group_size;
    for (Argument& argument : arguments) {
        if (argument.region) {
            argument.region =
                static_cast<Region*>(parts.emplace_back(std::make_shared<Region>(*argument.region)).get());
        } else if (argument.cell) {
            has_changing_integers |= !argument.type->aggregate && !is_floating(argument.type->scalar);
            parts.push_back(*std::exchange(argument.cell, nullptr));
        } else {
            const auto bytes =
                std::make_shared<std::string>(static_cast<const char*>(argument.value), argument.type->size);
            argument.value = bytes->data();
            parts.push_back(bytes);
        }
    }
}

GraphState::~GraphState() {
    device->drop(std::move(recording_));
    device->drop(std::make_shared<std::vector<Command>>(std::move(commands_)));
}

std::vector<Command> GraphState::plan(const Launch& launch) {
    Plan plan;
    Loaded* loaded = prepare(plan, device,
                             {launch.kernel, launch.count, launch.group_size ? &*launch.group_size : nullptr,
                              launch.is_grid, launch.arguments});
    std::vector<Command> commands;
    if (!loaded) return commands;
    // Another program for each value would have the driver record the graph again.
    if (replays_ >= launches_until_hot && !launch.has_changing_integers)
        loaded = &fastest_code(plan, launch.kernel.state(), true);
    for_each_dispatch(plan, *loaded, device->limits, status_, [&](const Dispatch& dispatch) {
        commands.push_back({loaded->program, dispatch, plan.packed});
    });
    accesses_.insert(plan.accesses.begin(), plan.accesses.end());
    kernels_.emplace(loaded, launch.kernel.state().traced);
    needs_status_ |= plan.signature->features.status;
    return commands;
}

void GraphState::add(Step step, std::vector<Command> commands) {
    step.commands = commands.size();
    steps_.push_back(std::move(step));
    commands_.insert(commands_.end(), std::move_iterator(commands.begin()),
                     std::move_iterator(commands.end()));
    device->drop(std::move(recording_));
}

void GraphState::add_launch(const Call& call) {
    const std::lock_guard guard(mutex_);
    Launch launch(call);
    std::vector<Command> commands = plan(launch);
    for (const Argument& argument : call.arguments) {
        if (!argument.cell) continue;
        // Its earlier steps may have seen another value, which the next replay then notices.
        Cell& cell = cells_[argument.value];
        if (cell.steps.empty())
            cell.seen.assign(static_cast<const char*>(argument.value), argument.type->size);
        cell.steps.push_back(steps_.size());
    }
    add({.launch = std::move(launch), .stale = true}, std::move(commands));
    any_stale_ = true;
}

void GraphState::add_copy(const Region& to, const Region& from) {
    require_copyable(*device, to, from);
    if (access_to(to, true).overlaps(access_to(from, false)))
        throw LaunchError("a graph cannot copy between views that overlap; copy through another buffer");
    // A row of a CUDA graph's copy holds less than 2 GiB.
    constexpr std::size_t piece = std::size_t{1} << 30;
    std::vector<Command> commands;
    for (std::size_t done = 0; done < to.bytes(); done += piece)
        commands.push_back({.to = address_of(to) + done,
                            .from = address_of(from) + done,
                            .bytes = std::min(piece, to.bytes() - done)});
    const std::lock_guard guard(mutex_);
    accesses_.insert({access_to(to, true), access_to(from, false)});
    add({.copied = {to, from}}, std::move(commands));
}

void GraphState::make_all_stale() {
    for (Step& step : steps_) step.stale = true;
    any_stale_ = true;
}

void GraphState::count_replay() {
    if (!device->limits.specialises || replays_ > launches_until_hot) return;
    if (replays_ == launches_until_hot && !background_is_idle()) return;
    if (++replays_ >= launches_until_hot) make_all_stale();
}

void GraphState::refresh(DeviceAddress status) {
    if (std::exchange(status_, status) != status) make_all_stale();
    for (auto& [value, cell] : cells_) {
        if (std::memcmp(value, cell.seen.data(), cell.seen.size()) == 0) continue;
        std::memcpy(cell.seen.data(), value, cell.seen.size());
        for (const std::size_t step : cell.steps) steps_[step].stale = true;
        any_stale_ = true;
    }
    if (!any_stale_) return;
    for (std::size_t next = 0; Step& step : steps_) {
        const std::size_t first = std::exchange(next, next + step.commands);
        if (!step.stale || !step.launch) continue;
        // The shape is fixed, and with it the number of commands.
        for (std::size_t at = first; Command& fresh : plan(*step.launch)) {
            Command& command = commands_[at];
            if (fresh.program != command.program || fresh.dispatch != command.dispatch)
                device->drop(std::move(recording_));
            if (recording_ && fresh.arguments != command.arguments) {
                const DeviceState::Lock lock{*device};
                recording_->update(at, fresh);
            }
            command = std::move(fresh);
            ++at;
        }
        step.stale = false;
    }
    any_stale_ = false;
}

void GraphState::replay(DeviceState& on, StreamState& stream) {
    if (&on != device.get())
        throw LaunchError(
            fmt::format("the graph is for {}, but the stream is on {}", device->info.id, on.info.id));
    const std::lock_guard guard(mutex_);
    const DeviceAddress status = needs_status_ ? DeviceState::Lock{on}.status_of(stream) : 0;
    count_replay();
    refresh(status);
    if (commands_.empty()) return;
    if (access_list_.size() != accesses_.size()) access_list_.assign(accesses_.begin(), accesses_.end());

    DeviceState::Lock lock{on};
    if (!recording_) recording_ = lock->record(commands_);
    Queue& queue = lock.begin(stream, access_list_);
    for (const auto& [loaded, kernel] : kernels_) DeviceState::Lock::note(stream, *loaded, kernel);
    const Timeline::Span timed(stream.timeline, queue, "launch", "graph");
    if (!recording_) {
        for (const Command& command : commands_) queue.run(command);
        return;
    }
    stream.hold(recording_);
    recording_->replay(queue);
}

} // namespace detail

Graph::Graph(const Device& device) : state_{std::make_shared<detail::GraphState>(device.state())} {}

void Graph::add(const detail::Call& call) { state_->add_launch(call); }

void Graph::add(const detail::Region& to, const detail::Region& from) { state_->add_copy(to, from); }

void Graph::replay() const { state_->replay(*state_->device, state_->device->default_stream()); }

} // namespace lathe
