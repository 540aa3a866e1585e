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

constexpr const char* any_barriers = "barriers that are not written for PoCL";
constexpr const char* any_loops = "loops that are not written for PoCL";
constexpr const char* system_scope = "atomics of system scope";

bool uses_type(const llvm::Function& function, llvm::Type::TypeID type) {
    const auto has_it = [&](const llvm::Value& value) { return value.getType()->getTypeID() == type; };
    return llvm::any_of(function.args(), has_it) ||
           llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
        return has_it(instruction) ||
               llvm::any_of(llvm::make_pointee_range(instruction.operand_values()), has_it);
    });
}

class SpirvGenerator final : public Generator {
public:
    explicit SpirvGenerator(SpirvDevice device) : device_{std::move(device)} {
        device_.subgroup_sizes = usable_subgroup_sizes(device_);
    }

    [[nodiscard]] Code generate(const TracedKernel& kernel, const Variant& variant,
                                bool keep_llvm_ir) const override {
        const int subgroup = subgroup_size(kernel.signature);
        // Some devices never let a subgroup span two rows.
        const bool flat =
            kernel.signature.features.subgroups && variant.group_size[1] * variant.group_size[2] > 1;
        Entry entry = specialise(kernel, variant,
                                 {TargetKind::spirv, spirv::triple, subgroup, subgroup == device_.dpas_lanes,
                                  device_.is_cpu ? Indices::wide : Indices::narrow});
        llvm::StripDebugInfo(*entry.module);
        if (!device_.is_cpu) end_surplus_work_items(entry);
        expand_bfloats(*entry.function);
        settle_subgroups(entry, {.size = subgroup, .has_reduce = true});
        simplify(entry, nullptr, Unrolling::with_checks);
        chain_addresses(entry);
        std::vector<std::string> needs = require_types(entry);
        if (kernel.signature.features.subgroups) needs.push_back(fmt::format("subgroups of {}", subgroup));
        if (kernel.signature.features.barriers && !device_.is_pocl) needs.emplace_back(any_barriers);
        if (has_loops(*entry.function) && !device_.is_pocl) needs.emplace_back(any_loops);
        const bool uses_dpas = llvm::any_of(*entry.module, [](const llvm::Function& f) {
            return f.getName().contains("matrix_mad") && !f.use_empty();
        });
        if (uses_dpas) needs.push_back(fmt::format("matrix units of {}", subgroup));
        if (spirv::uses_system_scope(*entry.function)) needs.emplace_back(require_system_scope(entry));
        spirv::lower_failures(entry);
        const bool can_fail = entry.can_fail();
        add_gate(entry);
        // Intel's CPU runtime makes this test the bound of its own loop, but only if nothing comes before it.
        if (device_.is_cpu) end_surplus_work_items(entry);
        if (device_.is_pocl) spirv::steer_pocl(entry);
        const std::set<std::string> float_atomics = spirv::lower_atomics(entry, device_.float_atomics);
        llvm::append_range(needs, float_atomics);
        spirv::lower_builtins(entry, flat);
        spirv::mark_kernel(entry, flat, subgroup);
        // The back end looks through phis of one value, and through blocks that cannot be reached.
        run_passes(*entry.module, nullptr, "function(instsimplify,dce),globaldce");
        spirv::mask_truncations(entry);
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
                (uses_dpas ? 2 : 0) + (float_atomics.empty() ? 0 : 1),
                {},
                std::move(entry.checks)};
    }

    [[nodiscard]] std::string triple() const override { return spirv::triple; }
    [[nodiscard]] std::string name() const override { return device_.name; }
    [[nodiscard]] bool offers(const std::string& need) const override {
        return (need == "fp64" && device_.fp64) || (need == "fp16" && device_.fp16) ||
               ((need == any_barriers || need == any_loops) && !device_.is_pocl) ||
               (need == system_scope && device_.has_system_scope) || device_.float_atomics.offers(need) ||
               need == fmt::format("matrix units of {}", device_.dpas_lanes) ||
               llvm::any_of(device_.subgroup_sizes,
                            [&](int size) { return need == fmt::format("subgroups of {}", size); });
    }
    [[nodiscard]] std::string identity() const override {
        return fmt::format("{} {} {} {} {} {} {} {} {}", device_.dpas_lanes, device_.fp64, device_.fp16,
                           device_.is_pocl, device_.is_cpu, device_.takes_no_wrap,
                           fmt::join(device_.subgroup_sizes, ","),
                           fmt::join(device_.float_atomics.flags, ","), device_.has_system_scope);
    }
    [[nodiscard]] std::string_view file_extension() const override { return "spv"; }

private:
    [[nodiscard]] int subgroup_size(const Signature& signature) const {
        if (!signature.features.subgroups) return 1;
        const std::vector<int>& sizes = device_.subgroup_sizes;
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

    /// Gives the name of that need.
    [[nodiscard]] const char* require_system_scope(const Entry& entry) const {
        if (device_.has_system_scope) return system_scope;
        throw CompileError(fmt::format("kernel '{}' uses Scope::system, which {} lacks; use Scope::device",
                                       entry.kernel.signature.name, device_.name));
    }

    /// Gives the names of the optional ones that it uses.
    [[nodiscard]] std::vector<std::string> require_types(const Entry& entry) const {
        std::vector<std::string> used;
        for (const auto& [id, type, feature] :
             {std::tuple{llvm::Type::DoubleTyID, "double", "fp64"}, {llvm::Type::HalfTyID, "Half", "fp16"}}) {
            if (!uses_type(*entry.function, id)) continue;
            if (!offers(used.emplace_back(feature)))
                throw CompileError(fmt::format("kernel '{}' uses {}, but {} has no {}; use float",
                                               entry.kernel.signature.name, type, device_.name, feature));
        }
        return used;
    }

    SpirvDevice device_;
};

} // namespace

/// A ballot is one word. PoCL's subgroups go wrong when they are partial, or when a lane has ended.
std::vector<int> usable_subgroup_sizes(const SpirvDevice& device) {
    std::vector<int> sizes = device.subgroup_sizes;
    std::erase_if(sizes, [&](int size) { return size < 4 || size > 32 || device.is_pocl; });
    return sizes;
}

std::shared_ptr<const Generator> spirv_generator(SpirvDevice device) {
    return std::make_shared<SpirvGenerator>(std::move(device));
}

} // namespace detail

Target Target::spirv(std::string_view family) {
    if (family.empty()) return Target{detail::spirv_generator({})};
    // The atomics are those that every release of Intel's driver reports for the family.
    constexpr std::uint32_t add = detail::FloatAtomics::global_add;
    constexpr std::uint32_t all = add | detail::FloatAtomics::global_min_max;
    if (family == "dg2")
        return Target{detail::spirv_generator(
            {.name = "dg2", .fp64 = false, .dpas_lanes = 8, .float_atomics = {{add, 0}}})};
    if (family == "pvc")
        return Target{detail::spirv_generator(
            {.name = "pvc", .subgroup_sizes = {16, 32}, .dpas_lanes = 16, .float_atomics = {{all, all}}})};
    throw CompileError(fmt::format(
        "'{}' is not a family of Intel GPUs that Lathe knows; write dg2 or pvc, or nothing for any", family));
}

} // namespace lathe
