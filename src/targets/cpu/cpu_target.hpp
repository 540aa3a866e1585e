// The CPU target as its driver sees it: a generator of host objects, and their loader.
#pragma once

#include "model/cpu_entry.hpp"
#include "targets/generator.hpp"

#include <memory>

namespace lathe::detail {

/// Generates code for the processor that this process runs on.
std::shared_ptr<const Generator> host_generator();

std::string host_processor_name();

/// The work-items that one pass through the vectorised code runs. It is several registers wide, which hides
/// the latency of dependent instructions.
inline constexpr unsigned cpu_lanes = 32;

/// After the entry's name, that of the function which gives the bytes of scratch memory for a `CpuGrid`.
inline constexpr const char* scratch_function_suffix = "_scratch_bytes";

/// An object file linked into this process. Destroying it frees its code.
class HostCode {
public:
    explicit HostCode(const Code& code);
    ~HostCode();
    HostCode(const HostCode&) = delete;
    HostCode& operator=(const HostCode&) = delete;

    [[nodiscard]] CpuEntry function() const { return function_; }

    /// Room for one group's shared arrays, private arrays and the values that live across its barriers.
    [[nodiscard]] std::size_t scratch_bytes(const CpuGrid& grid, std::size_t shared_block_bytes) const;

private:
    struct Linked;
    std::unique_ptr<Linked> linked_;
    std::shared_ptr<void> library_; ///< In its place, under LATHE_LINES.
    std::uint64_t (*scratch_bytes_)(const CpuGrid*) = nullptr;
    CpuEntry function_ = nullptr;
};

} // namespace lathe::detail
