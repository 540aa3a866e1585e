// Exponentials that sum to one along an axis.
#pragma once

#include <lathe/algorithms/reduce.hpp>

namespace lathe {
namespace detail {

/// `exp`, but zero where that is about the least normal number or below. Masks make such arguments common,
/// and some processors take many times as long over subnormal numbers.
struct NormalExp : LibraryFunction {
    template <KernelScalar A, std::floating_point T = TypeOf<A>>
    Value<T> operator()(const A& x) const {
        constexpr T least = sizeof(T) == 4 ? -87 : -708;
        const Value<bool> vanishes = x < least;
        return select(vanishes, T{0}, exp(select(vanishes, T{0}, x)));
    }
};

/// A team goes along each row three times, of which two are in the cache.
template <std::floating_point T, FloatingElement Out>
void softmax_of_rows(const Source& source, Folding shape, BufferView<Out> out) {
    const Team team = Team::for_rows(source, shape.outer, shape.length, sizeof(T));
    const int run = shape.length % team.layout.run == 0 ? team.layout.run : 1;
    // The CPU's stores are cheaper than its exponentials.
    const bool stores_powers = is_cpu(out.device()) && std::same_as<T, Out>;
    const auto body = [&](Reader<T> read, Span<Out> results, Var<Index>& rows, Var<Index>& runs) {
        const Value<Index> length = runs * run;
        team.on_own_row(rows, [&](const Value<Index>& row) {
            const auto element = [&](const Value<Index>& i) { return read(row, i, 0, length, 1); };
            const auto result = [&](const Value<Index>& i) -> Var<Out>& {
                return results.unchecked()[row * length + i];
            };
            const Var<T> greatest = team.fold<T>(length, element, Extreme<false, NaNs::win>{});
            const auto power = [&](const Value<Index>& i) {
                const Var<T> value = NormalExp{}(element(i) - greatest);
                if (stores_powers) result(i) = cast<Out>(value);
                return Var<T>(value);
            };
            const Value<T> scale = T{1} / team.fold<T>(length, power, Add{});
            const auto power_again = [&](const Value<Index>& i) {
                return stores_powers ? Var<T>(cast<T>(result(i))) : power(i);
            };
            team.for_each<T>(length, power_again, [&](const Value<Index>& i, const Var<T>& value) {
                result(i) = cast<Out>(value * scale);
            });
        });
    };
    run_over<T>({source, shape.axis}, {"softmax", nullptr, key_of(team.layout, team.in_group, run)},
                team.grid(1, shape.outer), body, out, shape.outer, shape.length / run);
}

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
    const Index length = region::extent(out.lathe_region(), axis.dimension);
    if (out.size() == 0) return;
    using Working = SumOf<ElementOf<Out>>;
    const auto wide = cast<Working>(x);
    const auto rows = axis_last(view_of(out), axis.dimension);
    // Other shapes would leave most lanes or most units idle.
    const bool has_rows = length > 16 && (length <= 1 << 14 || static_cast<Index>(out.size()) / length >=
                                                                   out.device().info().units);
    if (has_rows && is_one_row(rows.lathe_region()) && !rows.lathe_region().repeats &&
        Team::can_run(out.device(), sizeof(Working))) {
        Source source = source_of<Working>("softmax", wide);
        source.broadcast_to(out.lathe_region());
        source.keep_apart_from(out.lathe_region(), true);
        const Folding shape = source.fold_along(axis.dimension, rank_of<E> - 1);
        return softmax_of_rows<Working>(source, shape, flat(rows));
    }
    const auto powers = map(NormalExp{}, wide - max(wide, axis).with_axis(axis.dimension));
    assign(cast<ElementOf<Out>>(powers / sum(powers, axis).with_axis(axis.dimension)), out);
}

} // namespace lathe
