// Turns what kernels left in the status block into text.
#pragma once

#include "model/status.hpp"
#include "model/traced_kernel.hpp"

#include <span>

namespace lathe::detail {

using TracedKernels = std::span<const std::shared_ptr<const TracedKernel>>;

/// "dimension 1 of argument 'm'".
std::string subject_of(const Site& site);

std::string describe_fault(const Status& status, TracedKernels kernels);
std::string describe_graph_fault(const Status& status, TracedKernels kernels);

/// Writes the records to standard output. `claimed` counts those that found no room too; if there are any,
/// it returns a message that says so.
std::string write_prints(std::span<const std::uint64_t> words, std::uint64_t claimed, TracedKernels kernels);

} // namespace lathe::detail
