// Records a graph's steps as commands, and keeps those up to date.
#include "runtime/graph_state.hpp"

#include "model/numbers.hpp"
#include "runtime/copies.hpp"
#include "runtime/copy_kernel.hpp"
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
    if (call.origin) origin = *call.origin;
    for (Argument& argument : arguments) {
        if (argument.region) {
            argument.region =
                static_cast<Region*>(parts.emplace_back(std::make_shared<Region>(*argument.region)).get());
        } else if (argument.cell) {
            has_changing_integers |= !argument.type->aggregate && !is_floating(argument.type->scalar);
            cells.push_back(parts.size());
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
    device->drop(std::move(replayed_));
    device->drop(std::make_shared<std::vector<Command>>(std::move(commands_)));
}

std::vector<Command> GraphState::plan(Step& step) {
    const Launch& launch = *step.launch; // NOLINT(bugprone-unchecked-optional-access): the callers check
    Plan plan;
    Loaded* loaded = prepare(plan, device, launch.call());
    std::vector<Command> commands;
    if (!loaded) return commands;
    // Another program for each value would have the driver record the graph again.
    if (replays_ >= launches_until_hot && !launch.has_changing_integers)
        loaded = &fastest_code(plan, launch.kernel.state(), true);
    for_each_dispatch(plan, *loaded, device->limits, {}, [&](const Dispatch& dispatch) {
        commands.push_back({loaded->program, dispatch, plan.packed});
    });
    if (step.copied.empty()) accesses_.insert(plan.accesses.begin(), plan.accesses.end());
    is_surveyed_ &= step.loaded == loaded;
    step.compiled = plan.compiled;
    step.loaded = loaded;
    step.is_installed = is_installed_ = false;
    return commands;
}

void GraphState::add(Step step, std::vector<Command> commands) {
    step.commands = commands.size();
    steps_.push_back(std::move(step));
    commands_.insert(commands_.end(), std::move_iterator(commands.begin()),
                     std::move_iterator(commands.end()));
    forget_recording();
}

void GraphState::forget_recording() {
    is_surveyed_ = false;
    device->drop(std::move(recording_));
    device->drop(std::move(replayed_));
}

void GraphState::add_launch(const Call& call) { add_planned(Launch(call)); }

void GraphState::add_planned(const Launch& launch) {
    const std::lock_guard guard(mutex_);
    Step step{.launch = launch, .stale = true};
    std::vector<Command> commands = plan(step);
    for (const std::size_t number : launch.cells) {
        const Argument& argument = launch.arguments[number];
        // Its earlier steps may have seen another value, which the next replay then notices.
        Cell& cell = cells_[argument.value];
        if (cell.steps.empty())
            cell.seen.assign(static_cast<const char*>(argument.value), argument.type->size);
        cell.steps.push_back(steps_.size());
    }
    add(std::move(step), std::move(commands));
    any_stale_ = true;
}

void GraphState::add_copy(const Region& to, const Region& from) {
    require_copyable(*device, to, from);
    if (share_memory(to, from))
        throw LaunchError("a graph cannot copy between views that overlap; copy through another buffer");
    if (!to.is_dense || !from.is_dense)
        return with_copy_kernel(to, from, [&](const Call& call) { add_launch(call); });
    // A row of a CUDA graph's copy holds less than 2 GiB.
    constexpr std::size_t piece = std::size_t{1} << 30;
    std::vector<Command> commands;
    for (std::size_t done = 0; done < to.bytes(); done += piece)
        commands.push_back({.to = address_of(to) + done,
                            .from = address_of(from) + done,
                            .bytes = std::min(piece, to.bytes() - done)});
    const std::lock_guard guard(mutex_);
    accesses_.insert({replacing(to), access_to(from, false)});
    add({.copied = {to, from}}, std::move(commands));
}

void GraphState::copy_steps_to(GraphState& other) {
    std::unique_lock lock(mutex_);
    const std::deque<Step> steps = steps_;
    lock.unlock();
    for (const Step& step : steps) {
        if (!step.copied.empty())
            other.add_copy(step.copied[0], step.copied[1]);
        else if (step.launch)
            other.add_planned(*step.launch);
    }
}

std::size_t GraphState::size() {
    const std::lock_guard guard(mutex_);
    return steps_.size();
}

void GraphState::keep_first(std::size_t count) {
    const std::lock_guard guard(mutex_);
    if (count >= steps_.size()) return;
    forget_recording();
    std::ptrdiff_t surplus = 0;
    for (std::size_t n = count; n < steps_.size(); ++n)
        surplus += static_cast<std::ptrdiff_t>(steps_[n].commands);
    const auto first_surplus = commands_.end() - surplus;
    device->drop(std::make_shared<std::vector<Command>>(std::move_iterator(first_surplus),
                                                        std::move_iterator(commands_.end())));
    commands_.erase(first_surplus, commands_.end());
    steps_.resize(count);
    for (auto& [value, cell] : cells_)
        std::erase_if(cell.steps, [&](std::size_t step) { return step >= count; });
    std::erase_if(cells_, [](const auto& entry) { return entry.second.steps.empty(); });
    // The launches add their own accesses when they are planned again.
    accesses_.clear();
    for (const Step& step : steps_)
        if (!step.copied.empty())
            accesses_.insert({replacing(step.copied[0]), access_to(step.copied[1], false)});
    make_all_stale();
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

void GraphState::refresh() {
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
        for (std::size_t at = first; Command& fresh : plan(step)) {
            Command& command = commands_[at];
            if (fresh.program != command.program || fresh.dispatch != command.dispatch)
                device->drop(std::move(recording_));
            command = std::move(fresh);
            ++at;
        }
        step.stale = false;
    }
    any_stale_ = false;
}

void GraphState::gate_copies() {
    std::vector<Command> commands;
    std::deque<Step> steps = steps_;
    for (auto next = commands_.begin(); Step& step : steps) {
        std::vector<Command> own(next, next + static_cast<std::ptrdiff_t>(step.commands));
        next += std::ssize(own);
        if (!step.launch && !own.empty()) {
            with_copy_kernel(step.copied[0], step.copied[1],
                             [&](const Call& call) { step.launch.emplace(call); });
            own = plan(step);
        }
        step.commands = own.size();
        step.is_installed = false;
        commands.insert(commands.end(), own.begin(), own.end());
    }
    steps_ = std::move(steps);
    commands_ = std::move(commands);
    forget_recording();
}

Route::Route(std::shared_ptr<GraphState> to)
    : device{*to->device}, stream{default_destination(device).stream}, graph{to.get()},
      outer{std::exchange(current_route(), this)}, kept_{std::move(to)} {}

} // namespace detail

Graph::Graph(const Device& device) : state_{std::make_shared<detail::GraphState>(device.state())} {}

void Graph::add(const detail::Call& call) {
    if (!call.adjoint) return state_->add_launch(call);
    record([&] {
        detail::with_adjoint_call(call, [&](const detail::Call& plain) { state_->add_launch(plain); });
    });
}

void Graph::add(const detail::Region& to, const detail::Region& from) { state_->add_copy(to, from); }

std::size_t Graph::steps() const { return state_->size(); }

void Graph::keep_first(std::size_t count) { state_->keep_first(count); }

void Graph::replay() const { state_->replay(*state_->device, detail::default_destination(*state_->device)); }

} // namespace lathe
