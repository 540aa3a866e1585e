// The instructions of matrix units. Each is traced where only a target that has it goes.
#include "trace/tracer.hpp"

#include <fmt/format.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

llvm::SmallVector<Value*> values_of(Tracer& tracer, std::span<const Handle> handles) {
    llvm::SmallVector<Value*> values;
    for (const Handle handle : handles) values.push_back(tracer.value(handle));
    return values;
}

Value* vector_of(llvm::IRBuilderBase& b, llvm::ArrayRef<Value*> values) {
    Value* vector =
        llvm::Constant::getNullValue(llvm::FixedVectorType::get(values.front()->getType(), values.size()));
    for (const auto& [i, value] : llvm::enumerate(values))
        vector = b.CreateInsertElement(vector, value, b.getInt32(i));
    return vector;
}

void take_members(Tracer& tracer, llvm::CallInst* call, Scalar type, std::span<Handle> results) {
    call->setConvergent();
    for (unsigned i = 0; i < results.size(); ++i)
        results[i] = tracer.handle(call->getType()->isVectorTy()
                                       ? tracer.builder.CreateExtractElement(call, tracer.builder.getInt32(i))
                                       : tracer.builder.CreateExtractValue(call, i),
                                   type);
}

/// To nearest, with ties away from zero. The card's own `cvt.rna` is these same steps, except that it only
/// cuts a NaN short, which makes an infinity of one whose payload is all in the low bits.
Value* round_to_tf32(llvm::IRBuilderBase& b, Value* x) {
    Value* raised = b.CreateAdd(b.CreateBitCast(x, b.getInt32Ty()), b.getInt32(0x1000));
    return b.CreateSelect(b.CreateFCmpUNO(x, x), b.getInt32(0x7FFFE000), b.CreateAnd(raised, 0xFFFFE000));
}

unsigned space_of(Tracer& tracer, Place place) {
    return tracer.storage(place).pointer->getType()->getPointerAddressSpace();
}

} // namespace

int trace::matrix_subgroup_size(Where where) {
    Tracer& tracer = Tracer::current();
    const int size = tracer.signature.options.subgroup_size;
    if (tracer.is_function)
        tracer.fail("a Function cannot hold a subgroup's matrix; write a plain C++ function", where);
    if (size != 8 && size != 16 && size != 32)
        tracer.fail(fmt::format("a subgroup's matrix needs a subgroup_size of 8, 16 or 32, not {}", size),
                    where);
    return size;
}

Handle trace::has_matrix_unit(int subgroup_size) {
    return target_has(subgroup_size == 32 ? TargetKind::ampere : TargetKind::dpas);
}

void trace::mma(Scalar type, std::span<const Handle> operands, std::span<Handle, 4> sums) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    llvm::SmallVector<Value*> arguments = values_of(tracer, operands);
    for (Value*& word : arguments) {
        if (type == Scalar::f16) word = b.CreateBitCast(word, llvm::FixedVectorType::get(b.getHalfTy(), 2));
        if (type == Scalar::f32) word = round_to_tf32(b, word);
    }
    arguments.append(values_of(tracer, sums));
    take_members(tracer,
                 b.CreateIntrinsic(type == Scalar::f16    ? Intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32
                                   : type == Scalar::bf16 ? Intrinsic::nvvm_mma_m16n8k16_row_col_bf16
                                                          : Intrinsic::nvvm_mma_m16n8k8_row_col_tf32,
                                   arguments),
                 Scalar::f32, sums);
}

void trace::dpas(Scalar type, std::span<const Handle, 8> left, std::span<const Handle, 8> right,
                 std::span<Handle, 8> sums) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Value* const operands[] = {vector_of(b, values_of(tracer, left)), vector_of(b, values_of(tracer, right)),
                               vector_of(b, values_of(tracer, sums))};
    const std::string name =
        fmt::format("intel_sub_group_{0}_{0}_matrix_mad_k16", type == Scalar::f16 ? "f16" : "bf16");
    llvm::FunctionCallee callee = tracer.module.getOrInsertFunction(
        fmt::format("_Z{}{}{}Dv8_f", name.size(), name,
                    left[0].type == Scalar::u16 ? "Dv8_sDv8_i" : "Dv8_iS_"),
        operands[2]->getType(), operands[0]->getType(), operands[1]->getType(), operands[2]->getType());
    llvm::cast<llvm::Function>(callee.getCallee())->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    llvm::CallInst* call = b.CreateCall(callee, operands);
    call->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    take_members(tracer, call, Scalar::f32, sums);
}

Handle trace::is_shared_at_16(Place place) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    if (space_of(tracer, place) != shared_space) return tracer.handle(b.getFalse(), Scalar::boolean);
    // Not through the builder, which would fold the address of an array into a constant expression.
    Value* address = b.Insert(new llvm::PtrToIntInst(tracer.access(place).first, b.getInt64Ty()));
    return tracer.handle(b.CreateIsNull(b.CreateAnd(address, 15)), Scalar::boolean);
}

void trace::load_matrices(Place row, bool transposed, std::span<Handle, 4> words) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    // The caller has checked the whole tile, so that no lane can fail alone.
    Value* address = space_of(tracer, row) == shared_space ? tracer.storage(row).pointer
                                                           : llvm::PoisonValue::get(b.getPtrTy(shared_space));
    take_members(tracer,
                 b.CreateIntrinsic(transposed ? Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                              : Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                                   address->getType(), address),
                 Scalar::u32, words);
}

} // namespace lathe::detail
