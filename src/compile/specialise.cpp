// Builds a variant's entry function around the traced body.
#include "compile/specialise.hpp"

#include "compile/narrow_indices.hpp"
#include "compile/passes.hpp"
#include "compile/positions.hpp"
#include "compile/slot_types.hpp"
#include "ir/bitcode.hpp"
#include "ir/lines.hpp"
#include "ir/offsets.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/TargetParser/Triple.h>

namespace lathe::detail {
namespace {

using llvm::Attribute;
using Role = Slot::Role;

void describe_span(const Entry& entry, llvm::Argument& argument, const Parameter& parameter) {
    const std::uint32_t alignment = entry.variant.aligned ? 16 : std::min(parameter.type.alignment, 16U);
    argument.addAttr(Attribute::getWithAlignment(*entry.context, llvm::Align(alignment)));
    if (!parameter.writable) argument.addAttr(Attribute::ReadOnly);
    // `noalias` also rules out other work-items' writes.
    if (entry.variant.distinct && !(parameter.writable && entry.kernel.signature.features.communicates()))
        argument.addAttr(Attribute::NoAlias);
}

void describe_argument(const Entry& entry, llvm::Argument& argument) {
    const auto& [slot, info, base_type] = entry.arguments.rows[argument.getArgNo()];
    llvm::LLVMContext& context = *entry.context;
    const Signature& signature = entry.kernel.signature;
    argument.setName(identifier(info.name));
    argument.addAttr(Attribute::NoUndef);
    if (llvm::Type* type = slot_type(context, signature, slot); type->isStructTy()) {
        argument.addAttr(Attribute::getWithByValType(context, type));
        argument.addAttr(Attribute::getWithAlignment(context, llvm::Align(info.alignment)));
    } else if (slot.role == Role::pointer && signature.parameters[slot.owner].kind == ParameterKind::span) {
        describe_span(entry, argument, signature.parameters[slot.owner]);
    } else if (slot.role == Role::extent || slot.role == Role::global_size ||
               slot.role == Role::first_group) {
        const llvm::ConstantRange range(
            llvm::APInt(64, slot.role == Role::global_size ? 1 : 0),
            llvm::APInt(64, entry.variant.narrow ? narrow_limit : std::uint64_t{1} << 63));
        argument.addAttr(Attribute::get(context, Attribute::Range, range));
    } else if (slot.role == Role::origin && entry.variant.narrow) {
        const llvm::ConstantRange range(llvm::APInt(64, -narrow_limit, true), llvm::APInt(64, narrow_limit));
        argument.addAttr(Attribute::get(context, Attribute::Range, range));
    }
}

llvm::Function* declare_entry(const Entry& entry) {
    llvm::SmallVector<llvm::Type*> types;
    for (const ArgumentTable::Row& row : entry.arguments.rows) {
        llvm::Type* type = slot_type(*entry.context, entry.kernel.signature, row.slot);
        types.push_back(type->isStructTy() ? llvm::PointerType::get(*entry.context, private_space) : type);
    }
    auto* function = llvm::Function::Create(
        llvm::FunctionType::get(llvm::Type::getVoidTy(*entry.context), types, false),
        llvm::GlobalValue::ExternalLinkage, entry_name(entry.kernel.signature), *entry.module);
    function->setDoesNotThrow();
    function->setDoesNotRecurse();
    function->setConvergent();
    // Keeps LLVM from turning loops into calls of a C library that no target links.
    function->addFnAttr("no-builtins");
    for (llvm::Argument& argument : function->args()) describe_argument(entry, argument);
    return function;
}

/// What stands for an argument of the traced function that is no `Constant`.
llvm::Value* value_for(const Entry& entry, Slot slot, llvm::Type* type) {
    const KnownLayout layout = entry.variant.layout_of(slot.owner);
    if (slot.role == Role::is_dense) return llvm::ConstantInt::getBool(type, !layout.is_strided);
    if (slot.role == Role::stride && layout.strides[slot.dimension] != KnownLayout::any_stride)
        return llvm::ConstantInt::getSigned(type, layout.strides[slot.dimension]);
    return entry.argument(slot);
}

/// Moves the traced body into the entry function.
void adopt_body(const Entry& entry, llvm::Function& traced) {
    const Signature& signature = entry.kernel.signature;
    const auto constants = static_cast<std::size_t>(llvm::count_if(
        signature.parameters, [](const Parameter& p) { return p.kind == ParameterKind::constant; }));
    if (constants != entry.variant.constants.size())
        throw CompileError(fmt::format("kernel '{}' has {} Constant parameters, but {} values were given",
                                       signature.name, constants, entry.variant.constants.size()));

    entry.function->splice(entry.function->begin(), &traced);
    entry.function->setSubprogram(traced.getSubprogram());
    llvm::Argument* next = traced.arg_begin();
    auto constant = entry.variant.constants.begin();
    for (int owner = 0; const Parameter& parameter : signature.parameters)
        for (const Slot slot : parameter_slots(parameter.kind, parameter.rank, owner++)) {
            next->replaceAllUsesWith(parameter.kind == ParameterKind::constant
                                         ? constant_from_bits(next->getType(), *constant++)
                                         : value_for(entry, slot, next->getType()));
            ++next;
        }
    traced.eraseFromParent();
}

void fix_arguments(const Entry& entry) {
    for (const auto& [row, bits] : entry.variant.fixed) {
        llvm::Argument* argument = entry.function->getArg(row);
        argument->replaceAllUsesWith(constant_from_bits(argument->getType(), bits));
    }
}

void lower_arrays(const Entry& entry) {
    llvm::Function& function = *entry.function;
    lower_builtin(function, Builtin::shared_array, [&](llvm::IRBuilderBase& builder, llvm::CallInst& call) {
        llvm::Value* block = entry.arguments.rows.back().slot.role == Role::shared_block
                                 ? static_cast<llvm::Value*>(entry.argument({Role::shared_block}))
                                 : call_builtin(builder, Builtin::shared_block);
        llvm::Value* offset = entry.argument({Role::shared_offset, static_cast<int>(constant_operand(call))});
        return builder.CreateInBoundsPtrAdd(block, builder.CreateZExt(offset, builder.getInt64Ty()));
    });
    lower_builtin(function, Builtin::private_array, [&](llvm::IRBuilderBase& builder, llvm::CallInst& call) {
        return zeroed_private_array(builder, entry.variant.private_bytes.at(constant_operand(call)));
    });
}

void forget_derivatives(llvm::Function& function) {
    lower_builtin(function, Builtin::derived,
                  [](auto&, llvm::CallInst& call) { return call.getArgOperand(0); });
    lower_builtin(function, Builtin::recast, [](auto&, auto&) { return nullptr; });
    lower_builtin(function, Builtin::shuffle_float, [](llvm::IRBuilderBase& builder, llvm::CallInst& call) {
        builder.CollectMetadataToCopy(&call, {call.getContext().getMDKindID(line_metadata)});
        return shuffle_words(builder, call.getArgOperand(0), call.getArgOperand(1),
                             call.getMetadata(any_lane_metadata));
    });
    const unsigned origin = function.getContext().getMDKindID(origin_metadata);
    for (llvm::Instruction& instruction : llvm::instructions(function))
        instruction.setMetadata(origin, nullptr);
}

} // namespace

bool Entry::can_fail() const { return variant.gated && !argument({Role::ledger})->use_empty(); }

llvm::Argument* Entry::argument(Slot slot) const {
    const std::size_t row = arguments.row_of(slot);
    if (row == arguments.rows.size())
        throw CompileError(fmt::format(
            "internal error: kernel '{}' reads an argument that its signature lacks", kernel.signature.name));
    return function->getArg(static_cast<unsigned>(row));
}

Entry specialise(const TracedKernel& kernel, const Variant& variant, const TargetFacts& target) {
    Entry entry{kernel, variant, target, argument_table(kernel.signature, target.triple, variant),
                std::make_unique<llvm::LLVMContext>()};
    entry.module = from_bitcode(kernel.bitcode, *entry.context);
    const llvm::Triple triple(target.triple);
    entry.module->setTargetTriple(triple);
    entry.module->setDataLayout(triple.computeDataLayout());

    entry.function = declare_entry(entry);
    llvm::Function& traced = *entry.module->getFunction(portable_kernel_name);
    NarrowValues proved_narrow = apply_proofs(traced, kernel, variant);
    adopt_body(entry, traced);

    llvm::Function& function = *entry.function;
    lower_layouts(function, [&](llvm::Value* deleted) { proved_narrow.erase(deleted); });
    lower_builtin(function, Builtin::status, [&](auto&, auto&) { return entry.argument({Role::status}); });
    lower_builtin(function, Builtin::fingerprint,
                  [&](llvm::IRBuilderBase& builder, auto&) { return builder.getInt64(kernel.fingerprint); });
    if (!variant.sanitized)
        for (const Builtin builtin : {Builtin::note, Builtin::unchecked_index})
            lower_builtin(function, builtin, [](auto&, auto&) { return nullptr; });
    const bool has_alternatives = !builtin_calls(function, Builtin::target_has).empty();
    lower_builtin(function, Builtin::target_has, [&](llvm::IRBuilderBase& builder, llvm::CallInst& call) {
        return builder.getInt1(target.capabilities.has(static_cast<Capability>(constant_operand(call))));
    });
    lower_arrays(entry);
    forget_derivatives(function);
    const bool is_gpu = target.capabilities.kind != TargetKind::cpu;
    entry.has_global_ids = is_gpu && variant.narrow && !kernel.signature.features.subgroups;
    lower_positions(entry, target.subgroup_size);
    if (is_gpu) narrow_indices(entry, proved_narrow);
    fix_arguments(entry);
    run_passes(*entry.module, nullptr,
               has_alternatives ? "function(sroa<modify-cfg>,sccp,simplifycfg),strip-dead-prototypes"
                                : "function(sroa<modify-cfg>)");
    return entry;
}

} // namespace lathe::detail
