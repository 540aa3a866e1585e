// What a target and a variant settle about subgroups.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

struct SubgroupFacts {
    int size;
    bool has_reduce; ///< The target lowers `Builtin::reduce`.
};

/// Answers `has_reduce`, and makes `ballot(true)` a constant wherever no lane can be absent. Call it before
/// `simplify`, which then removes the paths that are not taken.
void settle_subgroups(Entry& entry, const SubgroupFacts& facts);

} // namespace lathe::detail
