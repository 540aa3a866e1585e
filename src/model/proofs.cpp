// Runs the program of a kernel's proofs.
#include "model/proofs.hpp"

#include "model/variant.hpp"

#include <algorithm>

namespace lathe::detail {

void Proofs::evaluate(std::vector<Interval>& registers, ProvedClaims& result) const {
    registers.resize(inputs.size() + constants.size() + steps.size());
    Interval* next = std::ranges::copy(constants, registers.data() + inputs.size()).out;
    for (const Step& step : steps) *next++ = apply(step.op, registers[step.a], registers[step.b], step.k);
    result.assign((claims.size() + 63) / 64, 0);
    for (std::size_t claim = 0; claim < claims.size(); ++claim)
        result[claim / 64] |= std::uint64_t{registers[claims[claim]] == proved} << (claim % 64);
}

Interval possible_values(const LaunchInput& input, bool narrow) {
    constexpr std::int64_t largest_group = 1 << 20;
    switch (input.kind) {
    case LaunchInput::Kind::parameter: return Interval::of_bits(std::int64_t{8} * input.size);
    case LaunchInput::Kind::local_size: return {1, largest_group};
    case LaunchInput::Kind::extent: return {0, narrow ? narrow_limit - 1 : INT64_MAX};
    case LaunchInput::Kind::origin: {
        const std::int64_t farthest = narrow ? narrow_limit : most_work_items;
        return {-farthest, farthest};
    }
    default: return {1, narrow ? narrow_limit - 1 : most_work_items};
    }
}

} // namespace lathe::detail
