// Waits for streams, and collects what their kernels have reported.
#include "runtime/device_state.hpp"

#include "runtime/reports.hpp"

#include <lathe/error.hpp>

#include <llvm/ADT/ScopeExit.h>

#include <cstring>
#include <utility>

namespace lathe::detail {

/// Keeps other threads' work out of a stream while the lock is lent.
class DeviceState::Lock::Waiting {
public:
    Waiting(Lock& lock, StreamState& stream) : device_{lock.device_}, stream_{stream} {
        lock.enter(stream);
        stream.waiting = true;
    }
    ~Waiting() {
        stream_.waiting = false;
        device_.wait_ended_.notify_all();
    }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

private:
    DeviceState& device_;
    StreamState& stream_;
};

void DeviceState::Lock::read_reports(StreamState& stream) {
    Status status{};
    stream.queue->copy_and_wait(address_of(&status), stream.status, sizeof status, lock_);
    if (!status.failed && status.print_words == 0) return;
    std::string error;
    if (status.print_words > 0) {
        std::vector<std::uint64_t> words(
            std::min(status.print_words, (status_block_bytes - sizeof status) / 8));
        stream.queue->copy_and_wait(address_of(words.data()), stream.status + sizeof status, 8 * words.size(),
                                    lock_);
        error = write_prints(words, status.print_words, stream.may_report);
    }
    if (status.failed)
        error = describe_fault(status, stream.may_report) + (error.empty() ? "" : "; also, " + error);
    if (device_.error_.empty()) device_.error_ = error;
    stream.queue->zero(stream.status, sizeof status);
    stream.queue->wait(lock_);
}

void DeviceState::Lock::wait(StreamState& stream) {
    {
        const Waiting waiting(*this, stream);
        if (!stream.queue) return;
        if (std::string finding = stream.queue->take_finding(); device_.error_.empty())
            device_.error_ = std::move(finding);
        // Reading the status block is a wait too.
        if (!stream.may_have_reported()) stream.queue->wait(lock_);
        if (stream.may_have_reported()) read_reports(stream);
        if (stream.flag) stream.flag->raised.store(0, std::memory_order_relaxed);
        stream.timeline.write(device_.info.id, stream.number);
        stream.completed = stream.submitted;
        stream.uses.clear();
        stream.may_report.clear();
        stream.held.clear();
        stream.held_bytes = 0;
        stream.epoch = ++device_.epochs_;
    }
    // Its results may come from a launch that failed elsewhere.
    if (std::exchange(stream.has_followed, false)) find_failures();
}

// Streams may be added while the lock is lent, which leaves references valid, but not iterators.
// NOLINTBEGIN(modernize-loop-convert)

void DeviceState::Lock::wait_for_all() {
    for (StreamState& stream : device_.streams_) stream.has_followed = false;
    for (std::size_t n = 0; n < device_.streams_.size(); ++n) wait(device_.streams_[n]);
}

void DeviceState::Lock::settle(const Access& access) {
    for (std::size_t n = 0; n < device_.streams_.size(); ++n)
        if (StreamState& stream = device_.streams_[n]; stream.uses.conflict(access, stream.completed))
            wait(stream);
}

void DeviceState::Lock::find_failures() {
    StreamState& reader = device_.reader_;
    for (std::size_t n = 0; n < device_.streams_.size(); ++n) {
        StreamState& stream = device_.streams_[n];
        if (!stream.may_have_reported()) continue;
        // In this process a look costs as much as a wait, and would miss what the sanitizer has found.
        std::uint32_t failed = device_.in_process();
        if (!failed) {
            const Waiting waiting(*this, reader);
            if (!reader.queue) reader.queue = device_.driver_->make_queue({});
            reader.queue->copy_and_wait(address_of(&failed), stream.status + offsetof(Status, failed),
                                        sizeof failed, lock_);
        }
        if (failed) wait(stream);
    }
}

// NOLINTEND(modernize-loop-convert)

void DeviceState::Lock::throw_error() {
    if (!device_.error_.empty()) throw KernelError(std::exchange(device_.error_, {}));
}

void DeviceState::Lock::collect(void* to, DeviceAddress mailbox, std::size_t bytes) {
    wait(device_.default_stream());
    throw_error();
    std::memcpy(to, pointer_to(mailbox), bytes);
}

/// The copy is queued behind the work that it reads, so one wait serves both.
void DeviceState::Lock::read_through_mailbox(void* to, DeviceAddress from, std::size_t bytes,
                                             const Access& access) {
    const Block mailbox = allocate(bytes, MemoryKind::mailbox);
    const llvm::scope_exit give_back([&] { release(mailbox, MemoryKind::mailbox); });
    StreamState& stream = device_.default_stream();
    const Access accesses[] = {access, {mailbox.address, mailbox.address + bytes, true}};
    {
        Queue& queue = begin(stream, accesses);
        const Timeline::Span timed(stream.timeline, queue, "copy", "to the host", bytes);
        queue.copy(mailbox.address, from, bytes);
    }
    collect(to, mailbox.address, bytes);
}

void DeviceState::Lock::transfer(DeviceAddress to, DeviceAddress from, std::size_t bytes,
                                 const Access& access) {
    if (!access.writes && device_.fits_mailbox(bytes))
        return read_through_mailbox(pointer_to(to), from, bytes, access);
    StreamState& stream = device_.default_stream();
    Queue& queue = begin(stream, {&access, 1});
    // The caller's memory is left alone if what it would get is incomplete.
    if (!access.writes && (!stream.may_report.empty() || stream.has_followed || !device_.error_.empty())) {
        wait(stream);
        throw_error();
        begin(stream, {&access, 1});
    }
    {
        const Waiting waiting(*this, stream);
        const Timeline::Span timed(stream.timeline, queue, "copy",
                                   access.writes ? "to the device" : "to the host", bytes);
        queue.copy_and_wait(to, from, bytes, lock_);
    }
    // Nothing is left to wait for, so this only lets go of what the stream holds.
    if (stream.may_report.empty()) wait(stream);
    if (!access.writes) throw_error();
}

} // namespace lathe::detail
