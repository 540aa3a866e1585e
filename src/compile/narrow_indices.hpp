// GPUs take several instructions for each operation on 64 bits.
#pragma once

#include "compile/apply_proofs.hpp"
#include "compile/specialise.hpp"

namespace lathe::detail {

/// Computes in 32 bits the values that fit them, loop counters and divisions among them, and the indices that
/// a narrow variant keeps small. The result is what a programmer who indexes with `int` would have written.
void narrow_indices(const Entry& entry, const NarrowValues& proved_narrow);

/// Whether an index that stays within what `pointer` points into, in steps of `scale` bytes, fits an i32.
bool has_small_indices(const Entry& entry, const llvm::Value* pointer, std::uint64_t scale);

} // namespace lathe::detail
