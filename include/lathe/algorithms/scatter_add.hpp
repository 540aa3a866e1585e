// Adds values at indices that may repeat.
#pragma once

#include <lathe/algorithms/movement.hpp>
#include <lathe/algorithms/tally.hpp>

namespace lathe {

namespace detail {

/// Does a `scatter_add` as a tally and gives true, unless an atomic for each element is as good.
template <ElementsOrValue V, Elements I, ScalarElement T>
bool add_as_tally(const V& values, const I& indices, BufferView<T> out, Where where) {
    const auto term = [where](const auto& all, const auto& value, const auto& index) {
        // The load is dropped, and its check stays.
        [[maybe_unused]] const Var<T> present = all[{index, where}];
        return std::make_pair(cast<Index>(index), Value<T>{read_as<T>(value, where)});
    };
    const auto terms = own_map(term, Whole<T>{out, "out"}, values, indices);
    Source source = source_of<Index, T>("scatter_add", terms, variant_at(where));
    require_shape("scatter_add", indices, source.shape());
    const Device device = out.device();
    const auto places = static_cast<Index>(out.size());
    const TallyPlan plan = plan_tally(device, source.size(), places, sizeof(typename Weights<T>::Cell));
    const bool has_few_groups = !is_cpu(device) && source.size() < 4 * plan.share;
    if (plan.meeting == Meeting::in_output || has_few_groups || source.size() == 0 || is_taped(device))
        return false;
    source.keep_apart_from(out.lathe_region(), false);
    tally<Weights<T>>("scatter_add", source, plan, out);
    return true;
}

} // namespace detail

/// `out[indices[i]] += values[i]`, where indices may repeat. Floating-point terms are added in any order.
template <ElementsOrValue V, Elements I, WritableBuffer Out>
    requires(detail::Plain<Out>::rank == 1 && std::integral<detail::ResultOf<I>>)
void scatter_add(const V& values, const I& indices, Out&& out,
                 detail::Where where = detail::Where::current()) {
    using T = detail::ElementOf<Out>;
    if constexpr (detail::SixteenBitFloats<T>) {
        // A total in 16 bits stops growing after a few hundred terms.
        Buffer<float> sums{cast<float>(out)};
        scatter_add(values, indices, sums, where);
        detail::view_of(out) = cast<T>(sums);
    } else {
        if constexpr (ScalarElement<T>)
            if (detail::add_as_tally(values, indices, detail::view_of(out), where)) return;
        detail::put_at("scatter_add", values, indices, detail::view_of(out), where,
                       [](auto& element, const auto& value, detail::Where at) {
            atomic_add(element, value, Scope::device, at);
        });
    }
}

} // namespace lathe
