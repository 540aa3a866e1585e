// The one excuse for a missing figure.
#pragma once

#include <stdexcept>

namespace lathe::bench {

/// A peer is not installed, or a kernel has no form for it. Any other exception fails the run.
class Skipped : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

} // namespace lathe::bench
