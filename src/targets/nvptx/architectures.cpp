// The tables, from the release notes of the PTX ISA.
#include "targets/nvptx/architectures.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lathe::detail {
namespace {

struct Architecture {
    int capability;
    int first_version;
    int first_version_of_a = 0; ///< Of its forms with a suffix, where it has them.
    int first_version_of_f = 0;
};

// Before Volta, a work-item that exits can leave the rest of its warp stuck at a barrier.
constexpr Architecture architectures[] = {
    {70, 70},          {72, 70},          {75, 70},          {80, 70},         {86, 71},
    {87, 74},          {88, 90},          {89, 78},          {90, 78, 80},     {100, 86, 86, 88},
    {103, 88, 88, 88}, {110, 90, 90, 90}, {120, 87, 87, 88}, {121, 88, 88, 88}};

/// The first driver to take each version.
constexpr std::pair<int, int> versions[] = {{11020, 72}, {11030, 73}, {11040, 74}, {11050, 75}, {11060, 76},
                                            {11070, 77}, {11080, 78}, {12000, 80}, {12010, 81}, {12020, 82},
                                            {12030, 83}, {12040, 84}, {12050, 85}, {12070, 86}, {12080, 87},
                                            {12090, 88}, {13000, 90}};

} // namespace

Capabilities PtxLevel::capabilities() const {
    using enum Capability;
    constexpr int ampere = 80;
    Capabilities result{.kind = TargetKind::nvptx,
                        .set = Capabilities::set_of({fp64, fp16, system_scope, subgroups_32, fma_f16,
                                                     inline_ptx, any_barriers, any_loops, pause}),
                        .compute_capability = capability,
                        .ptx_version = version};
    if (architecture.ends_with('a') || architecture.ends_with('f')) result.suffix = architecture.back();
    if (capability >= ampere) result.set |= Capabilities::set_of({tensor_cores, async_copies, fma_bf16});
    result.put(warpgroups, architecture == "sm_90a");
    return result;
}

PtxLevel ptx_level(std::string_view architecture) {
    std::string known;
    for (const Architecture& a : architectures)
        for (const auto& [suffix, version] :
             {std::pair{"", a.first_version}, {"a", a.first_version_of_a}, {"f", a.first_version_of_f}}) {
            if (version == 0) continue;
            const std::string name = fmt::format("sm_{}{}", a.capability, suffix);
            if (name == architecture) return {name, version, a.capability};
            known += (known.empty() ? "" : ", ") + name;
        }
    throw CompileError(fmt::format("'{}' is not an NVIDIA architecture that Lathe knows; write one of {}",
                                   architecture, known));
}

PtxLevel ptx_level(int capability, int driver_version) {
    PtxLevel level{"", 0, 0};
    for (const auto& [driver, version] : versions)
        if (driver <= driver_version) level.version = version;
    if (level.version == 0)
        throw DeviceError(fmt::format("the NVIDIA driver is for CUDA {}.{}, and Lathe needs 11.2 or later",
                                      driver_version / 1000, driver_version % 1000 / 10));
    for (const Architecture& a : architectures)
        if (a.capability <= capability && a.first_version <= level.version)
            level = {fmt::format("sm_{}", a.capability), level.version, a.capability};
    if (level.architecture.empty())
        throw DeviceError(
            fmt::format("the NVIDIA GPU has compute capability {}.{}, and Lathe needs 7.0 or later",
                        capability / 10, capability % 10));
    // Hopper's own instructions are in no later chip, so only a card that is one gets them.
    if (const PtxLevel hopper = ptx_level("sm_90a");
        capability == hopper.capability && level.version >= hopper.version)
        level.architecture = hopper.architecture;
    return level;
}

} // namespace lathe::detail
