// Keeps the compiler and the library's locks safe from `fork` and `exit` on other threads.
#pragma once

#include <atomic>
#include <mutex>

namespace lathe::detail {

/// While a thread has one, it may be inside LLVM or a driver's compiler, holding their locks and using their
/// statics. A fork waits for it, and so does the end of the process. They may nest.
class Compiling {
public:
    Compiling();
    ~Compiling();
    Compiling(const Compiling&) = delete;
    Compiling& operator=(const Compiling&) = delete;
};

/// One of a few mutexes that a fork takes first, so that the child finds it free. Several objects share each,
/// so its holder must take no other lock.
std::mutex& fork_safe_mutex();

/// For what is held too long for a fork to wait. If another thread holds it then, nothing in the child will
/// ever let it go, and there `lock` throws an `Error` that names `subject`.
class LongMutex {
public:
    explicit LongMutex(const char* subject) : subject_{subject} {}
    void lock();
    void unlock();

private:
    const char* subject_;
    std::atomic<int> holder_ = 0; ///< The generation of the process that holds it, from 1.
};

/// Notes that the calling thread is ending the process, and waits for those that are compiling.
void begin_exit();
bool is_exiting();
/// For after a driver's compiler has run: `begin_exit` then comes before the statics that it has made go.
void precede_new_exit_handlers();

/// Holds any other thread back for the short time that an exit should take. It is not for ever, since a
/// destructor may be waiting to join the thread.
void make_way_for_exit();

/// In place of `atexit`, which does nothing in this library.
void call_at_exit(void (*handler)());

/// If the process later exits with status 0, it exits with `EXIT_FAILURE` instead.
void make_exit_status_a_failure();

} // namespace lathe::detail
