// The sanitizer's checks of arithmetic whose result would depend on the device.
#pragma once

#include "trace/tracer.hpp"

namespace lathe::detail {

/// Follows an atomic addition, which found `old` at the place. NVIDIA's, on a `float` in global memory, takes
/// subnormals for zero, and this fails where that would change the sum.
void watch_for_flush(Tracer& tracer, Place place, llvm::Value* old, llvm::Value* added);

} // namespace lathe::detail
