// Several elements for each work-item, which a group or a subgroup loads, scans, reduces and stores together.
#pragma once

#include <lathe/capabilities.hpp>
#include <lathe/dsl/debug.hpp>
#include <lathe/dsl/item_layout.hpp>
#include <lathe/error.hpp>

namespace lathe {

/// The elements of a span from `first`, as many as the layout holds or up to the span's end. There must be
/// one at least. The whole group must make each call, or with a layout of one subgroup the whole subgroup.
template <Element T>
class GroupItems {
public:
    template <MaybeConstElement From>
        requires std::same_as<std::remove_const_t<From>, T>
    GroupItems(const ItemLayout& layout, const Span<From>& from, const Value<Index>& first,
               detail::Where where = detail::Where::current())
        : tile_{valid(layout), first, from.size()} {
        const auto size = local_size(0) * local_size(1) * local_size(2);
        if (layout.lanes > 1)
            assert_(subgroup_size() == layout.lanes && size % layout.lanes == 0 &&
                        (layout.subgroups == 1 ? size > 0 : size == layout.group_size()),
                    "the group must be the whole subgroups that the ItemLayout gives", where);
        assert_(first >= 0 && first < from.size(), "the first of a group's items must be in its span", where);
        items_ = tile_.load<T>([&](const Value<Index>& i) { return Var<T>(from.unchecked()[i]); });
    }

    /// Calls `use(item, index)` for each of this work-item's own, with its index in the span.
    template <std::invocable<Var<T>&, Value<Index>> Use>
    void for_each(Use use) {
        tile_.for_each_present([&](int item) { use(at(item), tile_.index(item)); });
    }

    /// At the indices that they came from.
    void store(const Span<T>& to, detail::Where where = detail::Where::current()) {
        assert_(tile_.first() + tile_.present() <= to.size(),
                "a group's items must fit in the span that takes them", where);
        for_each([&](const Var<T>& item, const Value<Index>& i) { to.unchecked()[i] = item; });
    }

    // These take the items in the order of their indices, so `combine` need not be commutative. Each gives
    // the total of the items, and of `first` if there is one.

    template <std::copy_constructible Combine>
    [[nodiscard]] Var<T> reduce(const Combine& combine) {
        return scan(combine, {}, [](int, const auto&) {});
    }

    template <std::copy_constructible Combine>
    Var<T> inclusive_scan(const Combine& combine) {
        return scan(combine, {}, [&](int item, const auto& totals) { at(item) = totals.through(item); });
    }

    template <detail::Shuffled First, std::copy_constructible Combine>
    Var<T> exclusive_scan(const First& first, const Combine& combine) {
        return scan(combine, {true, first},
                    [&](int item, const auto& totals) { at(item) = totals.before(item); });
    }

private:
    static ItemLayout valid(const ItemLayout& layout) {
        constexpr int most_items = 256;
        const auto is_within = [](int number, int most) { return number >= 1 && number <= most; };
        if (!is_within(layout.rows, most_items) || !is_within(layout.run, most_items / layout.rows) ||
            !is_within(layout.subgroups, layout.lanes == 1 ? 1 : 256) ||
            (layout.lanes != 1 && !detail::subgroups_of(layout.lanes)))
            throw CompileError(
                "an ItemLayout has 1 to 256 items for each work-item, in one lone work-item or in "
                "subgroups of 4, 8, 16, 32 or 64 lanes");
        return layout;
    }

    Var<T>& at(int item) { return items_[static_cast<std::size_t>(item)]; }

    template <std::copy_constructible Combine>
    Var<T> scan(const Combine& combine, const detail::Total<T>& start, const auto& keep) {
        const auto join = detail::on_copies<T>(combine);
        const ItemLayout& layout = tile_.policy();
        detail::TileScan<T, decltype(join)> totals{layout, items_, join};
        totals.start_from(start);
        Var<T> total;
        Var<bool> has_last = false;
        tile_.for_each_present([&](int item) {
            keep(item, totals);
            if_(tile_.index(item) + 1 == tile_.first() + tile_.present(), [&] {
                total = totals.through(item);
                has_last = true;
            });
        });
        if (layout.lanes == 1) return total;
        if (layout.subgroups == 1) return Var<T>(detail::shuffle_from(total, countr_zero(ballot(has_last))));
        const SharedArray<T> shared{1};
        if_(has_last, [&] { shared[0] = total; });
        barrier();
        return shared[0];
    }

    detail::GroupTile tile_;
    std::vector<Var<T>> items_;
};

template <MaybeConstElement T, class First>
GroupItems(ItemLayout, Span<T>, First) -> GroupItems<std::remove_const_t<T>>;

namespace detail {

/// The order of a sort, in which a NaN comes last. The two may be of different types.
template <KernelScalar A, KernelScalar B>
Value<bool> key_precedes(const A& a, const B& b) {
    if constexpr (FloatingElement<TypeOf<B>>)
        return a < b || (isnan(b) && !isnan(a));
    else
        return a < b;
}

struct Less {
    template <Element T>
    Value<bool> operator()(Var<T>& a, Var<T>& b) const {
        if constexpr (ScalarElement<T>)
            return key_precedes(a, b);
        else
            return a < b;
    }
};

/// Whether `other` goes before `own` in a stable order.
template <Element T>
Value<bool> precedes(Var<T> other, Var<T> own, const Value<bool>& is_earlier, const auto& less) {
    return select(is_earlier, !Value<bool>{less(own, other)}, Value<bool>{less(other, own)});
}

} // namespace detail

/// The key's place if the subgroup's keys were sorted by `less`, with equal ones in the order of their lanes.
template <detail::Shuffled A, std::copy_constructible Order = detail::Less,
          Element T = detail::ShuffledType<A>>
Value<int> subgroup_rank(const A& key, Order less = {}, detail::Where where = detail::Where::current()) {
    const Var<T> own = key;
    Var<int> rank;
    Var<std::uint64_t> rest = ballot(true, where);
    while_([&] { return rest != 0U; }, [&] {
        const Value<int> lane = countr_zero(rest);
        rank += detail::precedes<T>(Var<T>(detail::shuffle_from(own, lane)), own, lane < lane_id(), less);
        rest &= rest - 1U;
    });
    return rank;
}

/// The same across the group. It holds barriers, and each work-item compares its key with all the others.
template <detail::Shuffled A, std::copy_constructible Order = detail::Less,
          Element T = detail::ShuffledType<A>>
Value<int> group_rank(const A& key, Order less = {}, detail::Where where = detail::Where::current()) {
    const Var<T> own = key;
    const auto place = (local_id(2) * local_size(1) + local_id(1)) * local_size(0) + local_id(0);
    const SharedArray<T> keys{detail::IndexAt{local_size(0) * local_size(1) * local_size(2), where}};
    keys[place] = own;
    barrier(where);
    Var<int> rank;
    for (auto other : range(keys.size())) rank += detail::precedes<T>(keys[other], own, other < place, less);
    barrier(where);
    return rank;
}

} // namespace lathe
