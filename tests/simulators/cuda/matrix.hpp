// The fragments of mma.sync and ldmatrix, as the PTX ISA lays them out over a warp.
#pragma once

#include "simulators/cuda/ptx.hpp"

#include <functional>

namespace lathe::simulator {

/// For each lane, the registers of one operand.
using Fragments = std::array<std::vector<Word>, 32>;

/// `cvt.rna.tf32.f32`.
Word round_to_tf32(Word bits);

/// m16n8k16 for f16 and bf16, and m16n8k8 for tf32, with sums in f32.
Fragments multiply_fragments(const Instruction& in, const Fragments& a, const Fragments& b,
                             const Fragments& c);

/// `row_of(lane)` is the 16 bytes at that lane's address.
Fragments load_fragments(const Instruction& in, const std::function<const std::byte*(int)>& row_of);

} // namespace lathe::simulator
