// The SPIR-V target's pipeline.
#include "compile/chain_addresses.hpp"
#include "compile/gate.hpp"
#include "compile/passes.hpp"
#include "compile/positions.hpp"
#include "compile/regions.hpp"
#include "compile/simplify.hpp"
#include "compile/subgroups.hpp"
#include "ir/bfloat.hpp"
#include "ir/bitcode.hpp"
#include "model/needs.hpp"
#include "targets/spirv/lower.hpp"
#include "targets/spirv/spirv_target.hpp"
#include "targets/spirv/translate.hpp"

#include <lathe/compile.hpp>
#include <lathe/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>

namespace lathe {
namespace detail {
namespace {

bool uses_type(const llvm::Function& function, llvm::Type::TypeID type) {
    const auto has_it = [&](const llvm::Value& value) { return value.getType()->getTypeID() == type; };
    return llvm::any_of(function.args(), has_it) ||
           llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
        return has_it(instruction) ||
               llvm::any_of(llvm::make_pointee_range(instruction.operand_values()), has_it);
    });
}

bool is_pocl(const Capabilities& capabilities) { return !capabilities.has(Capability::any_barriers); }

/// A ballot is one word. PoCL's subgroups go wrong when they are partial, or when a lane has ended.
Capabilities with_usable_subgroups(Capabilities capabilities) {
    for (const int size : capabilities.subgroup_sizes())
        if (const auto subgroups = subgroups_of(size); subgroups && (size > 32 || is_pocl(capabilities)))
            capabilities.put(*subgroups, false);
    return capabilities;
}

/// One of Intel's GPUs, as a `Target` describes it.
SpirvDevice intel_gpu(std::string name, const std::vector<int>& subgroup_sizes,
                      std::initializer_list<Capability> more) {
    SpirvDevice device{std::move(name)};
    device.add_subgroups(subgroup_sizes);
    device.capabilities.put(Capability::fp16);
    device.capabilities.set |= Capabilities::set_of(more);
    return device;
}

class SpirvGenerator final : public Generator {
public:
    explicit SpirvGenerator(SpirvDevice device)
        : Generator{with_usable_subgroups(device.capabilities)}, device_{std::move(device)} {}

    [[nodiscard]] Code generate(const TracedKernel& kernel, const Variant& variant,
                                bool keep_llvm_ir) const override {
        const int subgroup = subgroup_size(kernel.signature);
        // Some devices never let a subgroup span two rows.
        const bool flat =
            kernel.signature.features.subgroups && variant.group_size[1] * variant.group_size[2] > 1;
        Entry entry = specialise(
            kernel, variant,
            {capabilities, spirv::triple, subgroup, device_.is_cpu ? Indices::wide : Indices::narrow});
        spirv::lower_tiles(entry);
        const bool uses_dpas = spirv::lower_dpas(entry);
        llvm::StripDebugInfo(*entry.module);
        if (!device_.is_cpu) end_surplus_work_items(entry);
        expand_bfloats(*entry.function);
        settle_subgroups(entry, {.size = subgroup, .has_reduce = true});
        simplify(entry, nullptr, Unrolling::with_checks);
        chain_addresses(entry);
        Capabilities needs = needs_of(entry, uses_dpas);
        spirv::lower_failures(entry);
        const bool can_fail = entry.can_fail();
        add_gate(entry);
        // Intel's CPU runtime makes this test the bound of its own loop, but only if nothing comes before it.
        if (device_.is_cpu) end_surplus_work_items(entry);
        if (is_pocl(capabilities)) spirv::steer_pocl(entry);
        const bool uses_float_atomics = spirv::lower_atomics(entry, needs);
        spirv::lower_builtins(entry, flat);
        spirv::mark_kernel(entry, flat, subgroup);
        // The back end looks through phis of one value, and through blocks that cannot be reached.
        run_passes(*entry.module, nullptr, "function(instsimplify,dce),globaldce");
        spirv::mask_truncations(entry);
        spirv::drop_reassociation(entry);
        if (!device_.takes_no_wrap) spirv::drop_wrapping_flags(entry);
        verify(*entry.module, "lowering for SPIR-V");
        spirv::require_legal(entry);
        const CodeTraits traits{
            .flat_groups = flat, .can_fail = can_fail, .short_addresses = variant.small_allocations};
        return {entry_name(kernel.signature),
                spirv::translate(to_bitcode(*entry.module)),
                keep_llvm_ir ? to_text(*entry.module) : "",
                std::move(entry.arguments),
                traits,
                {},
                std::move(needs),
                (uses_dpas ? 2 : 0) + (uses_float_atomics ? 1 : 0),
                {},
                std::move(entry.checks)};
    }

