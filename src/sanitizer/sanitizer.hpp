// Runs a launch on one thread, group by group, and finds the first thing in it that is undefined.
#pragma once

#include "model/cpu_entry.hpp"
#include "sanitizer/watched.hpp"

#include <span>

namespace lathe::detail {

struct SanitizedLaunch {
    const WatchedKernel& kernel;
    CpuEntry function;
    const std::byte* arguments;
    CpuGrid grid;
    std::span<std::byte> scratch;
    std::size_t shared_block_bytes;
};

/// Gives the report, or nothing. It stops after the group in which it finds one. One thread calls it at a
/// time.
std::string run_sanitized(const SanitizedLaunch& launch);

} // namespace lathe::detail
