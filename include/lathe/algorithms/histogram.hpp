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

    // A group counts in shared memory if the bins fit there, and then has many more elements than bins.
    const auto length = static_cast<Index>(counts.size());
    const bool local = length <= 8192;
    const int size = group_size_for(device, 0);
    const Index share = std::clamp<Index>(divide_up(count, Index{8} * device.info().units),
                                          4096 + (local ? 4 * length : 0), 1 << 30);
    const auto body = [&](Reader<Index> read, Span<Count> totals, Var<Index>& n, Var<Index>& each) {
        const auto t = local_id();
        const auto count_into = [&](const auto& cells) {
            const auto end = min((group_id() + 1) * each, n);
            for (auto row : range(group_id() * each, end, size))
                if_(row + t < end, [&] {
                    const Value<Index> bin = read(row + t);
                    if_(cast<std::uint64_t>(bin) < cells.size(),
                        [&] { atomic_add(cells.unchecked()[bin], 1); });
                });
        };
        if (!local) return count_into(totals);
        const SharedArray<std::uint32_t> own{totals.size()};
        for (auto bin : range(t, totals.size(), size)) own[bin] = 0;
        barrier();
        count_into(own);
        barrier();
        for (auto bin : range(t, totals.size(), size))
            if_(own[bin] > 0, [&] { atomic_add(totals[bin], cast<Count>(own[bin])); });
    };
    run_over<Index>({bins}, {"histogram", nullptr, {local}}, Grid{divide_up(count, share), size}, body,
                    counts, count, share);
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
                    ", must rise and be finite");
    histogram(lathe::map(detail::BinOf<T>{}, values, low, high, static_cast<Index>(counts.size())), counts);
}

} // namespace lathe
