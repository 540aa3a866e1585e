// NVIDIA's architectures, and the versions of PTX that they and the drivers take.
#pragma once

#include <lathe/capabilities.hpp>

#include <string>
#include <string_view>

namespace lathe::detail {

struct PtxLevel {
    std::string architecture; ///< "sm_90"
    int version;              ///< 78 for PTX 7.8.
    int capability;           ///< 90 for "sm_90a".

    [[nodiscard]] Capabilities capabilities() const;
};

/// The lowest version that serves. An unknown name is a `CompileError`.
PtxLevel ptx_level(std::string_view architecture);

/// The highest that a device and its driver take, as for `nvptx_generator`.
PtxLevel ptx_level(int capability, int driver_version);

} // namespace lathe::detail
