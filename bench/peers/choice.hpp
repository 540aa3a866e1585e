// Which peers stand beside the default device.
#pragma once

#include "race.hpp"

namespace lathe::bench {

struct Peer {
    std::string name;
    std::unique_ptr<Twin> twin;
};

/// Runs each peer once, and throws unless it gives what one launch of Lathe's kernel has just given.
/// Without `all`, the CPU has Intel's runtime as its only peer.
std::vector<Peer> agreeing_peers(const Race& race, bool all);

/// Throws `Skipped` if the device lacks it.
void require_ability(Need need);

} // namespace lathe::bench
