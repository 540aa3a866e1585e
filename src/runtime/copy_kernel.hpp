// A copy as a launch, which unlike a driver's copy has a gate, and takes strides.
#pragma once

#include <lathe/runtime/call.hpp>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace lathe::detail {

/// The two are on one device, are of one size that is not zero, and do not overlap.
void with_copy_kernel(const Region& to, const Region& from, llvm::function_ref<void(const Call&)> use);

} // namespace lathe::detail
