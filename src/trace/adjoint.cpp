// Traces an adjoint as a kernel of its own, so that proofs, targets and the cache treat it like any other.
#include "trace/adjoint.hpp"

#include "compile/passes.hpp"
#include "derivatives/primal.hpp"
#include "derivatives/refusal.hpp"
#include "derivatives/sweeps.hpp"
#include "ir/bitcode.hpp"
#include "ir/variables.hpp"
#include "support/floating_point.hpp"
#include "support/fork_and_exit.hpp"
#include "support/profile.hpp"
#include "trace/tracer.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Linker/Linker.h>

namespace lathe::detail {
namespace {

[[noreturn]] void refuse(const TracedKernel& primal, std::string_view problem,
                         const std::string& place = "") {
    throw TraceError(fmt::format("{}{}kernel '{}' has no adjoint: {}", place, place.empty() ? "" : ": ",
                                 primal.signature.name, problem));
}

/// The primal's parameters, which it only reads, and then the gradients.
std::vector<Parameter> parameters_for(const TracedKernel& primal, const AdjointRequest& request) {
    std::vector<Parameter> parameters = primal.signature.parameters;
    for (const auto& [parameter, gradient] : llvm::zip(primal.signature.parameters, request.gradients)) {
        if (parameter.kind == ParameterKind::pipe)
            refuse(primal, fmt::format("'{}' is a pipe", parameter.name));
        if (gradient.kind != Gradient::none)
            parameters.push_back({"gradient of " + parameter.name, parameter.kind, parameter.type,
                                  gradient.replicas == Replicas::never ? parameter.rank : 3, true});
    }
    return parameters;
}

std::vector<ParameterInfo> infos_of(const std::vector<Parameter>& parameters) {
    std::vector<ParameterInfo> infos;
    infos.reserve(parameters.size());
    for (const auto& [name, kind, type, rank, writable] : parameters)
        infos.push_back(
            {kind, {type.name.c_str(), type.size, type.alignment, type.aggregate, type.scalar}, rank});
    return infos;
}

std::uint32_t add_site(Tracer& tracer, Site::Kind kind, std::string subject, const TracedKernel& primal) {
    Site site = primal.sites.empty() ? Site{} : primal.sites.front();
    return tracer.site({kind, std::move(subject), site.file, site.line});
}

struct Primal {
    llvm::Function& function;
    std::vector<ParameterUse> writes;
};

Primal link_primal(Tracer& tracer, const TracedKernel& primal, const AdjointRequest& request) {
    std::unique_ptr<llvm::Module> module = from_bitcode(primal.bitcode, tracer.context);
    if (module->getModuleFlag(adjoint_flag))
        refuse(primal, "it is an adjoint itself; for second derivatives, call gradient in the kernel");
    llvm::Function& function = *module->getFunction(portable_kernel_name);
    function.setName("primal");
    std::vector<ParameterUse> writes = derivatives::survey_writes(function, primal.signature);
    llvm::SmallVector<const llvm::Value*> bare;
    for (const auto& [pointer, wanted] :
         llvm::zip(derivatives::span_pointers(function, primal.signature), request.gradients))
        if (pointer && wanted.kind == Gradient::none) bare.push_back(pointer);
    derivatives::prepare_primal(
        function, bare, add_site(tracer, Site::Kind::array, "a shared array or its gradient", primal));
    if (llvm::Linker::linkModules(tracer.module, std::move(module)))
        throw TraceError("internal error: a kernel cannot be linked into its adjoint");
    return {*tracer.module.getFunction("primal"), std::move(writes)};
}

/// The work-item's replica in this parameter. A thread's replicas are a power of two, and neighbouring
/// work-items share one.
llvm::Value* replica_in(Tracer& tracer, std::size_t parameter, bool is_for_threads) {
    auto& b = tracer.builder;
    const auto part = [&](Slot::Role role, int axis) {
        return tracer.function->getArg(
            std::ranges::find(tracer.slots, Slot{role, static_cast<int>(parameter), axis}) -
            tracer.slots.begin());
    };
    const auto position = [&](int dimension) {
        return call_builtin(b, is_for_threads ? Builtin::group_id : Builtin::global_id,
                            b.getInt32(dimension));
    };
    llvm::Value* count = part(Slot::Role::extent, 1);
    llvm::Value* row = b.CreateLShr(position(0), is_for_threads ? 0 : 5);
    for (const int dimension : {1, 2})
        row = b.CreateAdd(b.CreateMul(row, b.getInt64(67)), position(dimension));
    row = b.CreateAnd(row, b.CreateSub(count, b.getInt64(1)));
    if (is_for_threads)
        row = b.CreateAdd(row,
                          b.CreateMul(b.CreateZExt(call_builtin(b, Builtin::thread), b.getInt64Ty()), count));
    return b.CreateInBoundsGEP(
        llvm::ArrayType::get(b.getInt8Ty(), tracer.signature.parameters[parameter].type.size),
        part(Slot::Role::pointer, 0), b.CreateMul(row, part(Slot::Role::extent, 2)));
}

std::vector<ParameterUse> write_sweeps(Tracer& tracer, const Primal& linked, const TracedKernel& primal,
                                       const AdjointRequest& request) {
    const derivatives::Needs needs(linked.function, primal.signature, request, linked.writes);
    llvm::SmallVector<llvm::Value*> gradients(request.gradients.size());
    for (std::size_t next = gradients.size();
         const auto& [gradient, wanted, use] : llvm::zip(gradients, request.gradients, needs.uses)) {
        if (wanted.kind == Gradient::none) continue;
        gradient = use.has_replicas ? replica_in(tracer, next, wanted.is_for_threads)
                                    : tracer.function->getArg(tracer.first_argument[next]);
        ++next;
    }
    const std::string full_log = fmt::format(
        "a loop writes an array that the derivative depends on, and has run past the log of {} bytes; "
        "raise log_bytes in adjoint's options, or split the loop into launches",
        request.options.log_bytes);
    derivatives::Sweeps(needs, tracer.function->getEntryBlock(), gradients, request.options.log_bytes,
                        add_site(tracer, Site::Kind::condition, full_log, primal))
        .write();
    return needs.uses;
}

void describe_body(Tracer& tracer, const TracedKernel& primal) {
    Signature& signature = tracer.signature;
    signature.features = primal.signature.features;
    signature.features.barriers = !builtin_calls(*tracer.function, Builtin::barrier).empty();
    signature.features.atomics = false;
    for (const llvm::Instruction& instruction : llvm::instructions(*tracer.function)) {
        signature.features.atomics |= instruction.isAtomic();
        if (const auto* array = llvm::dyn_cast<llvm::AllocaInst>(&instruction))
            signature.static_private_bytes +=
                tracer.module.getDataLayout().getTypeAllocSize(array->getAllocatedType());
    }
    if (signature.static_private_bytes > max_private_bytes)
        refuse(primal,
               fmt::format(
                   "its private arrays, their gradients, its checkpoints and its log take {} bytes, past "
                   "the limit of {}",
                   signature.static_private_bytes, max_private_bytes));
}

} // namespace

TracedAdjoint trace_adjoint(const TracedKernel& primal, const AdjointRequest& request) {
    if (request.options.log_bytes < 0) refuse(primal, "log_bytes is negative");
    const std::vector<Parameter> parameters = parameters_for(primal, request);
    llvm::LLVMContext context;
    Tracer tracer(context, false, "adjoint", infos_of(parameters), Where::current());
    tracer.signature = {primal.signature.name + "_adjoint", primal.signature.options, parameters};
    const HostSpan timed("trace", tracer.signature.name);
    const Compiling compiling;
    const DefaultFloatingPoint environment;
    tracer.has_unchecked_views = primal.has_unchecked_views;
    for (const Site& site : primal.sites) tracer.site(site);

    const Primal linked = link_primal(tracer, primal, request);
    std::vector<ParameterUse> uses;
    try {
        uses = write_sweeps(tracer, linked, primal, request);
    } catch (const derivatives::Refusal& refusal) {
        refuse(primal, refusal.what(), refusal.place);
    }
    linked.function.eraseFromParent();
    for (const auto& [use, parameter] : llvm::zip(uses, tracer.signature.parameters))
        parameter.writable = use.is_written_again;

    tracer.module.addModuleFlag(llvm::Module::Error, adjoint_flag, 1);
    promote_variables(*tracer.function);
    run_passes(tracer.module, nullptr, "function(sccp,early-cse,adce),globaldce");
    verify(tracer.module, "differentiating");
    apply_arithmetic_options(*tracer.function, primal.signature.options);
    describe_body(tracer, primal);
    const std::shared_ptr<TracedKernel> kernel = finish_kernel(tracer);
    // It reads what a store is about to replace, which the sanitizer would take for the user's mistake.
    kernel->sanitized = false;
    return {kernel, std::move(uses)};
}

std::vector<bool> written_parameters(const TracedKernel& kernel) {
    std::vector<bool> written;
    written.reserve(kernel.signature.parameters.size());
    for (const Parameter& parameter : kernel.signature.parameters) written.push_back(parameter.writable);
    if (kernel.bitcode.empty() || !kernel.signature.tiles.empty()) return written;
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = from_bitcode(kernel.bitcode, context);
    for (std::size_t number = 0; const ParameterUse& use : derivatives::survey_writes(
                                     *module->getFunction(portable_kernel_name), kernel.signature))
        written[number++] = use.is_written;
    return written;
}

} // namespace lathe::detail
