// Chooses how PoCL compiles a kernel's barriers.
//
// It prefers a compiler that gets some kernels wrong, and takes its other one for a loop that has a barrier
// and two exits. So each kernel starts with such a loop, which runs once:
//
//     body;      ->      do { barrier(); if (always) break; barrier(); } while (never);
//                        body;
#include "targets/spirv/lower.hpp"

namespace lathe::detail::spirv {

void steer_pocl(Entry& entry) {
    llvm::BasicBlock& first = entry.function->getEntryBlock();
    llvm::BasicBlock* body = first.splitBasicBlock(first.getFirstNonPHIOrDbgOrAlloca());
    auto* head = llvm::BasicBlock::Create(*entry.context, "steer", entry.function, body);
    auto* tail = llvm::BasicBlock::Create(*entry.context, "steer.never", entry.function, body);
    first.getTerminator()->setSuccessor(0, head);
    // A launch's size is never negative, but PoCL does not know that.
    llvm::IRBuilder<> b(head);
    const auto barrier_and_leave = [&](int dimension, llvm::BasicBlock* otherwise) {
        call_builtin(b, Builtin::barrier, b.getInt32(0));
        llvm::Argument* size = entry.argument({Slot::Role::global_size, 0, dimension});
        size->removeAttr(llvm::Attribute::Range);
        b.CreateCondBr(b.CreateIsNotNeg(size), body, otherwise);
        b.SetInsertPoint(otherwise);
    };
    barrier_and_leave(0, tail);
    barrier_and_leave(1, head);
}

} // namespace lathe::detail::spirv
