// The accesses of a group's asynchronous copies that no wait has covered yet.
#pragma once

#include "sanitizer/shadow.hpp"

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>

namespace lathe::detail {

class PendingCopies {
public:
    /// The read or the write of one granule.
    struct Access {
        Cells cells;
        Stamp stamp;
        std::int64_t batch;
    };

    [[nodiscard]] bool empty() const { return by_cell_.empty(); }

    void add(Cells cells, Stamp stamp) {
        Copier& copier = copiers_[item_of(stamp)];
        copier.accesses.push_back({cells, stamp, copier.closed_batches});
        ++by_cell_[cells.write][stamp];
    }

    void commit(std::uint32_t item) { ++copiers_[item].closed_batches; }

    /// Gives `finish` each access that the wait covers.
    template <std::invocable<const Access&> Finish>
    void wait(std::uint32_t item, std::int64_t batches_left, Finish finish) {
        auto& [accesses, closed_batches] = copiers_[item];
        for (; !accesses.empty() && accesses.front().batch < closed_batches - batches_left;
             accesses.pop_front()) {
            const Access& access = accesses.front();
            auto& stamps = by_cell_[access.cells.write];
            if (--stamps[access.stamp] == 0) stamps.erase(access.stamp);
            if (stamps.empty()) by_cell_.erase(access.cells.write);
            finish(access);
        }
    }

    /// A pending access that `own` must not meet. A pending write is alone, or it would have been reported.
    [[nodiscard]] std::optional<Stamp> in_the_way(Cells cells, Stamp own) const {
        const auto found = by_cell_.find(cells.write);
        if (found == by_cell_.end() || !clash(found->second.begin()->first, own)) return {};
        return found->second.begin()->first;
    }

private:
    struct Copier {
        std::deque<Access> accesses;
        std::int64_t closed_batches = 0;
    };

    std::unordered_map<std::uint32_t, Copier> copiers_;
    std::unordered_map<const Stamp*, std::map<Stamp, int>> by_cell_;
};

} // namespace lathe::detail
