// What the algorithms consult to choose how a group holds its items.
#pragma once

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/item_layout.hpp>

namespace lathe::detail {

inline constexpr int widest_load = 16;

inline PolicyKey key_of(const ItemLayout& layout, int first = 0, int second = 0) {
    return {layout.lanes, layout.subgroups, layout.rows, layout.run, first, second};
}

/// Where a quarter of the rows hold `count` elements, they compile and run sooner.
inline ItemLayout fitted_to(const ItemLayout& layout, Index count) {
    const ItemLayout quarter{layout.lanes, layout.subgroups, std::max(layout.rows / 4, 1), layout.run};
    return layout.subgroups > 1 && count <= quarter.tile_size() ? quarter : layout;
}

/// Whether the device is a GPU that runs groups of 8 subgroups of 32.
inline bool has_gpu_groups(const Device& device) {
    const DeviceInfo& info = device.info();
    return info.is_gpu && info.capabilities.has(Capability::subgroups_32) && info.max_group_size >= 256;
}

/// The bytes of a tile that each work-item of a GPU can keep in registers. Intel's has a quarter as many at
/// 32 lanes.
inline int register_bytes_for_tile(const Device& device) {
    return device.info().capabilities.kind == TargetKind::nvptx ? 128 : 32;
}

} // namespace lathe::detail
