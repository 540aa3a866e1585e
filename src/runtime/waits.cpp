// Waits for streams, and collects what their kernels have reported.
#include "runtime/device_state.hpp"

#include "runtime/reports.hpp"

#include <lathe/error.hpp>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include <cstring>
#include <utility>

namespace lathe::detail {

DeviceState::Lock::Reports DeviceState::Lock::read_reports(Queue& queue, const StatusBlock& block) {
    Status status{};
    queue.copy_and_wait(address_of(&status), block.address, sizeof status, lock_);
    if (!status.failed && status.print_words == 0) return {};
    Reports reports;
    if (status.print_words > 0) {
        std::vector<std::uint64_t> words(
            std::min(status.print_words, (status_block_bytes - sizeof status) / 8));
        queue.copy_and_wait(address_of(words.data()), block.address + sizeof status, 8 * words.size(), lock_);
        reports.of_prints = write_prints(words, status.print_words, block.kernels);
    }
    if (status.failed) {
        reports.fault = describe_fault(status, block.kernels);
        queue.zero(block.address + status_block_bytes, StatusBlock::spare_bytes);
    }
    queue.zero(block.address, sizeof status);
    queue.wait(lock_);
    return reports;
}

void DeviceState::Lock::let_go(HeldObjects& objects) {
    if (device_.driver_->is_thread_safe())
        llvm::copy_if(objects, std::back_inserter(dropped_),
                      [](const auto& object) { return object.use_count() == 1; });
    objects.clear();
}

/// All of the stream's work has ended.
void DeviceState::Lock::retire(StreamState& stream) {
    outcomes().retire(stream.number);
    stream.completed = stream.submitted;
    stream.uses.clear();
    stream.status.kernels.clear();
    stream.unrecorded.reset();
    let_go(stream.held);
    stream.held_bytes = 0;
    stream.epoch = ++device_.epochs_;
}

/// Unless something has failed or been captured, it calls no driver.
void DeviceState::Lock::tidy() {
    review_captures();
    Ledger& ledger = device_.books_->ledger;
    if (!ledger.needs_cleaning()) return;
    const Waiting waiting(*this, device_.keeper_);
    if (ledger.needs_cleaning()) ledger.clean(keeper(), lock_);
}

void DeviceState::Lock::wait(StreamState& stream) {
    {
        const Waiting waiting(*this, stream);
        if (!stream.queue) return;
        require_not_captured(stream);
        if (stream.status.kernels.empty()) {
            stream.queue->wait(lock_);
        } else {
            // Reading the status block is a wait too.
            auto [fault, of_prints] = read_reports(*stream.queue, stream.status);
            if (!fault.empty() && stream.unrecorded) outcomes().fail(*stream.unrecorded, std::move(fault));
            if (!of_prints.empty())
                outcomes().fail_broadly(stream.point(), stream.printer, {}, std::move(of_prints));
        }
        stream.timeline.write(device_.info.id, stream.number);
        retire(stream);
    }
    tidy();
}

void DeviceState::Lock::wait_for(Marker& marker) {
    marker.wait(lock_);
    tidy();
}

// Streams may be added while the lock is lent, which leaves references valid, but not iterators.
// NOLINTBEGIN(modernize-loop-convert)

void DeviceState::Lock::wait_for_all() {
    for (std::size_t n = 0; n < device_.streams_.size(); ++n) wait(device_.streams_[n]);
}

void DeviceState::Lock::settle(const Access& access) {
    for (std::size_t n = 0; n < device_.streams_.size(); ++n)
        if (StreamState& stream = device_.streams_[n]; stream.uses.conflict(access, stream.completed))
            wait(stream);
}

// NOLINTEND(modernize-loop-convert)

void DeviceState::Lock::await(const Access& access) {
    review_captures();
    const OutcomeList sources = outcomes().sources_of({&access, 1});
    settle(access);
    outcomes().report_read(sources, access);
    outcomes().overwrite({&access, 1});
}

void DeviceState::Lock::await_unless_captured(const Access& access) {
    if (!capture_in_the_way(access)) await(access);
}

void DeviceState::Lock::await_if_wrapped(const Access& access) {
    if (llvm::any_of(device_.wrapped_host_, [&](const Access& wrapped) { return wrapped.overlaps(access); }))
        await({access.begin, access.end, access.writes, access.writes});
}

void DeviceState::Lock::collect(StreamState& stream, void* to, DeviceAddress mailbox, std::size_t bytes) {
    wait(stream);
    outcomes().report_read({}, {mailbox, mailbox + bytes, false});
    std::memcpy(to, pointer_to(mailbox), bytes);
}

/// The copy is queued behind the work that it reads, so one wait serves both.
void DeviceState::Lock::read_through_mailbox(StreamState& stream, void* to, DeviceAddress from,
                                             std::size_t bytes, const Access& access) {
    const Block mailbox = allocate(bytes, MemoryKind::mailbox);
    const llvm::scope_exit give_back([&] { release(mailbox, MemoryKind::mailbox); });
    const Access accesses[] = {access, mailbox.written()};
    Queue& queue = begin(stream, accesses);
    const OutcomeList sources = outcomes().sources_of({&access, 1});
    {
        const Timeline::Span timed(stream.timeline, queue, "copy", "to the host", bytes);
        queue.copy(mailbox.address, from, bytes);
    }
    wait(stream);
    outcomes().report_read(sources, access);
    std::memcpy(to, pointer_to(mailbox.address), bytes);
}

void DeviceState::Lock::transfer(StreamState& stream, DeviceAddress to, DeviceAddress from, std::size_t bytes,
                                 const Access& access) {
    require_not_captured(stream);
    if (!access.writes && device_.fits_mailbox(bytes))
        return read_through_mailbox(stream, pointer_to(to), from, bytes, access);
    // The caller's memory is left alone if what it would get is incomplete.
    if (!access.writes) await(access);
    Queue& queue = begin(stream, {&access, 1});
    {
        const Waiting waiting(*this, stream);
        const Timeline::Span timed(stream.timeline, queue, "copy",
                                   access.writes ? "to the device" : "to the host", bytes);
        queue.copy_and_wait(to, from, bytes, lock_);
    }
    // Nothing is left to wait for, so this only lets go of what the stream holds.
    wait(stream);
}

void DeviceState::Lock::upload(StreamState& stream, const Access& to,
                               const std::shared_ptr<const std::string>& bytes) {
    Queue& queue = begin(stream, {&to, 1});
    stream.hold(bytes, bytes->size());
    const Waiting waiting(*this, stream);
    const Timeline::Span timed(stream.timeline, queue, "copy", "to the device", bytes->size());
    queue.upload(to.begin, address_of(bytes->data()), bytes->size(), lock_);
    // Another stream may have followed this one while the lock was lent, before the copy was in the queue.
    order(stream, {&to, 1});
}

} // namespace lathe::detail
