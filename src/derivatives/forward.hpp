// Forward mode, within a kernel.
#pragma once

#include <llvm/IR/Function.h>

namespace lathe::detail::derivatives {

/// Expands each region that a `Builtin::derivative_start` opens. Beside every active instruction it puts one
/// for its *tangent*, the derivative along a direction, and it does that once for each direction:
///
///     x = seed(a, region, 1.0)          y = sin(a)
///     y = sin(x)                  ->    slope = cos(a) * 1.0
///     slope = tangent(y, region, 0)
///
/// What comes from outside a region is a constant in it, even a result of its own earlier iteration. Inner
/// regions go first, so the outer ones differentiate their tangents like any other code. It throws a
/// `Refusal`.
void expand_tangents(llvm::Function& function);

} // namespace lathe::detail::derivatives
