// Chooses which of a saved kernel's codes a launch runs.
#include "saved/saved_source.hpp"

#include "model/needs.hpp"
#include "model/numbers.hpp"
#include "runtime/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace lathe::detail {
namespace {

/// Strided code is saved in one form, for any strides of every span, and any origin.
void take_any_strides(Variant& variant, const Signature& signature) {
    variant.layouts.clear();
    for (const Parameter& parameter : signature.parameters)
        variant.layouts.push_back(parameter.rank > 0 ? KnownLayout::any() : KnownLayout{});
    variant.has_origin = true;
}

bool suits(const SavedCode& saved, const Variant& variant) {
    return saved.strided == variant.has_origin && (variant.narrow || !saved.tuned) &&
           variant.rank <= saved.rank;
}

auto merit(const SavedCode& saved) {
    return std::tuple(saved.code.level, saved.tuned, -std::int64_t{saved.rank});
}

class SavedSource final : public CodeSource {
public:
    SavedSource(SavedKernel saved, std::string digest)
        : CodeSource{std::make_shared<TracedKernel>(std::move(saved.kernel))},
          constants_{std::move(saved.constants)}, codes_{std::move(saved.codes)}, digest_{std::move(digest)} {
    }

    void fit(Plan& plan) const override {
        Variant& variant = plan.variant;
        if (variant.sanitized)
            plan.refuse("it was saved, so the sanitizer cannot watch it; construct the Kernel, or unset "
                        "LATHE_SANITIZE");
        require_constants(plan);
        const bool strided = !variant.layouts.empty() || variant.has_origin;
        if (strided) {
            require_strided_code(plan);
            take_any_strides(variant, kernel->signature);
        }
        const bool tuned = !strided && variant.narrow && variant.distinct && variant.aligned;
        variant.narrow = variant.distinct = variant.aligned = tuned;
        variant.rank = tuned && variant.rank == 1 ? 1 : 3;
        variant.group_size = {};
        variant.whole_groups = false;
        variant.free_groups = false;
        variant.none_empty = false;
        variant.small_allocations = false;
    }

    [[nodiscard]] bool can_fix_arguments() const override { return false; }

    [[nodiscard]] Code outline(const Driver& driver, const Variant& variant) const override {
        const Code& chosen = choose(driver.info(), variant);
        return {.entry = chosen.entry, .arguments = chosen.arguments};
    }

    [[nodiscard]] Code code(const Driver& driver, const Variant& variant) const override {
        Code chosen = choose(driver.info(), variant);
        // Only code for a known size of group can make one row of it.
        chosen.traits.subgroups_follow_rows =
            kernel->signature.features.subgroups && chosen.needs.kind == TargetKind::spirv;
        return chosen;
    }

    [[nodiscard]] std::string identity() const override { return digest_; }

    [[nodiscard]] const TracedKernel& with_module(std::string_view so) const override {
        throw CompileError(fmt::format("kernel '{}' was loaded from a file, {}", kernel->signature.name, so));
    }

private:
    void require_constants(const Plan& plan) const {
        for (std::size_t n = 0; const Parameter& parameter : kernel->signature.parameters) {
            if (parameter.kind != ParameterKind::constant) continue;
            if (plan.variant.constants[n] != constants_[n])
                plan.refuse(fmt::format("it was saved with the Constant '{}' as {}, not {}", parameter.name,
                                        to_string({parameter.type.scalar, constants_[n]}),
                                        to_string({parameter.type.scalar, plan.variant.constants[n]})));
            ++n;
        }
    }

    /// A file of format 1 has none.
    void require_strided_code(const Plan& plan) const {
        if (std::ranges::any_of(codes_, &SavedCode::strided)) return;
        const auto refuse = [&](const std::string& problem) {
            plan.refuse(problem + ", and its file is from a Lathe that had no code for that; save it again");
        };
        for (int n = 0; const Parameter& parameter : kernel->signature.parameters)
            if (plan.variant.layout_of(n++).is_strided)
                refuse(fmt::format("argument '{}' is a strided view", parameter.name));
        refuse("its Range has an origin");
    }

    /// Throws a `CompileError` that says what is missing.
    [[nodiscard]] const Code& choose(const DeviceInfo& device, const Variant& variant) const {
        const SavedCode* best = nullptr;
        std::set<std::string> unfit;
        for (const SavedCode& saved : codes_) {
            if (saved.code.needs.kind != device.capabilities.kind)
                unfit.insert(saved.target);
            else if (const auto lacking = first_lacking(saved.code.needs, device.capabilities))
                unfit.insert(fmt::format("{} (which needs {})", saved.target, *lacking));
            else if (suits(saved, variant) && (!best || merit(saved) > merit(*best)))
                best = &saved;
        }
        if (best) return best->code;
        throw CompileError(fmt::format(
            "kernel '{}' was saved for {}, so it cannot run on {} ({}); save it for that target too",
            kernel->signature.name, fmt::join(unfit, " and "), device.id, device.name));
    }

    std::vector<std::uint64_t> constants_;
    std::vector<SavedCode> codes_;
    std::string digest_;
};

} // namespace

std::vector<Variant> saved_variants(const Signature& signature) {
    Variant strided{.gated = true};
    take_any_strides(strided, signature);
    return {{.gated = true},
            {.narrow = true, .distinct = true, .aligned = true, .gated = true},
            {.rank = 1, .narrow = true, .distinct = true, .aligned = true, .gated = true},
            strided};
}

std::shared_ptr<const CodeSource> saved_source(SavedKernel saved, std::string digest) {
    return std::make_shared<SavedSource>(std::move(saved), std::move(digest));
}

} // namespace lathe::detail
