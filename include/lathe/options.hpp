// The settings of one kernel.
#pragma once

#include <compare>

namespace lathe {

struct LaunchBounds {
    int max_group_size = 0;      ///< The most work-items in a group; 0 leaves it to the device.
    int min_groups_per_unit = 0; ///< Groups that should fit on one multiprocessor; 0 asks for none.
};

struct Options {
    LaunchBounds launch_bounds = {};
    bool checked = true;    ///< Check indices, integer divisors and `assert_`.
    bool contract = true;   ///< Let `a * b + c` within one expression fuse.
    bool fast_math = false; ///< Trade IEEE results for speed.
    int subgroup_size = 32; ///< 0 takes the device's own.
};

/// The settings of an `adjoint`.
struct AdjointOptions {
    /// Promises that the arguments which the kernel writes hold what they did before it ran.
    bool inputs_restored = false;
    /// What a work-item may keep of loops that write the arrays which they depend on.
    int log_bytes = 8192;

    auto operator<=>(const AdjointOptions&) const = default;
};

} // namespace lathe
