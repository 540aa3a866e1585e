// Makes a kernel tell the sanitizer what it does.
#pragma once

#include "compile/specialise.hpp"
#include "sanitizer/watched.hpp"

namespace lathe::detail {

/// Puts a `Builtin::watch` before each access, barrier, fence, subgroup operation and end that matters. Call
/// it before any optimisation, while each access is one that the user wrote.
std::shared_ptr<const WatchedKernel> instrument(const Entry& entry, unsigned subgroup_size);

} // namespace lathe::detail
