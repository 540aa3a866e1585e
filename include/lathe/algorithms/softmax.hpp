// Exponentials that sum to one along an axis.
#pragma once

#include <lathe/algorithms/reduce.hpp>

namespace lathe {
namespace detail {

/// `exp`, but zero where that is about the least normal number or below. Masks make such arguments common,
/// and the CPU's `exp` takes many times as long over them.
struct NormalExp : LibraryFunction {
    template <KernelScalar A, std::floating_point T = TypeOf<A>>
    Value<T> operator()(const A& x) const {
        constexpr T least = sizeof(T) == 4 ? -87 : -708;
        const Value<bool> vanishes = x < least;
        return select(vanishes, T{0}, exp(select(vanishes, T{0}, x)));
    }
};

} // namespace detail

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
    const auto powers = map(NormalExp{}, wide - max(wide, axis).with_axis(axis.dimension));
    assign(cast<ElementOf<Out>>(powers / sum(powers, axis).with_axis(axis.dimension)), out);
}

} // namespace lathe
