// Scans, and copy_if. Each group totals its segment, those totals are scanned, and each group goes through
// its segment again. No group ever waits for another.
#pragma once

#include <lathe/algorithms/reduce.hpp>
#include <lathe/dsl/collectives.hpp>

#include <optional>

namespace lathe {
namespace detail {

/// Whether a group is one subgroup of the CPU's, where a shuffle costs far less than shared memory does.
template <Element T>
bool scans_in_registers(const Device& device) {
    return is_cpu(device) && sizeof(T) <= 16;
}

/// The running total of a group that goes through its segment tile by tile. It needs no identity.
template <Element T>
class TileScan {
public:
    TileScan(int size, bool in_registers, const Combiner<T>& combine, const Var<bool>& has_first,
             const Var<T>& first)
        : size_{size}, combine_{combine}, has_first_{has_first}, first_{first}, has_total_{has_first},
          total_{first} {
        if (!in_registers) rows_.emplace(2, size);
    }

    /// Turns each work-item's run into its inclusive totals, and gives the total before the run.
    Var<T> advance(std::vector<Var<T>>& run) {
        const auto t = local_id();
        for (std::size_t k = 1; k < run.size(); ++k) run[k] = join(run[k - 1], run[k]);
        Var<T> own = run.back();
        int row = 0;
        const auto share = [&] {
            if (!rows_) return;
            row ^= 1;
            (*rows_)(row, t) = own;
            barrier();
        };
        const auto own_of = [&](Value<Index> item) -> Var<T> {
            return rows_ ? Var<T>(rows_->unchecked()(row, item & (size_ - 1))) : Var<T>(shuffle(own, item));
        };
        for (int distance = 1; distance < size_; distance *= 2) {
            share();
            const Var<T> earlier = own_of(t - distance);
            if_(t >= distance, [&] { own = join(earlier, own); });
        }
        share();
        Var<T> before = own_of(t - 1);
        Var<T> all = own_of(size_ - 1);
        if_(has_total_, [&] {
            before = select(t > 0, [&] { return join(total_, before); }, total_);
            own = join(total_, own);
        });
        if (run.size() > 1)
            if_(has_total_ | (t > 0), [&] {
                for (std::size_t k = 0; k + 1 < run.size(); ++k) run[k] = join(before, run[k]);
            });
        run.back() = own;
        // Small terms are added to each other before they meet a large start, which would round them away.
        if_(has_tiles_, [&] { all = join(tiles_, all); });
        tiles_ = all;
        total_ = select(has_first_, [&] { return join(first_, all); }, all);
        has_total_ = has_tiles_ = true;
        barrier();
        return before;
    }

    [[nodiscard]] const Var<T>& total() const { return total_; }

private:
    Var<T> join(const Var<T>& a, const Var<T>& b) const { return combine_(Laws::associative, a, b); }

