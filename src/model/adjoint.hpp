// What an adjoint is made for, and what it then asks of its arguments.
#pragma once

#include "model/traced_kernel.hpp"

#include <set>

namespace lathe::detail {

enum class Gradient : std::uint8_t {
    none,
    apart,
    overlapping, ///< Two of its elements share memory, or one does with another gradient.
};

/// When each of the CPU's threads should add to a *replica* of its own, which spares locks and shared cache
/// lines. The gradient is then a matrix, with a row for each replica or with only itself.
enum class Replicas : std::uint8_t { never, for_loops, always };

struct AdjointRequest {
    struct Wanted {
        Gradient kind = Gradient::none;
        bool has_bfloats = false;
        Replicas replicas = Replicas::never;

        auto operator<=>(const Wanted&) const = default;
    };
    std::vector<Wanted> gradients;    ///< For each parameter.
    std::array<bool, 3> spreads = {}; ///< Whether the launch is wider than 1 along each dimension.
    AdjointOptions options;

    auto operator<=>(const AdjointRequest&) const = default;
};

/// What an adjoint does with one of the primal's arguments.
struct ParameterUse {
    bool is_written = false;       ///< By the primal.
    bool is_needed = false;        ///< It must hold what it did before the primal ran.
    bool is_written_again = false; ///< By the adjoint, to read it back.
    bool has_replicas = false;
    std::set<std::size_t> read_after = {}; ///< The other parameters that are written before it is needed.
};

/// Its parameters are the primal's, and then a span for each gradient.
struct TracedAdjoint {
    std::shared_ptr<const TracedKernel> kernel;
    std::vector<ParameterUse> uses;
};

} // namespace lathe::detail
