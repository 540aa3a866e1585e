// How a group learns the total of all earlier tiles within one launch: the decoupled look-back of Merrill and
// Garland.
//
// Each group posts its own tile's total as soon as it has that. It then goes back through the earlier tiles'
// posts, until it meets one that covers all the rest, and posts such a *prefix* in its turn:
//
//     tile      0         1         2        3        4
//     post      prefix    prefix    total    total    (this group)      prefix(1) + total(2) + total(3)
//
// No device promises that one group runs while another waits. So after a bounded number of polls, a group
// totals the missing tile itself, as Smith, Levien and Owens propose. Which totals meet first varies
// from run to run, so floating-point numbers take `look_back_in_order`.
#pragma once

#include <lathe/algorithms/item_policies.hpp>
#include <lathe/dsl/atomics.hpp>

namespace lathe::detail {

/// What a tile has posted. It shares each word with the value, so relaxed atomics are enough.
enum class Posted : std::uint8_t { nothing, total, prefix };

/// Numbers the groups in the order that they start, so that each earlier tile is under way. It holds a
/// barrier.
template <std::unsigned_integral Word>
Value<Index> next_tile_number(Var<Word>& counter) {
    // No device has memory for 2^31 tiles.
    const SharedArray<std::uint32_t> number{1};
    if_(local_id() == 0, [&] { number[0] = cast<std::uint32_t>(atomic_add(counter, Word{1})); });
    barrier();
    return cast<Index>(number[0]);
}

/// The posts of a scan's tiles, in words that start as zeros. Each word has 32 bits of a value.
template <ScalarElement T>
class Posts {
    using Bits = std::conditional_t<std::floating_point<T>, std::uint64_t, T>;

public:
    static constexpr int words_each = sizeof(T) > 4 ? 2 : 1;

    struct Post {
        Var<Posted> kind = Posted::nothing;
        Var<T> value;
    };

    explicit Posts(const Span<std::uint64_t>& words) : words_{words.unchecked()} {}

    void post(const Value<Index>& tile, Posted kind, const Var<T>& value) const {
        for (int n = 0; n < words_each; ++n) {
            const auto part = cast<std::uint32_t>(cast<std::uint64_t>(bit_cast<Bits>(value)) >> 32 * n);
            atomic_store(words_[tile * words_each + n], static_cast<std::uint64_t>(kind) << 32 | part);
        }
    }

    /// Two words that are caught between a total and a prefix count as nothing.
    [[nodiscard]] Post read(const Value<Index>& tile) const {
        const auto low = atomic_load(words_[tile * words_each]);
        if constexpr (words_each == 1) {
            return {cast<Posted>(low >> 32), cast<T>(cast<std::uint32_t>(low))};
        } else {
            const auto high = atomic_load(words_[tile * words_each + 1]);
            return {cast<Posted>(select((low >> 32) == (high >> 32), low >> 32, 0U)),
                    bit_cast<T>(cast<Bits>(high << 32 | cast<std::uint32_t>(low)))};
        }
    }

private:
    Span<std::uint64_t> words_;
};

struct Polling {
    int patience;               ///< Polls that find nothing, before the group totals the tile itself.
    std::uint32_t pause_ns = 0; ///< Before each poll.
};
LATHE_STRUCT(Polling, patience, pause_ns);

/// The lanes below the first in which the condition holds.
inline Value<int> lanes_before(const Value<bool>& found) {
    return cast<int>(countr_zero(cast<std::uint32_t>(ballot(found))));
}

/// What the two ways to look back share. They are for one whole subgroup of 32.
template <ScalarElement T, std::invocable<Value<Index>> TotalOfTile>
struct Poller {
    Posts<T> posts;
    const Var<Polling>& polling;
    TotalOfTile total_of_tile;
    bool is_in_place;

    [[nodiscard]] typename Posts<T>::Post poll(const Value<int>& tile, const Value<bool>& takes_part) const {
        typename Posts<T>::Post post;
        if_(takes_part, [&] { post = posts.read(tile); });
        return post;
    }

    void rest() const {
        if_(polling.pause_ns > 0U, [&] { pause(polling.pause_ns); });
    }

