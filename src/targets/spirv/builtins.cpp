// Lowers builtins and intrinsics to calls of OpenCL's functions, by their mangled names.
#include "compile/expansions.hpp"
#include "targets/spirv/lower.hpp"
#include "targets/spirv/memory_model.hpp"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail::spirv {
namespace {

using llvm::Value;
using Operands = llvm::SmallVector<Value*, 3>;
namespace Intrinsic = llvm::Intrinsic;

Value* call(llvm::IRBuilderBase& b, llvm::StringRef name, llvm::Type* result, llvm::ArrayRef<Value*> operands,
            bool is_signed = false) {
    llvm::SmallVector<llvm::Type*, 3> types;
    for (const Value* operand : operands) types.push_back(operand->getType());
    auto* type = llvm::FunctionType::get(result, types, false);
    llvm::FunctionCallee callee =
        b.GetInsertBlock()->getModule()->getOrInsertFunction(opencl_name(name, *type, is_signed), type);
    llvm::cast<llvm::Function>(callee.getCallee())->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    llvm::CallInst* made = b.CreateCall(callee, operands);
    made->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    if (name.contains_insensitive("barrier") || name.contains("sub_group")) made->setConvergent();
    return result->isVoidTy() ? nullptr : made;
}

Value* read_position(llvm::IRBuilderBase& b, const char* name, unsigned dimension) {
    return b.CreateTrunc(call(b, name, b.getInt64Ty(), b.getInt32(dimension)), b.getInt32Ty());
}

void lower_positions(Entry& entry, bool flat) {
    for (const auto& [which, name] : {std::pair{Builtin::hardware_group_id, "get_group_id"},
                                      {Builtin::hardware_global_id, "get_global_id"},
                                      {Builtin::hardware_local_size, "get_local_size"}}) {
        const char* function = name;
        lower_builtin(*entry.function, which, [&](llvm::IRBuilderBase& b, llvm::CallInst& use) {
            return read_position(b, function, constant_operand(use));
        });
    }
    lower_builtin(*entry.function, Builtin::hardware_local_id,
                  [&](llvm::IRBuilderBase& b, llvm::CallInst& use) {
        const unsigned dimension = constant_operand(use);
        Value* id = read_position(b, "get_local_id", flat ? 0 : dimension);
        if (!flat) return id;
        for (unsigned d = 0; d < dimension; ++d)
            id = b.CreateUDiv(id, b.getInt32(entry.variant.group_size[d]));
        return b.CreateURem(id, b.getInt32(entry.variant.group_size[dimension]));
    });
}

/// An id that is cut to 32 bits and widened again is the id itself.
void keep_ids_wide(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!llvm::isa<llvm::ZExtInst, llvm::SExtInst>(instruction) ||
            !instruction.getType()->isIntegerTy(64))
            continue;
        const auto* low = llvm::dyn_cast<llvm::TruncInst>(instruction.getOperand(0));
        auto* id = low && low->getType()->isIntegerTy(32) ? llvm::dyn_cast<llvm::CallInst>(low->getOperand(0))
                                                          : nullptr;
        if (id && id->getCalledFunction()->getName().ends_with("_idj")) instruction.replaceAllUsesWith(id);
    }
}

void lower_collectives(llvm::Function& function) {
    constexpr unsigned shared_memory = 1;
    constexpr unsigned shared_and_global_memory = 3;
    const auto lane = [](llvm::IRBuilderBase& b) {
        return call(b, "get_sub_group_local_id", b.getInt32Ty(), {});
    };
    const auto on_global_memory = barriers_on_global_memory(function);
    lower_builtin(function, Builtin::barrier, [&](llvm::IRBuilderBase& b, llvm::CallInst& use) {
        return call(b, "barrier", b.getVoidTy(),
                    b.getInt32(on_global_memory.contains(&use) ? shared_and_global_memory : shared_memory));
    });
    // The back end does not know OpenCL's `sub_group_barrier`.
    lower_builtin(function, Builtin::subgroup_barrier, [](llvm::IRBuilderBase& b, auto&) {
        Value* scope = b.getInt32(scope_number(Scope::subgroup));
        return call(b, "__spirv_ControlBarrier", b.getVoidTy(),
                    {scope, scope, b.getInt32(acquire_release | all_memory)}, true);
    });
    lower_builtin(function, Builtin::lane_id, [&](llvm::IRBuilderBase& b, auto&) { return lane(b); });
    lower_builtin(function, Builtin::shuffle, [](llvm::IRBuilderBase& b, llvm::CallInst& use) {
        return call(b, "intel_sub_group_shuffle", b.getInt32Ty(), Operands(use.args()));
    });
    lower_builtin(function, Builtin::reduce, [](llvm::IRBuilderBase& b, llvm::CallInst& use) {
        // In the order of `Reduction`.
        constexpr std::pair<const char*, bool> reductions[] = {{"sub_group_reduce_add", false},
                                                               {"sub_group_reduce_min", true},
                                                               {"sub_group_reduce_max", true},
                                                               {"sub_group_reduce_min", false},
                                                               {"sub_group_reduce_max", false}};
        const auto [name, is_signed] = reductions[constant_operand(use, 1)];
        return call(b, name, b.getInt32Ty(), use.getArgOperand(0), is_signed);
    });
    // SPIR-V 1.2 has no ballot.
    lower_builtin(function, Builtin::ballot, [&](llvm::IRBuilderBase& b, llvm::CallInst& use) {
        Value* bit = b.CreateShl(b.CreateZExt(use.getArgOperand(0), b.getInt32Ty()), lane(b));
        return b.CreateZExt(call(b, "sub_group_reduce_add", b.getInt32Ty(), bit), b.getInt64Ty());
    });
}

