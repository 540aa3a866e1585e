// Traces a kernel of the library's once for each device.
#pragma once

#include "runtime/walk.hpp"

#include <lathe/algorithms/run.hpp>

namespace lathe::detail {

/// The device's kernel for `key`. If it has none, `body` is traced, with a parameter for each argument.
/// `walk` may be null, and has settled.
AnyKernel kept_kernel(const Device& device, const Recipe& recipe, const KernelKey& key,
                      std::span<const Argument> arguments, Walk* walk, Body body);

/// Gives `use` the launch that stores each of the source's results in its own output, unless there are no
/// elements. The outputs have the source's shape, and overlap none of its buffers but in place.
void with_elementwise_call(const char* name, const Source& source, std::span<const Leaf> outputs,
                           llvm::function_ref<void(const Call&)> use);

} // namespace lathe::detail
