// Joins the arguments that overlap, and borrows cells for them all.
#include "sanitizer/areas.hpp"

#include "model/layout.hpp"

#include <algorithm>
#include <cstring>

namespace lathe::detail {

std::uint64_t argument(const SanitizedLaunch& launch, Slot slot) {
    std::uint64_t value = 0;
    for (const ArgumentTable::Row& row : launch.kernel.arguments.rows)
        if (row.slot == slot) std::memcpy(&value, launch.arguments + row.info.offset, row.info.size);
    return value;
}

namespace {

Reach reach_of(const SanitizedLaunch& launch, const Parameter& span, int owner) {
    const Footprint element{span.type.size, span.type.alignment};
    Layout<Index> layout{span.rank};
    for (int d = 0; d < span.rank; ++d) {
        layout.extents[d] = static_cast<Index>(argument(launch, {Slot::Role::extent, owner, d}));
        layout.strides[d] = static_cast<Index>(argument(launch, {Slot::Role::stride, owner, d}));
    }
    const ArgumentTable& table = launch.kernel.arguments;
    const bool is_strided = table.row_of({Slot::Role::stride, owner}) < table.rows.size();
    return reach_of(is_strided ? layout : row_major(layout, element.width()), element);
}

} // namespace

std::vector<Area> lay_out(const SanitizedLaunch& launch, std::int64_t& now) {
    std::vector<Area> areas;
    for (int owner = 0; const Parameter& parameter : launch.kernel.signature.parameters) {
        const std::uint32_t granule = launch.kernel.granules[owner];
        const Reach reach = granule ? reach_of(launch, parameter, owner) : Reach{};
        const std::uint64_t first = argument(launch, {Slot::Role::pointer, owner++});
        areas.push_back({first + reach.low, first + reach.high, granule});
    }
    const auto scratch = reinterpret_cast<std::uint64_t>(launch.scratch.data());
    areas.push_back({scratch, scratch + (launch.kernel.granules.back() ? launch.scratch.size() : 0),
                     launch.kernel.granules.back()});

    std::vector<Area*> sorted;
    for (Area& area : areas)
        if (area.end > area.start) sorted.push_back(&area);
    std::ranges::sort(sorted, {}, &Area::start);
    std::vector<std::size_t> offsets;
    std::size_t count = 0;
    for (auto first = sorted.begin(), last = first; first != sorted.end();) {
        Area hull = **first;
        for (; last != sorted.end() && (*last)->start < hull.end; ++last)
            hull = {hull.start, std::max(hull.end, (*last)->end), std::min(hull.granule, (*last)->granule)};
        hull.start -= hull.start % hull.granule;
        for (; first != last; ++first) {
            **first = hull;
            offsets.push_back(count);
        }
        count += (hull.end - hull.start) / hull.granule + 1;
    }
    const Cells cells = borrow_cells(count, now);
    for (std::size_t i = 0; i < sorted.size(); ++i) sorted[i]->cells = cells + offsets[i];
    return areas;
}

} // namespace lathe::detail
