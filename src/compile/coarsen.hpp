// Gives each thread several work-items of a `Range`, so that it has 16 bytes of each stream in flight.
//
// Where every stream is aligned, a thread takes neighbouring work-items, whose accesses then merge into
// vectors. Otherwise it takes them from neighbouring rows, or if there are few rows then a group apart, so
// that each access is still contiguous across the subgroup. The copies are interleaved, which is allowed
// because nothing orders two work-items. A thread that the launch does not fill runs its work-items in a
// loop.
//
//     i = id;                       i = 4 * id;
//     if (i < n)             ->     if (i + 3 < n) { a = x[i]; ... d = x[i + 3]; y[i] = 2 * a; ... }
//         y[i] = 2 * x[i];          else for (; i < n; ++i) y[i] = 2 * x[i];
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// The work-items that one thread runs.
struct Coarsening {
    std::uint8_t items = 1;
    std::uint8_t dimension = 0;
};

/// Also ends the work-items that lie past the launch's size, which the function must not do yet.
Coarsening coarsen(const Entry& entry);

} // namespace lathe::detail
