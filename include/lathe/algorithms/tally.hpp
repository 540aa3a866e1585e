// Adds many terms to a few places: the kernels of `histogram` and `scatter_add`.
#pragma once

#include <lathe/algorithms/reduce.hpp>
#include <lathe/dsl/atomics.hpp>

namespace lathe::detail {

/// A source's elements are places, and each counts for one.
struct Ones {
    using Cell = std::uint32_t;
    static Var<Indexed<Cell>> read(Reader<Index> source, const Value<Index>& i) {
        return WithIndex{}(Value<Cell>(1U), source(i));
    }
};

/// A source's results are a place and what to add there.
template <ScalarElement T>
struct Weights {
    using Cell = T;
    static Var<Indexed<Cell>> read(Reader<Index> source, const Value<Index>& i) {
        const auto [place, weight] = source.pair<T>(i);
        return WithIndex{}(weight, place);
    }
};

template <class T>
concept Terms = ScalarElement<typename T::Cell>;

/// Where terms meet. An atomic on global memory costs many plain additions, and far more when others want the
/// same place, so it is the last choice.
enum class Meeting : std::uint8_t {
    in_groups, ///< Each group adds in shared memory, and then adds its totals to the output.
    alone,     ///< One work-item makes plain additions.
    in_output, ///< Every term is an atomic.
};

struct TallyPlan {
    Meeting meeting;
    int copies = 1;  ///< Of the cells in a group: for its subgroups, or on the CPU for its lanes in turn.
    Index share = 0; ///< About how many terms a group takes.
};

inline TallyPlan plan_tally(const Device& device, Index count, Index places, std::size_t cell_bytes) {
    const bool on_cpu = is_cpu(device);
    const Index units = device.info().units;
    const auto most_cells =
        static_cast<Index>((on_cpu ? device.info().max_shared_bytes : 32768) / cell_bytes);
    const bool fits = places < most_cells;
    // A group clears its cells and adds them up, so it needs many more terms than that.
    const Index least_share = 4096 + (fits ? (on_cpu ? 64 : 4) * places : 0);
    const Index share = std::clamp<Index>(divide_up(count, 8 * units), least_share, 1 << 30);
    if (on_cpu && (fits ? count < 16 * places : units <= 4 || count < 1 << 16)) return {Meeting::alone};
    if (!fits) return {Meeting::in_output, 1, share};
    return {Meeting::in_groups, places < 512 ? 4 : 1, share};
}

template <ScalarElement T>
Value<bool> is_among(const Value<Index>& place, const Span<T>& totals) {
    return cast<std::uint64_t>(place) < cast<std::uint64_t>(totals.size());
}

/// Adds the team's `count` terms to `totals` through shared memory.
template <ScalarElement Cell, ScalarElement T>
void tally_in_group(const Team& team, int copies, const Value<Index>& own_copy, const Value<Index>& count,
                    const ElementAt<Indexed<Cell>>& term, const Span<T>& totals) {
    using Bits = std::conditional_t<sizeof(Cell) == 8, std::uint64_t, std::uint32_t>;
    // Only a negative zero leaves every floating-point number as it was.
    const auto nothing = static_cast<Cell>(-0.0);
    // One more cell takes what is outside, which spares a branch.
    const Value<Index> cells = totals.size() + 1;
    const Span<Cell> own = SharedArray<Cell>{copies * cells}.unchecked();
    for (auto cell : range(local_id(), own.size(), team.size()).unroll(1)) own[cell] = nothing;
    barrier();
    const auto first = cast<std::uint32_t>(own_copy * cells);
    team.for_each(count, term, [&](const Value<Index>&, const Var<Indexed<Cell>>& one) {
        const auto cell = min(cast<std::uint64_t>(one.index), cast<std::uint64_t>(totals.size()));
        atomic_add(own[first + cast<std::uint32_t>(cell)], one.value, Scope::group);
    });
    barrier();
    for (auto place : range(local_id(), totals.size(), team.size()).unroll(1)) {
        Var<Cell> total = own[place];
        for (int copy = 1; copy < copies; ++copy) total += own[copy * cells + place];
        if_(bit_cast<Bits>(total) != std::bit_cast<Bits>(nothing),
            [&] { atomic_add(totals[place], cast<T>(total)); });
    }
}

/// Adds each term to its place in `totals`, and leaves out those that have none.
template <Terms Kind, ScalarElement T>
void tally(const char* name, const Source& source, const TallyPlan& plan, BufferView<T> totals) {
    using Term = Indexed<typename Kind::Cell>;
    const Device device = totals.device();
    if (plan.meeting == Meeting::alone) {
        const auto one_by_one = [](Reader<Index> read, Span<T> sums, Var<Index>& n) {
            for (auto i : range(n)) {
                const Var<Term> one = Kind::read(read, i);
                if_(is_among(one.index, sums), [&] { sums.unchecked()[one.index] += cast<T>(one.value); });
            }
        };
        return run_over<Index>({source}, {name}, Range{1}, one_by_one, totals, source.size());
    }
    constexpr Index long_row = 8192;
    const Team team =
        Team::can_run(device, 0) ? Team::for_rows(source, 1, long_row, sizeof(int)) : Team{{.lanes = 1}};
    const Index tiles = divide_up(plan.share, team.layout.tile_size());
    const auto together = [&](Reader<Index> read, Span<T> sums, Var<Index>& n, Var<Index>& each) {
        const Value<Index> piece = each * team.layout.tile_size();
        const Value<Index> begin = group_id() * piece;
        const Value<Index> count = min(n - begin, piece);
        const ElementAt<Term> term = [&](const Value<Index>& i) { return Kind::read(read, begin + i); };
        if (plan.meeting == Meeting::in_groups) {
            const Value<Index> own_copy = (device.info().is_gpu ? subgroup_id() : local_id()) % plan.copies;
            return tally_in_group(team, plan.copies, own_copy, count, term, sums);
        }
        team.for_each(count, term, [&](const Value<Index>&, const Var<Term>& one) {
            if_(is_among(one.index, sums),
                [&] { atomic_add(sums.unchecked()[one.index], cast<T>(one.value)); });
        });
    };
    const PolicyKey key = key_of(team.layout, plan.meeting == Meeting::in_groups, plan.copies);
    run_over<Index>({source}, {name, nullptr, key},
                    team.grid(divide_up(source.size(), tiles * team.layout.tile_size()), 1), together, totals,
                    source.size(), tiles);
}

} // namespace lathe::detail
