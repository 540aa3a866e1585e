// Queues a graph's commands.
#include "runtime/copies.hpp"
#include "runtime/graph_state.hpp"
#include "runtime/launch.hpp"
#include "runtime/tape_state.hpp"

#include <fmt/format.h>

#include <bit>

namespace lathe::detail {

void GraphState::survey() {
    if (std::exchange(is_surveyed_, true)) return;
    access_list_.assign(accesses_.begin(), accesses_.end());
    programs_.clear();
    std::set<std::shared_ptr<const TracedKernel>> kernels;
    can_fail_ = prints_ = has_plain_copies_ = needs_own_launches_ = false;
    for (const Step& step : steps_) {
        has_plain_copies_ |= !step.launch && step.commands > 0;
        if (!step.launch || !step.loaded) continue;
        const std::shared_ptr<const TracedKernel>& kernel = step.launch->kernel.state().traced;
        programs_.emplace(step.loaded, kernel);
        kernels.insert(kernel);
        can_fail_ |= step.loaded->traits.can_fail;
        prints_ |= step.loaded->prints;
        needs_own_launches_ |= !step.loaded->is_gated || step.compiled->variant.sanitized;
    }
    kernels_.assign(kernels.begin(), kernels.end());
    // A lone step that can fail would have to watch its own slot.
    needs_own_launches_ |= !device->has_ledger() || (can_fail_ && commands_.size() == 1);
}

void GraphState::install(const Tables& tables, const Chain* chain) {
    const auto gate_of = [&](std::size_t command) { return chain ? chain->gate_of(command) : Gate{}; };
    bool has_changed = std::exchange(status_, tables.status) != tables.status;
    for (std::size_t command = 0; command < gates_.size(); ++command) {
        const auto gate = std::bit_cast<std::uint64_t>(gate_of(command));
        has_changed |= std::exchange(gates_[command], gate) != gate;
    }
    if (has_changed)
        for (Step& step : steps_) step.is_installed = is_installed_ = false;
    if (is_installed_) return;
    for (std::size_t next = 0; Step& step : steps_) {
        const std::size_t first = std::exchange(next, next + step.commands);
        if (step.is_installed || !step.loaded) continue;
        for (std::size_t at = first; at < next; ++at) {
            pack_tables(commands_[at].arguments, step.loaded->arguments,
                        {tables.status, tables.ledger, tables.board, gate_of(at)});
            if (recording_) recording_->update(at, commands_[at]);
        }
        step.is_installed = true;
    }
    is_installed_ = true;
}

GraphState::Attempt GraphState::replay_as_one(StreamState& stream) {
    DeviceState::Lock lock{*device};
    if (lock.capture_of(stream)) return Attempt::step_by_step;
    const Tables tables = lock.tables_for(stream, prints_);
    // Once it has had gates it keeps them, so that the driver's graph need not change.
    const bool is_gated = can_fail_ || replayed_;
    const OutcomeList sources = lock.ready_for_replay(stream, access_list_, is_gated);
    if (lock.skips(stream, access_list_, sources, nullptr)) return Attempt::done;
    if (is_gated || !sources.empty()) {
        if (has_plain_copies_) return Attempt::copies_need_gates;
        install(tables,
                &lock.admit_replay(stream, access_list_, sources, replayed_, commands_.size(), kernels_));
    } else {
        lock.order(stream, access_list_);
        lock.outcomes().overwrite(access_list_);
        install(tables, nullptr);
    }
    if (!recording_) recording_ = lock->record(commands_);
    for (const auto& [loaded, kernel] : programs_) DeviceState::Lock::note(stream, *loaded, kernel);
    Queue& queue = *stream.queue;
    const Timeline::Span timed(stream.timeline, queue, "launch", "graph");
    if (recording_) {
        stream.hold(recording_);
        recording_->replay(queue);
    } else {
        for (const Command& command : commands_) queue.run(command);
    }
    return Attempt::done;
}

void GraphState::replay_step_by_step(StreamState& stream) {
    for (const Step& step : steps_) {
        if (!step.copied.empty())
            queue_copy({stream}, step.copied[0], step.copied[1]);
        else if (step.launch)
            launch(device, stream, step.launch->call());
    }
}

void GraphState::replay(DeviceState& on, Destination destination) {
    if (&on != device.get())
        throw LaunchError(
            fmt::format("the graph is for {}, but the stream is on {}", device->info.id, on.info.id));
    if (tape_on(on)) throw Error("a Tape cannot record the replay of a graph; record the tape in the graph");
    if (destination.graph) return copy_steps_to(*destination.graph);
    StreamState& stream = destination.stream;
    const std::lock_guard guard(mutex_);
    count_replay();
    refresh();
    if (commands_.empty()) return;
    survey();
    Attempt attempt = needs_own_launches_ ? Attempt::step_by_step : replay_as_one(stream);
    if (attempt == Attempt::copies_need_gates) {
        gate_copies();
        survey();
        attempt = needs_own_launches_ ? Attempt::step_by_step : replay_as_one(stream);
    }
    if (attempt == Attempt::step_by_step) replay_step_by_step(stream);
}

} // namespace lathe::detail
