// The SPIR-V target as its drivers see it.
#pragma once

#include "targets/generator.hpp"

#include <memory>
#include <vector>

namespace lathe::detail {

struct SpirvDevice {
    std::string name;
    /// The generator leaves out the sizes of subgroup that it cannot use.
    Capabilities capabilities = {.kind = TargetKind::spirv,
                                 .set =
                                     Capabilities::set_of({Capability::system_scope, Capability::any_barriers,
                                                           Capability::any_loops})};
    bool is_cpu = false;
    bool takes_no_wrap = false; ///< It reads SPV_KHR_no_integer_wrap_decoration.

    void add_subgroups(const std::vector<int>& sizes);
    /// DPAS, in subgroups of this size.
    void add_matrix_units(int lanes);
    /// Takes the bits of `ZE_extension_float_atomics` or `cl_ext_float_atomics`, which are the same. Atomics
    /// on `Half` are left out: Intel's GPU driver and its CPU runtime both claim to add them, and then cannot
    /// build the kernel.
    void add_float_atomics(std::uint32_t of_float, std::uint32_t of_double);
};

std::shared_ptr<const Generator> spirv_generator(SpirvDevice device);

/// The shared memory that may be added to a kernel's own: a word by the target, and by Intel's GPU driver
/// whatever rounds the shared block up to a whole KiB.
inline constexpr std::size_t spirv_reserved_shared_bytes = 2048;

} // namespace lathe::detail
