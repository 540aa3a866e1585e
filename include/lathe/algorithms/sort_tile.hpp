// One group sorts its tile by one digit, stably, in shared memory. Work-item d looks after digit d.
//
//     count   each subgroup counts its own digits                     subgroup 0: a a b    subgroup 1: b a b
//     rank    the counts become each subgroup's first places           a: 0, b: 3           a: 2, b: 4
//             each row of keys takes its places, lower lanes first     stage: a a a b b b
//     store   neighbours in the stage go to neighbouring addresses
#pragma once

#include <lathe/algorithms/item_policies.hpp>
#include <lathe/algorithms/keys.hpp>
#include <lathe/algorithms/laws.hpp>
#include <lathe/dsl/atomics.hpp>
#include <lathe/dsl/copy_async.hpp>

#include <tuple>

namespace lathe::detail {

/// The lanes of a whole subgroup that have the caller's digit. A vote on each bit and a choice by one's own
/// would take two tests of the bit. Here lane n chooses by its number, which is the same for every key, and
/// so finds the lanes whose bits spell n. Each lane then fetches the answers for its own low and high bits.
inline Value<std::uint32_t> lanes_with_digit(const Value<std::uint32_t>& digit) {
    const auto lane = cast<std::uint32_t>(lane_id());
    const auto agreeing = [&](int lowest, int bits) {
        Var<std::uint32_t> lanes = ~0U;
        for (int bit = 0; bit < bits; ++bit) {
            const auto clear = cast<std::uint32_t>(ballot((digit & 1U << (lowest + bit)) == 0U));
            lanes &= clear ^ (0U - (lane >> bit & 1U));
        }
        return shuffle_from(lanes, digit >> lowest);
    };
    constexpr int lane_bits = 5;
    const Value<std::uint32_t> low = agreeing(0, lane_bits);
    return low & agreeing(lane_bits, digit_bits - lane_bits);
}

/// `V` is nothing, or the type of the values that move with the keys. The group has `radix` work-items.
template <ScalarElement K, Element... V>
class TileSort {
    using Count = std::uint32_t;

public:
    /// Loads and counts the keys. Past the end there is `padding`, which must rank last. It holds a barrier.
    TileSort(const GroupTile& tile, const Span<const K>& in, const Var<K>& padding, const Var<Digit>& digit)
        : tile_{tile}, policy_{tile.policy()}, digit_{digit},
          keys_(static_cast<std::size_t>(policy_.items()), padding), counters_{policy_.subgroups, radix},
          staged_keys_{policy_.tile_size()}, staged_values_{SharedArray<V>{policy_.tile_size()}...} {
        for (int first = 0; first < radix; first += policy_.lanes) own_counters()[lane_id() + first] = 0U;
        tile.for_each_present(
            [&](int item) { keys_[static_cast<std::size_t>(item)] = in[tile.index(item)]; });
        subgroup_barrier();
        for (const Var<K>& key : keys_) atomic_add(own_counters()[digit_of(key, digit)], 1U, Scope::subgroup);
        barrier();
        for (int subgroup = 0; subgroup < policy_.subgroups; ++subgroup)
            count_ += counters_(subgroup, local_id());
    }

    /// The keys that have this work-item's digit.
    [[nodiscard]] const Var<Count>& count() const { return count_; }

    /// Stages the tile in order, and gives the first place there of this work-item's digit. It holds
    /// barriers.
    Value<Count> rank(const Span<const V>&... values) {
        const Add add;
        TileScan<Count, Add> digits{{policy_.lanes, policy_.subgroups}, {count_}, add};
        digits.start_from({true});
        Var<Count> next = digits.before(0);
        for (int subgroup = 0; subgroup < policy_.subgroups; ++subgroup) {
            const Value<Count> own = counters_(subgroup, local_id());
            counters_(subgroup, local_id()) = next;
            next += own;
        }
        barrier();
        for (int item = 0; const Var<K>& key : keys_) {
            const Value<Count> place = take_place(key);
            staged_keys_[place] = key;
            (if_(tile_.has(item),
                 [&] { copy_async(std::get<Span<V>>(staged_values_)[place], values[tile_.index(item)]); }),
             ...);
            ++item;
        }
        return digits.before(0);
    }

    /// Stores each staged key at `destination(its digit, its place in the stage)`. It starts with a barrier.
    void store(const auto& destination, const Span<K>& out, const Span<V>&... values) const {
        if (sizeof...(V) > 0) wait_for_copies();
        barrier();
        const auto place_of = [&](int item) {
            return cast<Count>(local_id()) + static_cast<Count>(item * policy_.group_size());
        };
        const auto move = [&](int item) {
            const Var<K> key = staged_keys_[place_of(item)];
            const auto to = destination(digit_of(key, digit_), place_of(item));
            out[to] = key;
            ((values[to] = std::get<Span<V>>(staged_values_)[place_of(item)]), ...);
        };
        tile_.for_each(
            move, [&](int item) { if_(place_of(item) < cast<Count>(tile_.present()), [&] { move(item); }); });
    }

private:
    [[nodiscard]] Span<Count> own_counters() const { return counters_.row(subgroup_id()); }

    Value<Count> take_place(const Var<K>& key) const {
        // A rotation, or the compiler would keep each key's counter in a register from the first count until
        // now.
        const Value<Count> digit =
            (cast<Count>(rotr(ordered_bits(key), digit_.shift)) ^ digit_.flip) & (radix - 1U);
        const Value<Count> peers = lanes_with_digit(digit);
        const Value<Count> earlier = peers & ((1U << cast<Count>(lane_id())) - 1U);
        const Value<Count> first = own_counters()[digit];
        subgroup_barrier();
        if_(earlier == 0U, [&] { own_counters()[digit] = first + cast<Count>(popcount(peers)); });
        subgroup_barrier();
        return first + cast<Count>(popcount(earlier));
    }

    const GroupTile& tile_;
    ItemLayout policy_;
    const Var<Digit>& digit_;
    std::vector<Var<K>> keys_;
    SharedArray<Count, 2> counters_;
    SharedArray<K> staged_keys_;
    std::tuple<Span<V>...> staged_values_;
    Var<Count> count_;
};

} // namespace lathe::detail
