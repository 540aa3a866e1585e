// Work that the application has captured from a stream into a graph of its own.
#pragma once

#include "runtime/outcomes.hpp"
#include "runtime/stream_state.hpp"

#include <set>

namespace lathe::detail {

/// The application may launch its graph at any time, and Lathe does not see that. So this keeps all that the
/// captured work uses for as long as the graph lives, and each wait looks at its slots.
struct Capture {
    static constexpr std::size_t most_watched = 16;

    Capture(Ledger& ledger, std::uint64_t number, void* of)
        : id{number}, native_stream{of}, chain{ledger, most_watched} {}

    const std::uint64_t id;
    void* const native_stream;
    std::weak_ptr<void> graph; ///< It expires when the application's graph, and all made from it, are gone.
    const ThreadNumber thread = this_thread_number(); ///< Its failures are this thread's.
    bool is_in_review = false;

    Chain chain;
    std::size_t steps = 0;
    std::vector<Ledger::Slot> watched; ///< Of the launches before the capture that its steps depend on.
    std::vector<std::shared_ptr<const TracedKernel>> kernels;
    StatusBlock status;
    std::set<Access> accesses;
    HeldObjects held;
    std::vector<std::pair<Block, MemoryKind>> blocks; ///< Dropped since, but the graph still uses them.
};

} // namespace lathe::detail
