// Checks each access against the cells, follows the barriers and subgroups, and words the report.
#include "sanitizer/sanitizer.hpp"

#include "sanitizer/areas.hpp"
#include "sanitizer/history.hpp"
#include "sanitizer/overflow.hpp"
#include "sanitizer/pending_copies.hpp"
#include "sanitizer/roll_call.hpp"

#include <fmt/format.h>
#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/ScopeExit.h>

#include <optional>
#include <utility>

namespace lathe::detail {

std::array<std::uint8_t, 64> sanitizer_filled;

namespace {

using Kind = WatchPoint::Kind;

/// The work-items of a chunk that are at a point, each with an address or another value.
struct Visitors {
    std::uint64_t mask;
    bool whole;
    std::uint32_t first_item;
    std::uint64_t first;
    std::int64_t stride;
    const std::uint64_t* values;

    [[nodiscard]] int lowest() const { return std::countr_zero(mask); }
    [[nodiscard]] std::uint64_t value(int lane) const {
        return values ? values[lane] : first + lane * stride;
    }

    template <std::invocable<int> F>
    void each(F visit) const {
        for (std::uint64_t rest = mask; rest != 0; rest &= rest - 1) visit(std::countr_zero(rest));
    }
};

/// How often a loop's state must repeat. Twice would prove it, but for a store by another thread of the host.
constexpr int longest_spin = 1 << 18;

const char* verb(Kind kind) {
    switch (kind) {
    case Kind::read: return "reads it";
    case Kind::write: return "writes it";
    case Kind::atomic_read: return "reads it atomically";
    case Kind::atomic_write: return "writes it atomically";
    case Kind::barrier: return "waits";
    case Kind::end: return "ends";
    case Kind::stray_index: return "uses";
    case Kind::stray_view: return "makes the view";
    case Kind::flush: return "adds";
    case Kind::loop_state: return "spins";
    default: return "takes part";
    }
}

class Sanitizer {
public:
    Sanitizer(const SanitizedLaunch& launch, std::int64_t& now)
        : launch_{launch}, points_{launch.kernel.points}, areas_{lay_out(launch, now)},
          group_size_{launch.grid.group_size[0] * launch.grid.group_size[1] * launch.grid.group_size[2]},
          history_{launch.kernel, group_size_, now}, loop_states_(points_.size()) {
        for (const auto& [bytes, placed] : launch.kernel.shared_arrays) {
            const auto start_of = [&](int array) {
                return array < launch.kernel.signature.placed_shared_arrays
                           ? argument(launch, {Slot::Role::shared_offset, array})
                           : launch.shared_block_bytes;
            };
            array_bytes_.push_back(placed < 0 ? bytes : start_of(placed + 1) - start_of(placed));
        }
    }

    std::string run() {
        const auto [x, y, z] = launch_.grid.groups;
        for (std::uint64_t group = 0; group < std::uint64_t{x} * y * z && report_.empty(); ++group) {
            history_.start_group();
            sanitizer_filled = {};
            unwritten_bytes_ = array_bytes_;
            first_arrival_.reset();
            copies_ = {};
            roll_call_ = {};
            repeats_ = 0;
            if (!launch_.function(launch_.arguments, &launch_.grid, launch_.scratch.data(), group, group + 1))
                break;
            report(roll_call_.first());
        }
        return report_;
    }

    bool watch(std::uint32_t number, const Visitors& lanes, std::uint64_t base) {
        if (!report_.empty()) return false;
        const WatchPoint& point = points_[number];
        const Stamp own = history_.stamp(number, lanes.first_item + lanes.lowest());
        if (point.is_access())
            access(point, lanes, own, base);
        else if (point.kind == Kind::barrier || point.kind == Kind::end)
            return arrive(own, std::popcount(lanes.mask), lanes.whole);
        else
            hear(point, lanes, own);
        return report_.empty();
    }

private:
    static bool is_within(const Area& area, std::uint64_t address, std::uint64_t bytes) {
        return address >= area.start && address < area.end && bytes <= area.end - address;
    }

