// Runs jobs on worker threads, and on the thread that waits.
//
// Nothing here leans on x86's memory order. A thread joins and leaves a job under the mutex, which orders one
// job's stores before the next job's loads. A waiter that skips the mutex has read `idle_`, which the last
// thread out sets after every other has left. The relaxed counters only share out groups, and carry no data.
#include "drivers/cpu/pool.hpp"

#include "support/floating_point.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <sys/mman.h>

#include <chrono>
#include <csignal>
#include <utility>

namespace lathe::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr float inline_nanoseconds = 8'000;
constexpr std::chrono::microseconds spin_time{60};
constexpr std::size_t most_queued = 4096;
constexpr std::uint64_t pieces_per_share = 64;

/// One turn of a spin. Arm's `yield` takes no time on most cores, and `isb` does.
void relax() {
#ifdef __aarch64__
    asm volatile("isb");
#else
    __builtin_ia32_pause();
#endif
}

void note_time(Work& work, Clock::time_point start, std::uint64_t groups) {
    const std::chrono::duration<float, std::nano> time = Clock::now() - start;
    work.nanoseconds_per_group.store(time.count() / static_cast<float>(groups), std::memory_order_relaxed);
}

} // namespace

HostMemory allocate_host(std::size_t bytes) {
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    const bool huge = bytes >= 2 * huge_page;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? huge_page : 64, bytes) != 0) return nullptr;
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
    return HostMemory{static_cast<std::byte*>(memory)};
}

Pool::~Pool() {
    wait();
    {
        const Lock lock(mutex_);
        stopping_ = true;
        ++changes_;
    }
    workers_wake_.notify_all();
    deputy_wakes_.notify_all();
    for (std::thread& thread : threads_) thread.join();
}

void Pool::start_threads() {
    // Signals belong to the host's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    try {
        while (threads_.size() < seats_.size())
            threads_.emplace_back([this, seat = threads_.size()] { serve(seat); });
    } catch (const std::system_error&) { // NOLINT(bugprone-empty-catch): the waiter runs what is left
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void Pool::submit(const std::shared_ptr<Work>& work, std::span<const std::byte> arguments,
                  const CpuGrid& grid, std::size_t scratch_bytes) {
    if (scratch_bytes > scratch_bytes_) {
        wait();
        scratch_bytes_ = 0;
        for (Seat& seat : seats_) {
            seat.scratch = allocate_host(scratch_bytes);
            if (!seat.scratch)
                throw DeviceError(fmt::format(
                    "out of memory: the CPU cannot allocate the {} bytes that a group needs", scratch_bytes));
        }
        scratch_bytes_ = scratch_bytes;
    }
    const std::uint64_t groups = std::uint64_t{grid.groups[0]} * grid.groups[1] * grid.groups[2];
    if (idle_ && work->nanoseconds_per_group.load(std::memory_order_relaxed) * static_cast<float>(groups) <
                     inline_nanoseconds) {
        const DefaultFloatingPoint environment;
        const Clock::time_point start = Clock::now();
        work->function(arguments.data(), &grid, seats_[0].scratch.get(), 0, groups);
        return note_time(*work, start, groups);
    }
    if (threads_.empty()) start_threads();
    Lock lock(mutex_);
    jobs_.push_back({work, {arguments.begin(), arguments.end()}, grid, groups});
    idle_ = false;
    if (jobs_.size() == 1) open_front_job();
    const bool full = jobs_.size() >= most_queued;
    lock.unlock();
    if (full) wait();
}

void Pool::open_front_job() {
    const std::uint64_t groups = jobs_.front().groups;
    const std::uint64_t share = (groups + seats_.size() - 1) / seats_.size();
    for (std::size_t s = 0; s < seats_.size(); ++s) {
        seats_[s].next.store(share * s, std::memory_order_relaxed);
        seats_[s].end = std::min(groups, share * (s + 1));
    }
    open_ = true;
    ++changes_;
    if (groups > 1) workers_wake_.notify_all();
    (waiting_ ? waiter_wakes_ : deputy_wakes_).notify_one();
}

void Pool::run_shares(const Job& job, std::size_t seat) {
    const DefaultFloatingPoint environment;
    const Clock::time_point start = Clock::now();
    const std::uint64_t piece = job.groups / (seats_.size() * pieces_per_share) + 1;
    CpuGrid grid = job.grid;
    grid.thread = static_cast<std::uint32_t>(seat);
    std::uint64_t done = 0;
    for (std::size_t turn = 0; turn < seats_.size(); ++turn) {
        Seat& share = seats_[(seat + turn) % seats_.size()];
        while (share.next.load(std::memory_order_relaxed) < share.end) {
            const std::uint64_t first = share.next.fetch_add(piece, std::memory_order_relaxed);
            if (first >= share.end) break;
            const std::uint64_t last = std::min(first + piece, share.end);
            if (!job.work->function(job.arguments.data(), &grid, seats_[seat].scratch.get(), first, last)) {
                for (Seat& other : seats_) other.next.store(other.end, std::memory_order_relaxed);
                return;
            }
            done += last - first;
        }
    }
    if (done > 0) note_time(*job.work, start, done);
}

void Pool::take_part(std::size_t seat, Lock& lock) {
    const Job& job = jobs_.front();
    seats_[seat].taken = true;
    ++running_;
    lock.unlock();
    run_shares(job, seat);
    lock.lock();
    seats_[seat].taken = false;
    open_ = false;
    if (--running_ > 0) return;
    jobs_.pop_front();
    if (!jobs_.empty()) return open_front_job();
    idle_ = true;
    ++changes_;
    waiter_wakes_.notify_one();
}

void Pool::spin(Lock& lock) {
    const std::uint64_t seen = changes_;
    lock.unlock();
    for (const Clock::time_point end = Clock::now() + spin_time; changes_ == seen && Clock::now() < end;)
        relax();
    // Whoever made the change holds the lock for a moment longer, and sleeping on it would cost far more.
    for (int tries = 0; tries < 1000; ++tries, relax())
        if (lock.try_lock()) return;
    lock.lock();
}

void Pool::serve(std::size_t seat) {
    const bool deputy = seat == 0;
    const auto has_work = [&] { return has_work_for(seat) && !(deputy && waiting_); };
    Lock lock(mutex_);
    while (!stopping_) {
        if (has_work()) {
            take_part(seat, lock);
            // The deputy shares a processor with the host's thread, so it spins only between queued jobs.
            for (int turn = 0;
                 turn < 2 && !has_work() && !stopping_ && (!deputy || (!jobs_.empty() && !waiting_)); ++turn)
                spin(lock);
        } else {
            (deputy ? deputy_wakes_ : workers_wake_).wait(lock);
        }
    }
}

void Pool::wait() {
    if (idle_) return;
    Lock lock(mutex_);
    waiting_ = true;
    for (bool spun = true; !jobs_.empty();) {
        if (has_work_for(0)) {
            take_part(0, lock);
            spun = false;
        } else if (!std::exchange(spun, true)) {
            spin(lock);
        } else {
            waiter_wakes_.wait(lock);
        }
    }
    waiting_ = false;
}

} // namespace lathe::detail
