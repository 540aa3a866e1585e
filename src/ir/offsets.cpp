// Chooses between the two forms of each offset.
#include "ir/offsets.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Transforms/Utils/Local.h>

namespace lathe::detail {
namespace {

using llvm::Value;

constexpr unsigned checked_flag_operand = 1;
constexpr unsigned condition_operand = 2;

/// Whether the flag is true whichever way a swap or a select has gone, if those of the arguments are.
bool is_always_set(Value* flag) {
    llvm::SmallSetVector<Value*, 8> seen;
    seen.insert(flag);
    for (std::size_t i = 0; i < seen.size(); ++i) {
        if (auto* phi = llvm::dyn_cast<llvm::PHINode>(seen[i]))
            seen.insert_range(phi->incoming_values());
        else if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(seen[i]))
            seen.insert_range(llvm::drop_begin(choice->operand_values()));
        else if (!llvm::isa<llvm::Argument, llvm::UndefValue>(seen[i]) &&
                 seen[i] != llvm::ConstantInt::getTrue(flag->getContext()))
            return false;
    }
    return true;
}

Value* chosen_offset(llvm::CallInst& call) {
    if (is_always_set(call.getArgOperand(dense_flag_operand)))
        return call.getArgOperand(dense_offset_operand);
    llvm::IRBuilder<> builder(&call);
    return strided_offset(builder,
                          llvm::SmallVector<Value*>(llvm::drop_begin(call.args(), first_term_operand)));
}

void check_unless_dense(llvm::CallInst& call) {
    if (is_always_set(call.getArgOperand(checked_flag_operand))) return;
    llvm::IRBuilder<> builder(&call);
    call_builtin(builder, Builtin::check, {call.getArgOperand(0), call.getArgOperand(condition_operand)});
}

} // namespace

Value* strided_offset(llvm::IRBuilderBase& builder, llvm::ArrayRef<Value*> terms) {
    Value* sum = nullptr;
    for (; !terms.empty(); terms = terms.drop_front(2)) {
        Value* product = builder.CreateMul(terms[0], terms[1]);
        sum = sum ? builder.CreateAdd(sum, product) : product;
    }
    return sum ? sum : builder.getInt64(0);
}

Value* as_if_dense(Value* index) {
    if (builtin_of(index) != Builtin::offset) return index;
    return llvm::cast<llvm::CallInst>(index)->getArgOperand(dense_offset_operand);
}

void settle_known_layouts(llvm::Function& function) {
    const auto is_known = [](const llvm::CallInst* call, unsigned flag) {
        return llvm::isa<llvm::Constant>(call->getArgOperand(flag));
    };
    for (llvm::CallInst* call : builtin_calls(function, Builtin::offset)) {
        if (!is_known(call, dense_flag_operand)) continue;
        call->replaceAllUsesWith(chosen_offset(*call));
        call->eraseFromParent();
    }
    for (llvm::CallInst* call : builtin_calls(function, Builtin::check_layout))
        if (is_known(call, checked_flag_operand) && is_always_set(call->getArgOperand(checked_flag_operand)))
            call->eraseFromParent();
}

void settle_layout_checks(llvm::Function& function) {
    for (llvm::CallInst* call : builtin_calls(function, Builtin::check_layout)) {
        if (is_always_set(call->getArgOperand(checked_flag_operand))) continue;
        check_unless_dense(*call);
        call->eraseFromParent();
    }
}

void lower_layouts(llvm::Function& function, const std::function<void(Value*)>& forget) {
    llvm::SmallVector<llvm::WeakTrackingVH> maybe_unused;
    const auto note_operands = [&](llvm::CallInst& call) {
        llvm::copy_if(call.operand_values(), std::back_inserter(maybe_unused),
                      llvm::IsaPred<llvm::Instruction>);
    };
    lower_builtin(function, Builtin::offset, [&](auto&, llvm::CallInst& call) {
        note_operands(call);
        return chosen_offset(call);
    });
    lower_builtin(function, Builtin::check_layout, [&](auto&, llvm::CallInst& call) {
        note_operands(call);
        check_unless_dense(call);
        return nullptr;
    });
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(maybe_unused, nullptr, nullptr, forget);
}

} // namespace lathe::detail
