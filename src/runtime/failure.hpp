// One failed launch: what it affected, and who has been told.
#pragma once

#include "runtime/access.hpp"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>

namespace lathe::detail {

/// Unlike a `std::thread::id`, it is never given to a later thread.
using ThreadNumber = std::uint64_t;
ThreadNumber this_thread_number();

/// Where and when some work was queued, and by whom.
struct Origin {
    Point point;
    ThreadNumber thread;
    std::uint64_t sequence; ///< It counts a device's outcomes, from 1.
};

/// A thread that has been told of a failure knows of all that it had affected until then. Work that is
/// skipped later is news again.
class Failure {
public:
    Failure(std::string problem, const Origin& origin) : problem_{std::move(problem)}, affected_{origin} {}

    /// Without a name, the message leaves it out.
    void add_skipped(const Origin& origin, std::string_view name);
    [[nodiscard]] std::string message() const;

    void tell_this_thread(std::uint64_t sequence);
    [[nodiscard]] bool knows(ThreadNumber thread, std::uint64_t sequence) const;
    [[nodiscard]] bool this_thread_knows(std::uint64_t sequence) const;
    [[nodiscard]] bool someone_knows_all() const;
    /// Whether each thread has been told of its own work.
    [[nodiscard]] bool is_closed() const;
    /// Whether a wait for these points must throw it. A thread hears of its own work, and of any other that
    /// no one has heard of.
    [[nodiscard]] bool concerns_wait(llvm::function_ref<bool(const Point&)> is_awaited) const;

    bool is_listed = false; ///< Among those that a wait may still have to throw.

private:
    std::string problem_;
    /// One for each stream and thread, with its first ticket and its last sequence.
    std::vector<Origin> affected_;
    std::vector<std::string> skipped_names_;
    std::size_t skipped_count_ = 0;
    std::map<ThreadNumber, std::uint64_t> told_;
    std::uint64_t last_told_ = 0;
};

} // namespace lathe::detail
