// Turns a kernel's operations on tiles into the code of one work-item.
#pragma once

#include "tiles/group.hpp"

namespace lathe::detail::tiles {

/// Call it straight after `specialise`. It throws a `CompileError` if the tiles need too much shared memory.
void lower(Group& group, Machine& machine);

} // namespace lathe::detail::tiles
