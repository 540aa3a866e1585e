// Gives a kernel's proofs the numbers of one launch.
#include "runtime/plan.hpp"

#include <llvm/Support/MathExtras.h>

#include <cstring>

namespace lathe::detail {

std::uint64_t Plan::value_of(const LaunchInput& input) const {
    switch (input.kind) {
    case LaunchInput::Kind::local_size: return group_size[input.at];
    case LaunchInput::Kind::global_size: return work_items[input.at];
    case LaunchInput::Kind::group_count: return groups[input.at];
    case LaunchInput::Kind::origin: return origin[input.at];
    default: break;
    }
    // Without a launch, a span or a struct has no argument.
    const Bound& argument = bound[input.owner];
    if (input.kind == LaunchInput::Kind::extent)
        return argument.region ? argument.region->extents[input.at] : 0;
    if (!argument.aggregate)
        return input.at == 0 ? argument.scalar & ~std::uint64_t{0} >> (64 - 8 * input.size) : 0;
    std::uint64_t bits = 0;
    std::memcpy(&bits, argument.bytes() + input.at, input.size);
    return bits;
}

void run_proofs(Plan& plan, const Proofs& proofs, ProvedClaims& claims) {
    plan.proof_registers.resize(proofs.inputs.size());
    for (std::size_t i = 0; const LaunchInput& input : proofs.inputs)
        plan.proof_registers[i++] = Interval::point(llvm::SignExtend64(plan.value_of(input), 8 * input.size));
    proofs.evaluate(plan.proof_registers, claims);
}

void prove_claims(Plan& plan, const TracedKernel& kernel) {
    const Proofs& proofs = kernel.proofs;
    Plan::Proved& latest = plan.latest_proofs[proofs.serial % plan.latest_proofs.size()];
    bool is_same = latest.serial == proofs.serial;
    for (std::size_t i = 0; is_same && i < proofs.inputs.size(); ++i)
        is_same = latest.inputs[i] == plan.value_of(proofs.inputs[i]);
    if (!is_same) {
        latest.serial = ~std::uint64_t{0};
        latest.inputs.clear();
        for (const LaunchInput& input : proofs.inputs) latest.inputs.push_back(plan.value_of(input));
        run_proofs(plan, proofs, latest.claims);
        latest.serial = proofs.serial;
    }
    plan.variant.proved = latest.claims;
}

} // namespace lathe::detail
