// Takes out of a primal the bookkeeping that no derivative depends on.
#pragma once

#include <llvm/IR/Function.h>

namespace lathe::detail::derivatives {

/// Removes the writes to these spans that nothing reads back, with the branches and checks that served only
/// them. So a kernel may count, or append to a list, though its adjoint could not do the same again.
void prune_writes(llvm::Function& function, llvm::ArrayRef<const llvm::Value*> spans);

} // namespace lathe::detail::derivatives
