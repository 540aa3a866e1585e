// Sizes the arrays that depend on the launch.
#include "runtime/plan.hpp"

#include "support/floating_point.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace lathe::detail {
namespace {

/// Infinite or inexact only when it is far past any limit.
double array_bytes(const LaunchArrays::Array& array, std::span<const Index> extents) {
    double bytes = array.element_size;
    for (const Index extent : extents) bytes *= static_cast<double>(extent);
    return bytes;
}

} // namespace

void size_arrays(Plan& plan, KernelState& kernel, const DeviceInfo* device) {
    const TracedKernel& traced = *kernel.traced;
    const Signature& signature = traced.signature;
    plan.shared_offsets.clear();
    plan.variant.private_bytes.clear();
    plan.shared_block_bytes = 0;
    if (device && signature.static_shared_bytes > device->max_shared_bytes)
        plan.refuse(fmt::format("it needs {} bytes of shared memory, but {} has {}",
                                signature.static_shared_bytes, device->id, device->max_shared_bytes));
    if (traced.launch_arrays.arrays.empty()) return;

    const DefaultFloatingPoint environment;
    plan.array_inputs.clear();
    for (const LaunchInput& input : traced.launch_arrays.inputs)
        plan.array_inputs.push_back(plan.value_of(input));
    kernel.array_extents(plan.array_inputs, plan.array_extents);

    std::size_t private_bytes = signature.static_private_bytes;
    const Index* next = plan.array_extents.data();
    for (const LaunchArrays::Array& array : traced.launch_arrays.arrays) {
        const std::span extents(std::exchange(next, next + array.rank), array.rank);
        if (array.shared && !device) continue;
        const std::size_t offset = (plan.shared_block_bytes + 15) / 16 * 16;
        const std::size_t before = array.shared ? signature.static_shared_bytes + offset : private_bytes;
        const std::size_t limit = array.shared ? device->max_shared_bytes : max_private_bytes;
        const double bytes = array_bytes(array, extents);
        const std::string& name = traced.sites[array.site].subject;
        if (std::ranges::min(extents) < 0)
            plan.refuse(fmt::format(
                "{} has a negative extent: it asks for {} elements, and may hold from 0 to {} bytes", name,
                fmt::join(extents, " x "), limit));
        if (static_cast<double>(before) + bytes > static_cast<double>(limit))
            plan.refuse(fmt::format(
                "with {}, of {} elements, it needs {:.0f} bytes of {} memory, but the limit is {}", name,
                fmt::join(extents, " x "), static_cast<double>(before) + bytes,
                array.shared ? "shared" : "private", limit));
        if (array.shared) {
            plan.shared_offsets.push_back(static_cast<std::uint32_t>(offset));
            plan.shared_block_bytes = offset + static_cast<std::size_t>(bytes);
        } else {
            private_bytes += plan.variant.private_bytes.emplace_back(static_cast<std::uint64_t>(bytes));
        }
    }
}

} // namespace lathe::detail
