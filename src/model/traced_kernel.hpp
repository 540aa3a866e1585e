// The result of tracing: a portable module, and what the host needs to launch it and explain its faults.
#pragma once

#include "model/proofs.hpp"
#include "model/signature.hpp"

#include <memory>

namespace lathe::detail {

/// A place in the user's code that a message may have to name.
struct Site {
    enum class Kind : std::uint8_t {
        index,          ///< `subject` is the argument or array.
        subspan_offset, ///< Likewise. The recorded extent is one more than the most that is allowed.
        subspan_count,
        condition, ///< `subject` says what went wrong.
        barrier,
        print, ///< `subject` is the format.
        array, ///< `subject` names it.
    };
    Kind kind = Kind::index;
    std::string subject;
    std::string file;
    std::uint32_t line = 0;
    int dimension = -1;         ///< For an index into a span of rank 2 or more.
    int parameter = -1;         ///< The parameter whose argument is the subject, if one is.
    std::vector<Scalar> values; ///< What a print formats.

    auto operator<=>(const Site&) const = default;
};

/// The arrays whose sizes the host computes for each launch.
struct LaunchArrays {
    struct Array {
        bool shared;
        std::uint32_t site;
        std::uint32_t element_size;
        int rank;
        bool needs_launch = false; ///< An extent depends on more than `Constant` parameters.
    };
    std::vector<Array> arrays; ///< Numbered separately, as shared and as private arrays, by the builtins.
    std::vector<LaunchInput> inputs;
    std::string bitcode; ///< One function of the inputs, whose last call takes each array's extents in turn.
};

/// What kind of loops a kernel has, which decides the best groups for a `Range`.
enum class Loops : std::uint8_t {
    none,
    counted,   ///< Each runs to a limit that is set before it starts.
    divergent, ///< One ends on what it computes, so that work-items far apart take different times.
};

/// Immutable, and free of LLVM objects, so any thread may compile it.
struct TracedKernel {
    Signature signature;
    std::string bitcode; ///< The portable module of ir/builtins.hpp. A saved kernel does not keep it.
    std::vector<Site> sites;
    LaunchArrays launch_arrays;
    Proofs proofs;
    Loops loops = Loops::none;
    bool has_unchecked_views = false;
    std::uint64_t fingerprint = 0; ///< A hash of the module and its sites.
    /// The `Var`s that elements are, so that a stray reference to one gives a `TraceError`.
    std::shared_ptr<const void> elements;
    bool sanitized = false; ///< It was traced under LATHE_SANITIZE, and its instructions have their lines.
};

} // namespace lathe::detail
