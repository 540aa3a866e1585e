// wgmma: the asynchronous matrix product of four warps.
#pragma once

#include "simulators/cuda/shared_memory.hpp"
#include "simulators/cuda/thread.hpp"

namespace lathe::simulator {

inline constexpr std::size_t warpgroup_size = 128;

/// Starts a wgmma once all the threads wait at it.
bool meet_at_wgmma(std::span<Thread> warpgroup, SharedMemory& shared);

/// Ends every closed group but the latest `spared`.
void wait_for_wgmmas(Thread& thread, Word spared, SharedMemory& shared);

/// For each instruction of a thread that has a wgmma in flight. It throws a `Fault` if the instruction uses
/// one of the accumulators, unless it only renames one: this then runs it, and gives true.
bool intercept_accumulators(Thread& thread, const Instruction& in);

} // namespace lathe::simulator
