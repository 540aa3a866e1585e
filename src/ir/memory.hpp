// What can be told of an access from the argument that it goes through.
#pragma once

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Argument.h>
#include <llvm/IR/Instructions.h>

namespace lathe::detail {

/// Null if the pointer comes from elsewhere, or if that cannot be seen.
inline const llvm::Argument* argument_behind(const llvm::Value* pointer) {
    return llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(pointer, 0));
}

/// Whether it points into an argument that nothing in the launch writes.
inline bool is_never_written(const llvm::Value* pointer) {
    const llvm::Argument* argument = argument_behind(pointer);
    return argument && argument->onlyReadsMemory() && argument->hasNoAliasAttr();
}

/// Points a load, a store or an atomic at another address.
inline void set_accessed_pointer(llvm::Instruction& access, llvm::Value* pointer) {
    access.setOperand(llvm::isa<llvm::StoreInst>(access) ? 1 : 0, pointer);
}

} // namespace lathe::detail
