// The tables through which a launch records its failure, and learns of those that it depends on.
//
// A launch that can fail, or that depends on one that can, has a numbered slot. The *ledger*, in the device's
// memory, has a 32-bit word for each slot, which the first work-item to fail or to be skipped sets. The
// *board*, in the host's memory, has a `Status` for each slot, which that work-item fills in, and then the
// links of the lists of slots that launches depend on. Saved kernels have all of this compiled in.
#pragma once

#include "model/status.hpp"

namespace lathe::detail {

/// The ledger's first words count the slots that have ever been set, and those that the host has cleared
/// again. While the two are equal no slot is set, and a launch reads nothing more.
inline constexpr std::uint32_t slots_set_word = 0;
inline constexpr std::uint32_t slots_cleared_word = 1;
/// No launch has this slot, so it is never set.
inline constexpr std::uint16_t unused_slot = 2;
inline constexpr std::uint32_t slot_count = 8192;
inline constexpr std::uint32_t link_count = 65536;

/// One of the slots that a launch depends on. A list ends where `next` is 0.
struct Link {
    std::uint16_t slot = 0;
    std::uint16_t next = 0;
};

struct Board {
    Status records[slot_count - unused_slot];
    Link links[link_count];
};

/// The values of `Status::failed` in a record.
enum class SlotMark : std::uint8_t { none, failed, skipped };

/// The 64-bit argument that tells a launch its place in the tables.
struct Gate {
    std::uint32_t own_slot = 0;
    Link first = {}; ///< All zero if the launch depends on nothing that can fail.
};

} // namespace lathe::detail
