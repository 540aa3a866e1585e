// The CPU's radix sort, a byte at a time. Each work-item counts the digits of its block, a scan turns the
// counts into places, and each work-item moves its block in order.
#pragma once

#include <lathe/algorithms/keys.hpp>
#include <lathe/algorithms/scan.hpp>

namespace lathe::detail {

/// Calls `move(pass, from, to, from_values..., to_values...)` for each pass, back and forth between the data
/// and a spare.
template <ScalarElement K, Element... V>
void for_each_pass(int passes, const auto& move, BufferView<K> keys, BufferView<V>... values) {
    const auto with_spares = [&](const BufferView<K>& spare, const BufferView<V>&... spare_values) {
        for (int pass = 0; pass < passes; ++pass)
            if (pass % 2 == 0)
                move(pass, read_only(keys), spare, read_only(values)..., spare_values...);
            else
                move(pass, read_only(spare), keys, read_only(spare_values)..., values...);
        if (passes % 2 == 0) return;
        keys.copy_from(spare);
        (values.copy_from(spare_values), ...);
    };
    with_spares(uninitialised<K>(keys.device(), keys.size()),
                uninitialised<V>(keys.device(), keys.size())...);
}

/// The most keys of one work-item, whose counts have 32 bits.
inline constexpr Index longest_block = 1 << 30;

/// It sorts each row of `row_length` keys apart. If there are several, each is a block.
template <ScalarElement K, Element... V>
void sort_in_blocks(Index row_length, SortOrder order, int passes, BufferView<K> keys,
                    BufferView<V>... values) {
    const Device device = keys.device();
    const auto count = static_cast<Index>(keys.size());
    const bool in_rows = row_length < count;
    const Index block =
        in_rows ? row_length
                : std::clamp<Index>(divide_up(count, Index{2} * device.info().units), 16384, longest_block);
    const Grid workers{divide_up(count, block), 1};
    BufferView<Index> table = uninitialised<Index>(device, radix * divide_up(count, block));
    // The table is in the order that the keys will have.
    const auto entry = [&](const Value<Index>& digit) -> Value<Index> {
        return in_rows ? group_id() * radix + digit : digit * group_count() + group_id();
    };
    const auto own_block = [](const Var<Index>& length, const Span<const K>& in) {
        return range(group_id() * length, min((group_id() + 1) * length, in.size()));
    };

    const auto count_digits = [&](Span<const K> in, Span<Index> counts, Var<Index>& length,
                                  Var<Digit>& digit) {
        const SharedArray<std::uint32_t> own{radix};
        for (auto n : range(radix)) own[n] = 0;
        for (auto i : own_block(length, in)) ++own.unchecked()[digit_of(in.unchecked()[i], digit)];
        for (auto n : range(radix)) counts[entry(n)] = own[n];
    };
    const auto move_block = [&](Span<const Index> starts, Var<Index>& length, Var<Digit>& digit,
                                Span<const K> in, Span<K> out, Span<const V>... from, Span<V>... to) {
        const SharedArray<Index> places{radix};
        for (auto n : range(radix)) places[n] = starts[entry(n)];
        for (auto i : own_block(length, in)) {
            const Var<K> key = in.unchecked()[i];
            const Value<Index> place = places.unchecked()[digit_of(key, digit)]++;
            out.unchecked()[place] = key;
            ((to.unchecked()[place] = from.unchecked()[i]), ...);
        }
    };
    const auto move = [&](int pass, const BufferView<const K>& from, const auto&... rest) {
        run(device, {"sort_count", nullptr, {in_rows}}, workers, count_digits, from, table, block,
            digit_for(pass, order));
        exclusive_scan(table, table);
        run(device, {"sort_move", nullptr, {in_rows}}, workers, move_block, read_only(table), block,
            digit_for(pass, order), from, rest...);
    };
    for_each_pass(passes, move, keys, values...);
}

} // namespace lathe::detail
