// The processor that this process runs on, and the library functions that its kernels may call.
#pragma once

#include <lathe/capabilities.hpp>

#include <optional>
#include <string>
#include <vector>

namespace lathe::detail {

struct Host {
    /// Under LATHE_CPU, the level that it names. A level that the processor lacks is a `DeviceError`.
    static const Host& get();
    /// Any processor of a level such as "x86-64-v3". Nothing if there is no such level.
    static std::optional<Host> of_level(std::string_view level);

    std::string triple;
    std::string processor;
    std::string model; ///< As LLVM knows it.
    std::string features;
    unsigned vector_bits = 128;

    [[nodiscard]] std::vector<std::string> present_features() const;
    [[nodiscard]] Capabilities capabilities() const;

    [[nodiscard]] bool is_arm() const { return triple.starts_with("aarch64"); }
    /// Whether masked accesses, gathers and scatters are single instructions.
    [[nodiscard]] bool has_masks() const { return vector_bits == 512; }
    [[nodiscard]] bool has_fma() const { return vector_bits > 128 || is_arm(); }
};

/// A function of the C library, its vector math or the compiler's runtime; null if there is none.
void* host_function(const char* name);

} // namespace lathe::detail
