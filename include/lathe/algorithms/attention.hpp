// Scaled dot-product attention, in one pass over the keys: the FlashAttention of Dao and others.
#pragma once

#include <lathe/algorithms/product_plans.hpp>

#include <cmath>
#include <numbers>

namespace lathe {

struct Attention {
    /// A query sees no later key. The last query is level with the last key, so the keys may start earlier.
    bool causal = false;
    /// Of the scores. By default it is one over the square root of the number of channels.
    std::optional<double> scale = {};
};

namespace detail {

/// One tile of queries, from `top`. Each row keeps its greatest score so far, and the sum of its weights and
/// of its weighted values, both relative to that score. `factor` is the scale, in powers of two.
template <FloatingElement T, FloatingElement Out, class Sum = ProductSum<T>>
void attend(const AttentionPlan& plan, const Span<const T, 2>& q, const Span<const T, 2>& k,
            const Span<const T, 2>& v, const Span<Out, 2>& out, const Value<Index>& top,
            const Value<Sum>& factor) {
    const Tile<T> queries = TileWindow{q, {top, 0}, {plan.queries, plan.channels}}.load();
    const TileWindow keys_from{k, {0, 0}, {plan.keys, plan.channels}};
    const TileWindow values_from{v, {0, 0}, {plan.keys, plan.value_channels}};
    const Value<Index> first_sees = plan.is_causal ? top + 1 + k.extent(0) - q.extent(0) : k.extent(0);
    const Value<Index> last_sees = min(first_sees + plan.queries - 1, k.extent(0));
    const Value<Index> steps = (last_sees + plan.keys - 1) / plan.keys;

    Tile<Sum> greatest{plan.queries, 1, std::numeric_limits<Sum>::lowest()};
    Tile<Sum> weight{plan.queries, 1};
    Tile<Sum> total{plan.queries, plan.value_channels};
    for (const auto& [step, keys, values] :
         tile_steps(steps, keys_from.going_down(), values_from.going_down())) {
        Tile<Sum> scores{plan.queries, plan.keys};
        scores.multiply_add(queries, keys.transposed());
        const Value<Index> seen = first_sees - step * plan.keys;
        if_(seen < plan.keys, [&] {
            const Tile<int> limits = cast<int>(seen) + int{plan.is_causal} * row_numbers(plan.queries);
            scores =
                select(column_numbers(plan.keys) < limits, scores, -std::numeric_limits<Sum>::infinity());
        });
        const Tile<Sum> next = max(greatest, max(scores, Axis{1}));
        const Tile<Sum> shrink = exp2((greatest - next) * factor);
        // The difference comes first, so that it is exactly zero at the greatest score however large that is.
        const Tile<Sum> weights = exp2((scores - next) * factor);
        greatest = next;
        weight = weight * shrink + sum(weights, Axis{1});
        total *= shrink;
        total.multiply_add(cast<T>(weights), values);
    }
    const Tile<Sum> share = select(weight == 0, Sum{0}, 1 / weight);
    TileWindow{out, {top, 0}, {plan.queries, plan.value_channels}}.store(cast<Out>(total * share));
}

} // namespace detail

/// `softmax(q k^T * scale) v`, for views of (batch, head, position, channel). The keys and values may have
/// fewer heads, each of which serves a run of the queries'. A query that sees no key gives zeros.
template <AnyBuffer Q, AnyBuffer K, AnyBuffer V, WritableBuffer Out>
void attention(const Q& q, const K& k, const V& v, Out&& out, const Attention& options = {}) {
    using namespace detail;
    using T = ElementOf<Q>;
    using Result = ElementOf<Out>;
    static_assert(Q::rank == 4 && K::rank == 4 && V::rank == 4 && Plain<Out>::rank == 4,
                  "lathe: attention takes (batch, head, position, channel); write x.with_axis(0) for an axis "
                  "that is missing");
    static_assert(
        FloatingElement<T> && FloatingElement<Result> && std::same_as<T, ElementOf<K>> &&
            std::same_as<T, ElementOf<V>>,
        "lathe: attention takes queries, keys and values of one type: float, double, Half or BFloat16");
    using Sum = ProductSum<T>;
    const Region& region = out.lathe_region();
    const AttentionPlan plan =
        plan_attention(q.lathe_region(), k.lathe_region(), v.lathe_region(), region, options.causal);
    const double scale =
        options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<Index>(q.extent(3), 1))));
    const auto factor = static_cast<Sum>(scale * std::numbers::log2e);
    if (!(factor > 0 && std::isfinite(factor)))
        throw Error("the scale of attention must be positive and finite in the type of its sums");
    if (out.size() == 0) return;

    using In = Span<const T, 4>;
    const auto body = [&](In queries, In keys, In values, Span<Result, 4> results, Var<Index>& sharing,
                          Var<Sum>& each) {
        const auto head_of = [](const auto& all, const auto& head) {
            return all.unchecked().row(group_id(2)).row(head);
        };
        const Value<Index> shared = group_id(1) / max(sharing, 1);
        // The last queries see the most keys, so they start first. A corner that may be negative takes more
        // code.
        const Value<Index> top = max((group_count(0) - 1 - group_id(0)) * plan.queries, 0);
        attend<T>(plan, head_of(queries, group_id(1)), head_of(keys, shared), head_of(values, shared),
                  head_of(results, group_id(1)), top, Value<Sum>{each});
    };
    const auto input = [&](const auto& view) {
        return BufferView<const T, 4>{apart_from(view.lathe_region(), region)};
    };
    run(out.device(), {"attention", nullptr, plan.key(), {.fast_math = sizeof(T) == 2}},
        Tiles{divide_up(q.extent(2), plan.queries), q.extent(1), q.extent(0)}, body, input(q), input(k),
        input(v), view_of(out), q.extent(1) / k.extent(1), factor);
}

} // namespace lathe