Value* reverse_bits(llvm::IRBuilderBase& b, Value* x) {
    const unsigned bits = x->getType()->getIntegerBitWidth();
    for (unsigned run = 1; run < bits; run *= 2) {
        Value* low = b.getInt(llvm::APInt::getSplat(bits, llvm::APInt::getLowBitsSet(2 * run, run)));
        Value* raised = b.CreateShl(b.CreateAnd(x, low), run);
        x = b.CreateOr(raised, b.CreateAnd(b.CreateLShr(x, run), low));
    }
    return x;
}

/// Null for an intrinsic that the back end translates well.
Value* lower_intrinsic(llvm::IntrinsicInst& use) {
    llvm::IRBuilder<> b(&use);
    const auto same_operands = [&](const char* name) {
        return call(b, name, use.getType(), Operands(use.args()));
    };
    switch (use.getIntrinsicID()) {
    case Intrinsic::fmuladd: return same_operands("fma");
    case Intrinsic::minnum:
    case Intrinsic::minimumnum: return same_operands("fmin");
    case Intrinsic::maxnum:
    case Intrinsic::maximumnum:
        return same_operands("fmax");
        // Some consumers take the absolute value of the lowest integer to be undefined.
    case Intrinsic::abs: {
        Value* x = use.getArgOperand(0);
        Value* sign = b.CreateAShr(x, x->getType()->getIntegerBitWidth() - 1);
        return b.CreateSub(b.CreateXor(x, sign), sign);
    }
    // The back end takes these two for `fmin` and `fmax`, which pass over a NaN.
    case Intrinsic::minimum:
    case Intrinsic::maximum: {
        Value* x = use.getArgOperand(0);
        Value* y = use.getArgOperand(1);
        Value* number = same_operands(use.getIntrinsicID() == Intrinsic::minimum ? "fmin" : "fmax");
        return b.CreateSelect(b.CreateFCmpUNO(x, y), llvm::ConstantFP::getQNaN(use.getType()), number);
    }
    case Intrinsic::roundeven: return same_operands("rint");
    case Intrinsic::bitreverse: return reverse_bits(b, use.getArgOperand(0));
    case Intrinsic::fshl:
        return call(b, "rotate", use.getType(), {use.getArgOperand(0), use.getArgOperand(2)});
    case Intrinsic::fshr:
        return call(b, "rotate", use.getType(), {use.getArgOperand(0), b.CreateNeg(use.getArgOperand(2))});
    default: return nullptr;
    }
}

} // namespace

void lower_builtins(Entry& entry, bool flat) {
    llvm::Function& function = *entry.function;
    lower_positions(entry, flat);
    if (entry.target.indices == Indices::wide) keep_ids_wide(function);
    lower_collectives(function);
    for (const Builtin which : {Builtin::signed_mul_hi, Builtin::unsigned_mul_hi})
        lower_builtin(function, which, [&](llvm::IRBuilderBase& b, llvm::CallInst& use) {
            return call(b, "mul_hi", use.getType(), Operands(use.args()), which == Builtin::signed_mul_hi);
        });
    lower_builtin(function, Builtin::math, [](llvm::IRBuilderBase& b, llvm::CallInst& use) {
        const llvm::StringRef name = math_name(use);
        const bool native = use.hasApproxFunc() && use.getType()->isFloatTy() &&
                            llvm::is_contained({"sin", "cos", "exp", "exp2", "log", "log2", "rsqrt"}, name);
        return call(b, (native ? "native_" : "") + name.str(), use.getType(), Operands(use.args()));
    });
    expand_saturating_casts(function);
    // Intel's CPU runtime would turn plain stores back into a fill, and then apply that to one lane alone.
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&instruction))
            fill->setVolatile(llvm::ConstantInt::getTrue(*entry.context));
    expand_fills(function, 4);

    llvm::SmallVector<llvm::IntrinsicInst*> intrinsics;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (auto* use = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) intrinsics.push_back(use);
    for (llvm::IntrinsicInst* use : intrinsics) {
        if (use->isAssumeLikeIntrinsic()) {
            use->eraseFromParent();
        } else if (Value* result = lower_intrinsic(*use)) {
            use->replaceAllUsesWith(result);
            use->eraseFromParent();
        }
    }
}

} // namespace lathe::detail::spirv
