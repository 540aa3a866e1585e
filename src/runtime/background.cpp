// The queue of background jobs, and its thread.
#include "runtime/background.hpp"

#include "support/fork_and_exit.hpp"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace lathe::detail {
namespace {

using Work = const std::function<void()>;

thread_local bool is_worker = false;

class Worker {
public:
    /// It is never destroyed, so static objects may use it at any time.
    static Worker& get() {
        static auto* const worker = new Worker;
        return *worker;
    }

    void add(Work* work) {
        const std::lock_guard guard(mutex_);
        if (stopped_) return;
        // Registered after any driver's own handlers, so that these run before them.
        if (!std::exchange(has_handlers_, true)) {
            call_at_exit([] { get().stop(); });
            pthread_atfork([] { get().before_fork(); }, [] { get().after_fork(false); },
                           [] { get().after_fork(true); });
        }
        has_thread_ = has_thread_ || start_thread();
        if (has_thread_) waiting_.push_back(work);
    }

    void cancel(Work* work) {
        std::unique_lock lock(mutex_);
        std::erase(waiting_, work);
        finished_.wait(lock, [&] { return running_ != work; });
    }

    void stop() {
        std::unique_lock lock(mutex_);
        stopped_ = true;
        waiting_.clear();
        finished_.wait(lock, [&] { return !running_; });
    }

    bool is_idle() {
        const std::lock_guard guard(mutex_);
        return !has_thread_;
    }

private:
    /// The thread takes none of the application's signals.
    bool start_thread() {
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        bool started = true;
        try {
            std::thread([this] { run(); }).detach();
        } catch (const std::system_error&) {
            started = false;
        }
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
        return started;
    }

    void run() {
        is_worker = true;
        std::unique_lock lock(mutex_);
        while (!waiting_.empty() && forks_ == 0 && !is_exiting()) {
            running_ = waiting_.front();
            waiting_.pop_front();
            lock.unlock();
            (*running_)();
            lock.lock();
            running_ = nullptr;
            finished_.notify_all();
        }
        has_thread_ = false;
    }

    /// A driver's compiler may itself fork, on the worker's thread.
    void before_fork() {
        if (is_worker) return;
        std::unique_lock lock(mutex_);
        ++forks_;
        finished_.wait(lock, [&] { return !running_; });
        lock.release();
    }

    void after_fork(bool in_child) {
        if (is_worker) return;
        --forks_;
        // Only a GPU has jobs, and a child cannot use one.
        stopped_ |= in_child;
        if (in_child) waiting_.clear();
        has_thread_ = !in_child && (has_thread_ || (!waiting_.empty() && start_thread()));
        mutex_.unlock();
    }

    std::mutex mutex_;
    std::condition_variable finished_;
    std::deque<Work*> waiting_;
    Work* running_ = nullptr;
    int forks_ = 0;
    bool has_thread_ = false;
    bool has_handlers_ = false;
    bool stopped_ = false;
};

} // namespace

BackgroundJob::BackgroundJob(std::function<void()> work) : work_{std::move(work)} {
    Worker::get().add(&work_);
}

BackgroundJob::~BackgroundJob() { Worker::get().cancel(&work_); }

bool background_is_idle() { return Worker::get().is_idle(); }

} // namespace lathe::detail
