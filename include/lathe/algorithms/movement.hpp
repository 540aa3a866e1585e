// Fills, gathers, scatters and transposes.
#pragma once

#include <lathe/algorithms/narrowing.hpp>
#include <lathe/algorithms/operators.hpp>
#include <lathe/dsl/position.hpp>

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
    const Region& to = out.lathe_region();
    common_shape("gather", indices, to);
    run_over(out.device(), {"gather", true, variant_at(where), {}, {"out", "from"}}, Range{out.size()},
             [&](auto& result, auto& source, auto&... leaves) {
        result[global_id()] = source[{evaluate(indices, std::tie(leaves...), global_id()), where}];
    }, safe_from(indices, to, true), flat(out), apart_from(from, to, false));
}

/// `out[indices[i]] = values[i]`, where no index is given twice. One out of bounds is a `KernelError`.
template <ElementsOrValue V, Elements I, WritableBuffer Out>
    requires(detail::Plain<Out>::rank == 1 && std::integral<detail::ResultOf<I>>)
void scatter(const V& values, const I& indices, Out&& out, detail::Where where = detail::Where::current()) {
    using namespace detail;
    const auto pairs = detail::fixed_map(
        [](const auto& value, const auto& index) { return std::make_pair(value, index); }, values, indices);
    run_over(out.device(), {"scatter", true, variant_at(where), {}, {"out"}},
             Range{shape_of_elements("scatter", pairs).size()}, [&](auto& result, auto&... leaves) {
        const auto [value, index] = evaluate(pairs, std::tie(leaves...), global_id());
        result[{index, where}] = value;
    }, safe_from(pairs, out.lathe_region(), false), flat(out));
}

/// `out(column, row) = in(row, column)`.
template <Elements In, WritableBuffer Out>
    requires(detail::rank_of<In> == 2 && detail::Plain<Out>::rank == 2)
void transpose(const In& in, Out&& out) {
    using namespace detail;
    using T = ElementOf<Out>;
    Region turned = shape_of_elements("transpose", in);
    std::swap(turned.extents[0], turned.extents[1]);
    require_same_shape("transpose", turned, out.lathe_region());
    static constexpr int side = sizeof(T) <= 16 ? 32 : sizeof(T) <= 256 ? 8 : 1;
    const int rows = out.device().info().vector_bytes > 0 ? 1 : std::min(side, 8);
    const Grid tiles{{divide_up(out.extent(0), side), divide_up(out.extent(1), side)}, {side, rows}};
    run_over(out.device(), {"transpose"}, tiles, [&](auto& result, auto&... leaves) {
        // The odd row length keeps a column's elements in different banks.
        const SharedArray<T, 2> tile{side, side + 1};
        const auto width = result.extent(0), height = result.extent(1);
        const auto left = group_id(0) * side, top = group_id(1) * side;
        for (auto y : range(local_id(1), side, rows))
            if_(top + y < height && left + local_id(0) < width, [&] {
                tile(y, local_id(0)) =
                    evaluate(in, std::tie(leaves...), (top + y) * width + left + local_id(0));
            });
        barrier();
        for (auto x : range(local_id(1), side, rows))
            if_(left + x < width && top + local_id(0) < height,
                [&] { result(left + x, top + local_id(0)) = tile(local_id(0), x); });
    }, safe_from(in, out.lathe_region(), false), out);
}

} // namespace lathe
