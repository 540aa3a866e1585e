// Algorithms whose output is shorter than their input: copy_if, unique and reduce_by_key. Each is a scan that
// counts.
#pragma once

#include <lathe/algorithms/keys.hpp>
#include <lathe/algorithms/runs.hpp>
#include <lathe/algorithms/scan_passes.hpp>

#include <optional>

namespace lathe {
namespace detail {

/// For a source whose results are a count of 0 or 1, and the element. On a GPU those that a tile keeps are
/// gathered in shared memory, so that they leave in whole rows.
struct StoreKept {
    template <Element T>
    void operator()(const GroupTile& tile, const Reader<Index>& read, const Joins<Index> auto&,
                    const auto& prefix_of, const Span<T>& out, const Span<Index>& found,
                    const Var<Index>& size) const {
        using Count = std::uint32_t;
        const ItemLayout& policy = tile.policy();
        std::vector<Var<T>> elements(static_cast<std::size_t>(policy.items()));
        Var<std::uint32_t> kept; // A bit for each item.
        tile.for_each_present([&](int item) {
            const auto [count, element] = read.pair<T>(tile.index(item));
            kept |= select(count != 0, 1U << item, 0U);
            elements[static_cast<std::size_t>(item)] = element;
        });
        // Only the runs' counts are scanned, which leaves more registers for the elements.
        const auto run = static_cast<std::size_t>(policy.run);
        std::vector<Var<Count>> counts(static_cast<std::size_t>(policy.rows));
        for (std::size_t row = 0; row < counts.size(); ++row)
            counts[row] = cast<Count>(popcount(kept & ((1U << run) - 1) << row * run));
        const Add add;
        TileScan<Count, Add> scan{{policy.lanes, policy.subgroups, policy.rows}, counts, add};
        scan.start_from({true});
        const auto for_each_kept = [&](const auto& put) {
            Var<Count> place;
            for (std::size_t item = 0; item < elements.size(); ++item) {
                if (item % run == 0) place = scan.before(static_cast<int>(item / run));
                if_((kept & 1U << item) != 0U, [&] { put(place++, elements[item]); });
            }
        };

        constexpr std::size_t largest_staged = 32;
        std::optional<SharedArray<T>> staged;
        if (policy.subgroups > 1 && sizeof(T) <= largest_staged) {
            const Span<T> stage = staged.emplace(policy.tile_size()).unchecked();
            for_each_kept([&](const Var<Count>& place, const Var<T>& element) { stage[place] = element; });
        }
        const Value<Index> first = prefix_of(Var<Index>(scan.total())).value;
        const Value<Count> stored = cast<Count>(clamp(out.size() - first, 0, cast<Index>(scan.total())));
        if (staged)
            for (auto n :
                 range(cast<Count>(local_id()), stored, static_cast<Count>(policy.group_size())).unroll(4))
                out.unchecked()[first + n] = staged->unchecked()[n];
        else
            for_each_kept([&](const Var<Count>& place, const Var<T>& element) {
                if_(place < stored, [&] { out.unchecked()[first + place] = element; });
            });
        if_(tile.first() + tile.present() == size && local_id() == 0,
            [&] { found[0] = first + scan.total(); });
    }
};

/// Gives the count that `compute` stores, or throws if that is more than there was room for.
template <std::invocable<BufferView<Index>> Compute>
std::size_t count_of_results(const char* algorithm, const Source& source, std::size_t room, Compute compute) {
    const Index found = result_of<Index>(algorithm, source.device(), [&](BufferView<Index> count) {
        if (source.size() == 0) fill(count, 0);
        compute(count);
    });
    if (static_cast<std::size_t>(found) > room)
        throw Error(std::string(algorithm) + " keeps " + std::to_string(found) +
                    " elements, but its output holds " + std::to_string(room));
    return static_cast<std::size_t>(found);
}

template <Elements E, Elements Keep, Element T>
std::size_t copy_where(const char* algorithm, const E& in, const Keep& keep, BufferView<T> out) {
    const auto with_flag = [](const auto& element, const auto& kept) {
        return std::make_pair(cast<bool>(kept), element);
    };
    const auto pairs = own_map(with_flag, in, keep);
    require_buffer<Plain<decltype(pairs)>>();
    Source source = source_of<Index, T>(algorithm, pairs);
    return count_of_results(algorithm, source, out.size(), [&](BufferView<Index> found) {
        source.keep_apart_from(out.lathe_region(), false);
        scan<StoreKept, Index>({algorithm, std::max(sizeof(T), sizeof(std::uint32_t))}, source, {true, 0},
                               {algorithm, Add{}}, out, found, source.size());
    });
}

/// Whether each key differs from the one before it.
template <ScalarElement K>
auto starts_of_runs(const BufferView<const K>& keys) {
    const auto starts = [](const auto& all, const auto& key, const auto& i) {
        return i == 0 || keys_differ<K>(all.unchecked()[max(i - 1, 0)], key);
    };
    return own_map(starts, Whole<const K>{keys, "keys"}, keys, element_index);
}

/// A run's first element stores its key, and its last its total.
struct StoreRunTotals {
    template <Element T, ScalarElement K, Element Out>
    void operator()(const Value<Index>& i, const Var<Runs<T>>& before, const Var<Runs<T>>& through,
                    const Joins<Runs<T>> auto&, const Span<const K>& keys, const Span<K>& out_keys,
                    const Span<Out>& out_values, const Span<Index>& found) const {
        const Value<Index> run = through.starts - 1;
        const Value<bool> is_last = i + 1 == keys.size();
        if_(run < min(out_keys.size(), out_values.size()), [&] {
            const Var<K> key = keys.unchecked()[i];
            if_(i == 0 || before.starts == run, [&] { out_keys.unchecked()[run] = key; });
            if_(is_last || keys_differ<K>(key, keys.unchecked()[min(i + 1, keys.size() - 1)]),
                [&] { out_values.unchecked()[run] = stored_as<Out>(through.total); });
        });
        if_(is_last, [&] { found[0] = through.starts; });
    }
};

template <class A>
concept KeyRow = AnyBuffer<A> && Plain<A>::rank == 1 && ScalarElement<ElementOf<A>>;

template <class A>
concept WritableRow = WritableBuffer<A> && Plain<A>::rank == 1;

} // namespace detail

/// Copies the elements for which `keep` holds to the start of `out`, in order, and gives their number. `keep`
/// is a function of an element, or conditions such as `x > limit`. If `out` is too short it is filled, and an
/// `Error` gives both sizes.
template <Elements E, detail::WritableRow Out, std::destructible Keep>
std::size_t copy_if(const E& in, Out&& out, const Keep& keep) {
    if constexpr (Elements<Keep>)
        return detail::copy_where("copy_if", in, keep, detail::view_of(out));
    else
        return copy_if(in, out, map(keep, in));
}

/// The same, for the first of each run of equal keys.
template <detail::KeyRow Keys, detail::WritableRow Out>
std::size_t unique(const Keys& keys, Out&& out) {
    using namespace detail;
    return copy_where("unique", keys, starts_of_runs(read_only(keys)), view_of(out));
}

/// For each run of equal keys, stores the key, and its values combined in order. It gives the number of runs.
template <detail::KeyRow Keys, Elements Values, detail::WritableRow OutKeys, detail::WritableRow OutValues,
          std::copy_constructible Combine = detail::Add>
std::size_t reduce_by_key(const Keys& keys, const Values& values, OutKeys&& out_keys, OutValues&& out_values,
                          Combine combine = {}) {
    using namespace detail;
    using K = ElementOf<Keys>;
    using Total = TotalOf<ElementOf<OutValues>, Combine>;
    static_assert(std::same_as<K, ElementOf<OutKeys>>,
                  "lathe: reduce_by_key stores its keys in a buffer of their own type");
    require_room<ElementOf<OutValues>, ResultOf<Values>>();
    const char* const name = "reduce_by_key";
    require_shape(name, values, keys.lathe_region());
    if (overlap(out_keys.lathe_region(), out_values.lathe_region()))
        throw Error("the two outputs of reduce_by_key overlap");
    const BufferView<const K> in{
        apart_from(apart_from(keys.lathe_region(), out_keys.lathe_region()), out_values.lathe_region())};
    Source source = source_of<Runs<Total>>(name, map(AsRuns<Total>{}, starts_of_runs(in), values));
    return count_of_results(name, source, std::min(out_keys.size(), out_values.size()),
                            [&](BufferView<Index> found) {
        source.keep_apart_from(out_keys.lathe_region(), false);
        source.keep_apart_from(out_values.lathe_region(), false);
        scan<EmitTotals<StoreRunTotals>, Runs<Total>>({name, sizeof(Runs<Total>)}, source, {},
                                                      {name, WithinRuns<Combine>{{}, combine}}, in,
                                                      view_of(out_keys), view_of(out_values), found);
    });
}

} // namespace lathe
