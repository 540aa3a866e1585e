// The two ways to give each tile the total of those before it. Both call
//
//     process(tile, read, join, prefix_of, outputs...)
//
// which loads and scans the tile, gives its total to `prefix_of`, and stores. In a group of several
// subgroups, `prefix_of` holds a barrier.
#pragma once

#include <lathe/algorithms/look_back.hpp>
#include <lathe/algorithms/reduce.hpp>

namespace lathe::detail {

struct ScanPlan {
    const char* name;
    std::size_t item_bytes = 0; ///< What a work-item holds of each element.
    bool is_in_place = false;
    /// It adds a buffer's own elements. So a second reading gives the same bits, and that of an element which
    /// has been overwritten fails no check.
    bool is_plain_sum = false;
};

/// On a GPU a lane loads 16 bytes at a time. Elsewhere a group is one vector of lanes, or for large elements
/// one work-item, which goes through many tiles.
inline ItemLayout scan_policy(const Device& device, std::size_t element_bytes) {
    const auto bytes = static_cast<int>(element_bytes);
    // The subgroups' totals are in shared memory.
    if (has_gpu_groups(device) && bytes <= 2048) {
        const int run = std::max(widest_load / bytes, 1);
        const int items = register_bytes_for_tile(device) / std::max(bytes, 4);
        return {.subgroups = 8, .rows = std::max(items / run, 1), .run = run};
    }
    const bool shuffles = device.info().capabilities.has(Capability::subgroups_32) && bytes <= widest_load;
    return {.lanes = shuffles ? 32 : 1};
}

/// On an H100 a pause gains a tenth once the tiles outnumber what the card holds at once, and loses below
/// that.
inline Polling polling_for(const Device& device, Index tiles) {
    return {.patience = 256, .pause_ns = tiles > Index{4} * device.info().units ? 700U : 0U};
}

template <Element T>
struct InOrder {
    const Combiner<T>& combine;

