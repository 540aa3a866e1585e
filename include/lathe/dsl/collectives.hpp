// Shuffles, votes, reductions and scans across a subgroup or a group.
#pragma once

#include <lathe/dsl/aggregates.hpp>
#include <lathe/dsl/control.hpp>
#include <lathe/dsl/numbers.hpp>
#include <lathe/dsl/position.hpp>
#include <lathe/dsl/vec_math.hpp>

namespace lathe {

// Every work-item of the subgroup that has not ended must reach each of these together.

/// Bit n is lane n's condition, and 0 for a lane that is absent.
template <Operand C>
Value<std::uint64_t> ballot(const C& condition, detail::Where where = detail::Where::current()) {
    detail::trace::locate(where);
    return Value<std::uint64_t>{detail::trace::ballot(detail::read(condition))};
}

template <Operand C>
Value<bool> subgroup_any(const C& condition, detail::Where where = detail::Where::current()) {
    return ballot(condition, where) != 0;
}
template <Operand C>
Value<bool> subgroup_all(const C& condition, detail::Where where = detail::Where::current()) {
    return ballot(!Value<detail::TypeOf<C>>{condition}, where) == 0;
}

namespace detail {

/// A scalar, `Vec` or struct.
template <class A>
concept Shuffled = Operand<A> || requires(const A& a) { Var(a); };

template <Shuffled A>
auto shuffle_from(const A& value, IndexAt lane, trace::Source source = trace::Source::present) {
    trace::locate(lane.where);
    if constexpr (Operand<A> && EnumOperand<A>) {
        return EnumNumber<EnumOf<A>>{trace::shuffle(read(value), lane.handle, source)};
    } else if constexpr (Operand<A>) {
        return Value<TypeOf<A>>{trace::shuffle(read(value), lane.handle, source)};
    } else {
        Var result(value);
        for (const Field field : fields_of<typename decltype(result)::Type>()) {
            const Place place = result.lathe_place().member(field.offset);
            trace::store(place, trace::shuffle(trace::load(place, field.type), lane.handle, source));
        }
        return result;
    }
}

/// A lane outside the subgroup, or absent from it, leaves the work-item with its own value.
template <Shuffled A>
auto shuffle_or_keep(const A& value, Value<Index> lane, Where where) {
    const auto present = ballot(true, where);
    const auto valid = cast<std::uint64_t>(lane) < subgroup_size() && (present >> lane & 1) != 0;
    return shuffle_from(value, select(valid, lane, lane_id()));
}

} // namespace detail

/// The value that `lane`, modulo the subgroup's size, holds. An absent lane gives the caller's own.
template <detail::Shuffled A>
auto shuffle(const A& value, detail::IndexAt lane) {
    return detail::shuffle_from(value, lane, detail::trace::Source::any);
}

template <detail::Shuffled A, Operand D>
auto shuffle_up(const A& value, const D& delta, detail::Where where = detail::Where::current()) {
    return detail::shuffle_or_keep(value, lane_id() - Value<Index>{delta}, where);
}
template <detail::Shuffled A, Operand D>
auto shuffle_down(const A& value, const D& delta, detail::Where where = detail::Where::current()) {
    return detail::shuffle_or_keep(value, lane_id() + Value<Index>{delta}, where);
}
template <detail::Shuffled A, Operand M>
auto shuffle_xor(const A& value, const M& mask, detail::Where where = detail::Where::current()) {
    return detail::shuffle_or_keep(value, lane_id() ^ Value<Index>{mask}, where);
}

namespace detail {

/// The sum, minimum or maximum as an operation on `T`, with its identity. None passes over a NaN.
template <Op O, ScalarElement T>
struct Monoid {
    static Value<T> combine(const Value<T>& a, const Value<T>& b) {
        if constexpr (FloatingElement<T> && O != Op::add)
            return O == Op::min ? fminimum(a, b) : fmaximum(a, b);
        else
            return Value<T>{trace::binary(O, scalar_of<T>, a.emit(), b.emit())};
    }
    static T identity() {
        using Limits = std::numeric_limits<std::conditional_t<std::integral<T>, T, float>>;
        if constexpr (O == Op::add)
            return T{};
        else if constexpr (std::integral<T>)
            return O == Op::min ? Limits::max() : Limits::min();
        else
            return T(O == Op::min ? Limits::infinity() : -Limits::infinity());
    }
};

template <ScalarElement T>
struct Partials {
    Var<T> total;
    Var<T> before; ///< Of the earlier work-items; the identity if there are none.
};

/// A butterfly. After each step every lane of a block holds the block's total, so any lane that is present
/// can stand in for an absent partner. Where the compiler knows that none is absent, that path goes.
template <Op O, ScalarElement T>
Partials<T> by_shuffles(Value<T> value) {
    using M = Monoid<O, T>;
    Partials<T> result{value, M::identity()};
    const auto lane = cast<int>(lane_id());
    const auto present = ballot(true);
    const auto step = [&](int width, Value<int> source, Value<bool> exists) {
        const auto other = shuffle_from(result.total, source);
        result.before =
            select(exists && (lane & width) != 0, M::combine(other, result.before), result.before);
        result.total = select(exists, M::combine(other, result.total), result.total);
    };
    const auto butterfly = [&](auto&& each) {
        for (int width = 1; width < 64; width *= 2) if_(width < subgroup_size(), [&] { each(width); });
    };
    if_(popcount(present) == subgroup_size(), [&] {
        butterfly([&](int width) { step(width, lane ^ width, true); });
    }).else_([&] {
        butterfly([&](int width) {
            const auto first = (lane ^ width) & -width;
            const auto block = present >> first & ((std::uint64_t{1} << width) - 1);
            step(width, first + countr_zero(block), block != 0);
        });
    });
    return result;
}

/// The member of `Partials` that the caller will read.
enum class Wanted : std::uint8_t { total, before };

template <Op O, Wanted W, ScalarElement T>
Partials<T> across_subgroup(Value<T> value, Where where) {
    trace::locate(where);
    // Only integers give the same total in whatever order the hardware takes them.
    if constexpr (W == Wanted::total && std::integral<T> && sizeof(T) <= 4) {
        Partials<T> result;
        if_(Value<bool>{trace::has_reduce()}, [&] {
            result.total = Value<T>{trace::reduce(O, value.emit())};
        }).else_([&] { result.total = by_shuffles<O, T>(value).total; });
        return result;
    } else {
        return by_shuffles<O, T>(value);
    }
}

/// An associative operator, which takes the earlier value first.
template <class F, class T>
concept Joins = requires(const F& join, const Var<T>& a, Var<T>& result) { result = join(a, a); };

/// A total that may be of no values at all, so that an operator needs no identity.
template <Element T>
struct Total {
    Var<bool> exists = false;
    Var<T> value = {};

