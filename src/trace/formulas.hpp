// What the runtime knows of a traced formula.
#pragma once

#include <lathe/dsl/trace.hpp>

namespace lathe::detail {

/// No other in the process has it.
std::uint64_t serial_of(const TracedFunction& function);

} // namespace lathe::detail
