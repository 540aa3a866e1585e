// The host's part of matrix products and attention: it checks shapes, and chooses tiles.
#pragma once

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/position.hpp>
#include <lathe/dsl/tile_window.hpp>

namespace lathe::detail {

struct ProductShape {
    Index batches;
    Index rows;
    Index columns;
    Index terms;
};

/// Throws an `Error` that gives all three shapes unless `a` times `b` broadcasts to `c`.
LATHE_API ProductShape shape_of_product(const Region& a, const Region& b, const Region& c);

/// The same matrices, with the leading axes of `out`. It is an `Error` if they do not broadcast.
LATHE_API Region with_batches_of(const Region& matrices, const Region& out);

/// Whether the formula reads that parameter, a matrix, only at the row and column in these two.
LATHE_API bool reads_only_at(const Formula& formula, int parameter, int row, int column);
/// The input, or a copy if an output could change what is read of it.
LATHE_API Region extra_apart_from(const Region& extra, std::span<const Region> outputs,
                                  bool is_read_in_place);

/// Whether the product is better done as sums along an axis.
LATHE_API bool is_product_with_vector(const Device& device, Scalar type, ProductShape shape);

/// The operand, or a copy of it that a GPU can load in whole runs, where that repays its cost. `side` is 0
/// for the left one.
LATHE_API Region packed_for_product(const Region& matrices, int side, ProductShape shape);

/// The sums by batch, row and column, as one step of the `Tape` that is recording. The operands have one
/// rank.
LATHE_API Region taped_product(Precision precision, ProductShape shape, const Region& a, const Region& b);

struct ProductPlan {
    int rows; ///< Of a tile, as are the next two.
    int columns;
    int depth;
    Precision precision;
    Index
        band; ///< Groups go down this many rows of tiles at a time, and so share their operands in the cache.
    Index splits; ///< Each takes its own stretch of the terms.
    Index steps;  ///< In one stretch.
    Tiles groups; ///< Along a band's rows, along the columns, and then by band, batch and split.

    [[nodiscard]] PolicyKey key() const { return {rows, columns, depth, static_cast<int>(precision)}; }
};

LATHE_API ProductPlan plan_product(const Device& device, Scalar type, Precision precision,
                                   ProductShape shape);

struct AttentionPlan {
    int queries; ///< Of a tile, as are the rest.
    int keys;
    int channels;
    int value_channels;
    bool is_causal;

    [[nodiscard]] PolicyKey key() const { return {queries, keys, channels, value_channels, is_causal}; }
};

/// Throws an `Error` that gives the shapes unless they agree.
LATHE_API AttentionPlan plan_attention(const Region& q, const Region& k, const Region& v, const Region& out,
                                       bool is_causal);

/// The matrix of that row-major number among the leading axes.
template <MaybeConstElement T, int Rank>
Span<T, 2> matrix_of(const Span<T, Rank>& matrices, const Value<Index>& number) {
    if constexpr (Rank == 2) {
        return matrices;
    } else {
        const Value<Index> count = max(matrices.extent(Rank - 3), 1);
        return matrix_of(matrices.pick(Rank - 3, Rank == 3 ? number : number % count), number / count);
    }
}

} // namespace lathe::detail
