// Notices that a stream is being captured, and looks after the application's graph until it is gone.
#include "runtime/device_state.hpp"

#include <lathe/error.hpp>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

namespace lathe::detail {

Capture* DeviceState::Lock::find_capture(StreamState& stream) {
    const std::optional<std::uint64_t> id = stream.queue->capture_id();
    if (!id) return nullptr;
    std::list<Capture>& captures = device_.books_->captures;
    void* native = stream.queue->share();
    const auto known = llvm::find_if(captures, [&](const Capture& capture) {
        return capture.id == *id && capture.native_stream == native;
    });
    if (known != captures.end()) return &*known;

    Ledger& ledger = device_.books_->ledger;
    if (!ledger.has_room(Chain::slots_needed, Chain::links_needed(Capture::most_watched)))
        throw DeviceError(
            "too much work is queued or captured to capture more; synchronize the device first, "
            "and destroy the graphs that are no longer needed");
    const auto graph = std::make_shared<char>();
    stream.queue->keep_with_capture(graph);
    Capture& capture = captures.emplace_back(ledger, *id, native);
    capture.graph = graph;
    return &capture;
}

Capture* DeviceState::Lock::capture_using(Block block) {
    for (Capture& capture : device_.books_->captures) {
        const auto first = capture.accesses.lower_bound({block.address, 0, false});
        if (first != capture.accesses.end() && first->begin < block.address + block.bytes) return &capture;
    }
    return nullptr;
}

Capture* DeviceState::Lock::capture_in_the_way(const Access& access) {
    for (StreamState& stream : device_.streams_)
        if (Capture* capture = stream.uses.conflict(access, stream.completed) ? capture_of(stream) : nullptr)
            return capture;
    return nullptr;
}

void DeviceState::Lock::require_not_captured(StreamState& stream) {
    if (stream.is_shared && stream.queue->capture_id())
        throw DeviceError("cannot wait for a stream that is being captured; end the capture first");
}

/// The stream cannot be waited for now, but its earlier work has usually ended, and then its records show it.
void DeviceState::Lock::watch_in_capture(Capture& capture, const OutcomeList& sources) {
    OutcomeList ended;
    for (const std::shared_ptr<Outcome>& source : sources) {
        const Ledger::Slot* slot = source->slot();
        if (!source->failures.empty() || !slot || slot->mark() != SlotMark::none)
            ended.push_back(source);
        else if (capture.chain.watch(*slot))
            capture.watched.push_back(*slot);
    }
    outcomes().report_read(ended, {});
}

void DeviceState::Lock::review(Capture& capture, bool is_gone) {
    const std::span<const Ledger::Slot> slots = capture.chain.slots();
    const bool is_marked =
        llvm::any_of(slots, [](const Ledger::Slot& slot) { return slot.mark() != SlotMark::none; });
    if (!is_marked && capture.status.kernels.empty()) return;
    // The graph may be running on any stream, and the driver cannot wait for them all during a capture. Its
    // prints are not worth that risk, so they are read as far as they have come.
    if (is_marked && !is_gone) {
        const auto is_captured = [](StreamState& s) {
            return s.is_shared && s.queue && s.queue->capture_id();
        };
        if (llvm::any_of(device_.streams_, is_captured)) return;
        device_.driver_->wait_for_context(lock_);
        capture.chain.forget_watched();
        capture.watched.clear();
    }
    std::vector<std::string> problems;
    if (!capture.status.kernels.empty()) {
        const Waiting waiting(*this, device_.keeper_);
        const auto [fault, of_prints] = read_reports(keeper(), capture.status);
        problems = {fault, of_prints};
    }
    for (const Ledger::Slot& slot : slots) {
        if (slot.mark() == SlotMark::failed)
            problems.push_back(describe_graph_fault(slot.record(), capture.kernels));
        device_.books_->ledger.rearm(slot);
    }
    const std::vector<Access> accesses(capture.accesses.begin(), capture.accesses.end());
    for (std::string& problem : problems)
        if (!problem.empty()) outcomes().fail_broadly({}, capture.thread, accesses, std::move(problem));
}

void DeviceState::Lock::end_capture(Capture& capture) noexcept {
    const std::vector<std::pair<Block, MemoryKind>> blocks = std::move(capture.blocks);
    const DeviceAddress status = capture.status.address;
    // They may hold the application's own objects, whose destructors may call Lathe.
    dropped_.insert(dropped_.end(), capture.held.begin(), capture.held.end());
    for (StreamState& stream : device_.streams_)
        if (stream.capture == &capture) stream.capture = nullptr;
    device_.books_->captures.remove_if([&](const Capture& other) { return &other == &capture; });
    if (status) aside([&] { device_.driver_->free(status, MemoryKind::device); });
    for (const auto& [block, kind] : blocks) release(block, kind);
}

void DeviceState::Lock::review_captures() {
    // The lock is lent on the way, so the list may change. A capture that is in review stays in it.
    std::list<Capture>& captures = device_.books_->captures;
    for (auto at = captures.begin(); at != captures.end();) {
        if (std::exchange(at->is_in_review, true)) {
            ++at;
            continue;
        }
        const bool is_gone = at->graph.expired();
        {
            const llvm::scope_exit done([&] { at->is_in_review = false; });
            review(*at, is_gone);
        }
        if (!is_gone) {
            ++at;
            continue;
        }
        end_capture(*at);
        at = captures.begin();
    }
}

} // namespace lathe::detail
