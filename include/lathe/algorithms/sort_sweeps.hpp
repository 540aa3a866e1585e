// A GPU's radix sort: Onesweep, of Adinets and Merrill. One launch counts every digit of every key. Each pass
// is then one launch, in which a group sorts its tile and looks back, as a scan does, for where each digit's
// keys go.
#pragma once

#include <lathe/algorithms/look_back.hpp>
#include <lathe/algorithms/sort_blocks.hpp>
#include <lathe/algorithms/sort_tile.hpp>

namespace lathe::detail {

struct SweepPolicy {
    ItemLayout tile;
    int groups_per_unit = 0; ///< For the launch bounds.
    int patience = 4096;     ///< Polls that find nothing, before a work-item counts the tile itself.

    /// Its kernels run no code of the user's, and need no checks.
    [[nodiscard]] Recipe recipe(const char* name) const {
        return {name,
                nullptr,
                key_of(tile, groups_per_unit),
                {.launch_bounds = {radix, groups_per_unit}, .checked = false}};
    }
};

/// The longer a tile, the longer the runs of one digit that it stores. Three groups should fit on a unit, or
/// two where the order of floating-point keys takes registers too.
template <ScalarElement K, Element... V>
SweepPolicy sweep_policy(const Device& device) {
    constexpr int counters_bytes = 11 * 1024;
    constexpr int least_stage_bytes = 16 * 1024;
    const int groups = FloatingElement<K> || sizeof...(V) > 0 ? 2 : 3;
    const int stage_bytes = std::max(
        static_cast<int>(device.info().max_shared_bytes) / groups - counters_bytes, least_stage_bytes);
    const int in_shared = stage_bytes / (radix * static_cast<int>((sizeof(K) + ... + sizeof(V))));
    const int in_registers = register_bytes_for_tile(device) / int{sizeof(KeyBits<K>)};
    return {{.subgroups = radix / 32, .rows = std::clamp(in_shared, 1, in_registers)}, groups};
}

/// One launch, in place, for rows that each fit in a tile.
template <ScalarElement K, Element... V>
void sort_rows_in_groups(SweepPolicy policy, Index length, SortOrder order, int passes, BufferView<K> keys,
                         BufferView<V>... values) {
    policy.tile = fitted_to(policy.tile, length);
    policy.groups_per_unit = 0;
    const auto body = [&](Var<Index>& each, Var<Digit>& digit, Var<int>& digits, Var<K>& padding,
                          Span<K> data, Span<V>... carried) {
        const GroupTile row{policy.tile, group_id() * each, (group_id() + 1) * each};
        for (auto pass : range(digits).unroll(1)) {
            digit.shift = pass * digit_bits;
            TileSort<K, V...> sort{row, data, padding, digit};
            sort.rank(carried...);
            sort.store([&](const auto&, const auto& place) { return row.first() + place; }, data, carried...);
            barrier();
        }
    };
    run(keys.device(), policy.recipe("sort_rows"), Grid{static_cast<Index>(keys.size()) / length, radix},
        body, length, digit_for(0, order), passes, last_key<K>(order), keys, values...);
}

/// What each tile has posted for each digit, in one pass: a `Posted` in the top two bits of a word, and a
/// count.
template <std::unsigned_integral Word>
class DigitPosts {
public:
    static constexpr int count_bits = 8 * sizeof(Word) - 2;

    explicit DigitPosts(const Span<Word>& words) : words_{words} {}

    void post(const Value<Index>& tile, Posted kind, const Value<Word>& count) const {
        atomic_store(own_word(tile), static_cast<Word>(kind) << count_bits | count);
    }

    /// The keys of this work-item's digit before `tile`. It polls several tiles at a time.
    template <std::invocable<Value<Index>> CountIn>
    Var<Word> look_back(const Value<Index>& tile, const Var<int>& patience, const CountIn& count_in) const {
        constexpr int window = 4;
        Var<Word> before;
        Var next = cast<std::make_signed_t<Word>>(tile - 1);
        Var<int> polls = 0;
        while_([&] { return next >= 0; }, [&] {
            std::vector<Value<Word>> posts;
            posts.reserve(window);
            for (int back = 0; back < window; ++back)
                posts.push_back(atomic_load(own_word(max(next - back, 0))));
            Var<bool> goes_on = true;
            for (const Value<Word>& post : posts) {
                goes_on = goes_on && next >= 0 && post != 0U;
                before += select(goes_on, post & ((Word{1} << count_bits) - 1), 0U);
                next = select(goes_on,
                              select(post >= static_cast<Word>(Posted::prefix) << count_bits, -1, next - 1),
                              next);
            }
            if_(posts.front() == 0U && ++polls > patience, [&] {
                before += count_in(next--);
                polls = 0;
            });
        });
        return before;
    }

private:
    template <KernelScalar Tile>
    Var<Word>& own_word(const Tile& tile) const {
        return words_[cast<Word>(tile) * Word{radix} + cast<Word>(local_id())];
    }

