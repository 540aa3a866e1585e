// On a GPU, the right side of `&&` or `||` costs less than a branch round it, if it only computes.
#pragma once

namespace llvm {
class Function;
}

namespace lathe::detail {

/// Moves each such right side above its branch, which `simplifycfg` then removes.
void flatten_short_circuits(llvm::Function& function);

} // namespace lathe::detail
