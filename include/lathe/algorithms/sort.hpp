// Stable sorts, of all the elements or along an axis, and the choice among the ways to do one.
#pragma once

#include <lathe/algorithms/sort_sweeps.hpp>

namespace lathe {
namespace detail {

/// Values that are larger stay where they are until the end, and their numbers move with the keys.
inline constexpr std::size_t largest_moved_value = 16;

/// By the keys' lowest `passes` bytes.
template <ScalarElement K, Element... V>
void radix_sort(SortOrder order, int passes, BufferView<K> keys, BufferView<V>... values) {
    const auto count = static_cast<Index>(keys.size());
    if (count < 2) return;
    if (!has_gpu_groups(keys.device())) return sort_in_blocks(count, order, passes, keys, values...);
    const SweepPolicy policy = sweep_policy<K, V...>(keys.device());
    if (count <= policy.tile.tile_size())
        sort_rows_in_groups(policy, count, order, passes, keys, values...);
    else if (count + policy.tile.tile_size() < Index{1} << DigitPosts<std::uint32_t>::count_bits)
        sort_in_sweeps<std::uint32_t>(policy, order, passes, keys, values...);
    else
        sort_in_sweeps<std::uint64_t>(policy, order, passes, keys, values...);
}

/// Each key counts those of its row that go before it.
template <ScalarElement K, Element... V>
void sort_rows_by_counting(Index length, SortOrder order, BufferView<K> keys, BufferView<V>... values) {
    const auto body = [](Var<Index>& each, Var<KeyBits<K>>& flip, Span<const K> in, Span<K> out,
                         Span<const V>... from, Span<V>... to) {
        const Value<Index> first = global_id(1) * each;
        const Value<Index> i = first + global_id(0);
        const Value<KeyBits<K>> own = ordered_bits(in[i]) ^ flip;
        Var<int> place = 0;
        for (auto other : range(each)) {
            const Value<KeyBits<K>> theirs = ordered_bits(in[first + other]) ^ flip;
            place += cast<int>(select(other < global_id(0), theirs <= own, theirs < own));
        }
        out[first + place] = in[i];
        ((to[first + place] = from[i]), ...);
    };
    const KeyBits<K> flip = order == SortOrder::descending ? ~KeyBits<K>{0} : 0;
    const auto move = [&](int, const auto&... buffers) {
        run(keys.device(), {"sort_short_rows", nullptr, {}, {.checked = false}},
            Range{length, static_cast<Index>(keys.size()) / length}, body, length, flip, buffers...);
    };
    for_each_pass(1, move, keys, values...);
}

/// Sorts all the keys, and then stably by the row that each came from.
template <ScalarElement K, Element... V>
void sort_rows_together(Index length, SortOrder order, BufferView<K> keys, BufferView<V>... values) {
    const Device device = keys.device();
    BufferView<K> all = uninitialised<K>(device, keys.size());
    BufferView<Index> origins = uninitialised<Index>(device, keys.size());
    BufferView<std::uint32_t> rows = uninitialised<std::uint32_t>(device, keys.size());
    all.copy_from(keys);
    iota(origins);
    radix_sort(order, sizeof(K), all, origins);
    assign(cast<std::uint32_t>(origins / length), rows);
    const auto last_row = keys.size() / static_cast<std::size_t>(length) - 1;
    radix_sort(SortOrder::ascending,
               static_cast<int>(divide_up(static_cast<Index>(std::bit_width(last_row)), digit_bits)), rows,
               origins);
    gather(keys, origins, keys);
    (gather(values, origins, values), ...);
}

/// The ways to sort keys that are in one row of memory.
struct WholeSort {
    SortOrder order;

    template <ScalarElement K, Element... V>
    void operator()(BufferView<K> keys, BufferView<V>... values) const {
        radix_sort(order, sizeof(K), keys, values...);
    }
};

struct RowSort {
    SortOrder order;
    Index length;

