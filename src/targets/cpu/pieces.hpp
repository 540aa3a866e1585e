// Cuts a long function into short ones.
#pragma once

namespace llvm {
class Function;
}

namespace lathe::detail {

/// Moves most of the function's code into functions of a bounded length, which it calls.
void cut_into_pieces(llvm::Function& function);

} // namespace lathe::detail
