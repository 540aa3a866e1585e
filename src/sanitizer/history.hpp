// Which of a launch's accesses come before which.
#pragma once

#include "sanitizer/fences.hpp"

#include <algorithm>
#include <optional>

namespace lathe::detail {

/// Groups run in turn, and time rises at each group, barrier and fence.
class History {
public:
    /// `now` outlives the launch.
    History(const WatchedKernel& kernel, std::uint32_t group_size, std::int64_t& now)
        : kernel_{kernel}, now_{now}, one_tick_each_{!kernel.signature.features.communicates()} {
        floors_.launch = (now_ + 1) << time_shift;
        if (std::ranges::count(kernel.points, WatchPoint::Kind::fence, &WatchPoint::kind) > 0)
            fences_.emplace(kernel, group_size, now);
    }

    void start_group() {
        floors_.group = floors_.barrier = tick();
        if (!one_tick_each_) group_starts_.push_back(now_);
        if (fences_) fences_->start_group();
    }
    void pass_barrier() {
        floors_.barrier = tick();
        if (fences_) fences_->pass_barrier();
    }
    void pass_subgroup_barrier(std::uint32_t item) {
        subgroups_[subgroup_of(item)] = tick();
        if (fences_) fences_->pass_subgroup_barrier(subgroup_of(item));
    }
    void pass_fence(const WatchPoint& fence, std::uint64_t first_item, std::uint64_t mask) {
        tick();
        for (; fences_ && mask != 0; mask &= mask - 1)
            fences_->pass_fence(fence, static_cast<std::uint32_t>(first_item) + std::countr_zero(mask));
    }
    void pass_atomic(const WatchPoint& atomic, std::uint64_t address, Stamp own) {
        if (fences_) fences_->pass_atomic(atomic, address, own);
    }

    /// Shared memory has no past before its group.
    [[nodiscard]] Floors floors(bool shared) const {
        return {shared ? floors_.group : floors_.launch, floors_.group, floors_.barrier};
    }

    [[nodiscard]] Stamp stamp(std::size_t point, std::uint64_t item) const {
        return now_ << time_shift | static_cast<Stamp>(item << item_shift | point << kind_bits) |
               static_cast<Stamp>(kernel_.points[point].kind) % 4;
    }

    [[nodiscard]] bool orders(Stamp old, Stamp own, bool shared) {
        if (floors(shared).order(old, own)) return true;
        if (scope_between(old, own) == Scope::subgroup && old < subgroups_[subgroup_of(item_of(old))])
            return true;
        return fences_ && fences_->order(old, group_of(old), item_of(own));
    }

    /// The narrowest that holds both work-items. `own` is of the running group.
    [[nodiscard]] Scope scope_between(Stamp old, Stamp own) const {
        if (old < floors_.group) return Scope::device;
        return subgroup_of(item_of(old)) == subgroup_of(item_of(own)) ? Scope::subgroup : Scope::group;
    }

    /// The linear id of the group that made an access of this launch.
    [[nodiscard]] std::size_t group_of(Stamp stamp) const {
        if (one_tick_each_) return static_cast<std::size_t>(time_of(stamp) - time_of(floors_.launch));
        return static_cast<std::size_t>(std::ranges::upper_bound(group_starts_, time_of(stamp)) -
                                        group_starts_.begin() - 1);
    }

private:
    Stamp tick() { return ++now_ << time_shift; }
    [[nodiscard]] std::uint32_t subgroup_of(std::uint32_t item) const { return item / kernel_.subgroup_size; }

    const WatchedKernel& kernel_;
    std::int64_t& now_;
    bool one_tick_each_;
    Floors floors_;
    std::vector<std::int64_t> group_starts_;
    std::array<Stamp, 256> subgroups_ = {};
    std::optional<Fences> fences_;
};

} // namespace lathe::detail
