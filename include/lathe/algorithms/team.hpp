// The work-items that go through one stretch of elements together: a subgroup, or a group of several.
#pragma once

#include <lathe/algorithms/item_policies.hpp>

#include <functional>

namespace lathe::detail {

/// An element, by its place in the stretch.
template <Element T>
using ElementAt = std::function<Var<T>(const Value<Index>&)>;

template <Element T>
using Join = std::function<Var<T>(const Var<T>&, const Var<T>&)>;

struct Team {
    ItemLayout layout;
    int in_group = 1; ///< More than one only for teams of one subgroup.

    /// For rows of `length` elements of the source, each of which becomes `item_bytes`. On a GPU a whole
    /// group takes a row only if the rows are long, or too few to fill the device.
    static Team for_rows(const Source& source, Index rows, Index length, std::size_t item_bytes) {
        const Device device = source.device();
        if (!has_gpu_groups(device)) return {{.rows = 8}};
        const int most_items = std::max(register_bytes_for_tile(device) / static_cast<int>(item_bytes), 1);
        int run =
            std::min(source.neighbours_in_load(), static_cast<int>(std::bit_floor(unsigned(most_items))));
        while (rows > 1 && (length % run != 0 || length < Index{32} * run) && run > 1) run /= 2;
        const int depth = std::clamp(most_items / run, 1, run > 1 ? 4 : 8);
        if (length <= 256 || (length <= 4096 && rows >= Index{16} * device.info().units))
            return {{.rows = length >= Index{32} * run * depth ? depth : 1, .run = run}, 8};
        const bool is_vast = length > 1 << 18 && device.info().max_group_size >= 512;
        return {fitted_to({.subgroups = is_vast ? 16 : 8, .rows = depth, .run = run}, length / 4)};
    }

    static bool can_run(const Device& device, std::size_t item_bytes) {
        constexpr std::size_t most_shuffled = 256;
        return device.info().capabilities.has(Capability::subgroups_32) && item_bytes <= most_shuffled;
    }

    [[nodiscard]] int size() const { return layout.group_size(); }
    [[nodiscard]] Value<Index> member() const { return in_group > 1 ? lane_id() : local_id(); }

    /// A team for each piece of each row. The piece is `group_id(0)`.
    [[nodiscard]] Grid grid(Index pieces, Index rows) const {
        return Grid{{pieces, divide_up(rows, in_group)}, size() * in_group};
    }

    /// Calls `work(row)`, unless the team is past the last of `rows`.
    void on_own_row(const Value<Index>& rows, const std::invocable<Value<Index>> auto& work) const {
        if (in_group == 1) return work(group_id(1));
        const Value<Index> row = group_id(1) * in_group + subgroup_id();
        if_(row < rows, [&] { work(row); });
    }

    /// Calls `in_tile` with the places of this work-item's items in each whole tile, so that it can load them
    /// all before it uses any, and then `single` for each place that is left.
    void go_through(const Value<Index>& count, const auto& in_tile, const auto& single) const {
        const Value<Index> tiles_end =
            cast<Index>(cast<std::uint64_t>(count) / unsigned(layout.tile_size())) * layout.tile_size();
        for (auto first : range(0, tiles_end, layout.tile_size()).unroll(1)) {
            std::vector<Value<Index>> places;
            places.reserve(static_cast<std::size_t>(layout.items()));
            const Value<Index> own = first + own_offset(layout);
            for (int item = 0; item < layout.items(); ++item) places.push_back(own + offset_of(layout, item));
            in_tile(places);
        }
        for (auto first : range(tiles_end, count, size()).unroll(1))
            if_(first + member() < count, [&] { single(first + member()); });
    }

    template <Element T>
    void for_each(const Value<Index>& count, const ElementAt<T>& element,
                  const std::invocable<Value<Index>, Var<T>> auto& use) const {
        go_through(count, [&](const std::vector<Value<Index>>& places) {
            const std::vector<Var<T>> items = load(places, element);
            for (std::size_t n = 0; n < items.size(); ++n) use(places[n], items[n]);
        }, [&](const Value<Index>& place) { use(place, element(place)); });
    }

    /// Gives every member the total of one element or more, in no order. With several subgroups it holds a
    /// barrier, and must not be in a loop.
    template <Element T>
    [[nodiscard]] Var<T> fold(const Value<Index>& count, const ElementAt<T>& element,
                              const Join<T>& join) const {
        Total<T> own;
        go_through(count, [&](const std::vector<Value<Index>>& places) {
            std::vector<Var<T>> items = load(places, element);
            for (std::size_t reach = 1; reach < items.size(); reach *= 2)
                for (std::size_t n = 0; n + reach < items.size(); n += 2 * reach)
                    items[n] = join(items[n], items[n + reach]);
            own = {true, own.then(items.front(), join)};
        }, [&](const Value<Index>& place) { own = {true, own.then(element(place), join)}; });

        const auto members = cast<int>(min(count, size()));
        const auto lane = cast<int>(lane_id());
        const Var<T> of_subgroup =
            across_lanes(own.value, layout.lanes, members - cast<int>(member()) + lane, join);
        if (layout.subgroups == 1) return of_subgroup;
        const SharedArray<T> totals{layout.subgroups};
        if_(lane == 0, [&] { totals[subgroup_id()] = of_subgroup; });
        barrier();
        return across_lanes<T>(totals[lane % layout.subgroups], layout.subgroups,
                               (members + layout.lanes - 1) / layout.lanes, join);
    }

private:
    /// The total of the first `present` of the first `lanes` lanes, in every lane.
    template <Element T>
    static Var<T> across_lanes(Var<T> total, int lanes, const Value<int>& present, const Join<T>& join) {
        const auto lane = cast<int>(lane_id());
        for (int reach = lanes / 2; reach > 0; reach /= 2) {
            const Var<T> other(shuffle_from(total, lane ^ reach));
            if_(lane < reach && lane + reach < present, [&] { total = join(total, other); });
        }
        return Var<T>(shuffle_from(total, 0));
    }

    template <Element T>
    static std::vector<Var<T>> load(const std::vector<Value<Index>>& places, const ElementAt<T>& element) {
        std::vector<Var<T>> items(places.size());
        for (std::size_t n = 0; n < items.size(); ++n) items[n] = element(places[n]);
        return items;
    }
};

} // namespace lathe::detail
