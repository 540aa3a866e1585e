// What the stand-in keeps in the opaque bytes of a CUtensorMap.
#pragma once

#include "simulators/cuda/ptx.hpp"

namespace lathe::simulator {

/// The innermost dimension is the first. Those past the rank have extents of 1.
struct TensorMap {
    static constexpr std::uint32_t valid_signature = 0x70616D74;
    static constexpr Word alignment = 64;
    static constexpr std::size_t most_dimensions = 5;

    std::uint32_t signature;
    std::uint8_t rank;
    std::uint8_t swizzle; ///< Its span in bytes, or 0.
    Word address;
    std::array<Word, most_dimensions> extents;
    std::array<Word, most_dimensions> strides; ///< In bytes. The first is the size of an element.
    std::array<std::uint16_t, most_dimensions> box;
};

} // namespace lathe::simulator
