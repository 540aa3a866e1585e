// A stable radix sort, a byte at a time. Each worker counts the digits of its block, a scan turns the counts
// into places, and each worker moves its block in order. A worker is a subgroup on a GPU, and one work-item
// elsewhere.
#pragma once

#include <lathe/algorithms/scan.hpp>
#include <lathe/dsl/atomics.hpp>
#include <lathe/dsl/collectives.hpp>

namespace lathe {

enum class SortOrder : std::uint8_t { ascending, descending };

namespace detail {

inline constexpr int radix = 256;

/// One byte of a number that rises as the key does. The two zeros are equal, and every NaN is greatest.
template <ScalarElement K>
Value<int> digit_of(const Var<K>& key, const Var<int>& shift, const Var<int>& flip) {
    using Bits = std::conditional_t<sizeof(K) == 8, std::uint64_t, std::uint32_t>;
    constexpr Bits sign = Bits{1} << (8 * sizeof(K) - 1);
    Var<Bits> bits;
    if constexpr (FloatingElement<K>) {
        const Value<Bits> raw = bit_cast<std::conditional_t<sizeof(K) == 2, std::uint16_t, Bits>>(key);
        bits = select(isnan(key), ~Bits{0}, select(raw > sign, ~raw, raw | sign));
    } else {
        bits = cast<Bits>(key) ^ (std::is_signed_v<K> ? sign : Bits{0});
    }
    return (cast<int>(bits >> shift) & (radix - 1)) ^ flip;
}

struct SortPass {
    int lanes;
    Index block;
    Index workers;
    int flip;
    int shift = 0;
};

/// Calls `f(i, present)` for each row of the worker's block. Every lane takes part in every row.
template <std::invocable<Value<Index>, Value<bool>> F>
void for_each_in_block(int lanes, Value<Index> block, Value<Index> count, F f) {
    const auto end = min((group_id() + 1) * block, count);
    for (auto row : range(group_id() * block, end, lanes)) f(row + local_id(), row + local_id() < end);
}

template <ScalarElement K>
void count_digits(const SortPass& pass, BufferView<const K> keys, BufferView<Index> table) {
    run(keys.device(), {"sort_count"}, Grid{pass.workers, pass.lanes},
        [&](auto& in, auto& counts, auto& block, auto& shift, auto& flip) {
        const SharedArray<std::uint32_t> own{radix};
        for (auto digit : range(local_id(), radix, pass.lanes)) own[digit] = 0;
        barrier();
        for_each_in_block(pass.lanes, block, in.size(), [&](Value<Index> i, Value<bool> present) {
            if_(present, [&] {
                atomic_add(own.unchecked()[digit_of(in.unchecked()[i], shift, flip)], 1, Scope::group);
            });
        });
        barrier();
        for (auto digit : range(local_id(), radix, pass.lanes))
            counts[digit * group_count() + group_id()] = own[digit];
    }, keys, table, pass.block, pass.shift, pass.flip);
}

/// Takes the next place for each lane's digit. Lower lanes get lower places.
inline Value<Index> take_place(int lanes, const Span<Index>& places, const Var<int>& digit,
                               const Value<bool>& present) {
    if (lanes == 1) return places[digit]++;
    Var<std::uint32_t> peers = cast<std::uint32_t>(ballot(present));
    for (int bit = 1; bit < radix; bit *= 2) {
        const Value<bool> set = (digit & bit) != 0;
        peers &= cast<std::uint32_t>(ballot(set)) ^ select(set, 0U, ~0U);
    }
    const Value<Index> first = places[digit];
    const auto earlier = popcount(peers & ((1U << lane_id()) - 1));
    subgroup_barrier();
    if_(present && earlier == 0, [&] { places[digit] = first + popcount(peers); });
    subgroup_barrier();
    return first + earlier;
}

/// `values` is nothing, or the buffers to read and to write.
template <ScalarElement K, AnyBuffer... V>
void move_by_digit(const SortPass& pass, BufferView<const Index> table, BufferView<const K> from,
                   BufferView<K> to, V... values) {
    run(from.device(), {"sort_move"}, Grid{pass.workers, pass.lanes},
        [&](auto& starts, auto& in, auto& out, auto& block, auto& shift, auto& flip, auto&... carried) {
        const SharedArray<Index> places{radix};
        for (auto digit : range(local_id(), radix, pass.lanes))
            places[digit] = starts[digit * group_count() + group_id()];
        barrier();
        for_each_in_block(pass.lanes, block, in.size(), [&](Value<Index> i, Value<bool> present) {
            Var<K> key;
            if_(present, [&] { key = in.unchecked()[i]; });
            const auto place =
                take_place(pass.lanes, places.unchecked(), digit_of(key, shift, flip), present);
            if_(present, [&] {
                out.unchecked()[place] = key;
                if constexpr (sizeof...(V) > 0)
                    std::get<1>(std::tie(carried...)).unchecked()[place] =
                        std::get<0>(std::tie(carried...)).unchecked()[i];
            });
        });
    }, table, from, to, pass.block, pass.shift, pass.flip, values...);
}

template <ScalarElement K, Element... V>
void radix_sort(SortOrder order, BufferView<K> keys, BufferView<V>... values) {
    const Device device = keys.device();
    const auto count = static_cast<Index>(keys.size());
    if (count < 2) return;
    const DeviceInfo& info = device.info();
    const Index block = std::clamp<Index>(divide_up(count, Index{info.is_gpu ? 64 : 2} * info.units),
                                          info.is_gpu ? 1024 : 16384, 1 << 30);
    SortPass pass{info.is_gpu ? 32 : 1, block, divide_up(count, block),
                  order == SortOrder::descending ? radix - 1 : 0};
    BufferView<Index> table = uninitialised<Index>(device, radix * pass.workers);
    const auto move = [&](const BufferView<K>& from, const BufferView<K>& to, const auto&... carried) {
        count_digits<K>(pass, from, table);
        exclusive_scan(table, table);
        move_by_digit<K>(pass, table, from, to, carried...);
        pass.shift += 8;
    };
    [&](const BufferView<K>& spare, const BufferView<V>&... spare_values) {
        while (pass.shift < int{8 * sizeof(K)}) {
            move(keys, spare, read_only(values)..., spare_values...);
            if (sizeof(K) > 1) {
                move(spare, keys, read_only(spare_values)..., values...);
            } else {
                keys.copy_from(spare);
                (values.copy_from(spare_values), ...);
            }
        }
    }(uninitialised<K>(device, count), uninitialised<V>(device, count)...);
}

} // namespace detail

/// Equal keys keep their order. A NaN counts as greater than any number.
template <WritableBuffer Keys>
    requires ScalarElement<detail::ElementOf<Keys>>
void sort(Keys&& keys, SortOrder order = SortOrder::ascending) {
    using namespace detail;
    as_one_row(view_of(keys), Contents::read, [&](auto row) { radix_sort(order, row); });
}

/// Sorts the keys, and moves each value, of any type, with its key.
template <WritableBuffer Keys, WritableBuffer Values>
    requires ScalarElement<detail::ElementOf<Keys>>
void sort(Keys&& keys, Values&& values, SortOrder order = SortOrder::ascending) {
    detail::require_same_shape("sort", keys.lathe_region(), values.lathe_region());
    if (detail::overlap(keys.lathe_region(), values.lathe_region()))
        throw Error("the keys and the values of a sort overlap");
    using namespace detail;
    as_one_row(view_of(keys), Contents::read, [&](auto key_row) {
        as_one_row(view_of(values), Contents::read,
                   [&](auto value_row) { radix_sort(order, key_row, value_row); });
    });
}

} // namespace lathe
