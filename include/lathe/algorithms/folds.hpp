// The kernels of reductions. Each cuts the axis into pieces, and the pieces' totals are folded in their turn.
#pragma once

#include <lathe/algorithms/laws.hpp>
#include <lathe/algorithms/movement.hpp>
#include <lathe/algorithms/team.hpp>

#include <tuple>

namespace lathe::detail {

/// What a pass ends with: the initial value goes into the last alone.
template <Element T>
struct Start {
    bool used = false;
    T value = {};
};

template <Element T>
Join<T> in_any_order(const Combiner<T>& combine) {
    return [&combine](const Var<T>& a, const Var<T>& b) { return combine(Laws::commutative_too, a, b); };
}

/// A user's totals that must stay in 16 bits are combined in pairs, so that none meets a far smaller one.
template <Element T>
bool goes_in_pairs(const Combiner<T>& combine) {
    return stalls<T> && combine.formula().is_users();
}

/// Whether this is the last group to get here. What the first work-item of each has stored is then visible.
/// It holds a barrier. `counter` and `floor` are an `Arrivals`.
inline Value<bool> is_last_to_arrive(const Span<std::uint64_t>& counter, const Value<std::uint64_t>& floor) {
    const SharedArray<bool> is_last{1};
    if_(local_id() == 0, [&] {
        atomic_max(counter[0], floor);
        const auto earlier = atomic_add(counter[0], std::uint64_t{1}, Order::acq_rel) - floor;
        is_last[0] = cast<Index>(earlier) + 1 == group_count();
    });
    barrier();
    return is_last[0];
}

/// The tiles in one team's piece. A GPU gets no more groups than keep it busy, unless their sums would be
/// long.
inline Index tiles_in_piece(const Device& device, const Team& team, Folding shape) {
    constexpr Index most_tiles = 64;
    if (!device.info().is_gpu || team.in_group > 1) return most_tiles;
    const Index tiles = shape.outer * divide_up(shape.length, team.layout.tile_size());
    return std::clamp<Index>(divide_up(tiles, Index{16} * device.info().units), 1, most_tiles);
}

template <Element T>
void fold(BufferView<T> out, const Source& source, Folding shape, Start<T> start, const Combiner<T>& combine);

/// For results whose elements are consecutive. On a GPU the pieces of a single result are folded by the last
/// group to end.
template <Element T>
void fold_in_teams(BufferView<T> out, const Source& source, Folding shape, Start<T> start,
                   const Combiner<T>& combine) {
    const Device device = out.device();
    const bool in_pairs = goes_in_pairs(combine);
    const Team team =
        in_pairs ? Team{{.rows = 2}} : Team::for_rows(source, shape.outer, shape.length, sizeof(T));
    const Index tiles = in_pairs ? 1 : tiles_in_piece(device, team, shape);
    const Index pieces = divide_up(shape.length, tiles * team.layout.tile_size());
    const bool is_one_row = shape.outer == 1;
    // The sizes come as multiples, so that the compiler sees which loads can be wide.
    const int run = is_one_row ? 1 : team.layout.run;
    const auto body = [&](Reader<T> read, Span<T> totals, Var<Index>& rows, Var<Index>& runs,
                          Var<Index>& each, Var<bool>& has_first, Var<T>& first, auto&... meeting) {
        const Join<T> join = in_any_order(combine);
        const Value<Index> length = runs * run;
        const Value<Index> piece = each * team.layout.tile_size();
        const Value<Index> begin = group_id(0) * piece;
        const auto store = [&](Var<T>& to, const Var<T>& total, const Value<bool>& is_final) {
            if_(team.member() == 0, [&] { to = Total<T>{has_first && is_final, first}.then(total, join); });
        };
        team.on_own_row(rows, [&](const Value<Index>& row) {
            const auto element = [&](const Value<Index>& i) {
                return read(is_one_row ? Value<Index>{0} : row, begin + i, 0, length, 1);
            };
            const Var<T> total = team.fold<T>(min(length - begin, piece), element, join);
            store(totals.unchecked()[row * group_count(0) + group_id(0)], total, group_count(0) == 1);
        });
        if constexpr (sizeof...(meeting) > 0) {
            const auto& [result, counter, floor] = std::tie(meeting...);
            Var<T>& whole = result[0];
            if_(is_last_to_arrive(counter, floor), [&] {
                const auto total_of = [&](const Value<Index>& i) { return Var<T>(totals.unchecked()[i]); };
                store(whole,
                      Team{{.subgroups = team.layout.subgroups}}.fold<T>(totals.size(), total_of, join),
                      true);
            });
        }
    };
    const auto launch = [&](BufferView<T> totals, const auto&... meeting) {
        const Recipe recipe{"reduce", &combine.formula(), key_of(team.layout, team.in_group, is_one_row)};
        run_over<T>({source, shape.axis}, recipe, team.grid(pieces, shape.outer), body, totals, shape.outer,
                    shape.length / run, tiles, start.used, start.value, meeting...);
    };
    if (pieces == 1) return launch(out);
    const BufferView<T> totals = uninitialised<T>(device, shape.outer * pieces);
    const bool can_meet = is_one_row && team.layout.subgroups > 1 && pieces < Arrivals::most;
    if (const std::optional<Arrivals> arrivals = can_meet ? arrivals_on(device) : std::nullopt)
        return launch(totals, out, BufferView<std::uint64_t>{arrivals->counter}, arrivals->floor);
    launch(totals);
    fold(out, Source{leaf_of_elements(totals)}, {shape.outer, pieces, 1}, start, combine);
}

/// A work-item folds every `side`th element of a piece. With few results, that many rows are side by side, so
/// that neighbouring work-items still read neighbouring elements. The last piece also takes the ragged end.
template <Element T>
void fold_in_items(BufferView<T> out, const Source& source, Folding shape, Start<T> start,
                   const Combiner<T>& combine) {
    const Device device = out.device();
    const Index depth = goes_in_pairs(combine) ? 2 : 64;
    const Index wanted = device.info().is_gpu ? 256 : 128;
    const bool is_tall = shape.inner < wanted / 4 && shape.length >= 2 * depth;
    const Index side = is_tall ? std::min(wanted / shape.inner, shape.length / depth) : 1;
    const Index pieces = std::max<Index>(shape.length / (side * depth), 1);
    // A short row's length is compiled in, and then its loads are neighbours that the compiler can join.
    const int known_length = shape.inner == 1 && shape.length <= 16 ? static_cast<int>(shape.length) : 0;
    const auto body = [&](Reader<T> read, Span<T> totals, Var<Index>& length, Var<Index>& inners,
                          Var<Index>& rows, Var<bool>& has_first, Var<T>& first) {
        const Join<T> join = in_any_order(combine);
        Var<T> total;
        if (known_length > 0) {
            total = read(global_id(0), 0, 0, known_length, 1);
            for (int i = 1; i < known_length; ++i)
                total = join(total, read(global_id(0), i, 0, known_length, 1));
        } else {
            const auto element = [&](const Value<Index>& row) {
                return read.past_row(global_id(2), row, global_id(0), length, inners, is_tall);
            };
            const Value<Index> begin = global_id(1) * depth * rows;
            const Value<Index> end = select(global_id(1) + 1 == global_size(1), length, begin + depth * rows);
            const Value<Index> steps = (end - begin) / rows;
            total = element(begin);
            for (auto step : range(1, steps)) total = join(total, element(begin + step * rows));
            if (is_tall)
                if_(global_id(0) < (end - begin - steps * rows) * inners,
                    [&] { total = join(total, element(begin + steps * rows)); });
        }
        totals[(global_id(2) * global_size(1) + global_id(1)) * global_size(0) + global_id(0)] =
            Total<T>{has_first, first}.then(total, join);
    };
    const bool is_final = pieces * side == 1;
    const BufferView<T> totals =
        is_final ? out : uninitialised<T>(device, shape.outer * pieces * side * shape.inner);
    const Recipe recipe{
        "reduce_across", &combine.formula(), {static_cast<int>(depth), is_tall, known_length}};
    run_over<T>({source, shape.axis}, recipe,
                known_length > 0 ? Range{shape.outer} : Range{side * shape.inner, pieces, shape.outer}, body,
                totals, shape.length, shape.inner, side, start.used && is_final, start.value);
    if (!is_final)
        fold(out, Source{leaf_of_elements(totals)}, {shape.outer, pieces * side, shape.inner}, start,
             combine);
}

template <Element T>
void fold(BufferView<T> out, const Source& source, Folding shape, Start<T> start,
          const Combiner<T>& combine) {
    if (shape.length == 0 && !start.used && out.size() > 0)
        throw Error("there is no least or greatest of no elements");
    if (shape.length == 0 || out.size() == 0) return assign(start.value, out);
    const Index longest_for_one = goes_in_pairs(combine) ? 2 : 16;
    const bool is_long = shape.length > longest_for_one || shape.outer == 1;
    if (shape.inner == 1 && is_long && Team::can_run(out.device(), sizeof(T)))
        fold_in_teams(out, source, shape, start, combine);
    else
        fold_in_items(out, source, shape, start, combine);
}

/// Into one element.
template <Element T>
void fold_all(BufferView<T> out, Source source, Start<T> start, const Combiner<T>& combine) {
    const Folding shape = source.fold_all();
    if (shape.outer == 1) return fold(out, source, shape, start, combine);
    const BufferView<T> rows = uninitialised<T>(out.device(), shape.outer);
    fold(rows, source, shape, {}, combine);
    fold(out, Source{leaf_of_elements(rows)}, {1, shape.outer, 1}, start, combine);
}

} // namespace lathe::detail