    [[nodiscard]] std::string triple() const override { return spirv::triple; }
    [[nodiscard]] std::string name() const override { return device_.name; }
    [[nodiscard]] std::string identity() const override {
        return fmt::format("{:x} {} {}", capabilities.set, device_.is_cpu, device_.takes_no_wrap);
    }
    [[nodiscard]] std::string_view file_extension() const override { return "spv"; }

private:
    [[nodiscard]] int subgroup_size(const Signature& signature) const {
        if (!signature.features.subgroups) return 1;
        const std::vector<int> sizes = capabilities.subgroup_sizes();
        if (sizes.empty())
            throw CompileError(fmt::format("kernel '{}' uses subgroups, which {} cannot give it",
                                           signature.name, device_.name));
        constexpr int usual = 16;
        const int asked = signature.options.subgroup_size;
        if (asked == 0) return llvm::is_contained(sizes, usual) ? usual : sizes.back();
        if (llvm::is_contained(sizes, asked)) return asked;
        throw CompileError(fmt::format("kernel '{}' asks for subgroups of {}, but those of {} are {}",
                                       signature.name, asked, device_.name, fmt::join(sizes, ", ")));
    }

    /// What the simplified code needs, but for its atomics' instructions. Throws a `CompileError` if the
    /// device lacks any of that.
    [[nodiscard]] Capabilities needs_of(const Entry& entry, bool uses_dpas) const {
        const Signature& signature = entry.kernel.signature;
        Capabilities needs{.kind = TargetKind::spirv};
        for (const auto& [id, type, capability] :
             {std::tuple{llvm::Type::DoubleTyID, "double", Capability::fp64},
              {llvm::Type::HalfTyID, "Half", Capability::fp16}}) {
            if (!uses_type(*entry.function, id)) continue;
            if (!capabilities.has(capability))
                throw CompileError(fmt::format("kernel '{}' uses {}, but {} has no {}; use float",
                                               signature.name, type, device_.name, name_of(capability)));
            needs.put(capability);
        }
        if (spirv::uses_system_scope(*entry.function)) {
            if (!capabilities.has(Capability::system_scope))
                throw CompileError(
                    fmt::format("kernel '{}' uses Scope::system, which {} lacks; use Scope::device",
                                signature.name, device_.name));
            needs.put(Capability::system_scope);
        }
        const int lanes = entry.target.subgroup_size;
        if (const auto subgroups = subgroups_of(lanes)) needs.put(*subgroups);
        if (const auto instruction = matrix_instruction_for(lanes)) needs.put(*instruction, uses_dpas);
        if (!is_pocl(capabilities)) {
            needs.put(Capability::any_barriers, signature.features.barriers);
            needs.put(Capability::any_loops, has_loops(*entry.function));
        }
        return needs;
    }

    SpirvDevice device_;
};

} // namespace

void SpirvDevice::add_subgroups(const std::vector<int>& sizes) {
    for (const int size : sizes)
        if (const std::optional<Capability> subgroups = subgroups_of(size)) capabilities.put(*subgroups);
}

void SpirvDevice::add_matrix_units(int lanes) {
    const std::optional<Capability> instruction = matrix_instruction_for(lanes);
    if (instruction && *instruction != Capability::tensor_cores) capabilities.put(*instruction);
}

void SpirvDevice::add_float_atomics(std::uint32_t of_float, std::uint32_t of_double) {
    using enum Capability;
    for (const auto& [bit, on_float, on_double] : {std::tuple{1, global_add_f32, global_add_f64},
                                                   {2, global_min_max_f32, global_min_max_f64},
                                                   {17, shared_add_f32, shared_add_f64},
                                                   {18, shared_min_max_f32, shared_min_max_f64}}) {
        capabilities.put(on_float, (of_float >> bit & 1) != 0);
        capabilities.put(on_double, (of_double >> bit & 1) != 0);
    }
}

std::shared_ptr<const Generator> spirv_generator(SpirvDevice device) {
    return std::make_shared<SpirvGenerator>(std::move(device));
}

} // namespace detail

Target Target::spirv(std::string_view family) {
    using enum detail::Capability;
    const auto target = [](detail::SpirvDevice device) {
        return Target{detail::spirv_generator(std::move(device))};
    };
    if (family.empty()) return target(detail::intel_gpu("SPIR-V", {8, 16, 32}, {fp64}));
    // The atomics are those that every release of Intel's driver reports for the family.
    if (family == "dg2") return target(detail::intel_gpu("dg2", {8, 16, 32}, {dpas_8, global_add_f32}));
    if (family == "pvc")
        return target(detail::intel_gpu(
            "pvc", {16, 32},
            {fp64, dpas_16, global_add_f32, global_min_max_f32, global_add_f64, global_min_max_f64}));
    throw CompileError(fmt::format(
        "'{}' is not a family of Intel GPUs that Lathe knows; write dg2 or pvc, or nothing for any", family));
}

} // namespace lathe
