// The CPU target's pipeline: simplify one work-item's code, vectorise it across work-items, and tidy up.
#include "compile/expansions.hpp"
#include "compile/machine.hpp"
#include "compile/passes.hpp"
#include "compile/positions.hpp"
#include "compile/simplify.hpp"
#include "compile/subgroups.hpp"
#include "ir/bfloat.hpp"
#include "targets/cpu/cpu_target.hpp"
#include "targets/cpu/fault_exit.hpp"
#include "targets/cpu/group_loop.hpp"
#include "targets/cpu/host.hpp"
#include "targets/cpu/instrument.hpp"
#include "targets/cpu/loops.hpp"
#include "targets/cpu/pieces.hpp"
#include "targets/cpu/processor.hpp"
#include "targets/cpu/tile_panels.hpp"

#include <lathe/compile.hpp>
#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/Support/TargetSelect.h>

#include <gnu/libc-version.h>

namespace lathe {
namespace detail {
namespace {

bool is_long(const llvm::Function& function) { return function.getInstructionCount() > 4000; }

std::string after_vectorising(const llvm::Function& function) {
    // What is hoisted out of a long kernel lives across all of it, and makes register allocation quadratic.
    return fmt::format("function(mem2reg,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,{}"
                       "adce),strip-dead-prototypes",
                       is_long(function) ? "" : "loop-mssa(licm),early-cse,");
}

/// A long kernel is cut once it is tidy, which gives the better code. A very long one is cut first, since
/// `instcombine` is not linear either.
void tidy_up(llvm::Function& loop, llvm::TargetMachine& machine) {
    llvm::Module& module = *loop.getParent();
    const std::string passes = after_vectorising(loop);
    const bool cuts_first = loop.getInstructionCount() > 16000;
    if (cuts_first) {
        run_passes(module, &machine, "function(mem2reg,early-cse,adce)");
        cut_into_pieces(loop);
    }
    run_passes(module, &machine, passes);
    prefetch_strides(loop);
    if (!cuts_first && is_long(loop)) cut_into_pieces(loop);
    for (llvm::Function& function : module) expand_scalar_extremes(function);
}

unsigned subgroup_size(const Signature& signature, const Capabilities& capabilities) {
    const int asked = signature.options.subgroup_size;
    if (asked == 0 || !signature.features.subgroups) return cpu_lanes;
    if (!llvm::is_contained(capabilities.subgroup_sizes(), asked))
        throw CompileError(
            fmt::format("kernel '{}' asks for subgroups of {}, but the CPU's are 4, 8, 16, 32 or 64",
                        signature.name, asked));
    return static_cast<unsigned>(asked);
}

class CpuGenerator final : public Generator {
public:
    explicit CpuGenerator(Host host) : Generator{host.capabilities()}, host_{std::move(host)} {
        register_target([] {
            llvm::InitializeNativeTarget();
            llvm::InitializeNativeTargetAsmPrinter();
        });
    }

    [[nodiscard]] Code generate(const TracedKernel& kernel, const Variant& variant,
                                bool keep_llvm_ir) const override {
        const unsigned subgroup = subgroup_size(kernel.signature, capabilities);
        Entry entry = specialise(kernel, variant, {capabilities, host_.triple, static_cast<int>(subgroup)});
        lower_tiles_for_cpu(entry);
        end_surplus_work_items(entry);
        expand_bfloats(*entry.function);
        settle_subgroups(entry, {.size = static_cast<int>(subgroup), .has_reduce = false});
        const Machines::Loan machine = machines_.borrow();
        const std::shared_ptr<const WatchedKernel> watched =
            variant.sanitized ? instrument(entry, subgroup) : nullptr;
        simplify(entry, machine.get(), Unrolling::small);
        const bool can_fail = may_report(entry);
        expand_saturating_casts(*entry.function);
        expand_high_products(*entry.function);
        build_group_loop(entry, Chunks(entry, subgroup), host_);
        for (llvm::Function& function : *entry.module)
            if (!function.isDeclaration()) {
                function.addFnAttr("prefer-vector-width", std::to_string(host_.vector_bits));
                // Without a frame pointer the stack cannot be aligned, and each spilled vector splits a cache
                // line.
                function.addFnAttr("frame-pointer", "all");
            }
        verify(*entry.module, "vectorising");
        llvm::Function& loop = *entry.module->getFunction(group_loop_name);
        loop.setName(entry_name(kernel.signature) + "_groups"); // What a profiler shows.
        tidy_up(loop, *machine);
        Code code{entry_name(kernel.signature),
                  {},
                  keep_llvm_ir ? to_text(*entry.module) : "",
                  std::move(entry.arguments)};
        code.bytes = emit(*entry.module, *machine, OutputKind::object);
        code.needs = {.kind = TargetKind::cpu, .cpu_features = host_.present_features()};
        code.level = static_cast<int>(code.needs.cpu_features.size());
        code.watched = watched;
        code.traits.can_fail = can_fail;
        code.checks = std::move(entry.checks);
        return code;
    }

    [[nodiscard]] std::string triple() const override { return host_.triple; }
    [[nodiscard]] std::string name() const override { return host_.processor; }
    [[nodiscard]] std::string identity() const override {
        return fmt::format("{} {} glibc {}", host_.processor, host_.features, gnu_get_libc_version());
    }
    [[nodiscard]] std::string_view file_extension() const override { return "o"; }

private:
    Host host_;
    Machines machines_{host_.triple, host_.model, host_.features};
};

} // namespace

std::shared_ptr<const Generator> host_generator() {
    static const auto* const generator =
        new std::shared_ptr<const Generator>(std::make_shared<CpuGenerator>(Host::get()));
    return *generator;
}

} // namespace detail

Target Target::host() { return Target{detail::host_generator()}; }

Target Target::cpu(std::string_view level) {
    const std::optional<detail::Host> host = detail::Host::of_level(level);
    if (!host) throw CompileError(fmt::format("'{}' is not {}", level, detail::processor_levels()));
    return Target{std::make_shared<detail::CpuGenerator>(*host)};
}

} // namespace lathe
