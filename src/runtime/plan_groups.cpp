// Turns a launch's shape into groups.
#include "runtime/plan.hpp"

#include "model/arrangement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace lathe::detail {
namespace {

std::string describe(const Size3& size) { return fmt::format("{}", fmt::join(size.values, " x ")); }

/// One of a few shapes, so that changing sizes seldom recompile.
///
/// Rows of 32 give whole lines of memory. But on a GPU a subgroup takes as long as its slowest work-item, so
/// where loops diverge, a small square keeps more alike neighbours together. And a kernel with loops runs
/// long enough that small groups pay, if large ones would leave units idle.
std::array<std::uint32_t, 3> range_group(const Plan& plan, const DeviceState& device, Loops loops,
                                         Index total) {
    constexpr std::uint32_t small_group = 64;
    const int bound = plan.signature->options.launch_bounds.max_group_size;
    std::uint32_t left = device.limits.range_group_size;
    if (loops == Loops::none) left = std::max(left, device.limits.short_kernel_group_size);
    const bool diverges = device.info.is_gpu && loops == Loops::divergent && plan.variant.rank > 1;
    const bool leaves_units_idle =
        device.info.is_gpu && loops != Loops::none && total < Index{2} * left * device.info.units;
    if (diverges || leaves_units_idle) left = std::min(left, small_group);
    if (bound > 0) left = std::min(left, std::bit_floor(static_cast<std::uint32_t>(bound)));
    // On a processor a row is a loop, which should be long if it is the only one.
    std::uint32_t row = diverges ? 8 : 32;
    while (!device.info.is_gpu && loops == Loops::none && row < left && plan.work_items[0] >= Index{4} * row)
        row *= 4;
    std::array<std::uint32_t, 3> size{1, 1, 1};
    for (int d = 0; d < plan.variant.rank; ++d) {
        const Index items = plan.work_items[d];
        const std::uint32_t wanted = d + 1 == plan.variant.rank ? left : items > 8 ? row : items > 1 ? 4 : 1;
        size[d] = std::min(
            {wanted, left, std::bit_floor(static_cast<std::uint32_t>(device.info.max_group_extents[d]))});
        left /= size[d];
    }
    // A few long rows would leave most of such a group idle.
    const int last = plan.variant.rank - 1;
    while (device.info.is_gpu && last > 0 && size[last] > 1 && size[last] >= 2 * plan.work_items[last] &&
           plan.work_items[0] > size[0]) {
        size[last] /= 2;
        size[0] *= 2;
    }
    return size;
}

std::array<std::uint32_t, 3> checked_group(const Plan& plan, const DeviceInfo& device, const Size3& asked) {
    std::array<std::uint32_t, 3> size{};
    Index items = 1;
    for (std::size_t d = 0; d < 3; ++d) {
        if (asked.values[d] < 1) plan.refuse(fmt::format("a group of {} has no work-items", describe(asked)));
        size[d] = static_cast<std::uint32_t>(std::min<Index>(asked.values[d], 1 << 20));
        items *= size[d];
    }
    if (const int bound = plan.signature->options.launch_bounds.max_group_size; bound > 0 && items > bound)
        plan.refuse(
            fmt::format("a group of {} is past its launch bounds of {} work-items", describe(asked), bound));
    if (items > device.max_group_size)
        plan.refuse(fmt::format("a group of {} is past the {} work-items that {} allows", describe(asked),
                                device.max_group_size, device.id));
    for (std::size_t d = 0; d < 3; ++d)
        if (size[d] > device.max_group_extents[d])
            plan.refuse(fmt::format("a group of {} is past the {} that {} allows along dimension {}",
                                    describe(asked), device.max_group_extents[d], device.id, d));
    return size;
}

} // namespace

void choose_groups(Plan& plan, const DeviceState& device, const Call& call) {
    const Size3& count = call.count;
    const Size3* group_size = call.group_size;
    const Features& features = plan.signature->features;
    const TileProgram& tiles = plan.signature->tiles;
    if ((call.is_grid && !group_size) == tiles.empty())
        plan.refuse(tiles.empty() ? "it has no tiles, so it needs a Range or a Grid rather than Tiles"
                                  : "it has tiles, so it needs Tiles{across, down}, which counts its groups");
    const Size3 arranged = tiles.empty() ? 1 : arrange(tiles, device.info.capabilities).group_size();
    if (!tiles.empty()) group_size = &arranged;
    if (!call.is_grid && features.needs_grid())
        plan.refuse(fmt::format("it uses {}, so it needs a Grid{{.groups, .group_size}} rather than a Range",
                                features.barriers        ? "barriers"
                                : features.shared_memory ? "shared memory"
                                                         : "subgroups"));
    if (group_size) plan.group_size = checked_group(plan, device.info, *group_size);

    Variant& variant = plan.variant;
    variant.rank = 1;
    plan.origin = call.origin ? call.origin->values : std::array<Index, 3>{};
    variant.has_origin = call.origin != nullptr;
    Index total = 1;
    for (std::uint8_t d = 0; d < 3; ++d) {
        if (count.values[d] < 0) plan.refuse(fmt::format("its size, {}, is negative", describe(count)));
        if (__builtin_mul_overflow(count.values[d], call.is_grid ? plan.group_size[d] : 1,
                                   &plan.work_items[d]) ||
            __builtin_mul_overflow(total, plan.work_items[d], &total) || total > most_work_items)
            plan.refuse(fmt::format("its size, {}, is past the limit of 2^62 work-items", describe(count)));
        if (plan.work_items[d] > 1 || (group_size && plan.group_size[d] > 1)) variant.rank = d + 1;
    }
    if (!group_size) plan.group_size = range_group(plan, device, call.kernel.state().traced->loops, total);
    variant.free_groups = !group_size && device.info.is_gpu;

    variant.group_size = plan.group_size;
    variant.whole_groups = true;
    for (std::size_t d = 0; d < 3; ++d) {
        // The groups that Lathe chooses are powers of two, which spares a launch three divisions.
        const Index padded = plan.work_items[d] + plan.group_size[d] - 1;
        plan.groups[d] = call.is_grid ? count.values[d]
                         : group_size ? padded / plan.group_size[d]
                                      : padded >> std::countr_zero(plan.group_size[d]);
        const Index rounded = plan.groups[d] * plan.group_size[d];
        variant.whole_groups &= rounded == plan.work_items[d];
        variant.narrow &= rounded < narrow_limit && plan.groups[d] <= device.limits.max_groups[d];
        if (!call.origin) continue;
        const Index first = plan.origin[d];
        if (first < -most_work_items || first > most_work_items - rounded)
            plan.refuse(
                fmt::format("from its origin, {}, its ids pass the limit of 2^62", describe(*call.origin)));
        variant.narrow &= first > -narrow_limit && first + rounded < narrow_limit;
    }
}

} // namespace lathe::detail
