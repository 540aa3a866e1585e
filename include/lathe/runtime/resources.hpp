// What one launch of a kernel takes of a device.
#pragma once

#include <lathe/element.hpp>

#include <cstddef>
#include <string>

namespace lathe {

/// A figure that the device's driver does not give is -1.
struct Resources {
    int registers = -1; ///< Of one work-item.
    /// Of one work-item: what did not fit in registers. NVIDIA counts private arrays here too.
    Index spill_bytes = -1;
    Index shared_bytes = 0;   ///< Of one group.
    Index max_group_size = 0; ///< The largest that this code can run.
    int groups_per_unit = -1; ///< How many groups a unit runs at once.
    double occupancy = -1;    ///< The share of a unit's work-items that those groups fill.
};

/// A check that the launch could not prove, and that its code therefore makes.
struct RemainingCheck {
    std::string file;
    int line = 0;
    std::string subject; ///< What it guards: "argument 'x'", or the message of a condition.
    std::string reason;  ///< Why it stays.
};

} // namespace lathe
