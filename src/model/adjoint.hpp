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

/// When shared reads should add to *replicas* of a gradient, which the host then sums. That spares
/// contention, and keeps each sum short and in `float` at least. The gradient's parameter then has three
/// axes: threads of the CPU, replicas for each, and elements. Where the adjoint takes none, that is the
/// gradient itself.
enum class Replicas : std::uint8_t { never, for_loops, always };

struct AdjointRequest {
    struct Wanted {
        Gradient kind = Gradient::none;
        bool has_bfloats = false;
        Replicas replicas = Replicas::never;
        bool is_for_threads = false; ///< Each of the CPU's threads has its own, and so needs no locks.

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
    bool is_wide = false; ///< Its replicas have a `float`, at twice the offset, for each 16-bit number.
    std::set<std::size_t> read_after = {}; ///< The other parameters that are written before it is read.
};

/// Its parameters are the primal's, and then a span for each gradient.
struct TracedAdjoint {
    std::shared_ptr<const TracedKernel> kernel;
    std::vector<ParameterUse> uses;
};

} // namespace lathe::detail
