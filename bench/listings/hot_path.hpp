// Finds the instructions that a kernel spends its time in, and how much work they do.
//
// Two compilers unroll by different factors, and one may run several work-items in a thread, so lengths can
// be compared only for the same work. Each kernel names a unit that its algorithm fixes (work.hpp), and a
// path's length is divided by the units that the path itself holds.
//
// A path is one trip round a loop, or runs from the kernel's start to its end. At each branch it takes:
//   1. the side that does not report a failed check;
//   2. the side that does more work, which passes guards and leaves out early exits;
//   3. the side that accesses memory, if the other does not, which enters a guarded load;
//   4. the side with no call, and then the shorter, which leaves out a division's slow path and the
//      scalar tail beside a vector access.
//
// The hot path is the one that holds the most work, so an unrolled loop wins over its remainder. Work in an
// inner loop belongs to that loop alone. A kernel whose work is in a run-time loop offers only its loops,
// unless none is left. Set-up outside a hot loop is not counted, and a predicated instruction always is.
#pragma once

#include "listings/listing.hpp"

namespace lathe::bench {

struct HotPath {
    std::vector<const Instruction*> instructions;
    int length = 0;
    int work = 0;
    bool is_loop = false;
    bool crosses_loop = false; ///< It holds a single trip of an inner loop, so its length is too small.

    /// Its length for as much work as `other` does.
    [[nodiscard]] double length_for(const HotPath& other) const { return 1.0 * length * other.work / work; }
    [[nodiscard]] std::string text() const;
};

/// For Lathe's code, whose first branch is that of the gate: takes the side of a launch with no sources.
void open_gate(Listing& listing);

/// Throws if no path holds any work.
HotPath hot_path(const Listing& listing, Work work);

struct InFlight {
    int loads = 0;
    int bytes = 0;
};

/// The most global loads that a thread has issued and not yet needed. To need one is to wait for those before
/// it.
InFlight loads_in_flight(const HotPath& path);

} // namespace lathe::bench
