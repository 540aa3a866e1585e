// The algebra of views, written once for the host's integers and a kernel's.
//
// A kernel cannot branch on its integers while it is traced, so nothing here does: each test gives a truth
// value, and the caller throws on it, or emits a check of it. No step fails on the way to a false one.
#pragma once

#include <lathe/layout.hpp>

#include <algorithm>
#include <span>
#include <string>

namespace lathe::detail {

inline Index either_of(bool first_is_chosen, Index first, Index second) {
    return first_is_chosen ? first : second;
}
inline bool is_surely_one(Index value) { return value == 1; }

template <class I>
concept LayoutInteger = requires(I a) {
    { either_of(a == a && a <= a, a * a + a / a, a % a - a) } -> std::same_as<I>;
    { is_surely_one(a) } -> std::same_as<bool>;
};

template <LayoutInteger I>
using Truth = decltype(I{} == I{});

/// A layout that holds only if a test has passed.
template <LayoutInteger I>
struct Attempt {
    Layout<I> layout;
    Truth<I> is_possible;
};

/// An element as a layout sees it.
struct Footprint {
    std::uint32_t size;
    std::uint32_t alignment;

    [[nodiscard]] Index unit() const { return stride_unit(alignment); }
    /// The stride between neighbours.
    [[nodiscard]] Index width() const { return size / stride_unit(alignment); }
};

/// The number of elements along the axes from `first` on.
template <LayoutInteger I>
I count_from(const Layout<I>& layout, int first) {
    I count = 1;
    for (int axis = first; axis < layout.rank; ++axis) count = count * layout.extents[axis];
    return count;
}

/// The same extents, with no gaps and the last axis fastest.
template <LayoutInteger I>
Layout<I> row_major(Layout<I> layout, Index width) {
    for (int axis = layout.rank - 1; axis >= 0; --axis)
        layout.strides[axis] =
            axis + 1 == layout.rank ? I{width} : layout.strides[axis + 1] * layout.extents[axis + 1];
    return layout;
}

template <LayoutInteger I>
Truth<I> is_row_major(const Layout<I>& layout, Index width) {
    const Layout<I> dense = row_major(layout, width);
    Truth<I> agrees = true;
    for (int axis = 0; axis < layout.rank; ++axis)
        agrees = agrees && (layout.extents[axis] == 1 || layout.strides[axis] == dense.strides[axis]);
    return agrees || count_from(layout, 0) == 0;
}

template <LayoutInteger I>
Truth<I> can_slice(const Layout<I>& layout, int axis, I first, I last, I step) {
    return I{0} <= first && first <= last && last <= layout.extents[axis] && I{1} <= step;
}

/// It starts at index `first` of the axis.
template <LayoutInteger I>
Layout<I> sliced(Layout<I> layout, int axis, I first, I last, I step) {
    layout.extents[axis] = last - first;
    if (is_surely_one(step)) return layout;
    const I divisor = either_of(I{1} <= step, step, 1);
    layout.extents[axis] = either_of(last <= first, 0, (last - first - 1) / divisor + 1);
    layout.strides[axis] = layout.strides[axis] * step;
    return layout;
}

/// It starts at the last index of the axis.
template <LayoutInteger I>
Layout<I> flipped(Layout<I> layout, int axis) {
    layout.strides[axis] = I{0} - layout.strides[axis];
    return layout;
}

/// Its axes are those of `layout` that `order` names.
template <LayoutInteger I>
Layout<I> permuted(const Layout<I>& layout, std::span<const int> order) {
    Layout<I> result{0};
    for (const int axis : order) {
        result.extents[result.rank] = layout.extents[axis];
        result.strides[result.rank++] = layout.strides[axis];
    }
    return result;
}

template <LayoutInteger I>
Layout<I> without_axis(Layout<I> layout, int axis) {
    std::shift_left(layout.extents.begin() + axis, layout.extents.end(), 1);
    std::shift_left(layout.strides.begin() + axis, layout.strides.end(), 1);
    --layout.rank;
    return layout;
}

template <LayoutInteger I>
Layout<I> with_axis(Layout<I> layout, int axis) {
    std::shift_right(layout.extents.begin() + axis, layout.extents.end(), 1);
    std::shift_right(layout.strides.begin() + axis, layout.strides.end(), 1);
    layout.extents[axis] = 1;
    layout.strides[axis] = 0;
    ++layout.rank;
    return layout;
}

/// By NumPy's rule, to the extents of `shape`, whose rank is no lower.
template <LayoutInteger I>
Attempt<I> broadcast(const Layout<I>& layout, Layout<I> shape) {
    Truth<I> fits = true;
    for (int axis = 0; axis < shape.rank; ++axis) {
        const int own = axis - (shape.rank - layout.rank);
        fits = fits && I{0} <= shape.extents[axis];
        shape.strides[axis] = 0;
        if (own < 0) continue;
        const Truth<I> is_same = layout.extents[own] == shape.extents[axis];
        fits = fits && (is_same || layout.extents[own] == 1);
        shape.strides[axis] = either_of(is_same, layout.strides[own], 0);
    }
    return {shape, fits};
}

/// The same elements in the same order, with the extents of `shape`, whose product must be the same.
///
/// From the last axis back, the old axes form *runs*: an axis goes on with a run if its stride is the run's
/// whole length. A run can be cut into new axes in any way, but no new axis can span two. So 4 x 6 with a
/// pitch of 10 has two runs, and becomes 2 x 2 x 6 or 4 x 3 x 2, but not 24.
template <LayoutInteger I>
Attempt<I> reshaped(const Layout<I>& layout, const Layout<I>& shape, Index width) {
    const Layout<I> counts = row_major(shape, 1);
    Layout<I> result = row_major(shape, width);
    Truth<I> fits = true;
    I passed = 1;
    I run_end = width;
    for (int old = layout.rank - 1; old >= 0; --old) {
        const Truth<I> is_single = layout.extents[old] == 1;
        const Truth<I> goes_on = is_single || layout.strides[old] == run_end;
        const I divisor = either_of(I{1} <= passed, passed, 1);
        Truth<I> meets_axis = false;
        for (int axis = 0; axis < shape.rank; ++axis) {
            meets_axis = meets_axis || counts.strides[axis] == passed;
            result.strides[axis] =
                either_of(!goes_on && passed <= counts.strides[axis],
                          layout.strides[old] * (counts.strides[axis] / divisor), result.strides[axis]);
        }
        fits = fits && (goes_on || meets_axis);
        run_end = either_of(is_single, run_end, layout.strides[old] * layout.extents[old]);
        passed = passed * layout.extents[old];
    }
    return {result, fits || passed == 0};
}

/// The same places, with strides in the unit of another element.
template <LayoutInteger I>
Attempt<I> in_unit_of(Layout<I> layout, Footprint from, Footprint to) {
    Truth<I> fits = true;
    for (int axis = 0; axis < layout.rank; ++axis) {
        I& stride = layout.strides[axis];
        if (from.unit() >= to.unit()) {
            stride = stride * (from.unit() / to.unit());
            continue;
        }
        fits = fits && (layout.extents[axis] <= 1 || stride % (to.unit() / from.unit()) == 0);
        stride = stride / (to.unit() / from.unit());
    }
    return {layout, fits};
}

/// The same bytes as other elements, of which the last axis holds `count`. If their size differs, that axis
/// must have no gaps.
template <LayoutInteger I>
Attempt<I> retyped(Layout<I> layout, Footprint from, Footprint to, I count) {
    if (from.size == to.size) return in_unit_of(layout, from, to);
    const int last = layout.rank - 1;
    const Truth<I> has_no_gaps = layout.extents[last] <= 1 || layout.strides[last] == from.width();
    layout.strides[last] = 0;
    auto [result, fits] = in_unit_of(layout, from, to);
    result.extents[last] = count;
    result.strides[last] = to.width();
    return {result, fits && has_no_gaps};
}

/// What is wrong with an axis of a layout that has this many, as in "has no axis 3". Empty if nothing is.
std::string problem_with_axis(int axis, int rank);
/// Likewise for an order of all the axes.
std::string problem_with_order(std::span<const int> order);
/// Likewise for a member at that offset, which a packed struct may have put where no kernel can read it.
std::string problem_with_member(Footprint whole, Footprint member, std::size_t offset);

/// The offsets of a view's lowest byte, and of the one past its highest, from its first element.
struct Reach {
    Index low = 0;
    Index high = 0;
};
Reach reach_of(const Layout<Index>& layout, Footprint element);

/// Whether two views share a byte, if the second's first element is `distance` bytes past the first's. Where
/// a short search cannot tell, the answer is yes.
bool share_bytes(const Layout<Index>& a, Footprint of_a, const Layout<Index>& b, Footprint of_b,
                 Index distance);

/// Whether two of a view's own elements do, likewise.
bool repeats_bytes(const Layout<Index>& layout, Footprint element);

} // namespace lathe::detail
