// Keeps a failed work-item in step with its group.
//
// Barriers, shuffles and matrix instructions need every work-item, and some barriers count arrivals, so one
// that has failed cannot simply leave. It goes on through the kernel's skeleton, and skips all that lies
// between:
//
//     for (k : range(n)) {                for (k : range(n)) {
//         check(j < size);                    if (alive) {
//         a[j] += 1;               ->             if (j < size) a[j] += 1; else { record; alive = false; }
//         barrier();                          }
//     }                                       barrier();
//                                         }
//
// So it touches no memory, takes no way of its own, and adds no edge that goes round a loop. A kernel without
// collectives has an empty skeleton, and there a failure goes straight to the end.
#pragma once

#include "compile/predicate_checks.hpp"

namespace lathe::detail {

/// Leads the escapes to the next part of the skeleton. If that would need data, which a failed work-item
/// lacks, or could keep it in a loop that its failure should end, it changes nothing and gives false.
bool keep_in_step(const Entry& entry, llvm::ArrayRef<Escape> escapes);

} // namespace lathe::detail
