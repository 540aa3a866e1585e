// What a launch's numbers can prove about a kernel, as a short program that the host runs.
#pragma once

#include "model/interval.hpp"
#include "model/launch_input.hpp"

#include <vector>

namespace lathe::detail {

/// One bit for each of `Proofs::claims`.
using ProvedClaims = std::vector<std::uint64_t>;

/// The program's registers hold intervals: first the inputs, then the constants, then the result of each
/// step.
struct Proofs {
    using Register = std::uint32_t;

    struct Step {
        IntervalOp op;
        Register a;
        Register b;
        std::int64_t k;

        auto operator<=>(const Step&) const = default;
    };

    /// What a claim allows for one instruction of the portable module.
    struct Consequence {
        enum class Kind : std::uint8_t {
            passes,    ///< A check cannot fail.
            is_true,   ///< A condition always has this value.
            is_false,  ///< Likewise.
            no_wrap,   ///< Signed arithmetic gives the mathematical result.
            is_narrow, ///< An i64 fits an i32.
        };
        Kind kind;
        std::uint32_t instruction; ///< Counted through the function's blocks in order.
        std::uint32_t claim;
    };

    /// What explains a check that stays.
    struct Doubt {
        std::uint32_t site;
        Register verdict;
        Register index; ///< This and the next are unbounded for a check of a condition.
        Register extent;
        bool from_data; ///< What it tests depends on memory or on other work-items.
    };

    std::uint64_t serial = 0; ///< No other derived program in the process has it. Zero for an empty one.
    std::vector<LaunchInput> inputs;
    std::vector<Interval> constants;
    std::vector<Step> steps;
    std::vector<Register> claims; ///< Each holds a verdict.
    std::vector<Consequence> consequences;
    std::vector<Doubt> doubts;

    /// `registers` comes with the range of each input, and is left with every register's.
    void evaluate(std::vector<Interval>& registers, ProvedClaims& result) const;
};

inline bool is_proved(const ProvedClaims& claims, std::size_t claim) {
    return (claims[claim / 64] >> (claim % 64) & 1) != 0;
}

/// The values that an input can have in any launch, or in any that is narrow.
Interval possible_values(const LaunchInput& input, bool narrow);

} // namespace lathe::detail
