// What the sanitizer remembers of each piece of memory.
#pragma once

#include "sanitizer/watched.hpp"

#include <bit>

namespace lathe::detail {

/// One access: from the top, its time, its work-item's place in the group, its point and its kind. Time
/// rises at each group, barrier and fence, and across launches, so nothing ever has to be cleared.
using Stamp = std::int64_t;

inline constexpr int kind_bits = 2;
inline constexpr int item_shift = kind_bits + std::countr_zero(most_watch_points);
inline constexpr int time_shift = item_shift + 10;

constexpr std::int64_t time_of(Stamp stamp) { return stamp >> time_shift; }
constexpr std::uint32_t item_of(Stamp stamp) { return stamp >> item_shift & 1023; }
constexpr std::size_t point_of(Stamp stamp) { return (stamp >> kind_bits) & (most_watch_points - 1); }

/// Whether either access writes, and they are not both atomic.
constexpr bool clash(Stamp a, Stamp b) { return ((a | b) & ~((a & b) >> 1) & 1) != 0; }

/// The first stamps of the running launch, group and stretch between barriers.
struct Floors {
    Stamp launch = 0;
    Stamp group = 0;
    Stamp barrier = 0;

    /// Whether `old` comes before `own`, for a reason that needs no fence or subgroup.
    [[nodiscard]] constexpr bool order(Stamp old, Stamp own) const {
        return (old < launch) | ((old >= group) & ((old < barrier) | (item_of(old ^ own) == 0)));
    }
};

/// For each granule: its latest plain write, and two of the other accesses since, which are of different
/// work-items if any two are.
struct Cells {
    Stamp* write = nullptr;
    Stamp* first = nullptr;
    Stamp* second = nullptr;

    [[nodiscard]] Cells operator+(std::size_t count) const {
        return {write + count, first + count, second + count};
    }

    /// Whether the access needs no closer look, as for `note_run`.
    [[nodiscard]] bool are_calm(Stamp own, const Floors& floors, Stamp written_from) const {
        const auto calm = [&](Stamp old) {
            return old < floors.launch || !clash(old, own) || floors.order(old, own);
        };
        return *write >= written_from && calm(*write) && calm(*first) && calm(*second);
    }

    [[nodiscard]] Stamp& slot_for(Stamp own, const Floors& floors) const {
        return *((own & 3) == 1 ? write : floors.order(*first, own) ? first : second);
    }
    void note(Stamp own, const Floors& floors) const { slot_for(own, floors) = own; }
};

/// Cells whose stamps are all from before `now`, which it may set back. They are valid until the next call.
/// Throws a `DeviceError` if there is no room.
Cells borrow_cells(std::size_t count, std::int64_t& now);

/// Notes the accesses of `count` consecutive work-items to as many consecutive cells, and gives how many of
/// those had no write from `written_from` on. It gives -1, and notes nothing, if any needs a closer look.
int note_run(Cells cells, int count, Stamp own, Floors floors, Stamp written_from, int vector_bytes);

} // namespace lathe::detail
