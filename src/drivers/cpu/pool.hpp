// An in-order queue of jobs, each spread over a pool of threads.
#pragma once

#include "targets/cpu/cpu_target.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <span>
#include <thread>

namespace lathe::detail {

struct FreeMemory {
    void operator()(void* memory) const { std::free(memory); }
};
using HostMemory = std::unique_ptr<std::byte, FreeMemory>;

/// Aligned to 64 bytes or more. Null if there is none.
HostMemory allocate_host(std::size_t bytes);

/// Code to run for each group, and how long a group took last time.
struct Work {
    CpuEntry function = nullptr;
    std::atomic<float> nanoseconds_per_group = 1e9f;
};

/// One thread at a time may call it. No more than `width` threads run a job, and one that waits takes the
/// place of a worker. An idle pool sleeps.
class Pool {
public:
    explicit Pool(int width) : seats_(width) {}
    ~Pool();

    /// A job that should take less time than waking a thread is run at once, if nothing is queued.
    void submit(const std::shared_ptr<Work>& work, std::span<const std::byte> arguments, const CpuGrid& grid,
                std::size_t scratch_bytes);
    void wait();

private:
    struct Job {
        std::shared_ptr<Work> work;
        std::vector<std::byte> arguments;
        CpuGrid grid;
        std::uint64_t groups;
    };
    /// A thread's place at the running job. It starts on its own share of the groups, which keeps the same
    /// data in the same cache from one launch to the next, and then helps with the others'.
    struct alignas(64) Seat {
        std::atomic<std::uint64_t> next = 0;
        std::uint64_t end = 0;
        bool taken = false;
        HostMemory scratch;
    };
    using Lock = std::unique_lock<std::mutex>;

    void start_threads();
    void serve(std::size_t seat);
    [[nodiscard]] bool has_work_for(std::size_t seat) const { return open_ && !seats_[seat].taken; }
    void take_part(std::size_t seat, Lock& lock);
    void run_shares(const Job& job, std::size_t seat);
    void open_front_job();
    /// Returns when a job has begun or ended, or after a short time.
    void spin(Lock& lock);

    std::vector<Seat> seats_;
    std::size_t scratch_bytes_ = 0;
    std::vector<std::thread> threads_;

    std::mutex mutex_;
    std::condition_variable workers_wake_;
    std::condition_variable deputy_wakes_; ///< The worker of seat 0, which is the waiter's if there is one.
    std::condition_variable waiter_wakes_;
    std::deque<Job> jobs_;
    std::atomic<bool> idle_ = true;
    std::atomic<std::uint64_t> changes_ = 0;
    bool open_ = false; ///< The front job may have groups left to take.
    int running_ = 0;
    bool waiting_ = false;
    bool stopping_ = false;
};

} // namespace lathe::detail
