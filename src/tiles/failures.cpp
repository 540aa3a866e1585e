// Keeps a work-item's first failure in variables.
#include "tiles/failures.hpp"

#include "ir/checks.hpp"

#include <llvm/IR/MDBuilder.h>

namespace lathe::detail::tiles {
namespace {

constexpr int no_site = -1;

} // namespace

Failures::Failures(Group& group)
    : b_{group.b}, site_{b_.variable(b_.getInt32Ty())}, index_{b_.variable(b_.getInt64Ty())},
      extent_{b_.variable(b_.getInt64Ty())} {
    b_.CreateStore(b_.number(no_site), site_);
    b_.CreateStore(b_.getInt64(0), index_);
    b_.CreateStore(b_.getInt64(0), extent_);
}

void Failures::note(const llvm::CallInst& check, Value* counts, Value* index, Value* extent) {
    checks_.emplace(constant_operand(check), builtin_of(&check).value_or(Builtin::check));
    b_.when(b_.CreateAnd(counts, b_.CreateICmpEQ(b_.read(site_), b_.number(no_site))), [&] {
        b_.CreateStore(check.getArgOperand(0), site_);
        b_.CreateStore(index, index_);
        b_.CreateStore(extent, extent_);
    });
}

void Failures::divert(llvm::CallInst& check, Value* counts, llvm::BasicBlock* next) {
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    b_.before(&check, [&] {
        llvm::BasicBlock* passed = b_.new_block("passed");
        llvm::BasicBlock* failed = b_.new_block("failed");
        b_.CreateCondBr(passes(b_, check), passed, failed,
                        llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
        b_.SetInsertPoint(failed);
        note(check, counts, bound_of(check).index, bound_of(check).extent);
        b_.CreateBr(next);
        b_.SetInsertPoint(passed);
    });
    check.eraseFromParent();
}

void Failures::report() {
    for (const auto& [site, builtin] : checks_) {
        Value* number = b_.getInt32(site);
        b_.when(b_.CreateICmpEQ(b_.read(site_), number), [&, kind = builtin] {
            if (kind == Builtin::check)
                call_builtin(b_, kind, {number, b_.getFalse()});
            else
                call_builtin(b_, kind, {number, b_.read(index_), b_.read(extent_)});
        });
    }
}

} // namespace lathe::detail::tiles
