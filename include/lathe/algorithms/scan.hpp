// Running totals, of all the elements or along an axis.
#pragma once

#include <lathe/algorithms/runs.hpp>
#include <lathe/algorithms/scan_lines.hpp>
#include <lathe/algorithms/scan_passes.hpp>

namespace lathe {
namespace detail {

template <class F>
concept ScanOperator = std::copy_constructible<F> && !std::same_as<F, Axis>;

/// The elements, as totals in the shape of `out`.
template <Element Total, Elements E>
Source source_of_scan(const E& in, const Region& out) {
    require_shape("a scan", in, out);
    Source source = totals_of<Total>("a scan", in);
    source.broadcast_to(out);
    return source;
}

template <bool Inclusive, Elements E, Element T, int Rank, ScanOperator Combine>
void scan_into(const E& in, BufferView<T, Rank> out, Start<T> start, const Combine& combine) {
    using Total = TotalOf<T, Combine>;
    require_room<T, ResultOf<E>>();
    Source source = source_of_scan<Total>(in, out.lathe_region());
    // An expression's kernel goes through gaps and transposes many times faster than a scan's can.
    const bool is_copied = !source.is_one_row();
    if (is_copied) {
        const BufferView<Total, Rank> dense{
            allocate_with(out.lathe_region(), out.device(), ElementTraits<Total>::info)};
        assign("a scan", std::move(source), std::array{leaf_of_elements(dense)});
        source = Source{leaf_of_elements(dense)};
    }
    source.keep_apart_from(out.lathe_region(), true);
    const Combiner<Total> combiner{"a scan", combine};
    const bool is_plain_sum = combiner.is_addition() && (AnyBuffer<E> || is_copied);
    as_one_row(out, Contents::replaced, [&](BufferView<T> row) {
        scan<EmitTotals<StoreTotals<Inclusive>>, Total>(
            {"scan", sizeof(Total), source.reads(row.lathe_region()), is_plain_sum}, source,
            {start.used, converted<Total>(start.value)}, combiner, row);
    });
}

/// A group goes along each row.
template <bool Inclusive, Element T, Element Out>
void scan_each_row(const ItemLayout& policy, const Source& source, Folding shape, const T& start,
                   const Combiner<T>& combine, BufferView<Out> out) {
    const auto body = [&](Reader<T> read, Span<Out> results, Var<Index>& length, Var<T>& first) {
        const InOrder<T> join{combine};
        const auto process = [&](const GroupTile& tile, const auto& prefix_of) {
            EmitTotals<StoreTotals<Inclusive>>{}(tile, read, join, prefix_of, results);
        };
        go_through_segment<T>(policy, group_id() * length, (group_id() + 1) * length, {!Inclusive, first},
                              join, process);
    };
    run_over<T>({source}, recipe_for("scan_rows", policy, combine), Grid{shape.outer, policy.group_size()},
                body, out, shape.length, start);
}

/// Each line is a run. An exclusive scan's `first` joins its totals here.
template <bool Inclusive>
struct StoreRuns {
    template <Element T, Element Out>
    void operator()(const Value<Index>& i, const Var<Runs<T>>& before, const Var<Runs<T>>& through,
                    const Joins<Runs<T>> auto& join, const Span<Out>& out, const Var<T>& first) const {
        Var<Runs<T>> result = through;
        if constexpr (!Inclusive) {
            result.total = first;
            if_(i > 0 && before.starts == through.starts,
                [&] { result = join(result, Var<Runs<T>>{Index{0}, before.total}); });
        }
        out.unchecked()[i] = stored_as<Out>(result.total);
    }
};

/// Whether a group for each row keeps the device busy. A row must fill a good part of a GPU's tile, and no
/// more than that.
inline bool suits_rows(const Device& device, const ItemLayout& policy, Folding shape) {
    if (shape.inner > 1) return false;
    if (policy.subgroups == 1) return shape.outer >= device.info().units;
    return shape.length <= policy.tile_size() && shape.length * 8 >= policy.tile_size();
}

template <bool Inclusive, Elements E, Element T, int Rank, ScanOperator Combine>
void scan_along(const E& in, BufferView<T, Rank> out, Axis axis, const T& first, const Combine& combine) {
    using Total = TotalOf<T, Combine>;
    require_room<T, ResultOf<E>>();
    const Region& region = out.lathe_region();
    const Total start = converted<Total>(first);
    Source lines = source_of_scan<Total>(in, region);
    const Folding shape = lines.fold_along(axis.dimension, axis.dimension);
    if (out.size() == 0) return;
    const ItemLayout policy = fitted_to(scan_policy(out.device(), sizeof(Total)), shape.length);
    const bool by_lines = shape.inner > 1 || suits_whole_lines(out.device(), shape);
    if (!stalls<Total> && (by_lines || suits_rows(out.device(), policy, shape))) {
        lines.keep_apart_from(region, true);
        const Combiner<Total> combiner{"a scan", combine};
        return as_one_row(out, Contents::replaced, [&](BufferView<T> row) {
            if (by_lines)
                scan_lines<Inclusive>(lines, shape, start, combiner, row);
            else
                scan_each_row<Inclusive>(policy, lines, shape, start, combiner, row);
        });
    }
    const auto marked = lathe::map(
        AsRuns<Total>{}, own_map([](const auto& i) { return i == 0; }, AxisIndex{axis.dimension}), in);
    Source source = source_of_scan<Runs<Total>>(marked, region);
    source.keep_apart_from(region, true);
    source.fold_along(axis.dimension, Rank - 1);
    const Combiner<Runs<Total>> within{"a scan", WithinRuns<Combine>{{}, combine}};
    as_one_row(axis_last(out, axis.dimension), Contents::replaced, [&](BufferView<T> row) {
        scan<EmitTotals<StoreRuns<Inclusive>>, Runs<Total>>({"scan_runs", sizeof(Runs<Total>)}, source, {},
                                                            within, row, start);
    });
}

} // namespace detail

/// Element n of `out` becomes the elements of `in` up to n, combined in `out`'s type. `combine` must be
/// associative, and need not be commutative.
template <Elements E, WritableBuffer Out, detail::ScanOperator Combine = detail::Add>
void inclusive_scan(const E& in, Out&& out, Combine combine = {}) {
    detail::scan_into<true>(in, detail::view_of(out), {}, combine);
}

/// Element n of `out` becomes `first`, combined with the elements of `in` before n.
template <Elements E, WritableBuffer Out, detail::ScanOperator Combine = detail::Add>
void exclusive_scan(const E& in, Out&& out, const detail::Given<detail::ElementOf<Out>>& first = {},
                    Combine combine = {}) {
    detail::scan_into<false>(in, detail::view_of(out), {true, first}, combine);
}

// The same for each line along an axis. That is a template parameter so that `{}` still means a `first`.

template <Elements E, WritableBuffer Out, std::same_as<Axis> Along,
          detail::ScanOperator Combine = detail::Add>
void inclusive_scan(const E& in, Out&& out, Along axis, Combine combine = {}) {
    detail::scan_along<true>(in, detail::view_of(out), axis, {}, combine);
}

template <Elements E, WritableBuffer Out, std::same_as<Axis> Along,
          detail::ScanOperator Combine = detail::Add>
void exclusive_scan(const E& in, Out&& out, Along axis,
                    const detail::Given<detail::ElementOf<Out>>& first = {}, Combine combine = {}) {
    const detail::ElementOf<Out> element = first;
    detail::scan_along<false>(in, detail::view_of(out), axis, element, combine);
}

} // namespace lathe
