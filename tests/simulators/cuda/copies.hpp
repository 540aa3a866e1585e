// cp.async, whose bytes land only when they are waited for.
#pragma once

#include "simulators/cuda/spaces.hpp"

namespace lathe::simulator {

void start_copy(Thread& thread, const Instruction& in, Spaces& spaces);

/// Lands every closed group but the latest `spared`.
void wait_for_copies(Thread& thread, Word spared, Spaces& spaces);

} // namespace lathe::simulator
