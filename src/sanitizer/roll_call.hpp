// Which lanes of a group have missed an operation of their subgroup.
//
// Only a lane that has ended may be absent. But the CPU runs the ways of a branch one after the other, so a
// lane may be heard to end after the others have gone on. An absence is therefore held against it until it
// calls `return_()`, and is a fault once it takes part in something else, or falls off the end of the kernel.
#pragma once

#include "sanitizer/shadow.hpp"

#include <map>
#include <optional>

namespace lathe::detail {

class RollCall {
public:
    struct Absence {
        std::uint32_t item;
        Stamp operation; ///< As a lane that was there did it.
    };

    /// Each mask is of the subgroup that starts at `first_item`.
    void hold(std::uint32_t first_item, std::uint64_t absent, Stamp operation) {
        for (absent &= ~ended_[first_item]; absent != 0; absent &= absent - 1)
            absences_.emplace(first_item + std::countr_zero(absent), operation);
    }

    void end(std::uint32_t first_item, std::uint64_t lanes) {
        ended_[first_item] |= lanes;
        for (; lanes != 0; lanes &= lanes - 1) absences_.erase(first_item + std::countr_zero(lanes));
    }

    [[nodiscard]] std::optional<Absence> among(std::uint32_t first_item, std::uint64_t lanes) const {
        for (auto at = absences_.lower_bound(first_item);
             at != absences_.end() && at->first < first_item + 64; ++at)
            if (lanes >> (at->first - first_item) & 1) return Absence{at->first, at->second};
        return {};
    }

    [[nodiscard]] std::optional<Absence> first() const {
        if (absences_.empty()) return {};
        return Absence{absences_.begin()->first, absences_.begin()->second};
    }

private:
    std::map<std::uint32_t, std::uint64_t> ended_;
    std::map<std::uint32_t, Stamp> absences_;
};

} // namespace lathe::detail
