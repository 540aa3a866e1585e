// A run of elements that a group holds in its registers: how they are dealt out, loaded, scanned and stored.
#pragma once

#include <lathe/dsl/scans.hpp>

namespace lathe {

/// Each subgroup has a part of the tile, as rows in which each lane has a run of neighbours. So a row is one
/// wide load for each lane, and nothing goes through shared memory to be put in order. With 2 lanes, 2 rows
/// and runs of 3:
///
///     lane 0:  0  1  2     6  7  8
///     lane 1:  3  4  5     9 10 11
struct ItemLayout {
    int lanes = 32;    ///< Or 1, for a lone work-item that uses no subgroup operation.
    int subgroups = 1; ///< All of the group's, or 1 for a tile that each subgroup holds by itself.
    int rows = 1;
    int run = 1;

    [[nodiscard]] int group_size() const { return lanes * subgroups; }
    [[nodiscard]] int items() const { return rows * run; }
    [[nodiscard]] int tile_size() const { return group_size() * items(); }
};

namespace detail {

/// From a work-item's first item to another.
inline int offset_of(const ItemLayout& layout, int item) {
    return item / layout.run * layout.lanes * layout.run + item % layout.run;
}

/// From the start of a tile to the work-item's first item.
inline Value<Index> own_offset(const ItemLayout& layout) {
    if (layout.lanes == 1) return 0;
    if (layout.subgroups == 1) return lane_id() * layout.run;
    return subgroup_id() * (layout.lanes * layout.items()) + lane_id() * layout.run;
}

/// The places of one work-item's items, in a tile that may reach past the end of the data.
class GroupTile {
public:
    GroupTile(ItemLayout policy, const Value<Index>& first, const Value<Index>& end)
        : policy_{policy}, first_{first}, end_{end}, own_{own_offset(policy)},
          present_{cast<int>(min(end - first, policy.tile_size()))} {}

    [[nodiscard]] const ItemLayout& policy() const { return policy_; }
    [[nodiscard]] const Value<Index>& first() const { return first_; }
    /// The number of its elements that are before the end.
    [[nodiscard]] const Value<int>& present() const { return present_; }
    [[nodiscard]] Value<bool> is_whole() const { return present_ == policy_.tile_size(); }

    [[nodiscard]] Value<Index> index(int item) const { return first_ + own_ + offset_of(policy_, item); }
    [[nodiscard]] Value<bool> has(int item) const {
        return offset_of(policy_, item) < present_ - cast<int>(own_);
    }

    /// Calls one of the two for each item. A whole tile's code has no test for each.
    void for_each(const std::invocable<int> auto& in_whole,
                  const std::invocable<int> auto& in_partial) const {
        if_(is_whole(), [&] {
            for (int item = 0; item < policy_.items(); ++item) in_whole(item);
        }).else_([&] {
            for (int item = 0; item < policy_.items(); ++item) in_partial(item);
        });
    }

    void for_each_present(const std::invocable<int> auto& use) const {
        for_each(use, [&](int item) { if_(has(item), [&] { use(item); }); });
    }

    /// Past the end it repeats the last element, which changes no total of a scan that is used.
    template <Element T>
    [[nodiscard]] std::vector<Var<T>> load(const std::invocable<Value<Index>> auto& read) const {
        std::vector<Var<T>> items(static_cast<std::size_t>(policy_.items()));
        if_(is_whole(), [&] {
            for (int item = 0; Var<T>& each : items) each = read(index(item++));
        }).else_([&] {
            const Var<T> last = read(end_ - 1);
            for (int item = 0; Var<T>& each : items) {
                each = last;
                if_(has(item), [&] { each = read(index(item)); });
                ++item;
            }
            // In place, another lane will store over it.
            if (policy_.lanes > 1) subgroup_barrier();
        });
        return items;
    }

private:
    ItemLayout policy_;
    Value<Index> first_;
    Value<Index> end_;
    Value<Index> own_;
    Value<int> present_;
};

/// Whether the operator says that it adds, and the sums are exact. Zero then stands for no total, order does
/// not matter, and a term can be taken away again.
template <Element T>
bool adds_exactly(const Joins<T> auto& join) {
    if constexpr (std::integral<T> && sizeof(T) >= 4 && requires { join.is_addition(); })
        return join.is_addition();
    return false;
}

/// A scan of a tile's items, in their order. With several subgroups it holds a barrier, and must not be in a
/// loop.
template <Element T, Joins<T> Join>
class TileScan {
public:
    TileScan(const ItemLayout& policy, std::vector<Var<T>> items, const Join& join)
        : run_{static_cast<std::size_t>(policy.run)}, join_{join}, through_{std::move(items)} {
        Total<T> earlier_rows{adds_exactly<T>(join)};
        for (std::size_t first = 0; first < through_.size(); first += run_) {
            for (std::size_t n = first + 1; n < first + run_; ++n)
                through_[n] = join(through_[n - 1], through_[n]);
            const Scanned<T> row = across_lanes(policy, through_[first + run_ - 1]);
            before_runs_.push_back(earlier_rows.then(row.before, join));
            earlier_rows = {true, earlier_rows.then(row.all, join)};
        }
        subgroups_.all = earlier_rows.value;
        if (policy.subgroups > 1)
            subgroups_ = across_subgroups<T>(earlier_rows.value, SharedArray<T>{policy.subgroups},
                                             policy.subgroups, join);
    }

    [[nodiscard]] const Var<T>& total() const { return subgroups_.all; }

    /// Completes the scan, with the total of all that precedes the tile.
    void start_from(const Total<T>& prefix) {
        const Total<T> start = prefix.then(subgroups_.before, join_);
        for (Total<T>& before : before_runs_) before = start.then(before, join_);
        for (std::size_t n = 0; n < through_.size(); ++n)
            through_[n] = before_runs_[n / run_].then(through_[n], join_);
    }

    /// Up to and including the item.
    [[nodiscard]] const Var<T>& through(int item) const { return through_[static_cast<std::size_t>(item)]; }

    /// It means nothing if nothing precedes the item.
    [[nodiscard]] const Var<T>& before(int item) const {
        const auto n = static_cast<std::size_t>(item);
        return n % run_ == 0 ? before_runs_[n / run_].value : through_[n - 1];
    }

private:
    Scanned<T> across_lanes(const ItemLayout& policy, const Var<T>& own) const {
        if (policy.lanes == 1) return {{}, own};
        const Var<T> through = scan_whole_subgroup<T>(own, join_, policy.lanes);
        const Var<T> all(shuffle_from(through, policy.lanes - 1));
        if constexpr (std::integral<T>)
            if (adds_exactly<T>(join_)) return {{true, cast<T>(through - own)}, all};
        return {{lane_id() > 0, Var<T>(shuffle_from(through, cast<int>(lane_id()) - 1))}, all};
    }

    std::size_t run_;
    const Join& join_;
    std::vector<Var<T>> through_;
    std::vector<Total<T>> before_runs_;
    Scanned<T> subgroups_;
};

} // namespace detail
} // namespace lathe
