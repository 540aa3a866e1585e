// What the runtime knows of a traced formula.
#pragma once

#include <lathe/dsl/trace.hpp>

namespace lathe::detail {

/// No other in the process has it.
std::uint64_t serial_of(const TracedFunction& function);

/// The two value parameters that are the row and column of every access to a matrix parameter, or else -1.
std::array<int, 2> indices_of(const TracedFunction& function, int parameter);

} // namespace lathe::detail