    Span<Word> words_;
};

/// Leaves each digit's first place in its pass's row of `starts`, which are zeros, and clears the posts.
template <ScalarElement K, std::unsigned_integral Word>
void count_all_digits(SortOrder order, int passes, BufferView<const K> keys, BufferView<Word> starts,
                      BufferView<Word> posts) {
    const Device device = keys.device();
    const ItemLayout policy{.subgroups = radix / 32, .rows = 2, .run = widest_load / int{sizeof(KeyBits<K>)}};
    const auto count = [&](Span<const K> in, Span<Word> counts, Span<Word> to_clear, Var<Digit>& digit) {
        const SharedArray<std::uint32_t, 2> own{passes, radix};
        for (int pass = 0; pass < passes; ++pass) own(pass, local_id()) = 0U;
        barrier();
        for (auto first :
             range(group_id() * policy.tile_size(), in.size(), group_count() * policy.tile_size())
                 .unroll(1)) {
            const GroupTile tile{policy, first, in.size()};
            std::vector<Var<K>> loaded(static_cast<std::size_t>(policy.items()));
            tile.for_each_present(
                [&](int item) { loaded[static_cast<std::size_t>(item)] = in[tile.index(item)]; });
            tile.for_each_present([&](int item) {
                for (int pass = 0; pass < passes; ++pass) {
                    digit.shift = pass * digit_bits;
                    atomic_add(own(pass, digit_of(loaded[static_cast<std::size_t>(item)], digit)), 1U,
                               Scope::group);
                }
            });
        }
        for (auto i : range(global_id(), to_clear.size(), global_size())) to_clear[i] = 0U;
        barrier();
        for (int pass = 0; pass < passes; ++pass)
            atomic_add(counts[pass * radix + local_id()], own(pass, local_id()));
    };
    const auto tiles = divide_up(static_cast<Index>(keys.size()), policy.tile_size());
    // Each group's counts must fit in 32 bits.
    const Index most_groups =
        std::max<Index>(Index{8} * device.info().units, static_cast<Index>(keys.size() >> 30));
    run(device, {"sort_count", nullptr, {passes}, {.checked = false}},
        Grid{std::min(divide_up(tiles, 4), most_groups), radix}, count, keys, starts, posts,
        digit_for(0, order));
    const auto scan_counts = [](Span<Word> counts) {
        counts[global_id()] = group_exclusive_sum(counts[global_id()]);
    };
    run(device, {"sort_starts"}, Grid{passes, radix}, scan_counts, starts);
}

/// The number of keys must fit in the `count_bits` of a `Word`.
template <std::unsigned_integral Word, ScalarElement K, Element... V>
void sort_in_sweeps(const SweepPolicy& policy, SortOrder order, int passes, BufferView<K> keys,
                    BufferView<V>... values) {
    const Device device = keys.device();
    const int tile_size = policy.tile.tile_size();
    const Index tiles = divide_up(static_cast<Index>(keys.size()), tile_size);
    // After all the passes' starts, each has a word that numbers its tiles.
    BufferView<Word> starts = uninitialised<Word>(device, passes * (radix + 1));
    BufferView<Word> posts = uninitialised<Word>(device, passes * tiles * radix);
    fill(starts, 0);
    count_all_digits<K>(order, passes, keys, starts, posts);

    const auto sweep = [&](Span<const Word> digit_starts, Span<Word> numbering, Span<Word> words,
                           Var<Digit>& digit, Var<K>& padding, Var<int>& patience, Span<const K> in,
                           Span<K> out, Span<const V>... from, Span<V>... to) {
        const Value<Index> number = next_tile_number(numbering[0]);
        const GroupTile tile{policy.tile, number * tile_size, in.size()};
        const DigitPosts<Word> board{words};
        TileSort<K, V...> sort{tile, in, padding, digit};
        board.post(number, Posted::total, sort.count());
        const Value<std::uint32_t> first_staged = sort.rank(from...);
        const Var<Word> before = board.look_back(number, patience, [&](const Value<Index>& earlier) {
            Var<Word> found;
            for (auto i : range(tile_size).unroll(1))
                found += cast<Word>(digit_of(in[earlier * tile_size + i], digit) == local_id());
            return found;
        });
        board.post(number, Posted::prefix, before + sort.count());
        const SharedArray<Word> shifts{radix};
        shifts[local_id()] = digit_starts[local_id()] + before - first_staged;
        sort.store([&](const auto& own_digit, const auto& place) { return shifts[own_digit] + place; }, out,
                   to...);
    };
    const auto move = [&](int pass, const auto&... buffers) {
        run(device, policy.recipe("sort_sweep"), Grid{tiles, radix}, sweep,
            read_only(starts.subspan(pass * radix, radix)), starts.subspan(passes * radix + pass, 1),
            posts.subspan(pass * tiles * radix, tiles * radix), digit_for(pass, order), last_key<K>(order),
            policy.patience, buffers...);
    };
    for_each_pass(passes, move, keys, values...);
}

} // namespace lathe::detail
