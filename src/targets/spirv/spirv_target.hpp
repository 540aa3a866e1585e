// The SPIR-V target as its drivers see it.
#pragma once

#include "targets/generator.hpp"
#include "targets/spirv/float_atomics.hpp"

#include <memory>
#include <vector>

namespace lathe::detail {

/// What a kernel may ask of a device. The defaults are those of Intel's GPUs at their most able.
struct SpirvDevice {
    std::string name = "SPIR-V";
    bool fp64 = true;
    bool fp16 = true;
    std::vector<int> subgroup_sizes = {8, 16, 32};
    bool is_pocl = false;
    int dpas_lanes = 0; ///< The subgroups that its matrix units take, if it has any.
    bool is_cpu = false;
    bool takes_no_wrap = false; ///< It reads SPV_KHR_no_integer_wrap_decoration.
    FloatAtomics float_atomics = {};
    bool has_system_scope = true;
};

/// Those of the device's sizes of subgroup that a kernel can have.
std::vector<int> usable_subgroup_sizes(const SpirvDevice& device);

std::shared_ptr<const Generator> spirv_generator(SpirvDevice device);

/// The shared memory that may be added to a kernel's own: a word by the target, and by Intel's GPU driver
/// whatever rounds the shared block up to a whole KiB.
inline constexpr std::size_t spirv_reserved_shared_bytes = 2048;

} // namespace lathe::detail
