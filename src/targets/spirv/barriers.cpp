// Gives each barrier only the fences that it needs. One on global memory costs an Intel GPU a flush.
#include "compile/regions.hpp"
#include "ir/memory.hpp"
#include "targets/spirv/lower.hpp"

#include <llvm/IR/CFG.h>

namespace lathe::detail::spirv {
namespace {

using llvm::BasicBlock;

bool touches_changing_memory(llvm::Instruction& instruction) {
    // `lower_atomics` has made calls of fences and atomic loads.
    if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
        const llvm::StringRef name = call->getCalledOperand()->getName();
        return name.contains("__spirv_MemoryBarrier") || name.contains("__spirv_AtomicLoadPU3AS1");
    }
    const llvm::Value* pointer = accessed_pointer(instruction);
    return pointer && pointer->getType()->getPointerAddressSpace() == global_space &&
           !is_never_written(pointer);
}

} // namespace

llvm::SmallPtrSet<const llvm::CallInst*, 8> barriers_on_global_memory(llvm::Function& function) {
    Blocks after_one;
    Blocks before_one;
    for (BasicBlock& block : function) {
        if (llvm::none_of(block, touches_changing_memory)) continue;
        after_one.insert_range(llvm::successors(&block));
        before_one.insert_range(llvm::predecessors(&block));
    }
    for (std::size_t i = 0; i < after_one.size(); ++i) after_one.insert_range(llvm::successors(after_one[i]));
    for (std::size_t i = 0; i < before_one.size(); ++i)
        before_one.insert_range(llvm::predecessors(before_one[i]));

    llvm::SmallPtrSet<const llvm::CallInst*, 8> found;
    for (llvm::CallInst* barrier : builtin_calls(function, Builtin::barrier)) {
        BasicBlock* block = barrier->getParent();
        const bool follows = after_one.contains(block) ||
                             std::any_of(block->begin(), barrier->getIterator(), touches_changing_memory);
        const bool precedes = before_one.contains(block) ||
                              std::any_of(barrier->getIterator(), block->end(), touches_changing_memory);
        if (follows && precedes) found.insert(barrier);
    }
    return found;
}

} // namespace lathe::detail::spirv
