// Makes the adjoint of a traced kernel.
#pragma once

#include "model/adjoint.hpp"

namespace lathe::detail {

/// Throws a `TraceError` that names the line, if the kernel has no derivative that can be trusted.
TracedAdjoint trace_adjoint(const TracedKernel& primal, const AdjointRequest& request);

/// For each parameter, whether the kernel may write it.
std::vector<bool> written_parameters(const TracedKernel& kernel);

} // namespace lathe::detail