    /// Notes plain accesses to consecutive cells all at once, unless one needs a closer look.
    bool access_in_a_run(const WatchPoint& point, const Visitors& lanes, Stamp own, const Area& area) {
        const int count = std::popcount(lanes.mask);
        const std::uint64_t first = lanes.value(lanes.lowest());
        if (lanes.values || lanes.stride != area.granule || point.size != area.granule ||
            std::countr_one(lanes.mask >> lanes.lowest()) != count ||
            !is_within(area, first, lanes.stride * count))
            return false;
        const Floors floors = history_.floors(point.shared);
        const int fresh = note_run(area.at(first), count, own, floors, point.shared ? floors.group : 0,
                                   launch_.kernel.vector_bytes);
        if (fresh > 0) fill(point, static_cast<std::size_t>(fresh) * area.granule);
        return fresh >= 0;
    }

    void access(const WatchPoint& point, Visitors lanes, Stamp own, std::uint64_t base) {
        const Area area = point.shared ? areas_.back() : areas_[point.object];
        const bool looks_closely = copying_ || !copies_.empty() || point.intricate;
        if (!looks_closely && !point.is_atomic()) {
            if (access_in_a_run(point, lanes, own, area)) return;
            // At one address, two work-items stand for all.
            if (!lanes.values && lanes.stride == 0)
                lanes.mask = (lanes.mask & -lanes.mask) | std::bit_floor(lanes.mask);
        }
        const Floors floors = history_.floors(point.shared);
        lanes.each([&](int lane) {
            const std::uint64_t address = lanes.value(lane);
            if (!is_within(area, address, point.size)) return;
            const Stamp stamp = own + (Stamp{lane - lanes.lowest()} << item_shift);
            for (std::uint32_t at = 0; at < point.size; at += area.granule) {
                const Cells cells = area.at(address + at);
                if (!looks_closely && cells.are_calm(stamp, floors, point.shared ? floors.group : 0))
                    cells.note(stamp, floors);
                else
                    access_cell(point, cells, stamp, address - base);
            }
            if (point.is_atomic()) history_.pass_atomic(point, address, stamp);
        });
    }

    /// Atomics are atomic only to the work-items in their scope.
    [[nodiscard]] bool conflict(Stamp old, Stamp own, bool shared) const {
        if (old < history_.floors(shared).launch || ((old | own) & 1) == 0) return false;
        return clash(old, own) || std::min(points_[point_of(old)].scope, points_[point_of(own)].scope) <
                                      history_.scope_between(old, own);
    }

    [[gnu::noinline]] void access_cell(const WatchPoint& point, Cells cells, Stamp own,
                                       std::uint64_t offset) {
        const Floors floors = history_.floors(point.shared);
        const auto element = [&] {
            // In a view with gaps, this counts what would fit between its first element and this one.
            return fmt::format("element {} of {}", static_cast<Index>(offset) / point.element_size,
                               point.subject);
        };
        if (const std::optional<Stamp> copy = copies_.in_the_way(cells, own))
            return report(own, fmt::format("unfinished copy on {}: {}, and {} with copy_async, which no "
                                           "wait_for_copies has covered",
                                           element(), deed(own), deed(*copy)));
        const auto races = [&](Stamp old) {
            return conflict(old, own, point.shared) && !history_.orders(old, own, point.shared);
        };
        for (const Stamp old : {*cells.write, *cells.first, *cells.second})
            if (races(old)) return report_race(element(), own, old);
        if (const Stamp old = overflow_.find(cells, own, races)) return report_race(element(), own, old);
        if (point.shared && *cells.write < floors.group) {
            if (!point.overwrites)
                return report(
                    own, fmt::format("{} has not been written by its group, but {}", element(), deed(own)));
            *cells.write = own;
            fill(point, areas_.back().granule);
        }
        note(cells, own);
        if (copying_) copies_.add(cells, own);
    }

    void note(Cells cells, Stamp own) {
        const WatchPoint& point = points_[point_of(own)];
        if (point.intricate)
            overflow_.note(cells, own, history_.floors(point.shared));
        else
            cells.note(own, history_.floors(point.shared));
    }

