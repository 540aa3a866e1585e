// How the code of the CPU target is called. Saved kernels have this compiled in.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lathe::detail {

struct CpuGrid {
    std::uint32_t groups[3];
    std::uint32_t group_size[3];
    std::uint32_t thread =
        0; ///< Which of the pool's is calling. Only adjoints read it, which are never saved.
};

/// Runs the groups whose linear ids are in [first, last), with dimension 0 varying fastest. It returns early,
/// with false, if a check fails or it sees that one has. It needs the default floating-point environment.
/// `scratch` is the calling thread's own, 64-byte aligned and of `HostCode::scratch_bytes`.
using CpuEntry = bool (*)(const std::byte* arguments, const CpuGrid* grid, std::byte* scratch,
                          std::uint64_t first, std::uint64_t last);

} // namespace lathe::detail
