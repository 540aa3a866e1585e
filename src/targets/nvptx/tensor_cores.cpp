// Lowers the built-ins of tensor cores, and of the asynchronous copies that feed them.
#include "targets/nvptx/lower.hpp"

#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::CallInst;
using llvm::IRBuilderBase;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* convergent(CallInst* call) {
    call->setConvergent();
    return call;
}

/// To nearest, with ties away from zero. The card's own `cvt.rna` is these same steps, except that it only
/// cuts a NaN short, which makes an infinity of one whose payload is all in the low bits.
Value* round_to_tf32(IRBuilderBase& b, Value* x) {
    Value* raised = b.CreateAdd(b.CreateBitCast(x, b.getInt32Ty()), b.getInt32(0x1000));
    Value* rounded = b.CreateAnd(raised, 0xFFFFE000);
    return b.CreateSelect(b.CreateFCmpUNO(x, x), b.getInt32(0x7FFFE000), rounded);
}

Value* lower_mma(IRBuilderBase& b, CallInst& call) {
    constexpr std::size_t sums = 4;
    const auto type = static_cast<Scalar>(constant_operand(call));
    llvm::SmallVector<Value*> operands(llvm::drop_begin(call.args()));
    for (Value*& word : llvm::drop_end(operands, sums)) {
        if (type == Scalar::f16) word = b.CreateBitCast(word, llvm::FixedVectorType::get(b.getHalfTy(), 2));
        if (type == Scalar::f32) word = round_to_tf32(b, word);
    }
    Intrinsic::ID instruction = Intrinsic::nvvm_mma_m16n8k8_row_col_tf32;
    if (type == Scalar::f16) instruction = Intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32;
    if (type == Scalar::bf16) instruction = Intrinsic::nvvm_mma_m16n8k16_row_col_bf16;
    return convergent(b.CreateIntrinsic(instruction, operands));
}

Value* lower_load_matrices(IRBuilderBase& b, CallInst& call) {
    Value* row = call.getArgOperand(0);
    const bool transposed = constant_operand(call, 1) != 0;
    return convergent(b.CreateIntrinsic(transposed ? Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                                   : Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                                        row->getType(), row));
}

Value* lower_copy(IRBuilderBase& b, CallInst& call) {
    const unsigned bytes = constant_operand(call, 2);
    Intrinsic::ID instruction = Intrinsic::nvvm_cp_async_ca_shared_global_4;
    if (bytes == 8) instruction = Intrinsic::nvvm_cp_async_ca_shared_global_8;
    if (bytes == 16) instruction = Intrinsic::nvvm_cp_async_cg_shared_global_16;
    b.CreateIntrinsic(instruction, {call.getArgOperand(0), call.getArgOperand(1)});
    return nullptr;
}

} // namespace

void lower_matrices_and_copies(Entry& entry) {
    llvm::Function& function = *entry.function;
    lower_builtin(function, Builtin::mma, lower_mma);
    lower_builtin(function, Builtin::load_matrices, lower_load_matrices);
    lower_builtin(function, Builtin::copy_async, lower_copy);
    lower_builtin(function, Builtin::commit_copies, [](IRBuilderBase& b, CallInst&) {
        b.CreateIntrinsic(Intrinsic::nvvm_cp_async_commit_group, {});
        return nullptr;
    });
    lower_builtin(function, Builtin::wait_for_copies, [](IRBuilderBase& b, CallInst& call) {
        b.CreateIntrinsic(Intrinsic::nvvm_cp_async_wait_group, {call.getArgOperand(0)});
        return nullptr;
    });
    lower_builtin(function, Builtin::pause, [](IRBuilderBase& b, CallInst& call) {
        b.CreateIntrinsic(Intrinsic::nvvm_nanosleep, {call.getArgOperand(0)});
        return nullptr;
    });
}

} // namespace lathe::detail::nvptx
