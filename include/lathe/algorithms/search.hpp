// Binary searches.
#pragma once

#include <lathe/algorithms/keys.hpp>
#include <lathe/algorithms/movement.hpp>

namespace lathe {
namespace detail {

/// How many of the first `count` places have `holds`, given that those come first. The steps depend on the
/// count alone, so all lanes take the same ones.
template <std::invocable<Value<Index>> Holds>
Value<Index> partition_point(const Value<Index>& count, const Holds& holds) {
    Var<Index> first = 0;
    Var<Index> left = count;
    while_([&] { return left > 0; }, [&] {
        const Value<Index> step = (left + 1) >> 1;
        first += select(holds(first + step - 1), step, 0);
        left -= step;
    });
    return first;
}

} // namespace detail

/// Each of `places` becomes the number of `sorted` keys that are less than its query, in the order that
/// `sort` gives.
template <AnyBuffer Sorted, Elements Queries, WritableBuffer Places>
    requires(Sorted::rank == 1 && ScalarElement<detail::ElementOf<Sorted>> &&
             std::integral<detail::ElementOf<Places>>)
void lower_bound(const Sorted& sorted, const Queries& queries, Places&& places) {
    using namespace detail;
    using Place = ElementOf<Places>;
    require_shape("lower_bound", queries, places.lathe_region());
    fitted(number_of(static_cast<Index>(sorted.size())), scalar_of<Place>);
    const auto search = [](const auto& keys, const auto& query) {
        const auto is_less = [&](const Value<Index>& i) { return key_precedes(keys.unchecked()[i], query); };
        return cast<Place>(partition_point(keys.size(), is_less));
    };
    assign(own_map(search, Whole<const ElementOf<Sorted>>{sorted, "sorted"}, queries), places);
}

} // namespace lathe
