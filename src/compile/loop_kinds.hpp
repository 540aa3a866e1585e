// Tells loops that count from loops that search.
#pragma once

#include "model/traced_kernel.hpp"

namespace llvm {
class Function;
}

namespace lathe::detail {

Loops kind_of_loops(llvm::Function& function);

} // namespace lathe::detail