    [[nodiscard]] Var<T> then(const Var<T>& later, const Joins<T> auto& join) const {
        Var<T> both = later;
        if_(exists, [&] { both = join(value, later); });
        return both;
    }

    [[nodiscard]] Total then(const Total& later, const Joins<T> auto& join) const {
        Total both = *this;
        if_(later.exists, [&] {
            both.value = then(later.value, join);
            both.exists = true;
        });
        return both;
    }
};

template <Element T>
struct Scanned {
    Total<T> before; ///< Of those that come before the caller.
    Var<T> all;
};

/// Each subgroup gives its total, and they meet in `totals`. It holds one barrier, and `totals` must not be
/// written again until after another.
template <Element T>
Scanned<T> across_subgroups(const Var<T>& own, const Span<T>& totals, const Value<Index>& subgroups,
                            const Joins<T> auto& join, Where where = Where::current()) {
    if_(lane_id() == 0, [&] { totals[subgroup_id()] = own; });
    barrier(where);
    Scanned<T> result{{subgroup_id() > 0}, totals[0]};
    for (auto s : range(1, subgroups)) {
        if_(s == subgroup_id(), [&] { result.before.value = result.all; });
        result.all = join(result.all, Var<T>(totals[s]));
    }
    return result;
}

/// The same for a group of any size, with memory of its own and both barriers.
template <Element T>
Scanned<T> across_subgroups(const Var<T>& own, const Joins<T> auto& join, Where where) {
    const auto items = local_size(0) * local_size(1) * local_size(2);
    // No device has a subgroup narrower than this.
    constexpr int narrowest = 4;
    const SharedArray<T> totals{IndexAt{(items + narrowest - 1) / narrowest, where}};
    Scanned<T> result =
        across_subgroups<T>(own, totals, (items + subgroup_size() - 1) / subgroup_size(), join, where);
    barrier(where);
    return result;
}

template <Op O, Wanted W, ScalarElement T>
Partials<T> across_group(Value<T> value, Where where) {
    const auto join = Monoid<O, T>::combine;
    const Partials<T> own = across_subgroup<O, W, T>(value, where);
    const Scanned<T> others = across_subgroups<T>(own.total, join, where);
    return {others.all, others.before.then(own.before, join)};
}

/// A sum promotes its operand as `+` does.
template <Op O, Operand A>
using Combined = std::conditional_t<O == Op::add, Promoted<A>, TypeOf<A>>;

/// What totals of `T` are kept in until the end: a 16-bit one would soon stop growing.
template <ScalarElement T>
using Running = std::conditional_t<FloatingElement<T> && sizeof(T) == 2, float, T>;

} // namespace detail

// subgroup_sum, subgroup_inclusive_sum, subgroup_exclusive_sum, their group_ forms, and the same for min and
// max. Scans follow the linear local id. The group_ forms hold barriers, so the whole group must reach them.
#define LATHE_COLLECTIVES_OVER(level, name, op)                                                              \
    template <Operand A, ScalarElement T = detail::Combined<detail::Op::op, A>>                              \
    Value<T> level##_##name(const A& a, detail::Where where = detail::Where::current()) {                    \
        using namespace detail;                                                                              \
        return cast<T>(across_##level<Op::op, Wanted::total, Running<T>>(a, where).total);                   \
    }                                                                                                        \
    template <Operand A, ScalarElement T = detail::Combined<detail::Op::op, A>>                              \
    Value<T> level##_exclusive_##name(const A& a, detail::Where where = detail::Where::current()) {          \
        using namespace detail;                                                                              \
        return cast<T>(across_##level<Op::op, Wanted::before, Running<T>>(a, where).before);                 \
    }                                                                                                        \
    template <Operand A, ScalarElement T = detail::Combined<detail::Op::op, A>>                              \
    Value<T> level##_inclusive_##name(const A& a, detail::Where where = detail::Where::current()) {          \
        using namespace detail;                                                                              \
        const Value<Running<T>> value = a;                                                                   \
        return cast<T>(Monoid<Op::op, Running<T>>::combine(level##_exclusive_##name(value, where), value));  \
    }
#define LATHE_VEC_REDUCTION(name)                                                                            \
    template <KernelScalar E, int N>                                                                         \
    auto name(const Vec<E, N>& a, detail::Where where = detail::Where::current()) {                          \
        return detail::zip([&](const auto& x) { return name(x, where); }, a);                                \
    }
#define LATHE_COLLECTIVES(name, op)                                                                          \
    LATHE_COLLECTIVES_OVER(subgroup, name, op)                                                               \
    LATHE_COLLECTIVES_OVER(group, name, op)                                                                  \
    LATHE_VEC_REDUCTION(subgroup_##name)                                                                     \
    LATHE_VEC_REDUCTION(group_##name)
LATHE_COLLECTIVES(sum, add)
LATHE_COLLECTIVES(min, min)
LATHE_COLLECTIVES(max, max)
#undef LATHE_COLLECTIVES
#undef LATHE_COLLECTIVES_OVER
#undef LATHE_VEC_REDUCTION

} // namespace lathe
