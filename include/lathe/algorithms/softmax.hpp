// Exponentials that sum to one along an axis.
#pragma once

#include <lathe/algorithms/reduce.hpp>

namespace lathe {

/// `exp(x)`, over its sum along the axis. The greatest of each line is taken away first, so nothing
/// overflows. 16-bit numbers are worked in `float`.
template <Elements E, WritableBuffer Out>
    requires(FloatingElement<detail::ResultOf<E>> && FloatingElement<detail::ElementOf<Out>> &&
             detail::rank_of<E> > 0)
void softmax(const E& x, Out&& out, Axis axis) {
    using namespace detail;
    require_room<ElementOf<Out>, ResultOf<E>>();
    require_shape("softmax", x, out.lathe_region());
    region::extent(out.lathe_region(), axis.dimension);
    if (out.size() == 0) return;
    const auto wide = cast<SumOf<ElementOf<Out>>>(x);
    const auto powers = exp(wide - max(wide, axis).with_axis(axis.dimension));
    assign(cast<ElementOf<Out>>(powers / sum(powers, axis).with_axis(axis.dimension)), out);
}

} // namespace lathe
