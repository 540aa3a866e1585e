// Reductions and scans across a subgroup or a group, with any operator and type.
#pragma once

#include <lathe/dsl/collectives.hpp>

namespace lathe {

namespace detail {

/// The inclusive scan of a whole subgroup of that many lanes. Only those below some lane need take part.
template <Element T>
Var<T> scan_whole_subgroup(Var<T> total, const Joins<T> auto& join, int lanes,
                           const Value<bool>& takes_part = true) {
    for (int step = 1; step < lanes; step *= 2) {
        const auto from = cast<int>(lane_id()) - step;
        const Var<T> earlier(shuffle_from(total, from));
        if_(takes_part && from >= 0, [&] { total = join(earlier, total); });
    }
    return total;
}

/// Any lanes may be absent. Each lane keeps the number of the last one that its total lacks, and each step
/// takes in that one's total and its number, so the reach doubles. With none absent, the numbers follow from
/// the step.
template <Element T>
Scanned<T> scan_subgroup(Var<T> total, const Joins<T> auto& join, Where where) {
    const auto lane = cast<int>(lane_id());
    const auto present = ballot(true, where);
    const Value<bool> is_whole = popcount(present) == subgroup_size();
    const auto highest = [](const Value<std::uint64_t>& lanes) { return 63 - cast<int>(countl_zero(lanes)); };
    const Value<int> previous =
        select(is_whole, lane - 1, highest(present & ((std::uint64_t{1} << lane) - 1)));
    Var<int> from = previous;
    for (int step = 1; step < 64; step *= 2)
        if_(step < subgroup_size(), [&] {
            const Value<int> source = select(is_whole || from >= 0, from, lane);
            const Var<T> earlier(shuffle_from(total, source));
            if_(from >= 0, [&] { total = join(earlier, total); });
            if_(is_whole, [&] { from -= step; }).else_([&] { from = shuffle_from(from, source); });
        });
    const Var<T> before(shuffle_from(total, select(previous >= 0, previous, lane)));
    return {{previous >= 0, before}, Var<T>(shuffle_from(total, highest(present)))};
}

template <Element T>
Scanned<T> scan_group(const Var<T>& value, const Joins<T> auto& join, Where where) {
    const Scanned<T> own = scan_subgroup<T>(value, join, where);
    const Scanned<T> others = across_subgroups<T>(own.all, join, where);
    return {others.before.then(own.before, join), others.all};
}

/// A user's operator, which gets copies that it may change.
template <Element T, std::copy_constructible Combine>
auto on_copies(const Combine& combine) {
    return [&combine](Var<T> a, Var<T> b) { return Var<T>(combine(a, b)); };
}

template <Shuffled A>
using ShuffledType = typename decltype(Var(std::declval<const A&>()))::Type;

} // namespace detail

// subgroup_reduce, subgroup_inclusive_scan, subgroup_exclusive_scan and their group_ forms, which hold
// barriers. `combine` must be associative. It need not be commutative, as values are taken in the order of
// the linear local id.
#define LATHE_SCANS(level)                                                                                   \
    template <detail::Shuffled A, std::copy_constructible Combine, Element T = detail::ShuffledType<A>>      \
    Var<T> level##_reduce(const A& value, Combine combine, detail::Where where = detail::Where::current()) { \
        return detail::scan_##level<T>(value, detail::on_copies<T>(combine), where).all;                     \
    }                                                                                                        \
    template <detail::Shuffled A, std::copy_constructible Combine, Element T = detail::ShuffledType<A>>      \
    Var<T> level##_inclusive_scan(const A& value, Combine combine,                                           \
                                  detail::Where where = detail::Where::current()) {                          \
        const auto join = detail::on_copies<T>(combine);                                                     \
        const Var<T> own = value;                                                                            \
        return detail::scan_##level<T>(own, join, where).before.then(own, join);                             \
    }                                                                                                        \
    template <detail::Shuffled A, detail::Shuffled First, std::copy_constructible Combine,                   \
              Element T = detail::ShuffledType<A>>                                                           \
    Var<T> level##_exclusive_scan(const A& value, const First& first, Combine combine,                       \
                                  detail::Where where = detail::Where::current()) {                          \
        const auto join = detail::on_copies<T>(combine);                                                     \
        const detail::Total<T> start{true, first};                                                           \
        return start.then(detail::scan_##level<T>(value, join, where).before, join).value;                   \
    }
LATHE_SCANS(subgroup)
LATHE_SCANS(group)
#undef LATHE_SCANS

} // namespace lathe
