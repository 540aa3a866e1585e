// A run of elements that a group holds in its registers: how they are dealt out, loaded, scanned and stored.
#pragma once

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/scans.hpp>

namespace lathe::detail {

/// Each subgroup has a part of the tile, as rows in which each lane has a run of neighbours. So a row is one
/// wide load for each lane, and nothing goes through shared memory to be put in order. With 2 lanes, 2 rows
/// and runs of 3:
///
///     lane 0:  0  1  2     6  7  8
///     lane 1:  3  4  5     9 10 11
struct TilePolicy {
    int lanes = 32; ///< Or 1, for a lone work-item that uses no subgroup operation.
    int subgroups = 1;
    int rows = 1;
    int run = 1;

    [[nodiscard]] int group_size() const { return lanes * subgroups; }
    [[nodiscard]] int items() const { return rows * run; }
    [[nodiscard]] int tile_size() const { return group_size() * items(); }
    [[nodiscard]] PolicyKey key() const { return {lanes, subgroups, rows, run}; }

    /// Where a quarter of the rows hold `count` elements, they compile and run sooner.
    [[nodiscard]] TilePolicy fitted_to(Index count) const {
        const TilePolicy quarter{lanes, subgroups, std::max(rows / 4, 1), run};
        return subgroups > 1 && count <= quarter.tile_size() ? quarter : *this;
    }
};

/// Whether the device is a GPU that runs groups of 8 subgroups of 32.
inline bool has_gpu_groups(const Device& device) {
    const DeviceInfo& info = device.info();
    return info.is_gpu && info.capabilities.has(Capability::subgroups_32) && info.max_group_size >= 256;
}

/// The bytes of a tile that each work-item of a GPU can keep in registers. Intel's has a quarter as many at
/// 32 lanes.
inline int register_bytes_for_tile(const Device& device) {
    return device.info().capabilities.kind == TargetKind::nvptx ? 128 : 32;
}

/// The places of one work-item's items, in a tile that may reach past the end of the data.
class GroupTile {
public:
    GroupTile(TilePolicy policy, const Value<Index>& first, const Value<Index>& end)
        : policy_{policy}, first_{first}, end_{end}, own_{own_offset(policy)},
          present_{cast<int>(min(end - first, policy.tile_size()))} {}

    [[nodiscard]] const TilePolicy& policy() const { return policy_; }
    [[nodiscard]] const Value<Index>& first() const { return first_; }
    /// The number of its elements that are before the end.
    [[nodiscard]] const Value<int>& present() const { return present_; }
    [[nodiscard]] Value<bool> is_whole() const { return present_ == policy_.tile_size(); }

    [[nodiscard]] Value<Index> index(int item) const { return first_ + own_ + offset_of(item); }
    [[nodiscard]] Value<bool> has(int item) const { return offset_of(item) < present_ - cast<int>(own_); }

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
    [[nodiscard]] std::vector<Var<T>> load(const Reader<T>& read) const {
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
    [[nodiscard]] int offset_of(int item) const {
        return item / policy_.run * policy_.lanes * policy_.run + item % policy_.run;
    }

    static Value<Index> own_offset(const TilePolicy& policy) {
        if (policy.subgroups == 1) return local_id() * policy.run;
        return subgroup_id() * (policy.lanes * policy.items()) + lane_id() * policy.run;
    }

    TilePolicy policy_;
    Value<Index> first_;
    Value<Index> end_;
    Value<Index> own_;
    Value<int> present_;
};

/// A scan of a tile's items, in their order. With several subgroups it holds a barrier, and must not be in a
/// loop.
template <Element T, Joins<T> Join>
class TileScan {
public:
    TileScan(const TilePolicy& policy, std::vector<Var<T>> items, const Join& join)
        : run_{static_cast<std::size_t>(policy.run)}, join_{join}, through_{std::move(items)} {
        Total<T> earlier_rows;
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
    Scanned<T> across_lanes(const TilePolicy& policy, const Var<T>& own) const {
        if (policy.lanes == 1) return {{}, own};
        const Var<T> through = scan_whole_subgroup<T>(own, join_, policy.lanes);
        return {{lane_id() > 0, Var<T>(shuffle_from(through, cast<int>(lane_id()) - 1))},
                Var<T>(shuffle_from(through, policy.lanes - 1))};
    }

    std::size_t run_;
    const Join& join_;
    std::vector<Var<T>> through_;
    std::vector<Total<T>> before_runs_;
    Scanned<T> subgroups_;
};

} // namespace lathe::detail
