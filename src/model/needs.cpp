// Names capabilities, and holds the rules by which code for one device runs on another.
#include "model/needs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace lathe::detail {
namespace {

/// Code for "sm_90a" runs on that chip alone, and code for "sm_100f" on later ones of its family.
bool runs_architecture(const Capabilities& needs, const Capabilities& device) {
    const int asked = needs.compute_capability;
    const int own = device.compute_capability;
    if (needs.suffix == 'a') return asked == own;
    return asked <= own && (needs.suffix != 'f' || asked / 10 == own / 10);
}

} // namespace

std::string name_of(Capability capability) {
    switch (capability) {
        using enum Capability;
    case fp64: return "fp64";
    case fp16: return "fp16";
    case system_scope: return "atomics of system scope";
    case subgroups_4: return "subgroups of 4";
    case subgroups_8: return "subgroups of 8";
    case subgroups_16: return "subgroups of 16";
    case subgroups_32: return "subgroups of 32";
    case subgroups_64: return "subgroups of 64";
    case tensor_cores: return "tensor cores";
    case dpas_8: return "matrix units of 8";
    case dpas_16: return "matrix units of 16";
    case async_copies: return "asynchronous copies";
    case fma_f16: return "fma of Half";
    case fma_bf16: return "fma of BFloat16";
    case inline_ptx: return "inline PTX";
    case global_add_f32: return "atomic add of global fp32";
    case global_min_max_f32: return "atomic min and max of global fp32";
    case shared_add_f32: return "atomic add of shared fp32";
    case shared_min_max_f32: return "atomic min and max of shared fp32";
    case global_add_f64: return "atomic add of global fp64";
    case global_min_max_f64: return "atomic min and max of global fp64";
    case shared_add_f64: return "atomic add of shared fp64";
    case shared_min_max_f64: return "atomic min and max of shared fp64";
    case any_barriers: return "barriers that are not written for PoCL";
    case any_loops: return "loops that are not written for PoCL";
    case pause: return "pause";
    case warpgroups: return "wgmma and tensor maps";
    }
    return "a later Lathe";
}

std::optional<std::string> first_lacking(const Capabilities& needs, const Capabilities& device) {
    if (!runs_architecture(needs, device))
        return fmt::format("sm_{}{}", needs.compute_capability,
                           std::string(needs.suffix == 0 ? 0 : 1, needs.suffix));
    if (needs.ptx_version > device.ptx_version) return fmt::format("PTX {}", needs.ptx_version);
    if (const std::uint64_t lacking = needs.set & ~device.set)
        return name_of(static_cast<Capability>(std::countr_zero(lacking)));
    for (const std::string& feature : needs.cpu_features)
        if (std::ranges::count(device.cpu_features, feature) == 0) return feature;
    return std::nullopt;
}

} // namespace lathe::detail
