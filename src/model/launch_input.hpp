// A number that the host knows at a launch, and that a kernel reads.
#pragma once

#include <compare>
#include <cstdint>

namespace lathe::detail {

struct LaunchInput {
    enum class Kind : std::uint8_t { local_size, parameter, extent, global_size, group_count, origin };
    Kind kind;
    int owner = 0;
    std::uint32_t at = 0;   ///< A dimension, or a byte offset into the parameter.
    std::uint32_t size = 8; ///< In bytes.

    auto operator<=>(const LaunchInput&) const = default;
};

} // namespace lathe::detail
