// Branches and loops.
#include "tiles/builder.hpp"

namespace lathe::detail::tiles {

using llvm::BasicBlock;

Int Builder::clamp(Int value, std::int64_t low, std::int64_t high) {
    Value* raised = CreateBinaryIntrinsic(llvm::Intrinsic::smax, value, value.like(low));
    return {this, CreateBinaryIntrinsic(llvm::Intrinsic::smin, raised, value.like(high))};
}

llvm::AllocaInst* Builder::variable(llvm::Type* type) {
    return new llvm::AllocaInst(type, private_space, "", function_.getEntryBlock().begin());
}

void Builder::when(Value* condition, llvm::function_ref<void()> body) {
    if (condition == getTrue()) return body();
    BasicBlock* inside = new_block("then");
    BasicBlock* after = new_block("after");
    CreateCondBr(condition, inside, after);
    SetInsertPoint(inside);
    body();
    CreateBr(after);
    SetInsertPoint(after);
}

void Builder::loop(Int count, llvm::function_ref<void(Int)> body) {
    if (count.known() == 1) return body(number(0));
    llvm::AllocaInst* counter = variable(getInt32Ty());
    CreateStore(number(0), counter);
    BasicBlock* top = new_block("loop");
    CreateBr(top);
    SetInsertPoint(top);
    Value* now = read(counter);
    body(integer(now));
    Value* next = CreateAdd(now, number(1), "", true, true);
    CreateStore(next, counter);
    BasicBlock* after = new_block("after");
    llvm::MDNode* hint = llvm::MDNode::get(Context, llvm::MDString::get(Context, "llvm.loop.unroll.disable"));
    llvm::MDNode* identity = llvm::MDNode::getDistinct(Context, {nullptr, hint});
    identity->replaceOperandWith(0, identity);
    CreateCondBr(CreateICmpULT(next, count), top, after)->setMetadata(llvm::LLVMContext::MD_loop, identity);
    SetInsertPoint(after);
}

Value* Builder::or_zero(Value* condition, llvm::Type* type, llvm::function_ref<Value*()> load) {
    llvm::AllocaInst* result = variable(type);
    CreateStore(llvm::Constant::getNullValue(type), result);
    when(condition, [&] { CreateStore(load(), result); });
    return read(result);
}

void Builder::before(llvm::Instruction* instruction, llvm::function_ref<void()> emit) {
    BasicBlock* block = instruction->getParent();
    BasicBlock* rest = block->splitBasicBlock(instruction);
    block->getTerminator()->eraseFromParent();
    SetInsertPoint(block);
    SetCurrentDebugLocation(instruction->getDebugLoc());
    emit();
    CreateBr(rest);
}

} // namespace lathe::detail::tiles