    template <ScalarElement K, Element... V>
    void operator()(BufferView<K> keys, BufferView<V>... values) const {
        const Device device = keys.device();
        const Index longest_counted = has_gpu_groups(device) ? 64 : 256;
        if (length < 2 || keys.size() == 0) return;
        if (length <= longest_counted) return sort_rows_by_counting(length, order, keys, values...);
        if (static_cast<Index>(keys.size()) == length) return WholeSort{order}(keys, values...);
        const SweepPolicy policy = sweep_policy<K, V...>(device);
        if (has_gpu_groups(device) && length <= policy.tile.tile_size())
            sort_rows_in_groups(policy, length, order, sizeof(K), keys, values...);
        else if (!device.info().is_gpu && length <= longest_block &&
                 static_cast<Index>(keys.size()) / length >= device.info().units)
            sort_in_blocks(length, order, sizeof(K), keys, values...);
        else
            sort_rows_together(length, order, keys, values...);
    }
};

template <ScalarElement K, int KeyRank, Element V, int ValueRank, std::copy_constructible Sort>
void sort_pairs(BufferView<K, KeyRank> keys, BufferView<V, ValueRank> values, Sort sort) {
    as_one_row(keys, Contents::read, [&](BufferView<K> key_row) {
        as_one_row(values, Contents::read, [&](BufferView<V> value_row) {
            if constexpr (sizeof(V) <= largest_moved_value) {
                sort(key_row, value_row);
            } else {
                BufferView<Index> origins = uninitialised<Index>(keys.device(), keys.size());
                iota(origins);
                sort(key_row, origins);
                gather(value_row, origins, value_row);
            }
        });
    });
}

inline void require_pairs(const Region& keys, const Region& values) {
    require_same_shape("sort", keys, values);
    if (overlap(keys, values)) throw Error("the keys and the values of a sort overlap");
}

template <Elements Keys, AnyBuffer Places>
auto copy_of_keys(const Keys& keys, const Places& places) {
    using K = ResultOf<Keys>;
    require_shape("argsort", keys, places.lathe_region());
    BufferView<K, Places::rank> copy{
        allocate_with(places.lathe_region(), places.device(), ElementTraits<K>::info)};
    assign(keys, copy);
    return copy;
}

template <class A>
concept SortKeys = WritableBuffer<A> && ScalarElement<ElementOf<A>>;

} // namespace detail

/// Equal keys keep their order. A NaN counts as greater than any number.
template <detail::SortKeys Keys>
void sort(Keys&& keys, SortOrder order = SortOrder::ascending) {
    using namespace detail;
    as_one_row(view_of(keys), Contents::read, WholeSort{order});
}

/// Sorts the keys, and moves each value, of any type, with its key.
template <detail::SortKeys Keys, WritableBuffer Values>
void sort(Keys&& keys, Values&& values, SortOrder order = SortOrder::ascending) {
    using namespace detail;
    require_pairs(keys.lathe_region(), values.lathe_region());
    sort_pairs(view_of(keys), view_of(values), WholeSort{order});
}

// The same for each line along an axis. That is a template parameter so that `{}` still means an order.

template <detail::SortKeys Keys, std::same_as<Axis> Along>
void sort(Keys&& keys, Along axis, SortOrder order = SortOrder::ascending) {
    using namespace detail;
    as_one_row(axis_last(view_of(keys), axis.dimension), Contents::read,
               RowSort{order, region::extent(keys.lathe_region(), axis.dimension)});
}

template <detail::SortKeys Keys, WritableBuffer Values, std::same_as<Axis> Along>
void sort(Keys&& keys, Values&& values, Along axis, SortOrder order = SortOrder::ascending) {
    using namespace detail;
    require_pairs(keys.lathe_region(), values.lathe_region());
    sort_pairs(axis_last(view_of(keys), axis.dimension), axis_last(view_of(values), axis.dimension),
               RowSort{order, region::extent(keys.lathe_region(), axis.dimension)});
}

/// `places` becomes the indices that would sort the keys: row-major numbers, or indices along the axis. The
/// keys stay.
template <Elements Keys, WritableBuffer Places>
    requires ScalarElement<detail::ResultOf<Keys>> && std::integral<detail::ElementOf<Places>>
void argsort(const Keys& keys, Places&& places, SortOrder order = SortOrder::ascending) {
    auto copy = detail::copy_of_keys(keys, places);
    iota(places);
    sort(copy, places, order);
}

template <Elements Keys, WritableBuffer Places, std::same_as<Axis> Along>
    requires ScalarElement<detail::ResultOf<Keys>> && std::integral<detail::ElementOf<Places>>
void argsort(const Keys& keys, Places&& places, Along axis, SortOrder order = SortOrder::ascending) {
    using namespace detail;
    require_sequence_fits(number_of(ElementOf<Places>{0}), number_of(Index{1}),
                          region::extent(places.lathe_region(), axis.dimension));
    auto copy = copy_of_keys(keys, places);
    assign(cast<ElementOf<Places>>(own_map([](const auto& i) { return i; }, AxisIndex{axis.dimension})),
           places);
    sort(copy, places, axis, order);
}

} // namespace lathe
