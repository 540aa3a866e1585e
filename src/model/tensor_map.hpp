// What NVIDIA's tensor memory accelerator must be told of a buffer.
#pragma once

#include <lathe/element.hpp>

#include <array>

namespace lathe::detail {

/// The driver's encoding, which a kernel takes by value.
struct alignas(64) TensorMap {
    std::array<std::byte, 128> bytes;
};

/// Dimension 0 is the inner axis of a window, 1 its outer one, and the rest are the picked axes in their
/// order.
struct TensorDescription {
    std::uint64_t address = 0;
    std::uint32_t rank = 0;
    std::uint32_t element_bytes = 0;
    std::array<std::uint64_t, max_rank> extents = {};
    std::array<std::uint64_t, max_rank> stride_bytes = {};
    std::array<std::uint32_t, max_rank> box = {}; ///< Its lines are swizzled if they are wider than 16 bytes.

    bool operator==(const TensorDescription&) const = default;
};

} // namespace lathe::detail
