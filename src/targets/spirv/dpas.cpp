// Lowers the built-in of Intel's matrix units, which its compiler takes as a call of an OpenCL function.
#include "targets/spirv/lower.hpp"

#include <fmt/format.h>

namespace lathe::detail::spirv {
namespace {

using llvm::Value;

constexpr unsigned rows_per_call = 8;

/// In subgroups of 16 a lane holds one element of each row of the left operand, and in those of 8 a pair.
std::string mangled_name(Scalar type, bool left_in_pairs) {
    const std::string name =
        fmt::format("intel_sub_group_{0}_{0}_matrix_mad_k16", type == Scalar::f16 ? "f16" : "bf16");
    return fmt::format("_Z{}{}{}Dv8_f", name.size(), name, left_in_pairs ? "Dv8_iS_" : "Dv8_sDv8_i");
}

/// The left operand, the right one or the sums, for `part` 0, 1 or 2.
Value* vector_of(llvm::IRBuilderBase& b, const llvm::CallInst& call, unsigned part) {
    const unsigned first = 1 + part * rows_per_call;
    Value* vector = llvm::Constant::getNullValue(
        llvm::FixedVectorType::get(call.getArgOperand(first)->getType(), rows_per_call));
    for (unsigned row = 0; row < rows_per_call; ++row)
        vector = b.CreateInsertElement(vector, call.getArgOperand(first + row), b.getInt32(row));
    return vector;
}

} // namespace

bool lower_dpas(Entry& entry) {
    bool found = false;
    lower_builtin(*entry.function, Builtin::dpas, [&](llvm::IRBuilderBase& b, llvm::CallInst& builtin) {
        found = true;
        Value* left = vector_of(b, builtin, 0);
        Value* right = vector_of(b, builtin, 1);
        Value* sums = vector_of(b, builtin, 2);
        const auto type = static_cast<Scalar>(constant_operand(builtin));
        llvm::FunctionCallee callee = entry.module->getOrInsertFunction(
            mangled_name(type, left->getType() == right->getType()), sums->getType(), left->getType(),
            right->getType(), sums->getType());
        llvm::cast<llvm::Function>(callee.getCallee())->setCallingConv(llvm::CallingConv::SPIR_FUNC);
        llvm::CallInst* call = b.CreateCall(callee, {left, right, sums});
        call->setCallingConv(llvm::CallingConv::SPIR_FUNC);
        call->setConvergent();
        return call;
    });
    return found;
}

bool is_dpas_function(std::string_view name) {
    return llvm::any_of(std::array{Scalar::f16, Scalar::bf16}, [&](Scalar type) {
        return name == mangled_name(type, true) || name == mangled_name(type, false);
    });
}

} // namespace lathe::detail::spirv
