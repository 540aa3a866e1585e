// Products of matrices.
#pragma once

#include <lathe/algorithms/matmul_kernels.hpp>
#include <lathe/float8.hpp>

namespace lathe {
namespace detail {

template <Element C>
Var<C> converted_result(const auto& result) {
    if constexpr (ScalarElement<C> || EnumElement<C>)
        return cast<C>(result);
    else
        return result;
}

template <Element... C, class... R>
std::tuple<Var<C>...> converted_results(const std::tuple<R...>& results) {
    static_assert(sizeof...(R) == sizeof...(C), "lathe: the epilogue's tuple has one value for each output");
    return std::apply([](const R&... each) { return std::tuple<Var<C>...>{converted_result<C>(each)...}; },
                      results);
}

struct KeepSum : LibraryFunction {
    template <ScalarElement T>
    Var<T> operator()(const Var<T>& sum, const Value<Index>&, const Value<Index>&) const {
        return sum;
    }
};

template <class C>
struct OutputsOf {
    static auto views(C& c) { return std::tuple{view_of(c)}; }
};
template <WritableBuffer... Out>
struct OutputsOf<Outputs<Out...>> {
    static auto views(const Outputs<Out...>& c) { return c.buffers; }
};

/// 8-bit floats are multiplied as `Half`, which holds each exactly.
template <AnyBuffer A>
auto as_factors(const A& a) {
    if constexpr (is_float8<ElementOf<A>>) {
        const NewBuffer<Half, A::rank> wide{
            own_map([](const auto& x) { return cast<Half>(to_float(x)); }, a)};
        return read_only(wide);
    } else {
        return read_only(a);
    }
}

template <Factor T, int Left, int Right, int Rank, Element... C, std::copy_constructible Epilogue,
          class... Extra>
void multiply_into(Precision precision, const BufferView<const T, Left>& a,
                   const BufferView<const T, Right>& b, const std::tuple<BufferView<C, Rank>...>& outputs,
                   Epilogue epilogue, const Extra&... extras) {
    static_assert(Left >= 2 && Right >= 2 && Left <= Rank && Right <= Rank,
                  "lathe: matmul takes matrices, and its output has the batches of both; for a vector, write "
                  "x.with_axis(0) or x.with_axis(1)");
    using Sum = ProductSum<T>;
    const auto regions =
        std::apply([](const auto&... c) { return std::array{c.lathe_region()...}; }, outputs);
    require_apart_and_alike("the outputs of matmul", regions);
    const ProductShape shape = shape_of_product(a.lathe_region(), b.lathe_region(), regions[0]);
    if (shape.batches == 0) return;

    const auto finish = [&](Var<C>&... results, const Var<Sum>& sum, Var<Index>& row, Var<Index>& column,
                            auto&... rest) {
        const auto given = epilogue(sum, Value<Index>{row}, Value<Index>{column}, rest...);
        if constexpr (sizeof...(C) == 1)
            ((results = converted_result<C>(given)), ...);
        else
            std::tie(results...) = converted_results<C...>(given);
    };
    const Formula formula = Formula::of<Var<C>..., Var<Sum>, Var<Index>, Var<Index>,
                                        typename EpilogueParameter<Extra, Rank>::type...>(
        "matmul", !is_librarys<Epilogue>, finish);
    constexpr int row = sizeof...(C) + 1;
    const auto prepared = [&]<class E>(const E& extra, [[maybe_unused]] int number) {
        if constexpr (AnyBuffer<E>) {
            Region region = extra_apart_from(extra.lathe_region(), regions,
                                             reads_only_at(formula, row + 2 + number, row, row + 1));
            return BufferView<const ElementOf<E>, E::rank>{
                BatchedExtra<E, Rank> ? with_batches_of(region, regions[0]) : region};
        } else {
            return extra;
        }
    };
    const auto operand = [&](const Region& given, int side) {
        const Region packed = packed_for_product(given, side, shape);
        return BufferView<const T, Rank>{
            with_batches_of(extra_apart_from(packed, regions, false), regions[0])};
    };
    [&]<std::size_t... N>(std::index_sequence<N...>) {
        multiply(precision, shape, operand(a.lathe_region(), 0), operand(b.lathe_region(), 1), formula,
                 outputs, prepared(extras, N)...);
    }(std::index_sequence_for<Extra...>{});
}

} // namespace detail

/// One buffer or view, or `outputs(c, d)` for an epilogue that gives a `std::tuple`.
template <class C>
concept ProductOutput = WritableBuffer<C> || requires(C& c) { c.buffers; };

/// `c(row, column) = epilogue(sum, row, column, extras...)`, where `sum` is that element of `a` times `b`.
/// Leading axes are batches, and broadcast. An extra is a value, or a buffer that the epilogue gets as a
/// `Span<const T>`.
template <AnyBuffer A, AnyBuffer B, ProductOutput C, std::copy_constructible Epilogue = detail::KeepSum,
          class... Extra>
    requires((AnyBuffer<Extra> || detail::HostOperand<Extra>) && ...)
void matmul(Precision precision, const A& a, const B& b, C&& c, Epilogue epilogue = {},
            const Extra&... extras) {
    using namespace detail;
    using T = ElementOf<A>;
    constexpr bool can_multiply =
        is_float8<T> ? is_float8<ElementOf<B>> : Factor<T> && std::same_as<T, ElementOf<B>>;
    static_assert(can_multiply,
                  "lathe: matmul takes two operands of one type: float, double, Half, BFloat16 or "
                  "std::int8_t; or two of 8-bit floats");
    if constexpr (can_multiply)
        multiply_into(precision, as_factors(a), as_factors(b), OutputsOf<Plain<C>>::views(c), epilogue,
                      extras...);
}

/// The same, at full precision: `float` never drops to tf32.
template <AnyBuffer A, AnyBuffer B, ProductOutput C, std::copy_constructible Epilogue = detail::KeepSum,
          class... Extra>
void matmul(const A& a, const B& b, C&& c, Epilogue epilogue = {}, const Extra&... extras) {
    matmul(Precision::full, a, b, c, epilogue, extras...);
}

} // namespace lathe
