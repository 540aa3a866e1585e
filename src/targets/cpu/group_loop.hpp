// The functions that the CPU's driver calls, around a kernel's vectorised body.
//
// A thread is given a stretch of groups. It runs one group at a time, as chunks of as many work-items as a
// vector has lanes. Shared memory and private arrays are areas of the thread's scratch memory.
//
//     body(work-item)    ->    for (group = first; group < last; ++group)
//                                  for (chunk = 0; chunk < chunks; ++chunk) body(the chunk's lanes)
#pragma once

#include "targets/cpu/chunks.hpp"
#include "targets/cpu/host.hpp"

namespace lathe::detail {

/// The function that holds the vectorised body.
inline constexpr const char* group_loop_name = "groups";

/// Replaces the entry function with a `CpuEntry` of the same name, and adds the function that
/// gives the size of its scratch memory.
void build_group_loop(Entry& entry, const Chunks& chunks, const Host& host);

} // namespace lathe::detail
