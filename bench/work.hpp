// What stands for a kernel's work in its machine code, so that two listings can be compared.
#pragma once

#include <cstdint>

namespace lathe::bench {

/// Each kernel names one of these, whose count its algorithm fixes, however it is unrolled or merged.
enum class Unit : std::uint8_t {
    stored_bytes,    ///< To global memory, by plain stores.
    atomics,         ///< On global or shared memory.
    multiplications, ///< Of floats, fused or not.
    additions,       ///< Of floats, when not fused.
    comparisons,     ///< Of floats.
    exponentials,
    reciprocals,
    inverse_roots,
    barriers,
};

struct Work {
    Unit unit = Unit::stored_bytes;
    bool in_loop = false; ///< Most of it is in a loop whose count is known only at run time.
};

constexpr Work loop_of(Unit unit) { return {unit, true}; }

} // namespace lathe::bench
