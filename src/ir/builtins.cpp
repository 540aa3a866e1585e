// Declares and recognises the builtins of the portable module.
#include "ir/builtins.hpp"

#include <llvm/ADT/SmallString.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

namespace lathe::detail {
namespace {

enum class Result : std::uint8_t {
    none,
    i1,
    i32,
    i64,
    global,
    shared,
    private_,
    four_i32,
    four_floats,
    eight_floats,
    operand
};

enum class Effect : std::uint8_t {
    pure,
    may_stop,   ///< It may end the work-item, so no access moves above it.
    writes,     ///< It writes memory that no other work-item reads.
    collective, ///< It exchanges values, but no memory, with other work-items.
    orders,     ///< Other work-items' writes become visible.
};

struct Description {
    llvm::StringLiteral name;
    Result result;
    Effect effect;
    bool any_operands = false; ///< It is declared with an ellipsis.
};

constexpr llvm::StringLiteral prefix = "lathe.";

// In the order of `Builtin`.
constexpr Description descriptions[] = {
    {"global_id", Result::i64, Effect::pure},
    {"local_id", Result::i64, Effect::pure},
    {"group_id", Result::i64, Effect::pure},
    {"global_size", Result::i64, Effect::pure},
    {"local_size", Result::i64, Effect::pure},
    {"group_count", Result::i64, Effect::pure},
    {"subgroup_size", Result::i64, Effect::pure},
    {"subgroup_id", Result::i64, Effect::pure},
    {"status", Result::global, Effect::pure},
    {"fingerprint", Result::i64, Effect::pure},
    {"shared_array", Result::shared, Effect::pure},
    {"private_array", Result::private_, Effect::writes},
    {"target_has", Result::i1, Effect::pure},
    {"offset", Result::i64, Effect::pure, true},
    {"check_layout", Result::none, Effect::may_stop},
    {"derived", Result::operand, Effect::pure, true},
    {"shuffle_float", Result::operand, Effect::collective},
    {"recast", Result::none, Effect::may_stop},
    {"derivative_start", Result::i32, Effect::may_stop},
    {"derivative_end", Result::none, Effect::may_stop},
    {"seed", Result::operand, Effect::may_stop, true},
    {"tangent", Result::operand, Effect::may_stop},
    {"site_number", Result::i32, Effect::pure},
    {"declare_shared", Result::shared, Effect::writes},
    {"declare_private", Result::private_, Effect::writes},
    {"can_copy_async", Result::i1, Effect::pure, true},
    {"copy_async", Result::none, Effect::writes, true},
    {"commit_copies", Result::none, Effect::writes},
    {"wait_for_copies", Result::none, Effect::writes},
    {"pause", Result::none, Effect::writes},
    {"load_matrices", Result::four_i32, Effect::orders},
    {"mma", Result::four_floats, Effect::collective, true},
    {"dpas", Result::eight_floats, Effect::collective, true},
    {"tile", Result::none, Effect::orders, true},
    {"tile_value", Result::operand, Effect::collective},
    {"tile_result", Result::none, Effect::collective, true},
    {"note", Result::none, Effect::collective},
    {"unchecked_index", Result::none, Effect::may_stop},
    {"hardware_local_id", Result::i32, Effect::pure},
    {"hardware_global_id", Result::i32, Effect::pure},
    {"hardware_group_id", Result::i32, Effect::pure},
    {"hardware_local_size", Result::i32, Effect::pure},
    {"shared_block", Result::shared, Effect::pure},
    {"thread", Result::i32, Effect::pure},
    {"chunk", Result::i32, Effect::pure},
    {"watch", Result::i1, Effect::collective},
    {"check", Result::none, Effect::may_stop},
    {"check_index", Result::none, Effect::may_stop},
    {"barrier", Result::none, Effect::orders},
    {"lane_id", Result::i32, Effect::pure},
    {"subgroup_barrier", Result::none, Effect::orders},
    {"shuffle", Result::i32, Effect::collective},
    {"ballot", Result::i64, Effect::collective},
    {"reduce", Result::i32, Effect::collective},
    {"has_reduce", Result::i1, Effect::pure},
    {"signed_mul_hi", Result::i64, Effect::pure},
    {"unsigned_mul_hi", Result::i64, Effect::pure},
    {"math", Result::operand, Effect::pure},
};
static_assert(std::size(descriptions) == static_cast<std::size_t>(Builtin::math) + 1);

llvm::Type* four_of(llvm::Type* type) { return llvm::StructType::get(type, type, type, type); }

llvm::Type* result_type(llvm::IRBuilderBase& builder, Result result, llvm::ArrayRef<llvm::Value*> operands) {
    switch (result) {
    case Result::none: return builder.getVoidTy();
    case Result::i1: return builder.getInt1Ty();
    case Result::i32: return builder.getInt32Ty();
    case Result::i64: return builder.getInt64Ty();
    case Result::global: return builder.getPtrTy(global_space);
    case Result::shared: return builder.getPtrTy(shared_space);
    case Result::private_: return builder.getPtrTy(private_space);
    case Result::four_i32: return four_of(builder.getInt32Ty());
    case Result::four_floats: return four_of(builder.getFloatTy());
    case Result::eight_floats: return llvm::FixedVectorType::get(builder.getFloatTy(), 8);
    case Result::operand: break;
    }
    return operands.front()->getType();
}

void describe(llvm::Function& function, Effect effect) {
    function.setDoesNotThrow();
    function.setDoesNotFreeMemory();
    if (effect != Effect::may_stop) function.setWillReturn();
    if (effect == Effect::collective || effect == Effect::orders)
        function.setConvergent();
    else
        function.setNoSync();
    if (effect == Effect::may_stop || effect == Effect::collective)
        function.setOnlyAccessesInaccessibleMemory();
    if (effect == Effect::pure) {
        function.setDoesNotAccessMemory();
        function.setSpeculatable();
    }
}

llvm::CallInst* call(llvm::IRBuilderBase& builder, Builtin builtin, const llvm::Twine& suffix,
                     llvm::ArrayRef<llvm::Value*> operands) {
    const Description& description = descriptions[static_cast<std::size_t>(builtin)];
    llvm::Module& module = *builder.GetInsertBlock()->getModule();
    llvm::SmallString<48> name;
    (prefix + description.name + suffix).toVector(name);
    llvm::Function* function = module.getFunction(name);
    if (!function) {
        llvm::SmallVector<llvm::Type*, 4> types;
        if (!description.any_operands)
            for (const llvm::Value* operand : operands) types.push_back(operand->getType());
        auto* type = llvm::FunctionType::get(result_type(builder, description.result, operands), types,
                                             description.any_operands);
        function = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, name, module);
        describe(*function, description.effect);
    }
    return builder.CreateCall(function, operands);
}

} // namespace

