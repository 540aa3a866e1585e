// Copies the expressions that size arrays into a function that the host can evaluate.
#include "trace/tracer.hpp"

#include "ir/bitcode.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail {
namespace {

using llvm::Value;
using Input = LaunchInput;

/// The instructions and inputs that some extents depend on, each after its operands.
class Slice {
public:
    explicit Slice(Tracer& tracer) : tracer_{tracer} {}

    /// False if the value depends on something that the host cannot know.
    bool add(Value* value) {
        if (llvm::isa<llvm::ConstantData>(value) || !seen_.insert(value).second) return true;
        if (const std::optional<Input> input = launch_input(tracer_, value)) {
            inputs.push_back(*input);
            input_values.push_back(value);
            return true;
        }
        auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
        if (!llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CmpInst, llvm::SelectInst,
                       llvm::CastInst>(value) &&
            !call)
            return false;
        auto* instruction = llvm::cast<llvm::Instruction>(value);
        // The host and the device must round alike, or the kernel would check against the wrong extent.
        if (llvm::isa<llvm::FPMathOperator>(value)) instruction->copyFastMathFlags(llvm::FastMathFlags{});
        if (call && call->getIntrinsicID() == llvm::Intrinsic::fmuladd)
            call->setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(
                &tracer_.module, llvm::Intrinsic::fma, call->getType()));
        for (Value* operand : call ? call->args() : instruction->operands())
            if (!add(operand)) return false;
        instructions.push_back(instruction);
        return true;
    }

    std::vector<Input> inputs;
    std::vector<Value*> input_values;
    std::vector<llvm::Instruction*> instructions;

private:
    Tracer& tracer_;
    llvm::SmallPtrSet<Value*, 16> seen_;
};

} // namespace

std::optional<LaunchInput> launch_input(const Tracer& tracer, const Value* value) {
    if (builtin_of(value) == Builtin::local_size)
        return Input{Input::Kind::local_size, 0, constant_operand(*llvm::cast<llvm::CallInst>(value))};
    const llvm::Type* type = value->getType();
    if (!type->isIntegerTy() && !type->isFloatingPointTy()) return {};
    const auto size = static_cast<std::uint32_t>(llvm::divideCeil(type->getScalarSizeInBits(), 8));
    llvm::APInt offset(64, 0);
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
        load && load->getPointerAddressSpace() == private_space)
        value = load->getPointerOperand()->stripAndAccumulateInBoundsConstantOffsets(
            tracer.module.getDataLayout(), offset);
    const auto* argument = llvm::dyn_cast<llvm::Argument>(value);
    if (!argument) return {};
    const auto [role, owner, dimension] = tracer.slots[argument->getArgNo()];
    if (role == Slot::Role::extent)
        return Input{Input::Kind::extent, owner, static_cast<std::uint32_t>(dimension)};
    if (role != Slot::Role::value) return {};
    return Input{Input::Kind::parameter, owner, static_cast<std::uint32_t>(offset.getZExtValue()), size};
}

void record_extents(Tracer& tracer, llvm::ArrayRef<Value*> extents, LaunchArrays& arrays) {
    Slice slice(tracer);
    llvm::ArrayRef<Value*> rest = extents;
    for (LaunchArrays::Array& array : arrays.arrays) {
        Slice own(tracer);
        const bool known = llvm::all_of(rest.take_front(array.rank),
                                        [&](Value* extent) { return own.add(extent) && slice.add(extent); });
        rest = rest.drop_front(array.rank);
        array.needs_launch = llvm::any_of(own.inputs, [&](const Input& input) {
            return input.kind != Input::Kind::parameter ||
                   tracer.signature.parameters[input.owner].kind != ParameterKind::constant;
        });
        if (known) continue;
        const Site& site = tracer.sites[array.site];
        throw TraceError(
            fmt::format("{}:{}: in kernel '{}': an array's extent must be known at launch; compute it by "
                        "arithmetic on constants, local_size, scalar parameters and the sizes of arguments",
                        site.file, site.line, tracer.signature.name));
    }

    llvm::Module module("extents", tracer.context);
    llvm::IRBuilder<> builder(tracer.context);
    const auto type_taking = [&](llvm::ArrayRef<Value*> values) {
        return llvm::FunctionType::get(
            builder.getVoidTy(), llvm::map_to_vector(values, [](Value* v) { return v->getType(); }), false);
    };
    auto* function = llvm::Function::Create(type_taking(slice.input_values),
                                            llvm::GlobalValue::ExternalLinkage, "extents", module);
    builder.SetInsertPoint(llvm::BasicBlock::Create(tracer.context, "", function));
    llvm::DenseMap<Value*, Value*> copies;
    const auto copy_of = [&](Value* value) -> Value* {
        if (auto* callee = llvm::dyn_cast<llvm::Function>(value))
            return module.getOrInsertFunction(callee->getName(), callee->getFunctionType()).getCallee();
        return copies.lookup_or(value, value);
    };
    for (const auto& [value, argument] : llvm::zip(slice.input_values, function->args()))
        copies[value] = &argument;
    for (llvm::Instruction* instruction : slice.instructions) {
        llvm::Instruction* copy = builder.Insert(instruction->clone());
        for (llvm::Use& operand : copy->operands()) operand = copy_of(operand);
        copies[instruction] = copy;
    }
    builder.CreateCall(module.getOrInsertFunction("results", type_taking(extents)),
                       llvm::map_to_vector(extents, copy_of));
    builder.CreateRetVoid();
    arrays.inputs = std::move(slice.inputs);
    arrays.bitcode = to_bitcode(module);
}

} // namespace lathe::detail
