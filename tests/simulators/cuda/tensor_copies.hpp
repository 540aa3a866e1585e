// TMA: cp.async.bulk.tensor, which copies a box of a tensor to or from shared memory.
#pragma once

#include "simulators/cuda/spaces.hpp"

namespace lathe::simulator {

/// One chunk of a box.
struct BoxPiece {
    Word shared;
    Word global;
    Word bytes_inside; ///< Of the tensor. They are its first.
};

using Box = std::vector<BoxPiece>;

/// Poisons the destination, which stays so until `land_tensor_load`.
Box start_tensor_load(Thread& thread, const Instruction& in, Spaces& spaces);
void land_tensor_load(const Box& box, Spaces& spaces);

void start_tensor_store(Thread& thread, const Instruction& in, Spaces& spaces);
void commit_tensor_stores(Thread& thread);

/// After a wait with `.read` the source is free, but global memory is not yet written.
void wait_for_tensor_stores(Thread& thread, const Instruction& in, Spaces& spaces);

/// For the end of a block, when all its stores must have read their source.
void finish_tensor_stores(Thread& thread, Spaces& spaces);

} // namespace lathe::simulator
