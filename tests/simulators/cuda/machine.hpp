// Runs a grid of PTX threads.
#pragma once

#include "simulators/cuda/memory.hpp"
#include "simulators/cuda/ptx.hpp"

namespace lathe::simulator {

struct Launch {
    const Module* module;
    const Function* kernel;
    std::array<unsigned, 3> grid;
    std::array<unsigned, 3> block;
    unsigned dynamic_shared_bytes;
    std::vector<std::byte> parameters;
};

/// Blocks run in turn, and each thread runs far ahead of the next, so a missing barrier shows. With a
/// seed in LATHE_SIM_INTERLEAVE, blocks overtake each other instead. While LATHE_SIM_BYTES is set, it adds to
/// that the bytes of global memory that threads read and write. Throws a `Fault`.
void run(const Launch& launch, Memory& memory);

} // namespace lathe::simulator
