// What a kernel's loops say about how to run it.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// Whether its time goes to loops that do little but chase indices, as in a sparse product. Gathers then
/// cost more than vectors save.
bool chases_indices(llvm::Function& function);

/// Fetches ahead for the loads in which the processor sees no stream: those that jump far in each trip of a
/// loop, as in a grid-stride loop, and masked ones, as of short rows. Call it on the vectorised function.
void prefetch_strides(llvm::Function& function);

/// Asks for the cache line that is `bytes` past `pointer`, to read it.
void prefetch(llvm::IRBuilderBase& b, llvm::Value* pointer, std::uint64_t bytes);

} // namespace lathe::detail
