// An IRBuilder with operators on integers, and with branches and loops as functions.
#pragma once

#include "ir/builtins.hpp"

#include <llvm/Analysis/InstSimplifyFolder.h>

namespace lathe::detail::tiles {

using llvm::Value;
using Values = llvm::SmallVector<Value*>;

/// The widest access of one work-item.
inline constexpr int run_bytes = 16;

/// An integer of the kernel. Division, remainder and order are unsigned.
struct Int {
    llvm::IRBuilderBase* builder;
    Value* ir;

    operator Value*() const { return ir; }
    [[nodiscard]] Int like(std::int64_t number) const {
        return {builder, llvm::ConstantInt::getSigned(ir->getType(), number)};
    }
    /// Its value, if that is a constant.
    [[nodiscard]] std::optional<int> known() const {
        const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(ir);
        return constant ? std::optional{static_cast<int>(constant->getSExtValue())} : std::nullopt;
    }
    [[nodiscard]] Int wide() const { return {builder, builder->CreateZExt(ir, builder->getInt64Ty())}; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATHE_OPERATOR(symbol, Create)                                                                       \
    friend Int operator symbol(Int a, Int b) { return {a.builder, a.builder->Create(a.ir, b.ir)}; }          \
    friend Int operator symbol(Int a, std::int64_t b) { return a symbol a.like(b); }
    LATHE_OPERATOR(+, CreateAdd)
    LATHE_OPERATOR(-, CreateSub)
    LATHE_OPERATOR(*, CreateMul)
    LATHE_OPERATOR(/, CreateUDiv)
    LATHE_OPERATOR(%, CreateURem)
    LATHE_OPERATOR(&, CreateAnd)
    LATHE_OPERATOR(|, CreateOr)
    LATHE_OPERATOR(^, CreateXor)
    LATHE_OPERATOR(<<, CreateShl)
    LATHE_OPERATOR(>>, CreateLShr)
    LATHE_OPERATOR(<, CreateICmpULT)
#undef LATHE_OPERATOR
    // NOLINTEND(bugprone-macro-parentheses)
};

/// It builds at the end of an unfinished block.
class Builder : public llvm::IRBuilder<llvm::InstSimplifyFolder> {
public:
    explicit Builder(llvm::Function& function)
        : IRBuilder{function.getContext(), llvm::InstSimplifyFolder{function.getDataLayout()}},
          function_{function} {}

    Int number(int value) { return {this, llvm::ConstantInt::getSigned(getInt32Ty(), value)}; }
    Int integer(Value* value) { return {this, value}; }
    /// Both are signed.
    Int clamp(Int value, std::int64_t low, std::int64_t high);

    llvm::AllocaInst* variable(llvm::Type* type);
    Value* read(llvm::AllocaInst* variable) { return CreateLoad(variable->getAllocatedType(), variable); }
    llvm::BasicBlock* new_block(const char* name) {
        return llvm::BasicBlock::Create(Context, name, &function_);
    }

    void when(Value* condition, llvm::function_ref<void()> body);
    /// Calls `body` with each number below `count`, which is at least 1, in a loop that stays one.
    void loop(Int count, llvm::function_ref<void(Int)> body);
    void loop(int count, llvm::function_ref<void(Int)> body) { loop(number(count), body); }
    /// What `load` gives if the condition holds, and otherwise zero.
    Value* or_zero(Value* condition, llvm::Type* type, llvm::function_ref<Value*()> load);

    /// Runs `emit` in the place of an instruction, which it leaves at the start of a block.
    void before(llvm::Instruction* instruction, llvm::function_ref<void()> emit);

private:
    llvm::Function& function_;
};

} // namespace lathe::detail::tiles
