// Emits the checks of indices, views and conditions, and takes away those that the user has turned off.
#include "trace/tracer.hpp"

#include <llvm/IR/PatternMatch.h>

namespace lathe::detail {
namespace {

using llvm::Value;

/// On the check of a view's condition. It holds the view's `Memory::parameter`.
constexpr const char* view_metadata = "lathe.view";

} // namespace

Value* index_to_check(Value* index, Value* extent) {
    const auto* known_index = llvm::dyn_cast<llvm::ConstantInt>(index);
    const auto* known_extent = llvm::dyn_cast<llvm::ConstantInt>(extent);
    if (known_index && known_extent && known_index->getZExtValue() < known_extent->getZExtValue())
        return nullptr;
    // An index that is clamped to the last element fails only if that does, and such checks are all alike.
    using namespace llvm::PatternMatch;
    Value* last = nullptr;
    const bool is_clamped = match(index, m_SMin(m_SMax(m_Value(), m_NonNegative()), m_Value(last))) &&
                            (match(last, m_Sub(m_Specific(extent), m_One())) ||
                             match(last, m_Add(m_Specific(extent), m_AllOnes())));
    return is_clamped ? last : index;
}

void Tracer::check(Value* ok, std::string problem, Where where) {
    if (ok == builder.getTrue()) return;
    call_builtin(builder, Builtin::check,
                 {builder.getInt32(site(Site::Kind::condition, std::move(problem), where)), ok});
}

void Tracer::check(const Storage::Bound& bound) {
    if (Value* index = index_to_check(bound.index, bound.extent))
        call_builtin(builder, bound.checked ? Builtin::check_index : Builtin::unchecked_index,
                     {builder.getInt32(bound.site), index, bound.extent});
}

void Tracer::check_view(const Memory& memory, Value* ok, std::string problem, Where where) {
    if (!watches(memory) || ok == builder.getTrue()) return;
    check(ok, std::move(problem), where);
    auto& call = llvm::cast<llvm::CallInst>(builder.GetInsertBlock()->back());
    set_guarded_parameter(call, memory.parameter);
    if (!memory.checked) turn_off_check(*this, call);
}

void Tracer::check_layout(const Memory& memory, KernelTruth ok, std::string problem, Where where) {
    if (ok.ir == builder.getTrue() || memory.is_dense == builder.getTrue()) return;
    call_builtin(
        builder, Builtin::check_layout,
        {builder.getInt32(site(Site::Kind::condition, std::move(problem), where)), memory.is_dense, ok.ir});
}

void set_guarded_parameter(llvm::CallInst& check, int parameter) {
    llvm::LLVMContext& context = check.getContext();
    auto* number = llvm::ConstantInt::getSigned(llvm::Type::getInt32Ty(context), parameter);
    check.setMetadata(view_metadata, llvm::MDNode::get(context, llvm::ConstantAsMetadata::get(number)));
}

std::optional<int> guarded_parameter(const llvm::CallInst& check, const Site& site) {
    if (builtin_of(&check) == Builtin::check_index) return site.parameter;
    const llvm::MDNode* node = check.getMetadata(view_metadata);
    if (!node) return {};
    return static_cast<int>(llvm::mdconst::extract<llvm::ConstantInt>(node->getOperand(0))->getSExtValue());
}

void remove_check(llvm::CallInst& check) {
    llvm::Function* callee = check.getCalledFunction();
    check.eraseFromParent();
    if (callee->use_empty()) callee->eraseFromParent();
}

void turn_off_check(const Tracer& tracer, llvm::CallInst& check) {
    if (tracer.sanitized) {
        llvm::IRBuilder<> b(&check);
        // A condition holds if it is an extent of 1, which has the index 0.
        const bool is_index = builtin_of(&check) == Builtin::check_index;
        Value* index = is_index ? check.getArgOperand(1) : b.getInt64(0);
        Value* extent =
            is_index ? check.getArgOperand(2) : b.CreateZExt(check.getArgOperand(1), b.getInt64Ty());
        call_builtin(b, Builtin::unchecked_index, {check.getArgOperand(0), index, extent});
    }
    remove_check(check);
}

} // namespace lathe::detail