    int size_;
    const Combiner<T>& combine_;
    std::optional<SharedArray<T, 2>> rows_;
    Var<bool> has_first_;
    Var<T> first_;
    Var<bool> has_tiles_ = false;
    Var<T> tiles_;
    Var<bool> has_total_;
    Var<T> total_;
};

/// Stores the totals up to and including each element, or those before it.
template <bool Inclusive>
struct StoreTotals {
    template <Element T, Element Out>
    void operator()(Value<Index> i, const Var<T>& before, const Var<T>& through, Reader<T>,
                    const Span<Out>& out) const {
        out.unchecked()[i] = stored_as<Out>(Inclusive ? through : before);
    }
};

/// Calls `emit(i, before, through, reader, outputs...)` for each element.
template <Element T, std::copy_constructible Emit, class... Out>
void scan(const Source& source, Start<T> start, const Combiner<T>& combine, Emit emit, Out... outputs) {
    const Index count = source.size();
    if (count == 0) return;
    const Device device = source.device();
    const int size = group_size_for(device, 2 * sizeof(T));
    const bool in_registers = scans_in_registers<T>(device);
    // The consecutive elements that a work-item takes from each tile.
    const int each_takes = in_registers ? 1 : sizeof(T) <= 8 ? 8 : 2;
    const Index tile = Index{size} * each_takes;
    constexpr Index most_segments = 1024;
    const Index least = std::max<Index>(divide_up(count, most_segments), device.info().is_gpu ? 1 : 16384);
    // A total that must stay in 16 bits would stop growing if it ran through many tiles.
    const Index segment = SixteenBitFloats<T> ? tile : divide_up(least, tile) * tile;
    const Index segments = divide_up(count, segment);

    // Past the end, a run repeats the last element, which changes no total that is used.
    const auto go_through = [&](TileScan<T>& running, Value<Index> n, Value<Index> length, Reader<T> read,
                                const auto& use) {
        for (auto first : range(group_id() * length, min((group_id() + 1) * length, n), tile)) {
            const Value<Index> own = first + local_id() * each_takes;
            std::vector<Var<T>> run(static_cast<std::size_t>(each_takes));
            const auto each = [&](const auto& whole, const auto& partial) {
                if_(first + tile <= n, [&] {
                    for (int k = 0; k < each_takes; ++k) whole(k, Value<Index>{own + k});
                }).else_([&] {
                    for (int k = 0; k < each_takes; ++k) partial(k, Value<Index>{own + k});
                });
            };
            const auto load = [&](int k, Value<Index> i) { run[static_cast<std::size_t>(k)] = read(i); };
            each(load, [&](int k, Value<Index> i) { load(k, min(i, n - 1)); });
            use(each, running.advance(run), run);
        }
    };

    const auto total_segments = [&](Reader<T> read, Span<T> sums, Var<Index>& n, Var<Index>& length) {
        TileScan<T> running{size, in_registers, combine, false, Var<T>{}};
        go_through(running, n, length, read, [](const auto&...) {});
        if_(local_id() == 0, [&] { sums[group_id()] = running.total(); });
    };
    const BufferView<T> totals = uninitialised<T>(device, segments - 1);
    if (segments > 1) {
        // A reduction is faster, but takes the elements in any order.
        if (combine.is_addition())
            fold(totals, source, {segments - 1, segment, 1}, {}, combine);
        else
            run_over<T>({source}, {"scan_totals", &combine.formula()}, Grid{segments - 1, size},
                        total_segments, totals, count, segment);
        scan(Source{leaf_of_elements(totals)}, start, combine, StoreTotals<true>{}, totals);
    }
    const auto scan_segments = [&](Reader<T> read, Span<const T> sums, Var<Index>& n, Var<Index>& length,
                                   Var<bool>& has_first, Var<T>& first, auto&... results) {
        if_(group_id() > 0, [&] {
            first = sums[group_id() - 1];
            has_first = true;
        });
        TileScan<T> running{size, in_registers, combine, has_first, first};
        go_through(running, n, length, read,
                   [&](const auto& each, const Var<T>& before, const std::vector<Var<T>>& run) {
            const auto store = [&](int k, Value<Index> i) {
                const auto at = static_cast<std::size_t>(k);
                emit(i, k == 0 ? before : run[at - 1], run[at], read, results...);
            };
            each(store, [&](int k, Value<Index> i) { if_(i < n, [&] { store(k, i); }); });
        });
    };
    run_over<T>({source}, {"scan", &combine.formula()}, Grid{segments, size}, scan_segments,
                read_only(totals), count, segment, start.used, start.value, outputs...);
}

template <bool Inclusive, Elements E, Element T, int Rank, std::copy_constructible Combine>
void scan_into(const E& in, BufferView<T, Rank> out, Start<T> start, const Combine& combine) {
    using Total = TotalOf<T, Combine>;
    require_room<T, ResultOf<E>>();
    require_shape("a scan", in, out.lathe_region());
    Source source = totals_of<Total>("a scan", in);
    source.broadcast_to(out.lathe_region());
    source.keep_apart_from(out.lathe_region(), true);
    const Combiner<Total> combiner{"a scan", combine};
    as_one_row(out, Contents::replaced, [&](BufferView<T> row) {
        scan<Total>(source, {start.used, converted<Total>(start.value)}, combiner, StoreTotals<Inclusive>{},
                    row);
    });
}

/// For a source whose results are a count of 0 or 1, and the element.
struct StoreKept {
    template <Element T>
    void operator()(Value<Index> i, const Var<Index>& before, const Var<Index>& through, Reader<Index> read,
                    const Span<T>& out, const Span<Index>& kept, const Var<Index>& last) const {
        if_(through > before && before < out.size(), [&] { out[before] = read.result<T, 1>(i); });
        if_(i == last, [&] { kept[0] = through; });
    }
};

} // namespace detail

/// Element n of `out` becomes the elements of `in` up to n, combined in `out`'s type. `combine` must be
/// associative, and need not be commutative.
template <Elements E, WritableBuffer Out, std::copy_constructible Combine = detail::Add>
void inclusive_scan(const E& in, Out&& out, Combine combine = {}) {
    detail::scan_into<true>(in, detail::view_of(out), {}, combine);
}

/// Element n of `out` becomes `first`, combined with the elements of `in` before n.
template <Elements E, WritableBuffer Out, std::copy_constructible Combine = detail::Add>
void exclusive_scan(const E& in, Out&& out, const detail::Given<detail::ElementOf<Out>>& first = {},
                    Combine combine = {}) {
    detail::scan_into<false>(in, detail::view_of(out), {true, first}, combine);
}

/// Copies the elements for which `keep` holds to the start of `out`, in order, and gives their number. `keep`
/// is a function of an element, or conditions such as `x > limit`. If `out` is too short it is filled, and an
/// `Error` gives both sizes.
template <Elements E, WritableBuffer Out, std::destructible Keep>
    requires(detail::Plain<Out>::rank == 1)
std::size_t copy_if(const E& in, Out&& out, const Keep& keep) {
    using namespace detail;
    if constexpr (!Elements<Keep>) {
        return copy_if(in, out, map(keep, in));
    } else {
        using T = ElementOf<Out>;
        const auto with_flag = [](const auto& element, const auto& kept) {
            return std::make_pair(cast<bool>(kept), element);
        };
        const auto pairs = own_map(with_flag, in, keep);
        require_buffer<Plain<decltype(pairs)>>();
        Source source = source_of<Index, T>("copy_if", pairs);
        const auto compact = [&](BufferView<Index> kept) {
            source.keep_apart_from(out.lathe_region(), false);
            if (source.size() == 0) fill(kept, 0);
            scan<Index>(source, {true, 0}, {"copy_if", Add{}}, StoreKept{}, BufferView<T>{out}, kept,
                        source.size() - 1);
        };
        const auto found = static_cast<std::size_t>(result_of<Index>("copy_if", out.device(), compact));
        if (found > out.size())
            throw Error("copy_if keeps " + std::to_string(found) + " elements, but its output holds " +
                        std::to_string(out.size()));
        return found;
    }
}

} // namespace lathe
