// Traces a kernel's body, and finishes its portable module.
#include "trace/tracer.hpp"

#include "compile/loop_kinds.hpp"
#include "compile/passes.hpp"
#include "ir/bfloat.hpp"
#include "ir/bitcode.hpp"
#include "ir/offsets.hpp"
#include "ir/variables.hpp"
#include "proofs/claims.hpp"
#include "support/floating_point.hpp"
#include "support/fork_and_exit.hpp"
#include "support/profile.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace lathe::detail {
namespace {

void remove_checks(Tracer& tracer) {
    for (const Builtin kind : {Builtin::check, Builtin::check_index})
        for (llvm::CallInst* check : builtin_calls(*tracer.function, kind)) {
            if (guarded_parameter(*check, tracer.sites[constant_operand(*check)]))
                turn_off_check(tracer, *check);
            else
                remove_check(*check);
        }
}

/// Settles what had to wait until each pointer's address space was known.
void resolve_pointers(Tracer& tracer) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*tracer.function))) {
        if (auto* address = llvm::dyn_cast<llvm::PtrToIntInst>(&instruction)) {
            // Only its alignment is read, and all other memory starts at a multiple of 16.
            if (address->getPointerAddressSpace() == global_space) continue;
            llvm::IRBuilder<> builder(address);
            llvm::Value* offset = builder.getInt64(0);
            llvm::Value* pointer = address->getPointerOperand();
            for (; auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
                 pointer = step->getPointerOperand())
                offset = builder.CreateAdd(
                    offset, llvm::emitGEPOffset(&builder, tracer.module.getDataLayout(), step));
            if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(pointer))
                variable->setAlignment(llvm::Align(16));
            address->replaceAllUsesWith(offset);
            address->eraseFromParent();
        } else if (const llvm::Value* pointer =
                       instruction.isAtomic() ? accessed_pointer(instruction) : nullptr) {
            const unsigned space = pointer->getType()->getPointerAddressSpace();
            if (space == global_space || space == shared_space) continue;
            auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
            if (update && update->getType()->isBFloatTy())
                expand_bfloat_update(*update);
            else if (update)
                llvm::lowerAtomicRMWInst(update);
            else if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction))
                llvm::lowerAtomicCmpXchgInst(swap);
            else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
                load->setAtomic(llvm::AtomicOrdering::NotAtomic);
            else
                llvm::cast<llvm::StoreInst>(instruction).setAtomic(llvm::AtomicOrdering::NotAtomic);
        }
    }
}

/// Proofs cannot see an integer that goes through a struct or a `Vec`. Most kernels have none, and skip the
/// pass.
void take_aggregates_apart(Tracer& tracer) {
    const auto reads_member = [](const llvm::Instruction& instruction) {
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
        return load && load->getType()->isIntegerTy() &&
               llvm::isa<llvm::AllocaInst>(load->getPointerOperand()->stripInBoundsConstantOffsets());
    };
    if (llvm::any_of(llvm::instructions(*tracer.function), reads_member))
        run_passes(tracer.module, nullptr, "function(sroa<preserve-cfg>)");
}

std::uint64_t fingerprint(const TracedKernel& kernel) {
    std::string text = kernel.signature.name;
    for (const Site& site : kernel.sites) {
        text += fmt::format("\n{} {} {} {} {} ", static_cast<int>(site.kind), site.subject, site.file,
                            site.line, site.dimension);
        for (const Scalar type : site.values) text += info_of(type).name;
    }
    return llvm::xxh3_64bits(text) ^ llvm::xxh3_64bits(kernel.bitcode);
}

} // namespace

void apply_arithmetic_options(llvm::Function& function, const Options& options) {
    // Not `nnan` or `ninf`, under which a NaN would be undefined behaviour.
    llvm::FastMathFlags fast = llvm::FastMathFlags::getFast();
    fast.setNoNaNs(false);
    fast.setNoInfs(false);
    fast.setAllowContract(options.contract);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
        if (options.fast_math && llvm::isa<llvm::FPMathOperator>(instruction))
            instruction.setFastMathFlags(fast);
        const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
        if (options.contract || !call || call->getIntrinsicID() != llvm::Intrinsic::fmuladd) continue;
        llvm::IRBuilder<> builder(&instruction);
        builder.setFastMathFlags(call->getFastMathFlags());
        llvm::Value* product = builder.CreateFMul(call->getArgOperand(0), call->getArgOperand(1));
        instruction.replaceAllUsesWith(builder.CreateFAdd(product, call->getArgOperand(2)));
        instruction.eraseFromParent();
    }
}