    /// Counts a poll that found nothing, and after too many gives `take` the tile's total. In place, a tile
    /// is overwritten only after it has posted. So if it still has not, what was read was its input.
    void miss(Var<int>& polls, const Value<int>& tile, const std::invocable<Var<T>> auto& take) const {
        if_(++polls > polling.patience, [&] {
            polls = 0;
            const Var<T> total = total_of_tile(tile);
            if (!is_in_place) return take(total);
            fence(Scope::device, Order::acq_rel);
            if_(subgroup_all(posts.read(tile).kind == Posted::nothing), [&] { take(total); });
        });
    }

    void post(const Value<Index>& tile, Posted kind, const Var<T>& value) const {
        if_(lane_id() == 0, [&] {
            posts.post(tile, kind, value);
            if (is_in_place && kind == Posted::prefix) fence(Scope::device, Order::acq_rel);
        });
    }
};

/// The total before `tile`. Lane n polls the tile that is n before the next one needed.
template <std::integral T, class TotalOfTile>
Total<T> look_back(const Poller<T, TotalOfTile>& poller, const Value<Index>& tile,
                   const Joins<T> auto& join) {
    const auto lane = cast<int>(lane_id());
    const auto join_backwards = [&](const Var<T>& later, const Var<T>& earlier) {
        return join(earlier, later);
    };
    Total<T> before{adds_exactly<T>(join)};
    const auto take = [&](const Var<T>& earlier) { before = Total<T>{true, earlier}.then(before, join); };
    Var next = cast<int>(tile) - 1;
    Var<int> polls = 0;
    while_([&] { return next >= 0; }, [&] {
        poller.rest();
        const auto post = poller.poll(next - lane, next >= lane);
        const auto posted = lanes_before(post.kind == Posted::nothing);
        const auto totals = lanes_before(post.kind == Posted::prefix);
        const auto taken = min(posted, totals + 1);
        if_(taken > 0, [&] {
            if (adds_exactly<T>(join))
                take(cast<T>(subgroup_sum(select(lane < taken, post.value, T{0}))));
            else
                take(shuffle_from(scan_whole_subgroup<T>(post.value, join_backwards, 32, lane < taken),
                                  taken - 1));
            next = select(totals < posted, -1, next - taken);
        }).else_([&] {
            poller.miss(polls, next, [&](const Var<T>& total) {
                take(total);
                --next;
            });
        });
    });
    return before;
}

/// The same for a sum that rounds. Every prefix is the one before it plus a total, so it does not matter
/// which is found: this goes back to any, and then adds the totals after it one by one.
template <class TotalOfTile>
Total<double> look_back_in_order(const Poller<double, TotalOfTile>& poller, const Value<Index>& tile) {
    constexpr int lanes = 32;
    const auto lane = cast<int>(lane_id());
    const auto end = cast<int>(tile);
    Var next = end;
    Var<bool> is_found = false;
    poller.rest();
    while_([&] { return next > 0 && !is_found; }, [&] {
        const auto totals = lanes_before(poller.poll(next - 1 - lane, next > lane).kind == Posted::prefix);
        is_found = totals < lanes;
        next = max(next - min(totals + 1, lanes), 0);
    });
    Var before = -0.0;
    Var<int> polls = 0;
    while_([&] { return next < end; }, [&] {
        const auto post = poller.poll(next + lane, next + lane < end);
        const auto posted = lanes_before(post.kind == Posted::nothing);
        const auto prefixes = ballot(lane < posted && post.kind == Posted::prefix);
        const auto last_prefix = 63 - cast<int>(countl_zero(prefixes));
        const auto term = select(lane >= last_prefix && lane < posted, post.value, -0.0);
        before = select(last_prefix >= 0, -0.0, before);
        for (auto from : range(0, lanes).unroll(8)) before += shuffle_from(term, from);
        next += posted;
        if_(posted == 0, [&] {
            poller.rest();
            poller.miss(polls, next, [&](const Var<double>& total) {
                before += total;
                ++next;
            });
        });
    });
    return {end > 0, before};
}

} // namespace lathe::detail
