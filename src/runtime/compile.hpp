// Compiling with no device and no launch.
#pragma once

#include "model/variant.hpp"

#include <lathe/runtime/call.hpp>

namespace lathe::detail {

/// It knows the `Constant` values alone. Throws a `CompileError` if those are wrong, or not enough.
Variant variant_for_any_launch(const AnyKernel& kernel, std::span<const Argument> constants);

/// Throws a `CompileError` that says the kernel cannot be `done` if it has any.
void require_no_tiles(const TracedKernel& kernel, const char* done);

} // namespace lathe::detail