std::shared_ptr<const TracedKernel> trace::kernel(std::string_view declaration, const Options& options,
                                                  std::span<const ParameterInfo> parameters, Body body,
                                                  Where where) {
    llvm::LLVMContext context;
    Tracer tracer(context, false, declaration, parameters, where);
    const HostSpan timed("trace", tracer.signature.name);
    const LaunchBounds bounds = options.launch_bounds;
    if (bounds.max_group_size < 0 || bounds.min_groups_per_unit < 0)
        tracer.fail("launch bounds cannot be negative", where);
    if (bounds.max_group_size == 0 && bounds.min_groups_per_unit > 0)
        tracer.fail("min_groups_per_unit has no effect without a max_group_size; give both", where);
    tracer.signature.options = options;
    tracer.run(body, "the body", where);
    tracer.builder.CreateRetVoid();

    const Compiling compiling;
    const DefaultFloatingPoint environment;
    llvm::Function& function = *tracer.function;
    for (const auto& [traced, copy] : tracer.linked_functions) copy->eraseFromParent();
    settle_spans(tracer, where);
    settle_copies(function);
    resolve_pointers(tracer);
    settle_tangents(tracer, where);
    // Options are applied last, so that they reach the code of a `Function` too.
    if (!options.checked) remove_checks(tracer);
    apply_arithmetic_options(function, options);
    lower_builtin(function, Builtin::site_number,
                  [](auto&, llvm::CallInst& call) { return call.getArgOperand(0); });
    promote_variables(function);
    settle_tiles(tracer, where);
    return finish_kernel(tracer);
}

std::shared_ptr<TracedKernel> finish_kernel(Tracer& tracer) {
    llvm::Function& function = *tracer.function;
    auto kernel = std::make_shared<TracedKernel>();
    kernel->launch_arrays = place_arrays(tracer);
    settle_layout_checks(function);
    // The CPU reports a divergent barrier even where checks are off.
    for (const Builtin reports : {Builtin::check, Builtin::check_index, Builtin::barrier, Builtin::status})
        tracer.signature.features.status |= !builtin_calls(function, reports).empty();

    take_aggregates_apart(tracer);
    kernel->proofs = derive_proofs(function, [&](const llvm::Value* value) {
        return launch_input(tracer, value);
    }, tracer.signature.options.subgroup_size);
    kernel->loops = kind_of_loops(function);

    if (tracer.has_line_table) attach_line_table(function, identifier(tracer.signature.name));
    kernel->has_unchecked_views = tracer.has_unchecked_views;
    kernel->sanitized = tracer.sanitized;
    kernel->signature = std::move(tracer.signature);
    kernel->bitcode = to_bitcode(tracer.module);
    kernel->sites = std::move(tracer.sites);
    kernel->fingerprint = fingerprint(*kernel);
    kernel->elements = tracer.elements;
    return kernel;
}

Place trace::parameter_place(std::size_t index, const std::vector<Field>& fields) {
    Tracer& tracer = Tracer::current();
    const ElementType& type = tracer.signature.parameters[index].type;
    llvm::Value* argument = tracer.function->getArg(tracer.first_argument[index]);
    if (tracer.is_function) return tracer.place({argument, type.alignment});
    const Place place = variable({type.name.c_str(), type.size, type.alignment, type.aggregate, type.scalar});
    if (type.aggregate)
        copy(place, tracer.place({argument, type.alignment}), fields);
    else if (type.scalar == Scalar::boolean)
        store(place, tracer.handle(tracer.builder.CreateIsNotNull(argument), type.scalar));
    else
        store(place, tracer.handle(argument, type.scalar));
    return place;
}

View trace::parameter_view(std::size_t index) {
    Tracer& tracer = Tracer::current();
    const Parameter& parameter = tracer.signature.parameters[index];
    Memory memory{.layout = {parameter.rank},
                  .is_dense = tracer.builder.getTrue(),
                  .element = {parameter.type.size, parameter.type.alignment},
                  .name = "argument '" + parameter.name + "'",
                  .parameter = static_cast<int>(index),
                  .lineage = Lineage{{0, 1, 2, 3, 4}}};
    for (unsigned next = tracer.first_argument[index]; const Slot slot : memory.slots())
        memory.part(slot) = tracer.function->getArg(next++);
    // A launch passes no strides for a dense span.
    if (!tracer.is_function) {
        const Layout<KernelInteger> dense = row_major(memory.layout, memory.element.width());
        for (int axis = 0; axis < parameter.rank; ++axis)
            memory.layout.strides[axis] =
                either_of(memory.is_dense, dense.strides[axis], memory.layout.strides[axis]);
    }
    const View view = tracer.view(std::move(memory));
    tracer.span(view).is_callers = tracer.is_function;
    return view;
}

} // namespace lathe::detail
