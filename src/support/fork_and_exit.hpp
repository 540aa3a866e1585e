// Keeps the compiler safe from `fork` and `exit` on other threads.
#pragma once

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
