// Edits the portable module by what a variant has proved.
#pragma once

#include "model/traced_kernel.hpp"
#include "model/variant.hpp"

#include <llvm/ADT/DenseSet.h>

namespace llvm {
class Function;
class Value;
} // namespace llvm

namespace lathe::detail {

/// Integers of 64 bits that fit 32. For an unsigned division or shift, so do its operands, and neither is
/// negative.
using NarrowValues = llvm::DenseSet<const llvm::Value*>;

/// Removes the checks that cannot fail, settles the tracer's own tests, and marks the arithmetic that cannot
/// wrap. `traced` must be just as it was read.
NarrowValues apply_proofs(llvm::Function& traced, const TracedKernel& kernel, const Variant& variant);

} // namespace lathe::detail
