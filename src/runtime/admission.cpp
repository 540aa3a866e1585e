// Lets a launch or a replay into a stream: finds what it depends on, and gives it a gate that watches that.
#include "runtime/device_state.hpp"

#include <lathe/error.hpp>

#include <llvm/ADT/STLExtras.h>

namespace lathe::detail {
namespace {

/// The first step of a graph watches at most this many slots.
constexpr std::size_t most_watched = 128;

bool has_failed(const std::shared_ptr<Outcome>& outcome) { return !outcome->failures.empty(); }

void add_once(std::vector<std::shared_ptr<const TracedKernel>>& kernels,
              const std::shared_ptr<const TracedKernel>& kernel) {
    if (!llvm::is_contained(kernels, kernel)) kernels.push_back(kernel);
}

StatusBlock& status_block_of(StreamState& stream) {
    return stream.capture ? stream.capture->status : stream.status;
}

} // namespace

/// What some work asks of the ledger.
struct DeviceState::Lock::Needs {
    bool can_fail;
    std::size_t most_sources; ///< That its gate can watch.
    std::size_t slots;
    std::size_t links; ///< Beside one for each source.
};

Queue& DeviceState::Lock::keeper() {
    std::unique_ptr<Queue>& queue = device_.keeper_.queue;
    if (!queue) queue = device_.driver_->make_queue({});
    return *queue;
}

void DeviceState::Lock::drain_keeper() noexcept {
    try {
        const Waiting waiting(*this, device_.keeper_);
        if (device_.keeper_.queue) device_.keeper_.queue->wait(lock_);
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a broken device fails the next call too
    }
}

/// Each part is an offset and a size.
DeviceAddress
DeviceState::Lock::new_zeroed(std::size_t bytes,
                              std::initializer_list<std::pair<std::size_t, std::size_t>> parts) {
    const DeviceAddress address = allocate_fresh(bytes, MemoryKind::device);
    try {
        const Waiting waiting(*this, device_.keeper_);
        for (const auto& [offset, size] : parts) keeper().zero(address + offset, size);
        keeper().wait(lock_);
    } catch (...) {
        drain_keeper();
        device_.driver_->free(address, MemoryKind::device);
        throw;
    }
    return address;
}

void DeviceState::Lock::open_ledger() {
    constexpr std::size_t bytes = slot_count * sizeof(std::uint32_t);
    Ledger& ledger = device_.books_->ledger;
    ledger.open(new_zeroed(bytes, {{0, bytes}}), nullptr);
    ledger.open(ledger.words(),
                static_cast<Board*>(pointer_to(allocate_fresh(sizeof(Board), MemoryKind::pinned))));
}

Tables DeviceState::Lock::tables_for(StreamState& stream, bool needs_status) {
    const Ledger& ledger = device_.books_->ledger;
    Tables tables{.ledger = ledger.words(), .board = address_of(ledger.board())};
    if (!needs_status) return tables;
    Capture* capture = capture_of(stream);
    StatusBlock& block = capture ? capture->status : stream.status;
    if (!block.address) {
        const DeviceAddress address =
            new_zeroed(status_block_bytes + StatusBlock::spare_bytes,
                       {{0, sizeof(Status)}, {status_block_bytes, StatusBlock::spare_bytes}});
        // Another thread may have come first, while the lock was lent.
        if (block.address)
            aside([&] { device_.driver_->free(address, MemoryKind::device); });
        else
            block.address = address;
    }
    tables.status = block.address;
    if (ledger.board()) return tables;
    // With this slot, the record is the start of the board, and the word is among the spare ones.
    return {block.address, block.address + status_block_bytes, block.address, {unused_slot}};
}

void DeviceState::Lock::note(StreamState& stream, Loaded& loaded,
                             const std::shared_ptr<const TracedKernel>& kernel) {
    if (loaded.prints) stream.printer = this_thread_number();
    if (loaded.noted_in == stream.epoch && !stream.capture) return;
    stream.hold(loaded.program, 64 << 10);
    if (loaded.prints) add_once(status_block_of(stream).kernels, kernel);
    if (!stream.capture) loaded.noted_in = stream.epoch;
}

void DeviceState::Lock::make_room(std::size_t slots, std::size_t links) {
    const Ledger& ledger = device_.books_->ledger;
    bool has_waited = ledger.needs_cleaning() || device_.keeper_.waiting;
    enter(device_.keeper_);
    tidy();
    for (std::size_t n = 0; n < device_.streams_.size() && !ledger.has_room(slots, links); ++n) {
        if (outcomes().pending_on(n).empty() || capture_of(device_.streams_[n])) continue;
        wait(device_.streams_[n]);
        has_waited = true;
    }
    if (!has_waited && !ledger.has_room(slots, links))
        throw DeviceError(
            "too many captured graphs are alive to launch more; destroy those that are no longer needed");
}

/// Each wait lends the lock, after which all must be asked again.
OutcomeList DeviceState::Lock::sources_when_ready(StreamState& stream, std::span<const Access> accesses,
                                                  const Needs& needs) {
    while (true) {
        ready(stream, accesses);
        OutcomeList sources = outcomes().sources_of(accesses);
        if (stream.capture) {
            watch_in_capture(*stream.capture, sources);
            return {};
        }
        if ((sources.empty() && !needs.can_fail) || llvm::any_of(sources, has_failed)) return sources;
        const auto* unwatched =
            sources.size() > needs.most_sources
                ? sources.begin()
                : llvm::find_if(sources, [](const auto& source) { return !source->slot(); });
        const std::size_t links = needs.links + sources.size();
        if (unwatched != sources.end())
            wait(device_.streams_[(*unwatched)->origin.point.stream]);
        else if (!device_.books_->ledger.has_room(needs.slots, links))
            make_room(needs.slots, links);
        else
            return sources;
    }
}

bool DeviceState::Lock::skips(StreamState& stream, std::span<const Access> accesses,
                              const OutcomeList& sources, const std::shared_ptr<const TracedKernel>& kernel) {
    if (llvm::none_of(sources, has_failed)) return false;
    // Whoever reads what it would have written must still wait for the earlier writers.
    order(stream, accesses);
    const std::shared_ptr<Outcome> outcome = outcomes().add(stream.point(), accesses, sources);
    outcome->kernel = kernel;
    outcome->is_skipped_by_host = true;
    outcomes().inherit(*outcome);
    return true;
}

std::optional<Tables> DeviceState::Lock::admit(StreamState& stream, std::span<const Access> accesses,
                                               Loaded& loaded,
                                               const std::shared_ptr<const TracedKernel>& kernel) {
    Ledger& ledger = device_.books_->ledger;
    const bool can_fail = loaded.traits.can_fail;
    const bool has_gate = loaded.is_gated && ledger.board();
    const bool fails_to_status = can_fail && !has_gate;
    Tables tables = tables_for(stream, loaded.prints || fails_to_status);
    const OutcomeList sources =
        sources_when_ready(stream, accesses, {can_fail, has_gate ? SIZE_MAX : 0, has_gate ? 1U : 0U, 0});
    if (skips(stream, accesses, sources, kernel)) return {};
    order(stream, accesses);
    note(stream, loaded, kernel);
    if (fails_to_status) add_once(status_block_of(stream).kernels, kernel);

    if (Capture* capture = stream.capture) {
        if (!has_gate) return tables;
        add_once(capture->kernels, kernel);
        tables.gate = capture->chain.gate_of(capture->steps);
        capture->chain.set_steps(++capture->steps);
        return tables;
    }
    if (sources.empty() && !can_fail) {
        outcomes().overwrite(accesses);
        return tables;
    }
    const std::shared_ptr<Outcome> outcome = outcomes().add(stream.point(), accesses, sources);
    outcome->kernel = kernel;
    if (!has_gate) {
        stream.unrecorded = outcome;
        return tables;
    }
    for (const std::shared_ptr<Outcome>& source : sources)
        outcome->list.push(outcome->watched.emplace_back(*source->slot()).number());
    tables.gate = {outcome->own_slot.emplace(ledger).number(), outcome->list.first()};
    return tables;
}

void DeviceState::Lock::conclude(StreamState& stream) {
    if (stream.capture) return;
    if (std::string finding = stream.queue->take_finding(); !finding.empty())
        outcomes().fail(*outcomes().pending_on(stream.number).back(), std::move(finding));
    // The status block holds the fault of one launch, and no gate can watch it.
    if (stream.unrecorded) wait(stream);
}

OutcomeList DeviceState::Lock::ready_for_replay(StreamState& stream, std::span<const Access> accesses,
                                                bool can_fail) {
    return sources_when_ready(
        stream, accesses,
        {can_fail, most_watched - 1, Chain::slots_needed, Chain::links_needed(most_watched)});
}

const Chain& DeviceState::Lock::admit_replay(StreamState& stream, std::span<const Access> accesses,
                                             const OutcomeList& sources, std::shared_ptr<Replayed>& graph,
                                             std::size_t steps, TracedKernels kernels) {
    const auto watch_sources = [&](Chain& chain) {
        return llvm::all_of(sources, [&](const auto& source) { return chain.watch(*source->slot()); });
    };
    // Replays that share a chain share their fate, so each must depend on the one before. Work on another
    // stream is judged apart from them, and must not watch slots that a later replay could set.
    const auto continues = [&] {
        return graph->stream == stream.serial && !graph->is_watched_elsewhere &&
               llvm::is_contained(sources, graph->latest.lock());
    };
    const bool is_reusable =
        graph && graph->chain && !graph->is_spoiled && (graph->pending == 0 || continues());
    order(stream, accesses);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): one that is reusable has a chain
    if (!is_reusable || !watch_sources(*graph->chain)) {
        Ledger& ledger = device_.books_->ledger;
        graph = std::make_shared<Replayed>();
        graph->keeps_chain = !ledger.is_half_full();
        graph->kernels.assign(kernels.begin(), kernels.end());
        Chain& chain = graph->chain.emplace(ledger, most_watched);
        chain.set_steps(steps);
        watch_sources(chain);
    }
    const std::shared_ptr<Outcome> outcome = outcomes().add(stream.point(), accesses, sources);
    for (const std::shared_ptr<Outcome>& source : sources) outcome->watched.push_back(*source->slot());
    outcome->graph = graph;
    graph->latest = outcome;
    graph->stream = stream.serial;
    ++graph->pending;
    return *graph->chain; // NOLINT(bugprone-unchecked-optional-access): it was checked, or made, above
}

} // namespace lathe::detail
