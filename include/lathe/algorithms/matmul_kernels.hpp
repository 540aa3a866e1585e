// Three ways to multiply matrices. Each calls `Product::finish` once for each result.
#pragma once

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/copy_async.hpp>
#include <lathe/dsl/subgroup_matrix.hpp>

namespace lathe::detail {

/// What products of `T` are summed in.
template <FloatingElement T>
using ProductSum = std::conditional_t<sizeof(T) == 8, double, float>;

template <FloatingElement T>
struct Product {
    BufferView<const T, 2> a, b;
    Formula epilogue; ///< It takes the result, the sum, the row, the column and the extras.

    template <Element C, KernelParameter... Extra>
    void finish(Var<ProductSum<T>> sum, Var<Index> row, Var<Index> column, const Span<C, 2>& c,
                Extra... extras) const {
        const Var<C> result;
        epilogue(result, sum, row, column, extras...);
        c.unchecked()(row, column) = result;
    }

    [[nodiscard]] Index rows() const { return a.extent(0); }
    [[nodiscard]] Index terms() const { return a.extent(1); }
    [[nodiscard]] Index columns() const { return b.extent(1); }
};

/// Zero past the edges.
template <Element T>
Var<T> padded(const Span<const T, 2>& m, Value<Index> row, Value<Index> column) {
    Var<T> element;
    if_(row < m.extent(0) && column < m.extent(1), [&] { element = m.unchecked()(row, column); });
    return element;
}

/// For the CPU. Both operands are first copied into panels that are read in order. A group is two registers
/// of columns, and keeps as many rows of sums as the other registers hold.
template <FloatingElement T, class... A>
void multiply_in_panels(const Product<T>& p, const A&... outputs) {
    using Sum = ProductSum<T>;
    const Device device = p.a.device();
    const int lanes = 2 * device.info().vector_bytes / int{sizeof(Sum)};
    const int rows = device.info().vector_bytes == 64 ? 12 : 6;
    const Index row_panels = divide_up(p.rows(), rows), column_panels = divide_up(p.columns(), lanes);
    auto left =
        uninitialised<Sum>(device, row_panels * rows * p.terms()).reshape(row_panels * rows, p.terms());
    auto right = uninitialised<Sum>(device, column_panels * p.terms() * lanes)
                     .reshape(column_panels, p.terms(), lanes);

    const auto pack = [&](auto& to, auto& from) {
        to(global_id(1), global_id(0)) = cast<Sum>(padded<T>(from, global_id(1), global_id(0)));
    };
    run(device, {"matmul_pad"}, Range{p.terms(), row_panels * rows}, pack, left, p.a);
    run(device, {"matmul_pack"}, Grid{{column_panels, p.terms()}, lanes}, [&](auto& to, auto& from) {
        to(group_id(0), global_id(1), local_id(0)) = cast<Sum>(padded<T>(from, global_id(1), global_id(0)));
    }, right, p.b);
    run(device, {"matmul", &p.epilogue}, Grid{{row_panels, column_panels}, lanes},
        [&](auto& a, auto& b, auto& c, auto&... extras) {
        const auto top = group_id(0) * rows;
        const auto column = group_id(1) * lanes + local_id();
        const auto panel = b.unchecked().row(group_id(1)).reshape(a.extent(1), lanes);
        std::vector<Var<Sum>> sums(static_cast<std::size_t>(rows));
        for (auto k : range(a.extent(1))) {
            const Value<Sum> term = panel(k, local_id());
            for (int r = 0; Var<Sum>& total : sums) total += a.unchecked()(top + r++, k) * term;
        }
        if_(column < c.extent(1), [&] {
            for (int r = 0; const Var<Sum>& total : sums) {
                const Value<Index> row = top + r++;
                if_(row < c.extent(0), [&] { p.finish(total, row, column, c, extras...); });
            }
        });
    }, read_only(left), read_only(right), outputs...);
}

/// For a GPU's ordinary units. A group of 16 by 16 stages tiles in shared memory, and each work-item keeps a
/// square of sums, in runs of four that load as one.
template <FloatingElement T, class... A>
void multiply_in_tiles(const Product<T>& p, const A&... outputs) {
    using Sum = ProductSum<T>;
    const int items = 16, depth = 16;
    const int each = sizeof(Sum) == 4 && std::min(p.rows(), p.columns()) >= 512 ? 8 : 4;
    const int side = items * each;
    run(p.a.device(), {"matmul", &p.epilogue, {each}, {.launch_bounds = {items * items}}},
        Grid{{divide_up(p.columns(), side), divide_up(p.rows(), side)}, {items, items}},
        [&](auto& a, auto& b, auto& c, auto&... extras) {
        const SharedArray<Sum, 2> left{depth, side + 4}, right{depth, side};
        const auto x = local_id(0), y = local_id(1);
        const auto top = group_id(1) * side, first = group_id(0) * side;
        const auto spread = [](Value<Index> item, int n) -> Value<Index> {
            return item * 4 + (n / 4 * 4 * items + n % 4);
        };
        std::vector<Var<Sum>> sums(static_cast<std::size_t>(each * each));
        for (auto k : range(0, a.extent(1), depth)) {
            for (int n = 0; n < side; n += items) {
                left(x, y + n) = cast<Sum>(padded<T>(a, top + y + n, k + x));
                right(y, x + n) = cast<Sum>(padded<T>(b, k + y, first + x + n));
            }
            barrier();
            for (auto step : range(depth).unroll(4)) {
                std::vector<Value<Sum>> from_a, from_b;
                for (int n = 0; n < each; ++n) from_a.emplace_back(left.unchecked()(step, spread(y, n)));
                for (int n = 0; n < each; ++n) from_b.emplace_back(right.unchecked()(step, spread(x, n)));
                for (std::size_t n = 0; n < sums.size(); ++n)
                    sums[n] += from_a[n / from_b.size()] * from_b[n % from_b.size()];
            }
            barrier();
        }
        for (int n = 0; const Var<Sum>& total : sums) {
            const Value<Index> row = top + spread(y, n / each), column = first + spread(x, n % each);
            if_(row < c.extent(0) && column < c.extent(1),
                [&] { p.finish(total, row, column, c, extras...); });
            ++n;
        }
    }, p.a, p.b, outputs...);
}

/// Starts the group's copy of `rows` by `columns` of `from`, from (`top`, `first`) on, with zeros past its
/// edges.
template <Element C>
void stage(const Span<C, 2>& tile, const Span<const C, 2>& from, Value<Index> top, Value<Index> first,
           int rows, int columns, int items) {
    for (auto n : range(0, rows * columns, items).unroll(4)) {
        const auto r = (n + local_id()) / columns, c = (n + local_id()) % columns;
        if_(r < rows, [&] {
            if_(top + r < from.extent(0) && first + c < from.extent(1), [&] {
                copy_async(tile(r, c), from(top + r, first + c));
            }).else_([&] { tile(r, c) = Var<C>{}; });
        });
    }
}

/// For matrix units. Eight subgroups, two down and four across, multiply one pair of tiles while the next is
/// on its way to shared memory.
template <FloatingElement T, class... A>
void multiply_on_units(const Product<T>& p, int lanes, const A&... outputs) {
    static constexpr int run_length = 16 / sizeof(T), depth = 64 / sizeof(T);
    using Run = Vec<T, run_length>;
    const int down = lanes == 32 ? 4 : 2, across = lanes == 8 ? 1 : 2;
    const int height = 2 * down * matrix_side, width = 4 * across * matrix_side, items = 8 * lanes;
    const auto in_runs = [](const BufferView<const T, 2>& m) {
        const bool has_whole_rows = m.is_contiguous() || (m.stride(1) == 1 && m.stride(0) % run_length == 0);
        return m.extent(1) % run_length == 0 && has_whole_rows &&
               reinterpret_cast<std::uintptr_t>(region::address(m.lathe_region())) % 16 == 0;
    };
    const bool wide = in_runs(p.a) && in_runs(p.b);
    run(p.a.device(),
        {"matmul", &p.epilogue, {lanes, wide}, {.launch_bounds = {items}, .subgroup_size = lanes}},
        Grid{{divide_up(p.columns(), width), divide_up(p.rows(), height)}, items},
        [&](auto& a, auto& b, auto& c, auto&... extras) {
        // One run more in each row puts the rows of a tile in different banks.
        const SharedArray<T, 3> left{2, height, depth + run_length}, right{2, depth, width + run_length};
        const auto top = group_id(1) * height, first = group_id(0) * width;
        const auto start_copies = [&]<Element C>(std::type_identity<C>, Value<Index> side, Value<Index> k) {
            constexpr int size = std::same_as<C, T> ? 1 : run_length;
            stage<C>(left.unchecked().row(side).template as<C>(), a.unchecked().template as<C>(), top,
                     k / size, height, depth / size, items);
            stage<C>(right.unchecked().row(side).template as<C>(), b.unchecked().template as<C>(), k,
                     first / size, depth, width / size, items);
        };
        const auto fetch = [&](Value<Index> side, Value<Index> k) {
            wide ? start_copies(std::type_identity<Run>{}, side, k)
                 : start_copies(std::type_identity<T>{}, side, k);
        };

        const auto own_row = subgroup_id() / 4 * (down * matrix_side),
                   own_column = subgroup_id() % 4 * (across * matrix_side);
        std::vector<Accumulator<float>> sums(static_cast<std::size_t>(down * across));
        fetch(0, 0);
        for (auto step : range((a.extent(1) + depth - 1) / depth)) {
            wait_for_copies();
            barrier();
            if_((step + 1) * depth < a.extent(1), [&] { fetch(~step & 1, (step + 1) * depth); });
            constexpr std::size_t deep = depth / matrix_side;
            std::vector<std::array<RightMatrix<T>, deep>> columns(static_cast<std::size_t>(across));
            for (int n = 0; auto& tiles : columns) {
                for (int k = 0; RightMatrix<T>& tile : tiles)
                    tile.load(right.unchecked().row(step & 1), matrix_side * k++,
                              own_column + matrix_side * n);
                ++n;
            }
            for (std::size_t n = 0; n < sums.size(); n += columns.size()) {
                std::array<LeftMatrix<T>, deep> rows;
                for (int k = 0; LeftMatrix<T>& tile : rows)
                    tile.load(left.unchecked().row(step & 1),
                              own_row + static_cast<int>(n) / across * matrix_side, matrix_side * k++);
                for (std::size_t m = 0; m < columns.size(); ++m)
                    sums[n + m].lathe_add_products<T>(rows, columns[m], Precision::tf32);
            }
        }
        for (int n = 0; Accumulator<float>& tile : sums) {
            tile.for_each([&](Value<int> r, Value<int> s, const Var<float>& total) {
                const Value<Index> row = top + own_row + n / across * matrix_side + r,
                                   column = first + own_column + n % across * matrix_side + s;
                if_(row < c.extent(0) && column < c.extent(1),
                    [&] { p.finish(total, row, column, c, extras...); });
            });
            ++n;
        }
    }, p.a, p.b, outputs...);
}

} // namespace lathe::detail
