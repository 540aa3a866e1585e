// What kernels report to the host. Exported code has one block for all of it; see also ledger.hpp.
#pragma once

#include <cstdint>

namespace lathe::detail {

/// Zero until a kernel writes it. The first failing work-item changes `failed` from 0 to 1 atomically and
/// fills in the fault; later failures leave it alone.
struct Status {
    std::uint32_t failed;
    std::uint32_t site;   ///< An index into `TracedKernel::sites`. That of a barrier means that it diverged.
    std::uint64_t kernel; ///< `TracedKernel::fingerprint`.
    std::int64_t index;
    std::int64_t extent;
    std::int64_t work_item[3]; ///< The global id.
    std::uint64_t print_words; ///< The 64-bit words that `print` has claimed, in the area after this struct.
};

/// A print's record is the kernel's fingerprint, the site, and a word for each value. One that starts within
/// the capacity is written whole.
inline constexpr std::uint64_t print_capacity_words = 1 << 20;
inline constexpr std::uint64_t max_print_values = 62;
inline constexpr std::uint64_t status_block_bytes =
    sizeof(Status) + 8 * (print_capacity_words + 2 + max_print_values);

} // namespace lathe::detail
