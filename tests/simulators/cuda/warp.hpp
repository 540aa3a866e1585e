// The instructions at which the lanes of a warp meet.
#pragma once

#include "simulators/cuda/spaces.hpp"

namespace lathe::simulator {

/// Completes a warp instruction once all the lanes that it names, and that have not exited, wait at it.
bool meet_in_warp(std::span<Thread> warp, Spaces& spaces);

/// The operation that an atomic or a `redux` names.
Arithmetic combination_of(const Instruction& in);

} // namespace lathe::simulator
