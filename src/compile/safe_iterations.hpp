// Counts the iterations of a loop in which a comparison is sure to keep its value.
#pragma once

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/IRBuilder.h>

namespace lathe::detail {

/// `start + iteration * step`, compared with a limit that the loop does not change.
struct LinearTest {
    llvm::CmpInst::Predicate predicate;
    const llvm::SCEV* start;
    const llvm::SCEV* step;
    const llvm::SCEV* limit;
};

/// The tests that together make `condition` equal `value`, or nothing if it is not made of such tests.
std::optional<llvm::SmallVector<LinearTest, 2>>
as_linear_tests(llvm::Value* condition, bool value, const llvm::Loop& loop, llvm::ScalarEvolution& evolution);

/// For how many iterations, from the first, the test passes: never too many, and an i32 that is unsigned.
/// `expand` gives the value of an expression where the builder is.
llvm::Value* safe_iterations(llvm::IRBuilderBase& builder, const LinearTest& test,
                             llvm::function_ref<llvm::Value*(const llvm::SCEV*)> expand);

} // namespace lathe::detail
