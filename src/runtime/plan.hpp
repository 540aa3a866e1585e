// What a launch works out before it reaches the device.
#pragma once

#include "runtime/kernel_state.hpp"

#include <lathe/runtime/shape.hpp>

#include <span>

namespace lathe::detail {

/// A thread reuses one, so that a launch allocates nothing.
struct Plan {
    /// The argument of one parameter.
    struct Bound {
        std::uint64_t scalar = 0; ///< In the parameter's own type.
        const void* aggregate = nullptr;
        const Region* region = nullptr;

        [[nodiscard]] const std::byte* bytes() const {
            return static_cast<const std::byte*>(aggregate ? aggregate : &scalar);
        }
    };

    const Signature* signature = nullptr;
    Variant variant;
    std::shared_ptr<KernelState::Compiled> compiled;
    std::vector<Bound> bound;
    std::vector<Access> accesses;
    std::array<Index, 3> work_items = {};
    std::array<Index, 3> origin = {};
    std::array<Index, 3> groups = {};
    std::array<std::uint32_t, 3> group_size = {};
    std::vector<std::uint32_t> shared_offsets;
    std::size_t shared_block_bytes = 0;

    /// What the latest launch of a kernel proved. Several kernels share each place.
    struct Proved {
        std::uint64_t serial = 0; ///< `Proofs::serial`.
        std::vector<std::uint64_t> inputs;
        ProvedClaims claims;
    };
    std::array<Proved, 32> latest_proofs;
    std::vector<Interval> proof_registers;

    std::vector<std::uint64_t> array_inputs;
    std::vector<Index> array_extents;
    std::vector<FixedArgument> integers;
    std::vector<std::byte> packed;

    std::vector<TensorMap> tensor_maps; ///< For each access to tiles that has one.
    /// Several descriptions share each place.
    struct KnownMap {
        TensorMap map;
        TensorDescription tensor;
        const DeviceState* device = nullptr;
    };
    std::vector<KnownMap> known_maps;

    [[nodiscard]] std::uint32_t group_items() const { return group_size[0] * group_size[1] * group_size[2]; }

    /// Its bits, with zeros above them.
    [[nodiscard]] std::uint64_t value_of(const LaunchInput& input) const;

    /// Throws a `LaunchError` that names the kernel.
    [[noreturn]] void refuse(std::string_view problem) const;
};

/// Checks one host value, and converts it to its parameter's type.
Plan::Bound bind_value(const Plan& plan, const Parameter& parameter, const Argument& argument);

/// Checks the arguments, and notes in the variant what they allow.
void bind_arguments(Plan& plan, const DeviceState& device, std::span<const Argument> arguments);

/// What a kernel is given for a span. An empty one may lie past the end of its allocation, where a driver
/// would refuse it, so it gets the start.
inline DeviceAddress argument_address(const Region& region) {
    return region.size() == 0 ? region.allocation->block.address : address_of(region);
}

/// Refuses a launch whose atomics would work on memory where the device has none.
void require_atomic_memory(const Plan& plan, DeviceState& device, const Program& program);

/// Checks the shape, chooses the groups of a `Range`, and notes in the variant what those allow.
void choose_groups(Plan& plan, const DeviceState& device, const Call& call);

/// Notes in the variant how the memory under each window lies, and makes the tensor maps.
void note_windows(Plan& plan, DeviceState& device);

/// Runs the program of the proofs on this launch's numbers, which leaves its registers in the plan.
void run_proofs(Plan& plan, const Proofs& proofs, ProvedClaims& claims);

/// Notes in the variant which of the kernel's claims hold for this launch.
void prove_claims(Plan& plan, const TracedKernel& kernel);

/// Places the shared arrays and sizes the private ones that depend on the launch. `device` may be null.
void size_arrays(Plan& plan, KernelState& kernel, const DeviceInfo* device);

} // namespace lathe::detail
