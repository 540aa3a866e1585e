// The kernels of a product. An epilogue's formula takes the results, the sum, the row, the column and the
// extras.
#pragma once

#include <lathe/algorithms/product_plans.hpp>
#include <lathe/algorithms/reduce.hpp>

namespace lathe::detail {

/// One group's part of the product, on any device. `finish` gets the tile of sums, its corner and its layer,
/// which counts the batches of each split in turn.
template <Factor T, int Rank>
void multiply_tile(const ProductPlan& plan, const Span<const T, Rank>& left, const Span<const T, Rank>& right,
                   const Var<Index>& bands, const Var<Index>& batches, const Var<Index>& stretch,
                   const auto& finish) {
    const auto layer = group_id(2) / max(bands, 1);
    const auto a = matrix_of(left.unchecked(), layer % max(batches, 1));
    const auto b = matrix_of(right.unchecked(), layer % max(batches, 1));
    const auto top = (group_id(2) % max(bands, 1) * group_count(0) + group_id(0)) * plan.rows;
    const auto first = group_id(1) * plan.columns;
    const auto skipped = layer / max(batches, 1) * stretch;
    const auto steps = min(stretch, (a.extent(1) + plan.depth - 1) / plan.depth - skipped);
    if_(top >= a.extent(0), [] { return_(); });
    const TileWindow rows{a, {top, skipped * plan.depth}, {plan.rows, plan.depth}};
    const TileWindow columns{b, {skipped * plan.depth, first}, {plan.depth, plan.columns}};
    Tile<ProductSum<T>> sums{plan.rows, plan.columns};
    for (const auto& [step, x, y] : tile_steps(steps, rows.going_right(), columns.going_down()))
        sums.multiply_add(x, y, plan.precision);
    finish(sums, Corner{top, first}, layer);
}

/// Launches `multiply_tile`. `finish` also gets the parameters for `more`.
template <Factor T, int Rank, class... More>
void multiply_tiles(const ProductPlan& plan, const Formula* epilogue, const BufferView<const T, Rank>& a,
                    const BufferView<const T, Rank>& b, Index batches, const auto& finish,
                    const More&... more) {
    const auto body = [&](Span<const T, Rank> left, Span<const T, Rank> right, Var<Index>& bands,
                          Var<Index>& count, Var<Index>& stretch, auto&... rest) {
        multiply_tile(plan, left, right, bands, count, stretch,
                      [&](const auto&... given) { finish(given..., rest...); });
    };
    run(a.device(), {"matmul", epilogue, plan.key()}, plan.groups, body, a, b,
        plan.groups.groups.values[2] / batches / plan.splits, batches, plan.steps, more...);
}

/// The sums of each split, by batch, row and column.
template <Factor T, int Rank>
BufferView<const ProductSum<T>, 3> partial_products(const ProductPlan& plan, ProductShape shape,
                                                    const BufferView<const T, Rank>& a,
                                                    const BufferView<const T, Rank>& b) {
    using Sum = ProductSum<T>;
    const Index layers = plan.splits * shape.batches;
    auto partials = uninitialised<Sum>(a.device(), layers * shape.rows * shape.columns)
                        .reshape(layers, shape.rows, shape.columns);
    const auto keep = [&](const Tile<Sum>& sums, const Corner& corner, const Value<Index>& layer,
                          const Span<Sum, 3>& all) {
        TileWindow{all.unchecked().row(layer), corner, {plan.rows, plan.columns}}.store(sums);
    };
    multiply_tiles(plan, nullptr, a, b, shape.batches, keep, partials);
    return partials;
}

/// The same for a product with one row or one column, which reads the other operand as a reduction does.
template <Factor T, int Rank>
BufferView<const ProductSum<T>, 3> products_with_vector(ProductShape shape,
                                                        const BufferView<const T, Rank>& a,
                                                        const BufferView<const T, Rank>& b) {
    using Sum = ProductSum<T>;
    const auto terms =
        own_map([](const auto& x, const auto& y) { return cast<Sum>(x) * cast<Sum>(y); }, a, b.transposed());
    const auto sums = reduced<Sum>("matmul", terms, {true, 0}, Add{}, Axis{Rank - 1});
    return sums.reshape(shape.batches, shape.rows, shape.columns);
}

/// An extra with as many axes as a batched output is a batch too, and the epilogue gets one matrix of it.
template <class Extra, int Rank>
concept BatchedExtra = Rank > 2 && AnyBuffer<Extra>&& Extra::rank == Rank;

template <class Extra, int Rank>
struct EpilogueParameter : ParameterFor<Extra> {};
template <AnyBuffer Extra, int Rank>
struct EpilogueParameter<Extra, Rank>
    : std::type_identity<Span<const ElementOf<Extra>, BatchedExtra<Extra, Rank> ? 2 : Extra::rank>> {};

template <int Rank, KernelParameter P>
P part_of_extra(const P& parameter, const Value<Index>&) {
    return parameter;
}
template <int Rank, MaybeConstElement T>
    requires(Rank > 2)
Span<T, 2> part_of_extra(const Span<T, Rank>& parameter, const Value<Index>& batch) {
    return matrix_of(parameter, batch);
}

template <Element... C>
std::tuple<Var<C>&...> references_to(std::tuple<Var<C>...>& variables) {
    return std::apply([](auto&... each) { return std::tie(each...); }, variables);
}

/// Adds up each element's partial sums in their order, so the result is the same on every run.
template <ScalarElement Sum, int Rank, Element... C, class... Extra>
void finish_products(const Formula& epilogue, ProductShape shape, const BufferView<const Sum, 3>& partials,
                     const std::tuple<BufferView<C, Rank>...>& outputs, const Extra&... extras) {
    const auto body = [&](Span<const Sum, 3> all, Span<C, Rank>... c, auto&... rest) {
        Var<Index> row = global_id(1);
        Var<Index> column = global_id(0);
        Var<Sum> sum;
        for (auto layer : range(global_id(2), all.extent(0), global_size(2)))
            sum += all.unchecked()(layer, row, column);
        std::tuple<Var<C>...> results;
        std::apply(epilogue, std::tuple_cat(references_to(results), std::tie(sum, row, column),
                                            std::tuple{part_of_extra<Rank>(rest, global_id(2))...}));
        std::forward_as_tuple(matrix_of(c.unchecked(), global_id(2))(global_id(1), global_id(0))...) =
            results;
    };
    std::apply([&](const auto&... c) {
        run(partials.device(), {.name = "matmul_finish", .formula = &epilogue, .has_adjoint = true},
            Range{shape.columns, shape.rows, shape.batches}, body, partials, c..., extras...);
    }, outputs);
}

template <Factor T, int Rank, Element... C, class... Extra>
void multiply(Precision precision, ProductShape shape, const BufferView<const T, Rank>& a,
              const BufferView<const T, Rank>& b, const Formula& epilogue,
              const std::tuple<BufferView<C, Rank>...>& outputs, const Extra&... extras) {
    using Sum = ProductSum<T>;
    if (FloatingElement<T> && is_taped(a.device())) {
        const BufferView<const Sum, 3> sums{
            taped_product(precision, shape, a.lathe_region(), b.lathe_region())};
        return finish_products(epilogue, shape, sums, outputs, extras...);
    }
    if (is_product_with_vector(a.device(), scalar_of<T>, shape))
        return finish_products(epilogue, shape, products_with_vector(shape, a, b), outputs, extras...);
    const ProductPlan plan = plan_product(a.device(), scalar_of<T>, precision, shape);
    if constexpr ((ScalarElement<C> && ...)) {
        const auto finish = [&](const Tile<Sum>& sums, const Corner& corner, const Value<Index>& batch,
                                Span<C, Rank>... c, auto&... rest) {
            const std::tuple windows{
                TileWindow{matrix_of(c.unchecked(), batch), corner, {plan.rows, plan.columns}}...};
            const std::tuple parts{part_of_extra<Rank>(rest, batch)...};
            const auto tiles = std::get<0>(windows).map([&](Var<Index> row, Var<Index> column, Var<Sum> sum) {
                std::tuple<Var<C>...> results;
                std::apply(epilogue,
                           std::tuple_cat(references_to(results), std::tie(sum, row, column), parts));
                return results;
            }, sums);
            [&]<std::size_t... N>(std::index_sequence<N...>) {
                (std::get<N>(windows).store(std::get<N>(tiles)), ...);
            }(std::index_sequence_for<C...>{});
        };
        if (plan.splits == 1)
            return std::apply([&](const auto&... c) {
                multiply_tiles(plan, &epilogue, a, b, shape.batches, finish, c..., extras...);
            }, outputs);
    }
    finish_products(epilogue, shape, partial_products(plan, shape, a, b), outputs, extras...);
}

} // namespace lathe::detail
