// Gives each thread several work-items of a `Range`, so that it has 16 bytes of each stream in flight.
//
// Where every stream is aligned, a thread takes neighbouring work-items, whose accesses then merge into
// vectors. Otherwise it takes work-items a group apart, so that each access is still contiguous across the
// subgroup. The copies are interleaved, which is allowed because nothing orders two work-items. A thread that
// the launch does not fill runs its work-items in a loop.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// Gives the work-items that a thread now runs, along dimension 0. If that is 1, nothing has changed. The
/// function must not yet end the work-items past the launch's size along that dimension; if it gives more, it
/// does so itself.
unsigned coarsen(const Entry& entry);

} // namespace lathe::detail
