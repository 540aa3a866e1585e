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
    return device.info().vector_bytes > 0 && sizeof(T) <= 16;
}

/// The running total of a group that goes through its segment tile by tile. It needs no identity.
template <Element T, std::copy_constructible Combine>
class TileScan {
public:
    TileScan(int size, bool in_registers, Combine combine, const Var<bool>& has_first, const Var<T>& first)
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
            if (rows_) (*rows_)(row ^= 1, t) = own, barrier();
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
    Var<T> join(const Var<T>& a, const Var<T>& b) const {
        return combined(combine_, Laws::associative, a, b);
    }

    int size_;
    Combine combine_;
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
    template <Element T>
    void operator()(Value<Index> i, const Var<T>& before, const Var<T>& through,
                    const auto& parameters) const {
        auto& out = std::get<0>(parameters).unchecked()[i];
        out = stored_as<typename Plain<decltype(out)>::Type>(Inclusive ? through : before);
    }
};

/// Calls `emit(i, before, through, parameters)` for each element. Its parameters are those of `outputs`, and
/// then the leaves of `source`.
template <Element T, Elements E, std::copy_constructible Combine, std::copy_constructible Emit, class... Out>
void scan(const Device& device, const E& source, Index count, Start<T> start, Combine combine,
          const Emit& emit, Out... outputs) {
    if (count == 0) return;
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
    const auto go_through = [&](TileScan<T, Combine>& running, Value<Index> n, Value<Index> length,
                                const auto& parameters, const auto& use) {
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
            const auto load = [&](int k, Value<Index> i) {
                run[static_cast<std::size_t>(k)] =
                    stored_as<T>(evaluate<std::tuple_size_v<Plain<decltype(parameters)>> - leaf_count<E>>(
                        source, parameters, i));
            };
            each(load, [&](int k, Value<Index> i) { load(k, min(i, n - 1)); });
            use(each, running.advance(run), run);
        }
    };

    BufferView<T> totals = uninitialised<T>(device, segments - 1);
    if (segments > 1) {
        // A reduction is faster, but takes the elements in any order.
        if constexpr (std::same_as<Combine, Add>)
            fold(totals, source, {segments - 1, segment, 1}, {}, combine);
        else
            run_over(device, {"scan_totals", is_fixed<Combine>}, Grid{segments - 1, size},
                     [&](auto& sums, auto& n, auto& length, auto&... leaves) {
                TileScan<T, Combine> running{size, in_registers, combine, false, Var<T>{}};
                go_through(running, n, length, std::tie(leaves...), [](const auto&...) {});
                if_(local_id() == 0, [&] { sums[group_id()] = running.total(); });
            }, source, totals, count, segment);
        scan(device, read_only(totals), segments - 1, start, combine, StoreTotals<true>{}, totals);
    }
    run_over(device, {"scan", is_fixed<Combine>}, Grid{segments, size},
             [&](auto& sums, auto& n, auto& length, auto& has_first, auto& first, auto&... rest) {
        if_(group_id() > 0, [&] { first = sums[group_id() - 1], has_first = true; });
        TileScan<T, Combine> running{size, in_registers, combine, has_first, first};
        const auto parameters = std::tie(rest...);
        go_through(running, n, length, parameters,
                   [&](const auto& each, const Var<T>& before, const std::vector<Var<T>>& run) {
            const auto store = [&](int k, Value<Index> i) {
                const auto at = static_cast<std::size_t>(k);
                emit(i, k == 0 ? before : run[at - 1], run[at], parameters);
            };
            each(store, [&](int k, Value<Index> i) { if_(i < n, [&] { store(k, i); }); });
        });
    }, source, read_only(totals), count, segment, start.used, start.value, outputs...);
}

template <bool Inclusive, Elements E, WritableBuffer Out, std::copy_constructible Combine>
void scan_into(const E& in, Out& out, Start<ElementOf<Out>> start, Combine combine) {
    using Total = TotalOf<ElementOf<Out>, Combine>;
    require_room<ElementOf<Out>, ResultOf<E>>();
    const Index count = common_shape("a scan", in, out.lathe_region()).size();
    scan<Total>(out.device(), safe_from(in, out.lathe_region(), true), count,
                {start.used, converted<Total>(start.value)}, combine, StoreTotals<Inclusive>{}, flat(out));
}

} // namespace detail

/// Element n of `out` becomes the elements of `in` up to n, combined in `out`'s type. `combine` must be
/// associative, and need not be commutative.
template <Elements E, WritableBuffer Out, std::copy_constructible Combine = detail::Add>
void inclusive_scan(const E& in, Out&& out, Combine combine = {}) {
    detail::scan_into<true>(in, out, {}, combine);
}

/// Element n of `out` becomes `first`, combined with the elements of `in` before n.
template <Elements E, WritableBuffer Out, std::copy_constructible Combine = detail::Add>
void exclusive_scan(const E& in, Out&& out, const detail::Given<detail::ElementOf<Out>>& first = {},
                    Combine combine = {}) {
    detail::scan_into<false>(in, out, {true, first}, combine);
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
        // The elements are an operand too, so that their leaves come first among the kernel's.
        const auto flags =
            fixed_map([](const auto&, const auto& kept) { return cast<bool>(kept); }, in, keep);
        const Index count = shape_of_elements("copy_if", flags).size();
        const auto emit = [&](Value<Index> i, const Var<Index>& before, const Var<Index>& through,
                              const auto& parameters) {
            const auto& results = std::get<0>(parameters);
            if_(through > before && before < results.size(),
                [&] { results[before] = evaluate<3>(in, parameters, i); });
            if_(i == std::get<2>(parameters), [&] { std::get<1>(parameters)[0] = through; });
        };
        const auto compact = [&](BufferView<Index> kept) {
            if (count == 0) fill(kept, 0);
            scan<Index>(out.device(), safe_from(flags, out.lathe_region(), false), count, {true, 0}, Add{},
                        emit, flat(out), flat(kept), count - 1);
        };
        const auto found = static_cast<std::size_t>(result_of<Index>(out.device(), compact));
        if (found > out.size())
            throw Error("copy_if keeps " + std::to_string(found) + " elements, but its output holds " +
                        std::to_string(out.size()));
        return found;
    }
}

} // namespace lathe
