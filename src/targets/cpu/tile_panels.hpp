// Tiles on the CPU.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// Does nothing to a kernel that has none.
void lower_tiles_for_cpu(Entry& entry);

} // namespace lathe::detail
