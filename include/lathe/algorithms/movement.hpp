// Fills, gathers, scatters and transposes.
#pragma once

#include <lathe/algorithms/narrowing.hpp>
#include <lathe/algorithms/operators.hpp>

namespace lathe {

namespace detail {

/// A kernel whose errors name the caller's line is kept for that line alone.
inline Index variant_at(Where where) {
    return static_cast<Index>(std::hash<std::string_view>{}(where.file_name()) + where.line());
}

/// Unsigned elements may count down.
template <ScalarElement T>
using StepOf = std::conditional_t<std::integral<T>, std::int64_t, T>;

/// Throws an `Error` unless the last of `count` numbers fits in the type of the first.
LATHE_API void require_sequence_fits(Number first, Number step, Index count);

/// Calls `put(element of out, value, where)` for each index.
template <ElementsOrValue V, Elements I, Element T, std::default_initializable Put>
void put_at(const char* algorithm, const V& values, const I& indices, BufferView<T> out, Where where, Put) {
    const auto put = [where](const auto& all, const auto& value, const auto& index) {
        Put{}(all[{index, where}], value, where);
    };
    const auto puts = own_map(put, Whole<T>{out, "out"}, values, indices);
    require_buffer<Plain<decltype(puts)>>();
    Source source = source_of<>(algorithm, puts, variant_at(where));
    require_shape(algorithm, indices, source.shape());
    source.keep_apart_from(out.lathe_region(), false);
    assign(algorithm, std::move(source), {});
}

} // namespace detail

/// A number that does not fit in the elements is an `Error`.
template <WritableBuffer Out>
void fill(Out&& out, const detail::Given<detail::ElementOf<Out>>& value) {
    const detail::ElementOf<Out> element = value;
    detail::assign(element, out);
}

/// Element n becomes `first + n * step`. It is an `Error` if any would not fit.
template <WritableBuffer Out, ScalarElement T = detail::ElementOf<Out>>
void iota(Out&& out, detail::Given<T> first = 0, detail::Given<detail::StepOf<T>> step = 1) {
    using namespace detail;
    using Wide = std::conditional_t<SixteenBitFloats<T>, float, T>;
    require_sequence_fits(number_of(first.value), number_of(step.value), static_cast<Index>(out.size()));
    assign(cast<T>(cast<Wide>(element_index) * Wide(step.value) + Wide(first.value)), out);
}

/// `out[i] = from[indices[i]]`. An index out of bounds is a `KernelError`.
template <AnyBuffer From, Elements I, WritableBuffer Out>
    requires(From::rank == 1 && std::integral<detail::ResultOf<I>>)
void gather(const From& from, const I& indices, Out&& out, detail::Where where = detail::Where::current()) {
    using namespace detail;
    require_shape("gather", indices, out.lathe_region());
    const auto take = [where](const auto& all, const auto& index) { return Var(all[{index, where}]); };
    const auto taken = own_map(take, Whole<const ElementOf<From>>{from, "from"}, indices);
    assign("gather", source_of<ElementOf<Out>>("gather", taken, variant_at(where)),
           std::array{leaf_of_elements(out)});
}

/// `out[indices[i]] = values[i]`, where no index is given twice. One out of bounds is a `KernelError`.
template <ElementsOrValue V, Elements I, WritableBuffer Out>
    requires(detail::Plain<Out>::rank == 1 && std::integral<detail::ResultOf<I>>)
void scatter(const V& values, const I& indices, Out&& out, detail::Where where = detail::Where::current()) {
    detail::put_at("scatter", values, indices, detail::view_of(out), where,
                   [](auto& element, const auto& value, detail::Where) { element = value; });
}

/// `out(column, row) = in(row, column)`.
template <Elements In, WritableBuffer Out>
    requires(detail::rank_of<In> == 2 && detail::Plain<Out>::rank == 2)
void transpose(const In& in, Out&& out) {
    using namespace detail;
    Source source = source_of<ElementOf<Out>>("transpose", in);
    Region turned = source.shape();
    std::swap(turned.extents[0], turned.extents[1]);
    require_same_shape("transpose", turned, out.lathe_region());
    assign("transpose", std::move(source), std::array{leaf_of_elements(out.transposed())});
}

} // namespace lathe