    Var<T> operator()(const Var<T>& a, const Var<T>& b) const { return combine(Laws::associative, a, b); }
    [[nodiscard]] bool is_addition() const { return combine.is_addition(); }
};

template <Element T>
Recipe recipe_for(const char* name, const ItemLayout& policy, const Combiner<T>& combine) {
    return {name, &combine.formula(), key_of(policy), {.launch_bounds = {policy.group_size()}}};
}

/// Calls `emit(i, before, through, join, outputs...)` for each element, with the totals before it and through
/// it.
template <std::default_initializable Emit>
struct EmitTotals {
    template <Element T, Joins<T> Join>
    void operator()(const GroupTile& tile, const Reader<T>& read, const Join& join, const auto& prefix_of,
                    auto&... outputs) const {
        TileScan<T, Join> scan{tile.policy(), tile.load<T>(read), join};
        scan.start_from(prefix_of(scan.total()));
        tile.for_each_present([&](int item) {
            Emit{}(tile.index(item), scan.before(item), scan.through(item), join, outputs...);
        });
    }
};

template <bool Inclusive>
struct StoreTotals {
    template <Element T, Element Out>
    void operator()(const Value<Index>& i, const Var<T>& before, const Var<T>& through, const Joins<T> auto&,
                    const Span<Out>& out) const {
        out.unchecked()[i] = stored_as<Out>(Inclusive ? through : before);
    }
};

/// The total of a whole tile, by one subgroup. A sum that rounds takes the same tree as the tile's own scan.
template <ScalarElement T>
Var<T> total_by_subgroup(const ItemLayout& policy, const Reader<T>& read, const Value<Index>& first,
                         const Joins<T> auto& join) {
    if constexpr (std::integral<T>)
        if (adds_exactly<T>(join)) {
            Var<T> share;
            for (auto row : range(0, policy.tile_size(), policy.lanes).unroll(1))
                share += read(first + row + lane_id());
            return cast<T>(subgroup_sum(share));
        }
    const ItemLayout row{.run = std::integral<T> ? 1 : policy.run};
    const int part_size = std::integral<T> ? policy.tile_size() : policy.tile_size() / policy.subgroups;
    Total<T> parts;
    for (auto part : range(0, policy.tile_size(), part_size).unroll(1)) {
        Total<T> rows;
        for (auto offset : range(0, part_size, row.tile_size()).unroll(1)) {
            std::vector<Var<T>> items(static_cast<std::size_t>(row.run));
            for (int n = 0; Var<T>& item : items) item = read(first + part + offset + own_offset(row) + n++);
            rows = {true, rows.then(TileScan<T, Plain<decltype(join)>>{row, items, join}.total(), join)};
        }
        parts = {true, parts.then(rows.value, join)};
    }
    return parts.value;
}

/// It reads each element once. Floating-point numbers must be added, and their prefixes are `double`s.
template <std::default_initializable Process, ScalarElement T, class... Out>
void scan_in_one_pass(const ScanPlan& plan, const ItemLayout& policy, Polling polling, const Source& source,
                      Start<T> start, const Combiner<T>& combine, const Out&... outputs) {
    using Prefix = std::conditional_t<std::integral<T>, T, double>;
    const Index tiles = divide_up(source.size(), policy.tile_size());
    const Index post_words = tiles * Posts<Prefix>::words_each;
    // The last word numbers the tiles.
    BufferView<std::uint64_t> words = uninitialised<std::uint64_t>(source.device(), post_words + 1);
    fill(words, 0);
    const auto body = [&](Reader<T> read, Span<std::uint64_t> board, Var<Polling>& polls, Var<Index>& count,
                          Var<bool>& has_first, Var<T>& first, auto&... results) {
        const InOrder<T> join{combine};
        const Value<Index> number = next_tile_number(board[board.size() - 1]);
        const auto total_of_tile = [&](const Value<Index>& earlier) {
            return Var<Prefix>(total_by_subgroup<T>(policy, read, earlier * policy.tile_size(), join));
        };
        const Poller<Prefix, decltype(total_of_tile)> poller{Posts<Prefix>{board}, polls, total_of_tile,
                                                             plan.is_in_place};
        const auto find_prefix = [&](const Var<Prefix>& total) {
            poller.post(number, Posted::total, total);
            Total<Prefix> before;
            if constexpr (std::integral<T>) {
                before = look_back(poller, number, join);
                poller.post(number, Posted::prefix, before.then(total, join));
            } else {
                before = look_back_in_order(poller, number);
                poller.post(number, Posted::prefix, before.value + total);
            }
            return cast<T>(before.value);
        };
        const auto prefix_of = [&](const Var<T>& total) {
            const SharedArray<T> found{1};
            if_(subgroup_id() == 0, [&] {
                const Value<T> before = find_prefix(Var<Prefix>(total));
                if_(lane_id() == 0, [&] { found[0] = before; });
            });
            barrier();
            return Total<T>{has_first, first}.then(Total<T>{number > 0, found[0]}, join);
        };
        Process{}(GroupTile{policy, number * policy.tile_size(), count}, read, join, prefix_of, results...);
    };
    Recipe recipe = recipe_for(plan.name, policy, combine);
    recipe.policy.back() = plan.is_in_place;
    // A fourth group on each unit hides more of the look-back, where the registers allow one.
    if (sizeof(Prefix) <= 4 && plan.is_plain_sum) recipe.options.launch_bounds.min_groups_per_unit = 4;
    run_over<T>({source}, recipe, Grid{tiles, policy.group_size()}, body, words, polling, source.size(),
                start.used, start.value, outputs...);
}

/// The elements that one group takes. A group of one subgroup takes many tiles, unless its total
/// would stall.
template <Element T>
Index segment_length(const Device& device, const ItemLayout& policy, Index count) {
    if (policy.subgroups > 1 || stalls<T>) return std::max(policy.tile_size(), 2);
    constexpr Index most_segments = 1024;
    const Index shortest = device.info().is_gpu ? 256 : 16384;
    return divide_up(std::max(divide_up(count, most_segments), shortest), policy.tile_size()) *
           policy.tile_size();
}

/// Calls `process(tile, prefix_of)` for each tile from `begin` to `end`, and gives their total. A group of
/// several subgroups has one tile.
template <Element T>
Var<T> go_through_segment(const ItemLayout& policy, const Value<Index>& begin, const Value<Index>& end,
                          const Total<T>& start, const Joins<T> auto& join, const auto& process) {
    Total<T> tiles;
    const auto prefix_of = [&](const Var<T>& total) {
        // Small terms are added to each other before they meet a large start, which would round them away.
        Total<T> before = start.then(tiles, join);
        tiles = {true, tiles.then(total, join)};
        if (policy.subgroups > 1) barrier();
        return before;
    };
    if (policy.subgroups > 1)
        process(GroupTile{policy, begin, end}, prefix_of);
    else
        for (auto first : range(begin, end, policy.tile_size()))
            process(GroupTile{policy, first, end}, prefix_of);
    return tiles.value;
}

/// The same for the group's own segment. Its start is a multiple of a constant, so that loads can be wide.
template <Element T>
Var<T> go_through_own_segment(const ItemLayout& policy, const Value<Index>& count, const Value<Index>& length,
                              const Total<T>& start, const Joins<T> auto& join, const auto& process) {
    if (policy.subgroups > 1)
        return go_through_segment<T>(policy, group_id() * policy.tile_size(), count, start, join, process);
    return go_through_segment<T>(policy, group_id() * length, min((group_id() + 1) * length, count), start,
                                 join, process);
}

/// The total of each whole segment that `totals` has room for.
template <Element T>
void total_segments(const ItemLayout& policy, const Source& source, Index length, const Combiner<T>& combine,
                    BufferView<T> totals) {
    const auto segments = static_cast<Index>(totals.size());
    // A reduction is faster, but takes the elements in any order.
    if (combine.is_addition()) return fold(totals, source, {segments, length, 1}, {}, combine);
    const auto body = [&](Reader<T> read, Span<T> results, Var<Index>& count, Var<Index>& each) {
        const InOrder<T> join{combine};
        const Var<T> total = go_through_own_segment<T>(policy, count, each, {}, join,
                                                       [&](const GroupTile& tile, const auto& prefix_of) {
            prefix_of(TileScan<T, decltype(join)>{policy, tile.load<T>(read), join}.total());
        });
        if_(local_id() == 0, [&] { results[group_id()] = total; });
    };
    run_over<T>({source}, recipe_for("scan_totals", policy, combine), Grid{segments, policy.group_size()},
                body, totals, source.size(), length);
}

/// Each group totals its segment, those totals are scanned, and each group goes through its segment again.
/// The tree depends on the sizes alone, and each element is read for the last time by the work-item that
/// stores its total.
template <std::default_initializable Process, Element T, class... Out>
void scan_in_two_passes(const char* name, const ItemLayout& policy, const Source& source, Start<T> start,
                        const Combiner<T>& combine, const Out&... outputs) {
    const Device device = source.device();
    const Index length = segment_length<T>(device, policy, source.size());
    const Index segments = divide_up(source.size(), length);
    const BufferView<T> totals = uninitialised<T>(device, segments - 1);
    if (segments > 1) {
        total_segments(policy, source, length, combine, totals);
        scan_in_two_passes<EmitTotals<StoreTotals<true>>>(
            "scan", fitted_to(scan_policy(device, sizeof(T)), segments - 1), Source{leaf_of_elements(totals)},
            start, combine, totals);
    }
    const auto body = [&](Reader<T> read, Span<const T> earlier, Var<Index>& count, Var<Index>& each,
                          Var<bool>& has_first, Var<T>& first, auto&... results) {
        const InOrder<T> join{combine};
        Total<T> before{has_first, first};
        if_(group_id() > 0, [&] { before = {true, earlier[group_id() - 1]}; });
        go_through_own_segment<T>(policy, count, each, before, join,
                                  [&](const GroupTile& tile, const auto& prefix_of) {
            Process{}(tile, read, join, prefix_of, results...);
        });
    };
    run_over<T>({source}, recipe_for(name, policy, combine), Grid{segments, policy.group_size()}, body,
                read_only(totals), source.size(), length, start.used, start.value, outputs...);
}

template <std::default_initializable Process, Element T, class... Out>
void scan(const ScanPlan& plan, const Source& source, Start<T> start, const Combiner<T>& combine,
          const Out&... outputs) {
    if (source.size() == 0) return;
    const Device device = source.device();
    const ItemLayout policy = fitted_to(scan_policy(device, plan.item_bytes), source.size());
    if constexpr (std::integral<T> || std::floating_point<T>) {
        const Index tiles = divide_up(source.size(), policy.tile_size());
        const bool can_look_back =
            std::integral<T> ? plan.is_plain_sum || !plan.is_in_place
                             : plan.is_plain_sum && device.info().capabilities.has(Capability::fp64);
        if (policy.subgroups > 1 && tiles > 1 && can_look_back)
            return scan_in_one_pass<Process>(plan, policy, polling_for(device, tiles), source, start, combine,
                                             outputs...);
    }
    scan_in_two_passes<Process>(plan.name, policy, source, start, combine, outputs...);
}

} // namespace lathe::detail
