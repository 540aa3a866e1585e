// A kernel's integers with the host's operators, so that the algebra of layouts can be traced.
#pragma once

#include "model/layout.hpp"

#include <llvm/IR/IRBuilder.h>

namespace lathe::detail {

/// That of the thread's trace.
llvm::IRBuilderBase& current_builder();

/// An i1. Its operators evaluate both sides.
struct KernelTruth {
    KernelTruth(bool known) : ir{current_builder().getInt1(known)} {}
    KernelTruth(llvm::Value* value) : ir{value} {}

    friend KernelTruth operator&&(KernelTruth a, KernelTruth b) {
        return current_builder().CreateAnd(a.ir, b.ir);
    }
    friend KernelTruth operator||(KernelTruth a, KernelTruth b) {
        return current_builder().CreateOr(a.ir, b.ir);
    }
    friend KernelTruth operator!(KernelTruth a) { return current_builder().CreateNot(a.ir); }

    llvm::Value* ir;
};

/// An i64, which wraps. A divisor must be positive.
struct KernelInteger {
    KernelInteger() = default;
    template <std::integral T>
    KernelInteger(T known) : ir{current_builder().getInt64(static_cast<std::uint64_t>(known))} {}
    template <std::derived_from<llvm::Value> V>
    KernelInteger(V* value) : ir{value} {}

// NOLINTBEGIN(bugprone-macro-parentheses): a type and an operator cannot stand in parentheses.
#define LATHE_OPERATOR(Result, symbol, Create)                                                               \
    friend Result operator symbol(KernelInteger a, KernelInteger b) {                                        \
        return current_builder().Create(a.ir, b.ir);                                                         \
    }
    // NOLINTEND(bugprone-macro-parentheses)
    LATHE_OPERATOR(KernelInteger, +, CreateAdd)
    LATHE_OPERATOR(KernelInteger, -, CreateSub)
    LATHE_OPERATOR(KernelInteger, *, CreateMul)
    LATHE_OPERATOR(KernelInteger, /, CreateSDiv)
    LATHE_OPERATOR(KernelInteger, %, CreateSRem)
    LATHE_OPERATOR(KernelTruth, ==, CreateICmpEQ)
    LATHE_OPERATOR(KernelTruth, <=, CreateICmpSLE)
#undef LATHE_OPERATOR

    llvm::Value* ir = nullptr;
};

inline KernelInteger either_of(KernelTruth first_is_chosen, KernelInteger first, KernelInteger second) {
    return current_builder().CreateSelect(first_is_chosen.ir, first.ir, second.ir);
}

inline bool is_surely_one(KernelInteger value) { return value.ir == current_builder().getInt64(1); }

} // namespace lathe::detail
