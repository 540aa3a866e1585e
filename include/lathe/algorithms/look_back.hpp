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
// totals the missing tile itself, as Smith, Levien and Owens propose. The input must therefore not change
// during the launch. Which totals meet first varies from run to run, so this is for integers alone.
#pragma once

#include <lathe/algorithms/group_tile.hpp>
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
template <std::integral T>
class Posts {
public:
    static constexpr int words_each = sizeof(T) > 4 ? 2 : 1;

    struct Post {
        Var<Posted> kind = Posted::nothing;
        Var<T> value;
    };

    explicit Posts(const Span<std::uint64_t>& words) : words_{words.unchecked()} {}

    void post(const Value<Index>& tile, Posted kind, const Var<T>& value) const {
        for (int n = 0; n < words_each; ++n) {
            const auto part = cast<std::uint32_t>(cast<std::uint64_t>(value) >> 32 * n);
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
                    cast<T>(high << 32 | cast<std::uint32_t>(low))};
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

/// The total before `tile`, for one whole subgroup of 32. Lane n polls the tile that is n before the next one
/// needed.
template <std::integral T, std::invocable<Value<Index>> TotalOfTile>
Total<T> look_back(const Posts<T>& posts, const Value<Index>& tile, const Var<T>& own_total,
                   const Var<Polling>& polling, const Joins<T> auto& join, const TotalOfTile& total_of_tile) {
    const auto lane = cast<int>(lane_id());
    const auto lanes_before = [](const Value<bool>& found) {
        return cast<int>(countr_zero(cast<std::uint32_t>(ballot(found))));
    };
    const auto join_backwards = [&](const Var<T>& later, const Var<T>& earlier) {
        return join(earlier, later);
    };
    if_(lane == 0, [&] { posts.post(tile, Posted::total, own_total); });
    Total<T> before;
    const auto take = [&](const Var<T>& earlier) { before = Total<T>{true, earlier}.then(before, join); };
    Var next = cast<int>(tile) - 1;
    Var<int> polls = 0;
    while_([&] { return next >= 0; }, [&] {
        if_(polling.pause_ns > 0U, [&] { pause(polling.pause_ns); });
        typename Posts<T>::Post post;
        if_(next >= lane, [&] { post = posts.read(next - lane); });
        const auto posted = lanes_before(post.kind == Posted::nothing);
        const auto totals = lanes_before(post.kind == Posted::prefix);
        const auto taken = min(posted, totals + 1);
        if_(taken > 0, [&] {
            take(shuffle_from(scan_whole_subgroup<T>(post.value, join_backwards, 32, lane < taken),
                              taken - 1));
            next = select(totals < posted, -1, next - taken);
        }).else_([&] {
            if_(++polls > polling.patience, [&] {
                take(total_of_tile(next--));
                polls = 0;
            });
        });
    });
    if_(lane == 0, [&] { posts.post(tile, Posted::prefix, before.then(own_total, join)); });
    return before;
}

} // namespace lathe::detail
