// Looks at the memory under each window of a kernel with tiles, and makes its tensor maps.
#include "runtime/plan.hpp"

#include "model/numbers.hpp"
#include "runtime/regions.hpp"

namespace lathe::detail {
namespace {

constexpr Index run_bytes = 16;

/// An axis of one element has no stride to speak of.
Index stride_along(const Region& region, int axis) {
    return region.extents[axis] > 1 ? region.strides[axis] : 0;
}

bool is_undisturbed(const Plan& plan, const TileAccess& access) {
    const std::vector<Parameter>& parameters = plan.signature->parameters;
    if (parameters[access.parameter].writable && !access.is_sole) return false;
    const Region& own = *plan.bound[access.parameter].region;
    for (std::size_t other = 0; other < parameters.size() && !plan.variant.distinct; ++other) {
        const Region* region = plan.bound[other].region;
        if (region && std::cmp_not_equal(other, access.parameter) &&
            (access.is_store || parameters[other].writable) && share_memory(own, *region))
            return false;
    }
    return true;
}

WindowLayout layout_under(const TileAccess& access, const Region& region) {
    WindowLayout window;
    if (access.axes[0] == TileAccess::unknown) return window;
    const auto distance = [&](int axis) {
        const Index stride = std::abs(stride_along(region, access.axes[axis]));
        return stride == 0 ? INT64_MAX : stride;
    };
    // A lone column of a wider matrix is best read as rows of one element.
    const bool is_one_column = region.extents[access.axes[1]] <= 1;
    window.is_turned = distance(0) < distance(1) && (!is_one_column || distance(0) == 1);
    const int inner = access.axes[window.inner_axis()];
    const Index size = region.type->size;
    window.has_unit_stride = region.extents[inner] <= 1 || region.strides[inner] == 1;
    window.is_aligned = window.has_unit_stride && argument_address(region) % run_bytes == 0;
    for (int axis = 0; axis < region.rank; ++axis)
        window.is_aligned &= axis == inner || stride_along(region, axis) * size % run_bytes == 0;
    window.has_whole_runs = window.is_aligned && region.extents[inner] * size % run_bytes == 0;
    return window;
}

/// A store through a map clips in whole runs, so it would write past a ragged edge.
bool can_map(const TileAccess& access, const WindowLayout& window, const Region& region) {
    constexpr Index longest_stride = Index{1} << 40;
    if (!window.is_aligned || !window.is_undisturbed || region.size() == 0) return false;
    if (access.shape.rows == 1 || access.shape.columns == 1) return false;
    if (access.is_store ? !window.has_whole_runs || window.is_turned : !access.moves) return false;
    for (int axis = 0; axis < region.rank; ++axis) {
        const Index stride = stride_along(region, axis);
        if (stride < 0 || stride >= longest_stride / region.type->size ||
            region.extents[axis] >= narrow_limit)
            return false;
    }
    const int outer = access.axes[1 - window.inner_axis()];
    return region.extents[outer] == 1 || region.strides[outer] > 0;
}

/// A picked axis that only repeats has one index, and the kernel picks that.
TensorDescription describe(const TileAccess& access, const WindowLayout& window, const Region& region) {
    const int inner = window.inner_axis();
    const std::uint32_t size = region.type->size;
    TensorDescription tensor{address_of(region), 0, size};
    const auto add = [&](int axis, int box) {
        const Index stride = stride_along(region, axis);
        tensor.extents[tensor.rank] = stride == 0 ? 1 : region.extents[axis];
        tensor.stride_bytes[tensor.rank] = stride == 0 ? run_bytes : stride * size;
        tensor.box[tensor.rank++] = box;
    };
    const StageShape stage{access.shape.along(inner), access.shape.along(1 - inner), static_cast<int>(size)};
    add(access.axes[inner], stage.line_bytes() / stage.element_bytes);
    add(access.axes[1 - inner], access.is_store ? stored_box_rows : stage.outer);
    for (int axis = 0; axis < region.rank; ++axis)
        if (axis != access.axes[0] && axis != access.axes[1]) add(axis, 1);
    return tensor;
}

const TensorMap& map_of(Plan& plan, DeviceState& device, const TensorDescription& tensor) {
    constexpr std::size_t remembered = 512;
    plan.known_maps.resize(remembered);
    const std::uint64_t hash =
        (tensor.address + tensor.box[1] + tensor.extents[0]) * 0x9E3779B97F4A7C15U >> 32;
    Plan::KnownMap& known = plan.known_maps[hash % remembered];
    if (known.device != &device || known.tensor != tensor) known = {device.encode(tensor), tensor, &device};
    return known.map;
}

} // namespace

void note_windows(Plan& plan, DeviceState& device) {
    const std::vector<TileAccess>& accesses = plan.signature->tiles.accesses;
    plan.variant.windows.assign(accesses.size(), {});
    plan.tensor_maps.resize(accesses.size());
    for (std::size_t n = 0; n < accesses.size(); ++n) {
        const TileAccess& access = accesses[n];
        if (access.parameter == TileAccess::unknown) continue; // The kernel never gets there.
        const Region& region = *plan.bound[access.parameter].region;
        WindowLayout& window = plan.variant.windows[n];
        window = layout_under(access, region);
        window.is_undisturbed = is_undisturbed(plan, access);
        window.is_mapped =
            device.info.capabilities.has(Capability::warpgroups) && can_map(access, window, region);
        if (window.is_mapped) plan.tensor_maps[n] = map_of(plan, device, describe(access, window, region));
    }
}

} // namespace lathe::detail