    /// Any point but an access, a barrier or the end.
    void hear(const WatchPoint& point, const Visitors& lanes, Stamp own) {
        const auto value = static_cast<std::int64_t>(lanes.value(lanes.lowest()));
        switch (point.kind) {
        case Kind::fence: return history_.pass_fence(point, lanes.first_item, lanes.mask);
        case Kind::subgroup_barrier:
            call_roll(lanes, own);
            return history_.pass_subgroup_barrier(item_of(own));
        case Kind::collective: return call_roll(lanes, own);
        case Kind::early_end: return roll_call_.end(lanes.first_item, lanes.mask);
        case Kind::together: return require_together(lanes, own);
        case Kind::copy_start:
        case Kind::copy_end: copying_ = point.kind == Kind::copy_start; return;
        case Kind::commit: return lanes.each([&](int lane) { copies_.commit(lanes.first_item + lane); });
        case Kind::wait: return lanes.each([&](int lane) { finish_copies(lanes.first_item + lane, value); });
        case Kind::stray_index:
            return report(own, fmt::format("index {} is out of bounds for {}, which {} without a check",
                                           value, point.subject, deed(own)));
        case Kind::stray_view:
            return report(own, fmt::format("{}, and {} without a check", point.subject, deed(own)));
        case Kind::flush:
            return report(own,
                          fmt::format("a GPU may flush a subnormal in this atomic addition, and give another "
                                      "sum: {}; scale the values, or add doubles",
                                      deed(own)));
        default: return follow_loop(lanes, own);
        }
    }

    /// A copy may happen as late as its wait, so only a barrier after that orders it.
    void finish_copies(std::uint32_t item, std::int64_t batches_left) {
        copies_.wait(item, batches_left, [&](const PendingCopies::Access& access) {
            note(access.cells, history_.stamp(point_of(access.stamp), item));
        });
    }

    /// The lanes that the subgroup has, of which the last may have fewer.
    [[nodiscard]] std::uint64_t absent_from(const Visitors& lanes) const {
        const std::uint32_t count = std::min(launch_.kernel.subgroup_size, group_size_ - lanes.first_item);
        return ~lanes.mask & ~std::uint64_t{0} >> (64 - count);
    }

    void call_roll(const Visitors& lanes, Stamp own) {
        report(roll_call_.among(lanes.first_item, lanes.mask));
        if (!lanes.whole) roll_call_.hold(lanes.first_item, absent_from(lanes), own);
    }

    void require_together(const Visitors& lanes, Stamp own) {
        if (!lanes.whole)
            return report(RollCall::Absence{lanes.first_item + std::countr_zero(absent_from(lanes)), own});
        lanes.each([&](int lane) {
            if (lanes.value(lane) != lanes.value(0))
                report(
                    own,
                    fmt::format(
                        "a subgroup disagrees on where its matrix is: {}, and {} gives another row or column",
                        deed(own), name(own, lanes.first_item + lane)));
        });
    }

    /// Nothing else runs while a chunk is in a loop, so a state that repeats does so for ever.
    void follow_loop(const Visitors& lanes, Stamp own) {
        llvm::hash_code state = llvm::hash_combine(lanes.mask, lanes.first_item);
        lanes.each([&](int lane) { state = llvm::hash_combine(state, lanes.value(lane)); });
        repeats_ = std::exchange(loop_states_[point_of(own)], state) == state ? repeats_ + 1 : 0;
        if (repeats_ > longest_spin && points_[point_of(own)].spins)
            report(own,
                   fmt::format("endless wait: {} for another work-item, which need not run until it stops",
                               deed(own)));
    }

    void fill(const WatchPoint& point, std::size_t bytes) {
        const auto array = static_cast<std::size_t>(point.object);
        unwritten_bytes_[array] -= bytes;
        if (unwritten_bytes_[array] == 0 && array < sanitizer_filled.size()) sanitizer_filled[array] = 1;
    }

