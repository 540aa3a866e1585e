// Finds what a launch could prove about a kernel, and writes the program with which the host tries.
//
//     if_(i + 1 < a.size(), [&] { b[i] = a[i + 1]; });
//
// Here `i` lies in [0, global size - 1], and the guard cuts that to at most `a.size() - 2`. The check of `a`
// follows from the guard, for every launch. The check of `b` becomes a claim, which a launch proves by
// comparing two of its own numbers. Nothing is assumed of data, nor that an earlier check has passed, so a
// proof stays true after a failure, and whatever other work-items write.
#pragma once

#include "proofs/algebra.hpp"

namespace lathe::detail {

/// `function` is the portable kernel, in the form in which it will be stored.
Proofs derive_proofs(llvm::Function& function, proofs::InputOf input_of, int subgroup_size);

} // namespace lathe::detail