llvm::CallInst* call_builtin(llvm::IRBuilderBase& builder, Builtin builtin,
                             llvm::ArrayRef<llvm::Value*> operands) {
    if (descriptions[static_cast<std::size_t>(builtin)].result != Result::operand)
        return call(builder, builtin, "", operands);
    const llvm::Type* type = operands.front()->getType();
    return call(builder, builtin,
                (type->isIntegerTy() ? ".i" : ".f") + llvm::Twine(type->getScalarSizeInBits()), operands);
}

llvm::Value* call_derived(llvm::IRBuilderBase& builder, llvm::Value* value,
                          llvm::ArrayRef<llvm::Value*> terms) {
    const auto is_constant = llvm::IsaPred<llvm::Constant>;
    if (is_constant(value) && llvm::all_of(terms, is_constant)) return value;
    llvm::SmallVector<llvm::Value*, 8> operands{value};
    llvm::append_range(operands, terms);
    return call_builtin(builder, Builtin::derived, operands);
}

llvm::Value* shuffle_words(llvm::IRBuilderBase& b, llvm::Value* value, llvm::Value* lane,
                           llvm::MDNode* any_lane) {
    llvm::IntegerType* integer = b.getIntNTy(value->getType()->getScalarSizeInBits());
    llvm::Value* bits = b.CreateBitCast(value, integer);
    llvm::Value* moved = nullptr;
    for (unsigned low = 0; low < integer->getBitWidth(); low += 32) {
        llvm::Value* word = b.CreateZExtOrTrunc(low == 0 ? bits : b.CreateLShr(bits, low), b.getInt32Ty());
        llvm::CallInst* call = call_builtin(b, Builtin::shuffle, {word, lane});
        if (any_lane) call->setMetadata(any_lane_metadata, any_lane);
        word = b.CreateZExtOrTrunc(call, integer);
        moved = low == 0 ? word : b.CreateOr(moved, b.CreateShl(word, low));
    }
    return b.CreateBitCast(moved, value->getType());
}

llvm::CallInst* call_math(llvm::IRBuilderBase& builder, llvm::StringRef name,
                          llvm::ArrayRef<llvm::Value*> operands) {
    const llvm::Type* type = operands.front()->getType();
    return call(builder, Builtin::math, "." + name + ".f" + llvm::Twine(type->getScalarSizeInBits()),
                operands);
}

llvm::CallInst* call_tile_value(llvm::IRBuilderBase& builder, llvm::Type* type, int which) {
    return call_builtin(
        builder, Builtin::tile_value,
        {llvm::Constant::getNullValue(type), builder.getInt32(static_cast<std::uint32_t>(which))});
}

std::optional<Builtin> builtin_of(const llvm::Value* value) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
    const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
    if (!callee || callee->isIntrinsic()) return std::nullopt;
    llvm::StringRef name = callee->getName();
    if (!name.consume_front(prefix)) return std::nullopt;
    name = name.split('.').first;
    for (const Description& description : descriptions)
        if (description.name == name) return static_cast<Builtin>(&description - descriptions);
    return std::nullopt;
}