    /// Work-items that come without the rest of their chunk end there, which lets the rest show where they
    /// go.
    bool arrive(Stamp own, int items, bool whole) {
        const bool ends = points_[point_of(own)].kind == Kind::end;
        if (!first_arrival_) {
            first_arrival_ = own;
            arrived_ = 0;
        } else if (!(ends && points_[point_of(*first_arrival_)].kind == Kind::end) &&
                   (parted_ || point_of(own) != point_of(*first_arrival_))) {
            report(ends ? *first_arrival_ : own,
                   fmt::format("divergent barrier: {}, but {}{}", deed(*first_arrival_), deed(own),
                               point_of(own) == point_of(*first_arrival_) ? " at another time" : ""));
            return false;
        }
        parted_ = !whole;
        arrived_ += items;
        if (arrived_ == group_size_) {
            first_arrival_.reset();
            history_.pass_barrier();
        }
        return whole;
    }

    /// A work-item of the group that made `stamp`.
    [[nodiscard]] std::string name(Stamp stamp, std::uint32_t item) const {
        Index ids[3];
        std::uint64_t group = history_.group_of(stamp);
        for (std::size_t d = 0; d < 3; ++d) {
            const std::uint32_t size = launch_.grid.group_size[d];
            const std::uint64_t origin = argument(launch_, {Slot::Role::origin, 0, static_cast<int>(d)});
            ids[d] = static_cast<Index>(origin + group % launch_.grid.groups[d] * size + item % size);
            group /= launch_.grid.groups[d];
            item /= size;
        }
        return fmt::format("work-item ({}, {}, {})", ids[0], ids[1], ids[2]);
    }

    [[nodiscard]] std::string deed(Stamp stamp) const {
        const WatchPoint& point = points_[point_of(stamp)];
        return fmt::format("{} {} at {}", name(stamp, item_of(stamp)), verb(point.kind), point.place);
    }

    void report_race(const std::string& element, Stamp own, Stamp old) {
        report(own, fmt::format("data race on {}: {}, and {}, {}", element, deed(own), deed(old),
                                clash(old, own) ? "with nothing to order them"
                                                : "in a scope that does not hold both"));
    }

    void report(const std::optional<RollCall::Absence>& absence) {
        if (absence)
            report(absence->operation,
                   fmt::format("divergent subgroup operation: {}, but {} of its subgroup does not",
                               deed(absence->operation), name(absence->operation, absence->item)));
    }

    void report(Stamp at, const std::string& problem) {
        if (report_.empty())
            report_ = fmt::format("{}: in kernel '{}': {}", points_[point_of(at)].place,
                                  launch_.kernel.signature.name, problem);
    }

    const SanitizedLaunch& launch_;
    const std::vector<WatchPoint>& points_;
    std::vector<Area> areas_;
    std::uint32_t group_size_;
    History history_;
    Overflow overflow_;
    PendingCopies copies_;
    bool copying_ = false;
    RollCall roll_call_;
    std::vector<llvm::hash_code> loop_states_; ///< The latest at each point.
    int repeats_ = 0;
    std::vector<std::size_t> array_bytes_;
    std::vector<std::size_t> unwritten_bytes_;
    std::optional<Stamp> first_arrival_;
    std::uint32_t arrived_ = 0;
    bool parted_ = false;
    std::string report_;
};

Sanitizer* running = nullptr;

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): no exception can pass through a kernel's code
bool sanitizer_watch(std::uint32_t point, std::uint64_t mask, std::uint32_t whole, std::uint64_t first_item,
                     std::uint64_t base, std::uint64_t first, std::int64_t stride,
                     const std::uint64_t* addresses) noexcept {
    return running->watch(
        point, {mask, whole != 0, static_cast<std::uint32_t>(first_item), first, stride, addresses}, base);
}

std::string run_sanitized(const SanitizedLaunch& launch) {
    static std::int64_t now = 0;
    Sanitizer sanitizer(launch, now);
    running = &sanitizer;
    const llvm::scope_exit ends([] { running = nullptr; });
    return sanitizer.run();
}

} // namespace lathe::detail
