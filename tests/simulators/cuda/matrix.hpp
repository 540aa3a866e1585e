// The fragments of matrix instructions, as the PTX ISA lays them out over threads, and their products.
#pragma once

#include "simulators/cuda/ptx.hpp"

#include <functional>
#include <span>

namespace lathe::simulator {

/// For each lane, the registers of one operand.
using Fragments = std::array<std::vector<Word>, 32>;

/// A row of A or a column of B. Whatever its type, one instruction takes 32 bytes of it.
using Terms = std::array<std::uint32_t, 8>;

struct Place {
    int row;
    int column;
};

/// Of sum i of a thread of a warp or a warpgroup.
inline Place place_of_sum(int thread, int i) {
    return {thread / 32 * 16 + thread % 32 / 4 + (i & 2) * 4, i / 4 * 8 + thread % 4 * 2 + (i & 1)};
}

/// Of register i of a thread's part of A. The column counts words.
inline Place place_of_a(int thread, int i) {
    return {thread / 32 * 16 + thread % 32 / 4 + (i & 1) * 8, thread % 4 + (i & 2) * 2};
}

/// Adds the product of each row and each column to `sums`, which is row-major, and holds f32 or s32.
void add_products(const Instruction& in, std::span<const Terms> a, std::span<const Terms> b,
                  std::span<std::uint32_t> sums);

/// `cvt.rna.tf32.f32`.
Word round_to_tf32(Word bits);

/// m16n8k32 for 8-bit integers, m16n8k16 for f16 and bf16, m16n8k8 for tf32, and m8n8k4 for f64.
Fragments multiply_fragments(const Instruction& in, const Fragments& a, const Fragments& b,
                             const Fragments& c);

/// `row_of(lane)` is the 16 bytes at that lane's address.
Fragments load_fragments(const Instruction& in, const std::function<const std::byte*(int)>& row_of);

using MatrixRow = std::array<std::uint16_t, 8>;

/// What `stmatrix` writes at each lane's address.
std::vector<MatrixRow> rows_to_store(const Instruction& in, const Fragments& fragments);

} // namespace lathe::simulator
