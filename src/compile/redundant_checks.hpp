// Removes the checks that cannot fail.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// Drops each `check` and `check_index` that value ranges, loop bounds, dominating branches or an earlier
/// check prove. It works best after common subexpressions are merged, and leaves the control flow as it is.
void remove_redundant_checks(const Entry& entry);

} // namespace lathe::detail
