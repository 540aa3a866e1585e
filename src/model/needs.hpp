// Compares what code needs with what a device can do.
#pragma once

#include <lathe/capabilities.hpp>

namespace lathe::detail {

/// For messages: "subgroups of 16".
std::string name_of(Capability capability);

/// The name of the first of `needs` that `device` lacks, if it lacks any. Both are of one kind of target.
std::optional<std::string> first_lacking(const Capabilities& needs, const Capabilities& device);

} // namespace lathe::detail
