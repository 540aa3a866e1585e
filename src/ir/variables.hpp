// Turns a kernel's scalar variables into values.
#pragma once

namespace llvm {
class Function;
}

namespace lathe::detail {

/// Scalars alone. This runs even when the code is in the cache, and starting a pass manager costs more.
void promote_variables(llvm::Function& function);

} // namespace lathe::detail