llvm::StringRef math_name(const llvm::CallInst& call) {
    return call.getCalledFunction()->getName().rsplit('.').first.rsplit('.').second;
}

std::string opencl_name(llvm::StringRef name, const llvm::FunctionType& type, bool is_signed) {
    std::string mangled = "_Z" + std::to_string(name.size()) + name.str();
    for (const llvm::Type* parameter : type.params()) {
        const unsigned log_bytes = llvm::Log2_32(parameter->getScalarSizeInBits() / 8);
        mangled += (!parameter->isIntegerTy() ? "??fd" : is_signed ? "csil" : "htjm")[log_bytes];
    }
    return type.params().empty() ? mangled + 'v' : mangled;
}

unsigned constant_operand(const llvm::CallInst& call, unsigned operand) {
    return static_cast<unsigned>(llvm::cast<llvm::ConstantInt>(call.getArgOperand(operand))->getZExtValue());
}

llvm::SmallVector<llvm::CallInst*> builtin_calls(llvm::Function& function, Builtin builtin) {
    llvm::SmallVector<llvm::CallInst*> calls;
    const Description& description = descriptions[static_cast<std::size_t>(builtin)];
    const std::string name = (prefix + description.name).str();
    const llvm::Module& module = *function.getParent();
    const auto is_of_a_type = [&](const llvm::Function& declared) {
        return declared.getName().starts_with(name);
    };
    if (description.result == Result::operand ? llvm::none_of(module, is_of_a_type)
                                              : !module.getFunction(name))
        return calls;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (builtin_of(&instruction) == builtin) calls.push_back(llvm::cast<llvm::CallInst>(&instruction));
    return calls;
}

void lower_builtin(llvm::Function& function, Builtin builtin,
                   llvm::function_ref<llvm::Value*(llvm::IRBuilderBase&, llvm::CallInst&)> lower) {
    llvm::IRBuilder<> builder(function.getContext());
    for (llvm::CallInst* call : builtin_calls(function, builtin)) {
        builder.SetInsertPoint(call);
        if (llvm::Value* value = lower(builder, *call)) call->replaceAllUsesWith(value);
        llvm::Function* callee = call->getCalledFunction();
        call->eraseFromParent();
        if (callee->use_empty()) callee->eraseFromParent();
    }
}

llvm::SyncScope::ID sync_scope(llvm::LLVMContext& context, Scope scope) {
    constexpr const char* names[] = {"subgroup", "workgroup", "device", ""};
    return context.getOrInsertSyncScopeID(names[static_cast<std::size_t>(scope)]);
}

llvm::Value* accessed_pointer(llvm::Instruction& instruction) {
    if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction))
        return instruction.getOperand(0);
    return llvm::getLoadStorePointerOperand(&instruction);
}

void adopt_space(llvm::Value* pointer) {
    for (llvm::User* user : pointer->users())
        if (llvm::isa<llvm::GetElementPtrInst>(user) && user->getType() != pointer->getType()) {
            user->mutateType(pointer->getType());
            adopt_space(user);
        }
}

llvm::Constant* constant_from_bits(llvm::Type* type, std::uint64_t bits) {
    const llvm::APInt integer = llvm::APInt(64, bits).trunc(type->getScalarSizeInBits());
    if (type->isIntegerTy()) return llvm::ConstantInt::get(type, integer);
    return llvm::ConstantFP::get(type, llvm::APFloat(type->getFltSemantics(), integer));
}

llvm::Value* zeroed_private_array(llvm::IRBuilderBase& builder, std::uint64_t bytes) {
    const std::uint64_t words = llvm::divideCeil(std::max<std::uint64_t>(bytes, 1), 4);
    auto* array = new llvm::AllocaInst(llvm::ArrayType::get(builder.getInt32Ty(), words), private_space,
                                       nullptr, llvm::Align(16), "array",
                                       builder.GetInsertBlock()->getParent()->getEntryBlock().begin());
    builder.CreateMemSet(array, builder.getInt8(0), 4 * words, array->getAlign());
    return array;
}

llvm::Type* memory_type(llvm::LLVMContext& context, Scalar scalar) {
    switch (scalar) {
    case Scalar::boolean:
    case Scalar::i8:
    case Scalar::u8: return llvm::Type::getInt8Ty(context);
    case Scalar::i16:
    case Scalar::u16:
    case Scalar::bf16: return llvm::Type::getInt16Ty(context);
    case Scalar::i32:
    case Scalar::u32: return llvm::Type::getInt32Ty(context);
    case Scalar::i64:
    case Scalar::u64: return llvm::Type::getInt64Ty(context);
    case Scalar::f16: return llvm::Type::getHalfTy(context);
    case Scalar::f32: return llvm::Type::getFloatTy(context);
    case Scalar::f64: break;
    }
    return llvm::Type::getDoubleTy(context);
}

} // namespace lathe::detail
