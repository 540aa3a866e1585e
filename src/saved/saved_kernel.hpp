// A kernel as a file holds it: what the host needs of its trace, and its codes.
#pragma once

#include "targets/generator.hpp"

namespace lathe::detail {

/// One variant's code, for one target.
struct SavedCode {
    std::string target; ///< For messages.
    bool tuned = false; ///< It assumes a variant that is narrow, distinct and aligned.
    int rank = 3;
    Code code = {};
    bool strided = false; ///< It takes each span's strides, and an origin.
};

struct SavedKernel {
    TracedKernel kernel;                  ///< A file leaves out its module and its proofs.
    std::vector<std::uint64_t> constants; ///< As in `Variant`.
    std::vector<SavedCode> codes = {};
};

} // namespace lathe::detail
