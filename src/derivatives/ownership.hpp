// Proves that no two work-items read one element of a span, so that its gradient needs no atomics.
#pragma once

#include <llvm/IR/Instructions.h>

#include <array>

namespace llvm {
class LoopInfo;
} // namespace llvm

namespace lathe::detail::derivatives {

/// Each load's address is taken apart into *digits*: the index along each axis, and both parts of an index
/// such as `row * width + column`. If some digit is the same global id in every load, work-items that differ
/// along that dimension never meet. So it is with `x(i, k)` for any `k`, but not with `x[i]` beside `x[i +
/// 1]`.
///
/// `strides` are the span's own, and `spreads` says along which dimensions the launch is wider than 1. It
/// gives a constant, or a condition in the entry block such as `global_size(0) <= width`.
llvm::Value* is_read_privately(llvm::ArrayRef<llvm::LoadInst*> loads, llvm::ArrayRef<llvm::Value*> strides,
                               std::uint32_t element_size, std::array<bool, 3> spreads,
                               const llvm::LoopInfo& loops);

} // namespace lathe::detail::derivatives
