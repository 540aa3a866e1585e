// Says which checks a launch keeps, and why.
#include "runtime/launch.hpp"
#include "runtime/reports.hpp"
#include "support/floating_point.hpp"

#include <lathe/runtime/device.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace lathe {
namespace detail {
namespace {

/// `registers` are those of this launch.
std::string reason_for(std::uint32_t site, const TracedKernel& kernel,
                       const std::vector<Interval>& registers) {
    const bool is_condition = kernel.sites[site].kind == Site::Kind::condition;
    for (const Proofs::Doubt& doubt : kernel.proofs.doubts) {
        if (doubt.site != site || registers[doubt.verdict] == proved) continue;
        if (doubt.from_data) return "it depends on data";
        if (is_condition) return "the launch's sizes and scalars do not show that it holds";
        const Interval index = registers[doubt.index];
        if (!index.bounded()) return "no bound on the index follows from the launch's sizes and scalars";
        const Interval extent = registers[doubt.extent];
        return fmt::format("the index may be from {} to {}, and the extent {} {}", index.low, index.high,
                           extent.low == extent.high ? "is" : "may be as low as", extent.low);
    }
    return "the kernel has had too many different variants for this launch to get its own";
}

} // namespace
} // namespace detail

std::vector<RemainingCheck> Device::explain(const detail::Call& call) const {
    if (call.adjoint) {
        std::vector<RemainingCheck> found;
        detail::with_adjoint_call(call, [&](const detail::Call& plain) { found = explain(plain); });
        return found;
    }
    detail::Plan plan;
    if (!detail::prepare(plan, state_, call)) return {};
    const detail::TracedKernel& kernel = call.kernel.state().source->with_module(
        "which does not say what checks its code makes; ask about the kernel that was saved");
    const detail::DefaultFloatingPoint environment;
    std::vector<std::uint32_t> sites =
        detail::generate(state_->generator(), kernel, plan.variant, false).checks;
    std::ranges::sort(sites, {}, [&](std::uint32_t n) {
        return std::tuple(kernel.sites[n].file, kernel.sites[n].line, n);
    });
    sites.erase(std::ranges::unique(sites).begin(), sites.end());

    detail::ProvedClaims claims;
    detail::run_proofs(plan, kernel.proofs, claims);
    std::vector<RemainingCheck> checks;
    for (const std::uint32_t number : sites) {
        const detail::Site& site = kernel.sites[number];
        checks.push_back({site.file, static_cast<int>(site.line), detail::subject_of(site),
                          detail::reason_for(number, kernel, plan.proof_registers)});
    }
    return checks;
}

} // namespace lathe
