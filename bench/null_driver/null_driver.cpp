// A libcuda that claims to be an sm_90 device and does nothing, so that Lathe's own costs can be timed.
#include "drivers/cuda/cuda_api.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATHE_IDLE(name, parameters)                                                                         \
    extern "C" __attribute__((weak)) int name parameters { return 0; }
// NOLINTEND(bugprone-macro-parentheses)
LATHE_CUDA_FUNCTIONS(LATHE_IDLE)
LATHE_IDLE(cuTensorMapEncodeTiled, ())
