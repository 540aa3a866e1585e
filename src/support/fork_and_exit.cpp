// Counts the threads that are compiling, and holds the library's handlers for fork and exit.
#include "support/fork_and_exit.hpp"

#include <lathe/error.hpp>

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <thread>
#include <utility>

// A detached thread may be tracing while the process exits, and LLVM's static objects must outlast it. So the
// linker sends the library's own requests to destroy a static here, where they are ignored.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker gives these names
extern "C" __attribute__((visibility("hidden"))) void* __dso_handle;
extern "C" int __real___cxa_atexit(void (*handler)(void*), void* argument, void* library);
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace lathe::detail {
namespace {

using Clock = std::chrono::steady_clock;

struct Compilers {
    std::mutex mutex;
    std::condition_variable changed;
    int count = 0;
    int forks = 0;
};

Compilers& compilers() {
    static Compilers instance;
    return instance;
}

struct alignas(64) SharedMutex : std::mutex {};
std::array<SharedMutex, 16> shared_mutexes;
std::atomic<int> generation = 1;

thread_local int depth = 0;
thread_local bool ends_the_process = false;
std::atomic<Clock::rep> exit_deadline = 0;
std::atomic<pid_t> failed_process = 0;

/// A driver's compiler may itself fork, to run another program, and then there is nothing to wait for.
void before_fork() {
    if (depth > 0) return;
    std::unique_lock lock(compilers().mutex);
    ++compilers().forks;
    compilers().changed.wait(lock, [] { return compilers().count == 0; });
    lock.release();
    for (std::mutex& mutex : shared_mutexes) mutex.lock();
}

void after_fork_in_parent() {
    if (depth > 0) return;
    for (std::mutex& mutex : shared_mutexes) mutex.unlock();
    --compilers().forks;
    compilers().mutex.unlock();
    compilers().changed.notify_all();
}

/// The threads that the old one knows of are not in the child.
void after_fork_in_child() {
    ++generation;
    if (depth == 0)
        for (std::mutex& mutex : shared_mutexes) mutex.unlock();
    new (&compilers()) Compilers{.count = depth > 0 ? 1 : 0};
}

/// glibc lets a handler call `exit` again, and goes on with the handlers that are left.
void change_status(int status, void*) {
    if (status == 0 && failed_process == getpid()) std::exit(EXIT_FAILURE); // NOLINT(concurrency-mt-unsafe)
}

/// A driver's compiler makes statics as it goes, which are destroyed before any earlier exit handler runs.
/// Only the destructors of the exiting thread's own objects come sooner.
struct ExitWithThread {
    ~ExitWithThread() { begin_exit(); }
};

/// These handlers are the library's first, so they run after its others have taken their locks or reported.
[[gnu::constructor(101)]] void add_handlers() {
    compilers();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    on_exit(change_status, nullptr);
    if (gettid() == getpid()) thread_local const ExitWithThread of_main_thread;
}

} // namespace

Compiling::Compiling() {
    if (depth++ > 0) return;
    std::unique_lock lock(compilers().mutex);
    compilers().changed.wait(lock, [] { return compilers().forks == 0; });
    if (is_exiting()) {
        lock.unlock();
        make_way_for_exit();
        lock.lock();
    }
    ++compilers().count;
}

Compiling::~Compiling() {
    if (--depth > 0) return;
    const std::lock_guard guard(compilers().mutex);
    if (--compilers().count == 0) compilers().changed.notify_all();
}

std::mutex& fork_safe_mutex() {
    static std::atomic<std::size_t> given = 0;
    return shared_mutexes[given++ % shared_mutexes.size()];
}

void LongMutex::lock() {
    const int own = generation;
    for (int holder = 0; !holder_.compare_exchange_strong(holder, own); holder = 0) {
        if (holder != own)
            throw Error(std::string(subject_) + " cannot be used in this child of a fork, since another "
                                                "thread was using it when the process forked");
        holder_.wait(holder);
    }
}

void LongMutex::unlock() {
    holder_ = 0;
    holder_.notify_one();
}

void begin_exit() {
    constexpr std::chrono::seconds longest_exit{2};
    if (std::exchange(ends_the_process, true)) return;
    std::unique_lock lock(compilers().mutex);
    exit_deadline = (Clock::now() + longest_exit).time_since_epoch().count();
    compilers().changed.wait(lock, [] { return compilers().count == (depth > 0 ? 1 : 0); });
    exit_deadline = (Clock::now() + longest_exit).time_since_epoch().count();
}

bool is_exiting() { return exit_deadline != 0; }

void make_way_for_exit() {
    const auto deadline = [] { return Clock::time_point(Clock::duration(exit_deadline)); };
    while (!ends_the_process && Clock::now() < deadline()) std::this_thread::sleep_until(deadline());
}

void call_at_exit(void (*handler)()) {
    const auto call = [](void* function) { reinterpret_cast<void (*)()>(function)(); };
    // Without the library's handle, ThreadSanitizer would drop the argument.
    __real___cxa_atexit(call, reinterpret_cast<void*>(handler), static_cast<void*>(&__dso_handle));
}

void precede_new_exit_handlers() {
    // Only its first runs make any.
    constexpr int most_times = 8;
    static std::atomic<int> times = 0;
    if (times < most_times && times++ < most_times) call_at_exit(begin_exit);
}

void make_exit_status_a_failure() { failed_process = getpid(); }

} // namespace lathe::detail
