// Puts off a tile kernel's failed checks until its end.
//
// A work-item that left early would strand the others at a matrix instruction, or leave a copy to land in
// another group's memory. So a failure is only noted where it happens:
//
//     check(i < n)                     if (i >= n) { note(i, n); goto end }      the group's own code: all
//     agree for each element:                for each element:
//         check(j < m)         ->          if (j >= m) { note(j, m); continue }
//     store                            store
//                                      end: check what was noted
#pragma once

#include "tiles/group.hpp"

namespace lathe::detail::tiles {

class Failures {
public:
    /// At the start of the kernel.
    explicit Failures(Group& group);

    /// Notes the failure of a check with these operands, if it `counts` and is the first.
    void note(const llvm::CallInst& check, Value* counts, Value* index, Value* extent);

    /// Makes a check note its failure and jump to `next`.
    void divert(llvm::CallInst& check, Value* counts, llvm::BasicBlock* next);

    /// At the end of the kernel.
    void report();

private:
    Builder& b_;
    llvm::AllocaInst* site_;
    llvm::AllocaInst* index_;
    llvm::AllocaInst* extent_;
    std::map<std::uint32_t, Builtin> checks_; ///< By their sites.
};

} // namespace lathe::detail::tiles
