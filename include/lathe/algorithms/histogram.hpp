// Counts elements by bin.
#pragma once

#include <lathe/algorithms/bins.hpp>
#include <lathe/algorithms/tally.hpp>

namespace lathe {

namespace detail {

template <std::integral Count>
void count_bins(const Source& bins, BufferView<Count> counts) {
    // It takes the input too, so that the counts stay as they were if that has failed.
    const auto zero = [](Reader<Index>, Span<Count> totals) { totals[global_id()] = Count{0}; };
    run_over<Index>({bins}, {"zero counts"}, Range{counts.size()}, zero, counts);
    if (bins.size() == 0) return;
    const auto places = static_cast<Index>(counts.size());
    tally<Ones>("histogram", bins, plan_tally(counts.device(), bins.size(), places, sizeof(Ones::Cell)),
                counts);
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
