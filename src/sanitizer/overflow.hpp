// The accesses that a cell has no room for.
//
// A cell holds two accesses since its last plain write. That shows any race while those accesses are of one
// kind and only barriers order them. With fences, or with atomics among plain accesses, any one may be the
// only one that races, so all are kept.
#pragma once

#include "sanitizer/shadow.hpp"

#include <algorithm>
#include <unordered_map>

namespace lathe::detail {

class Overflow {
public:
    /// `Cells::note`, which keeps what it would forget.
    void note(Cells cells, Stamp own, const Floors& floors) {
        Stamp& slot = cells.slot_for(own, floors);
        const bool follows_its_like = kind_of(slot) == kind_of(own) && floors.order(slot, own);
        if (&slot == cells.write)
            kept_.erase(cells.write);
        else if (slot >= floors.launch && !follows_its_like)
            kept_[cells.write][kind_of(slot)].push_back(slot);
        slot = own;
    }

    /// The first kept access that clashes with `own` and satisfies `races`, or zero.
    template <std::predicate<Stamp> Races>
    Stamp find(Cells cells, Stamp own, Races races) const {
        const auto found = kept_.find(cells.write);
        if (found == kept_.end()) return 0;
        for (const std::vector<Stamp>& of_one_kind : found->second) {
            if (of_one_kind.empty() || !clash(of_one_kind.front(), own)) continue;
            if (const auto old = std::ranges::find_if(of_one_kind, races); old != of_one_kind.end())
                return *old;
        }
        return 0;
    }

private:
    static std::size_t kind_of(Stamp stamp) { return static_cast<std::size_t>(stamp & 3); }

    std::unordered_map<const Stamp*, std::array<std::vector<Stamp>, 4>> kept_;
};

} // namespace lathe::detail
