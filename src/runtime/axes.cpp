// Moves axes in every layout alike.
#include "runtime/axes.hpp"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace lathe::detail {
namespace {

void permute(const Layouts& layouts, const std::array<int, max_rank>& order) {
    if (std::ranges::is_sorted(order)) return;
    for (Layout<Index>* layout : layouts) *layout = permuted(*layout, std::span(order).first(layout->rank));
}

std::array<int, max_rank> present_order() {
    std::array<int, max_rank> order{};
    std::iota(order.begin(), order.end(), 0);
    return order;
}

} // namespace

AxisGroups collapse(const Layouts& layouts, AxisGroups groups) {
    const Layout<Index>& shape = *layouts.front();
    int axis = 0;
    for (int& group : groups) {
        const int first = axis;
        for (int left = group; left > 0; --left) {
            const auto steps_as_one = [&](const Layout<Index>* layout) {
                return layout->strides[axis - 1] == layout->strides[axis] * layout->extents[axis];
            };
            const bool is_single = shape.extents[axis] == 1;
            if (!is_single && (axis == first || !llvm::all_of(layouts, steps_as_one))) {
                ++axis;
                continue;
            }
            for (Layout<Index>* layout : layouts) {
                if (!is_single) layout->extents[axis] *= layout->extents[axis - 1];
                *layout = without_axis(*layout, is_single ? axis : axis - 1);
            }
            --group;
        }
    }
    if (shape.rank > 0) return groups;
    for (Layout<Index>* layout : layouts) *layout = with_axis(*layout, 0);
    return {0, 0, 1};
}

bool is_one_row(const Layouts& layouts) {
    return llvm::all_of(layouts, [](const Layout<Index>* layout) {
        Layout<Index> row = *layout;
        collapse({&row}, {0, 0, row.rank});
        return row.rank == 1;
    });
}

void move_axis(const Layouts& layouts, int from, int to) {
    std::array<int, max_rank> order = present_order();
    for (int at = from; at != to; at += to > from ? 1 : -1)
        std::swap(order[at], order[at + (to > from ? 1 : -1)]);
    permute(layouts, order);
}

void sort_axes(const Layouts& layouts, const Layout<Index>& lead) {
    // An axis that it only repeats along goes first.
    const auto step = [&](int axis) {
        return lead.strides[axis] == 0 ? INT64_MAX : std::abs(lead.strides[axis]);
    };
    std::array<int, max_rank> order = present_order();
    for (int next = 1; next < lead.rank; ++next)
        for (int at = next; at > 0 && step(order[at - 1]) < step(order[at]); --at)
            std::swap(order[at - 1], order[at]);
    permute(layouts, order);
}

int fastest_axis(const Layout<Index>& layout) {
    int fastest = -1;
    for (int axis = 0; axis < layout.rank; ++axis) {
        if (layout.extents[axis] < 2 || layout.strides[axis] == 0) continue;
        if (fastest < 0 || std::abs(layout.strides[axis]) <= std::abs(layout.strides[fastest]))
            fastest = axis;
    }
    return fastest;
}

} // namespace lathe::detail
