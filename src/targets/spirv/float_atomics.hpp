// The floating-point atomics that a device has instructions for. Those on `Half` are left out: Intel's GPU
// driver and its CPU runtime both claim to add them, and then cannot build the kernel.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace lathe::detail {

struct FloatAtomics {
    /// `ZE_extension_float_atomics` and `cl_ext_float_atomics` both use these bits.
    static constexpr std::uint32_t global_add = 1 << 1;
    static constexpr std::uint32_t global_min_max = 1 << 2;
    static constexpr std::uint32_t shared_add = 1 << 17;
    static constexpr std::uint32_t shared_min_max = 1 << 18;

    /// Whether it has one of those operations for numbers of this width.
    [[nodiscard]] bool has(std::uint32_t operation, unsigned bits) const {
        return bits >= 32 && (flags[bits / 64] & operation) != 0;
    }

    /// What saved code calls its need for one.
    static std::string need(std::uint32_t operation, unsigned bits) {
        return std::string(operation & (global_add | shared_add) ? "atomic add" : "atomic min and max") +
               (operation & (global_add | global_min_max) ? " of global fp" : " of shared fp") +
               std::to_string(bits);
    }

    [[nodiscard]] bool offers(const std::string& wanted) const {
        for (const std::uint32_t operation : {global_add, global_min_max, shared_add, shared_min_max})
            for (const unsigned bits : {32, 64})
                if (has(operation, bits) && wanted == need(operation, bits)) return true;
        return false;
    }

    std::array<std::uint32_t, 2> flags = {}; ///< For `float` and `double`.
};

} // namespace lathe::detail
