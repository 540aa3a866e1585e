// The NVIDIA target's pipeline.
#include "compile/chain_addresses.hpp"
#include "compile/coarsen.hpp"
#include "compile/gate.hpp"
#include "compile/machine.hpp"
#include "compile/passes.hpp"
#include "compile/positions.hpp"
#include "compile/simplify.hpp"
#include "compile/subgroups.hpp"
#include "compile/unroll.hpp"
#include "ir/bfloat.hpp"
#include "targets/nvptx/architectures.hpp"
#include "targets/nvptx/assembler_faults.hpp"
#include "targets/nvptx/lower.hpp"
#include "targets/nvptx/nvptx_target.hpp"
#include "targets/nvptx/tables.hpp"

#include <lathe/compile.hpp>
#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/Support/TargetSelect.h>

namespace lathe {
namespace detail {
namespace {

constexpr const char* nvptx_triple = "nvptx64-nvidia-cuda";

/// Strength reduction would undo `chain_addresses`, and keep a stride of 64 bits for each copy of a loop's
/// body. The time of the others grows with the square of a kernel's length, and ptxas does their work again.
std::vector<std::string_view> needless_passes(const llvm::Function& function) {
    std::vector<std::string_view> passes{"loop-reduce"};
    const unsigned length = function.getInstructionCount();
    if (length > 3000) passes.insert(passes.end(), {"slsr", "machine-sink", "early-cse"});
    if (length > 10000) passes.emplace_back("codegenprepare");
    return passes;
}

void require_possible(const Signature& signature) {
    constexpr int largest_group = 1024;
    if (const int bound = signature.options.launch_bounds.max_group_size; bound > largest_group)
        throw CompileError(fmt::format(
            "kernel '{}' has launch bounds of {} work-items, but an NVIDIA group holds at most {}",
            signature.name, bound, largest_group));
    if (const int size = signature.options.subgroup_size;
        signature.features.subgroups && size != 0 && size != nvptx::warp_size)
        throw CompileError(fmt::format("kernel '{}' asks for subgroups of {}, but NVIDIA's are {}",
                                       signature.name, size, nvptx::warp_size));
}

void optimise(Entry& entry, llvm::TargetMachine& machine, const PtxLevel& level) {
    const bool is_ampere = level.capability >= 80;
    nvptx::move_tables(entry);
    if (!is_ampere) expand_bfloats(*entry.function);
    settle_subgroups(entry, {.size = nvptx::warp_size, .has_reduce = is_ampere});
    nvptx::join_atomics(entry, level);
    nvptx::fuse_products(entry);
    nvptx::load_whole_structs(entry, machine);
    simplify(entry, &machine, Unrolling::counted);
    nvptx::require_same_results(entry);
}

/// Accesses are merged before math is linked in, whose branches would come between them.
void lower(Entry& entry, llvm::TargetMachine& machine, const PtxLevel& level) {
    run_passes(*entry.module, &machine, "function(infer-alignment)");
    chain_addresses(entry);
    nvptx::lower_builtins(entry);
    run_passes(*entry.module, &machine, "function(early-cse,dce,load-store-vectorizer)");
    nvptx::predicate_loads(entry);
    nvptx::shorten_idioms(entry);
    nvptx::pair_16_bit_operations(entry);
    nvptx::write_atomics_inline(entry, level);
    if (nvptx::lower_math(entry, level))
        run_passes(*entry.module, &machine,
                   "nvvm-reflect,function(simplifycfg),always-inline,cgscc(inline),globaldce,function("
                   "sroa<modify-cfg>,early-cse,simplifycfg)");
}

void finish(Entry& entry, llvm::TargetMachine& machine) {
    add_gate(entry);
    forbid_unrolling(*entry.function);
    nvptx::mark_kernel(entry);
    run_passes(*entry.module, &machine, "function(dce),strip-dead-prototypes");
}

class NvptxGenerator final : public Generator {
public:
    explicit NvptxGenerator(const PtxLevel& level)
        : Generator{level.capabilities()}, level_{level},
          machines_{nvptx_triple, level.architecture, fmt::format("+ptx{}", level.version)} {
        register_target([] {
            LLVMInitializeNVPTXTargetInfo();
            LLVMInitializeNVPTXTarget();
            LLVMInitializeNVPTXTargetMC();
            LLVMInitializeNVPTXAsmPrinter();
        });
    }

    [[nodiscard]] Code generate(const TracedKernel& kernel, const Variant& variant,
                                bool keep_llvm_ir) const override {
        require_possible(kernel.signature);
        Entry entry = specialise(kernel, variant, {capabilities, nvptx_triple, nvptx::warp_size});
        const int tile_bytes = nvptx::lower_tiles(entry);
        nvptx::lower_matrices_and_copies(entry);
        nvptx::keep_line_directives(entry);
        const Machines::Loan machine = machines_.borrow();
        optimise(entry, *machine, level_);
        const Coarsening thread = coarsen(entry);
        if (thread.items > 1)
            run_passes(*entry.module, machine.get(),
                       "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg)");
        lower(entry, *machine, level_);
        const bool can_fail = entry.can_fail();
        finish(entry, *machine);
        verify(*entry.module, "lowering for NVIDIA");
        const CodeTraits traits{.can_fail = can_fail,
                                .items_per_thread = thread.items,
                                .dimension_of_items = thread.dimension,
                                .shared_block_kib =
                                    static_cast<std::uint16_t>(llvm::divideCeil(tile_bytes, 1024))};
        const nvptx::LargeTables tables(*entry.module);
        Code code{entry_name(kernel.signature),
                  {},
                  keep_llvm_ir ? to_text(*entry.module) : "",
                  std::move(entry.arguments),
                  traits};
        code.checks = std::move(entry.checks);
        code.bytes = nvptx::avoid_assembler_faults(
            emit(*entry.module, *machine, OutputKind::assembly, needless_passes(*entry.function)));
        tables.define_in(code.bytes);
        code.needs = {.kind = TargetKind::nvptx,
                      .compute_capability = capabilities.compute_capability,
                      .suffix = capabilities.suffix,
                      .ptx_version = capabilities.ptx_version};
        code.level = capabilities.compute_capability;
        return code;
    }

    [[nodiscard]] std::string triple() const override { return nvptx_triple; }
    [[nodiscard]] std::string name() const override { return level_.architecture; }
    [[nodiscard]] std::string identity() const override {
        return fmt::format("{} {} {}", level_.architecture, level_.version, nvptx::math_identity());
    }
    [[nodiscard]] std::string_view file_extension() const override { return "ptx"; }

private:
    PtxLevel level_;
    Machines machines_;
};

} // namespace

std::shared_ptr<const Generator> nvptx_generator(int capability, int driver_version) {
    return std::make_shared<NvptxGenerator>(ptx_level(capability, driver_version));
}

} // namespace detail

Target Target::nvptx(std::string_view architecture) {
    return Target{std::make_shared<detail::NvptxGenerator>(detail::ptx_level(architecture))};
}

} // namespace lathe
