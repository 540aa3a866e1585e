// Counts elements by bin.
#pragma once

#include <lathe/algorithms/bins.hpp>
#include <lathe/algorithms/reduce.hpp>
#include <lathe/dsl/atomics.hpp>

namespace lathe {

namespace detail {

template <std::integral Count>
void count_bins(const Source& bins, BufferView<Count> counts) {
    const Device device = counts.device();
    const Index count = bins.size();
    // It takes the input too, so that the counts stay as they were if that has failed.
    const auto zero = [](Reader<Index>, Span<Count> totals) { totals[global_id()] = Count{0}; };
    run_over<Index>({bins}, {"zero counts"}, Range{counts.size()}, zero, counts);
    if (count == 0) return;

    // A group counts in shared memory if the bins fit there, and then has many more elements than bins. If
    // they fit several times, its subgroups have their own counts, or on the CPU its lanes do in turn.
    constexpr Index most_cells = 8192;
    const auto length = static_cast<Index>(counts.size());
    const bool is_local = length < most_cells;
    const int copies = length < most_cells / 16 ? 4 : 1;
    const Team team =
        Team::can_run(device, 0) ? Team::for_rows(bins, 1, most_cells, sizeof(int)) : Team{{.lanes = 1}};
    const Index share = std::clamp<Index>(divide_up(count, Index{8} * device.info().units),
                                          4096 + (is_local ? 4 * length : 0), 1 << 30);
    const Index tiles = divide_up(share, team.layout.tile_size());
    const auto body = [&](Reader<Index> read, Span<Count> totals, Var<Index>& n, Var<Index>& each) {
        const Value<Index> piece = each * team.layout.tile_size();
        const Value<Index> begin = group_id() * piece;
        const Value<Index> own_count = min(n - begin, piece);
        const auto outside = cast<std::uint64_t>(totals.size());
        if (!is_local)
            return team.for_each<Index>(own_count, [&](const Value<Index>& i) { return read(begin + i); },
                                        [&](const Value<Index>&, const Var<Index>& bin) {
                if_(cast<std::uint64_t>(bin) < outside, [&] { atomic_add(totals.unchecked()[bin], 1); });
            });
        // One more cell takes what is outside, which spares a branch.
        const Value<Index> cells = totals.size() + 1;
        const Span<std::uint32_t> own = SharedArray<std::uint32_t>{copies * cells}.unchecked();
        for (auto cell : range(local_id(), own.size(), team.size()).unroll(1)) own[cell] = 0U;
        barrier();
        const auto first =
            cast<std::uint32_t>((device.info().is_gpu ? subgroup_id() : local_id()) % copies * cells);
        const auto cell_of = [&](const Value<Index>& i) {
            return Var<std::uint32_t>(
                cast<std::uint32_t>(min(cast<std::uint64_t>(read(begin + i)), outside)));
        };
        team.for_each<std::uint32_t>(own_count, cell_of,
                                     [&](const Value<Index>&, const Var<std::uint32_t>& cell) {
            atomic_add(own[first + cell], 1U, Scope::group);
        });
        barrier();
        for (auto bin : range(local_id(), totals.size(), team.size()).unroll(1)) {
            Var<std::uint32_t> total;
            for (int copy = 0; copy < copies; ++copy) total += own[copy * cells + bin];
            if_(total > 0U, [&] { atomic_add(totals[bin], cast<Count>(total)); });
        }
    };
    run_over<Index>({bins}, {"histogram", nullptr, key_of(team.layout, is_local, copies)},
                    team.grid(divide_up(count, tiles * team.layout.tile_size()), 1), body, counts, count,
                    tiles);
}

} // namespace detail

/// Element n of `counts` becomes the number of `bins` that are n. Those outside it are not counted. A count
/// that does not fit is an `Error`, so with that many elements it waits to see.
template <Elements E, WritableBuffer Out>
    requires(std::integral<detail::ResultOf<E>> && std::integral<detail::ElementOf<Out>> &&
             sizeof(detail::ElementOf<Out>) >= 4)
void histogram(const E& bins, Out&& counts) {
    using namespace detail;
    using Count = ElementOf<Out>;
    require_buffer<E>();
    Source source = totals_of<Index>("histogram", bins);
    source.keep_apart_from(counts.lathe_region(), false);
    as_one_row(view_of(counts), Contents::replaced, [&](BufferView<Count> row) {
        if constexpr (sizeof(Count) < sizeof(Index))
            if (!std::in_range<Count>(source.size()) && row.size() > 0) {
                const BufferView<Index> wide = uninitialised<Index>(row.device(), row.size());
                count_bins(source, wide);
                const Index most = reduced<Index>("histogram", wide, {}, Extreme<false, NaNs::win>{});
                if (!std::in_range<Count>(most))
                    throw Error("a histogram's count of " + std::to_string(most) + " does not fit in " +
                                ElementTraits<Count>::info.name + "; use 64-bit counts");
                return assign(cast<Count>(wide), row);
            }
        count_bins(source, row);
    });
}

/// The same, in bins of equal width from `low` up to, but not including, `high`.
template <Elements E, WritableBuffer Out, std::floating_point T>
    requires FloatingElement<detail::ResultOf<E>>
void histogram(const E& values, Out&& counts, T low, T high) {
    if (!(low < high && std::isfinite((high - low) * static_cast<T>(counts.size()))))
        throw Error("a histogram's range, from " + std::to_string(low) + " to " + std::to_string(high) +
                    ", must rise, and its width times the number of bins must be finite");
    histogram(lathe::map(detail::BinOf<T>{}, values, low, high, static_cast<Index>(counts.size())), counts);
}

} // namespace lathe
