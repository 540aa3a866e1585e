// Chooses the tiles of products and of attention from the device and the shapes.
#include "model/numbers.hpp"
#include "model/tile_program.hpp"
#include "runtime/axes.hpp"
#include "runtime/copies.hpp"
#include "runtime/regions.hpp"
#include "trace/formulas.hpp"

#include <lathe/algorithms/product_plans.hpp>

#include <fmt/format.h>

namespace lathe::detail {
namespace {

/// A tile, and the share of the device's peak that it reaches when all units have work.
struct Candidate {
    int rows;
    int columns;
    double speed;
};

// Those of NVIDIA's down to 64 by 128 were measured on an H100, with kernels of the same shape. The rest are
// estimates from the bytes that a tile loads for each product.
constexpr Candidate for_warpgroups[] = {{128, 256, 1},   {128, 192, 0.95}, {128, 128, 0.88},
                                        {128, 64, 0.52}, {64, 128, 0.5},   {64, 64, 0.33},
                                        {16, 128, 0.12}, {128, 16, 0.12},  {32, 32, 0.08}};
constexpr Candidate for_warps[] = {{128, 256, 1},   {128, 128, 0.9}, {64, 128, 0.8}, {64, 64, 0.55},
                                   {16, 128, 0.25}, {128, 16, 0.25}, {32, 32, 0.2}};
constexpr Candidate for_dpas[] = {{128, 128, 1}, {64, 64, 0.6}, {16, 64, 0.2}, {64, 16, 0.2}};
constexpr Candidate for_work_items[] = {{64, 64, 1}, {32, 32, 0.5}, {16, 64, 0.4}, {64, 16, 0.4}};
constexpr Candidate for_cpu[] = {{144, 256, 1},  {192, 192, 1},  {96, 128, 0.9},
                                 {48, 128, 0.8}, {64, 64, 0.78}, {16, 256, 0.5},
                                 {96, 32, 0.6},  {32, 32, 0.5},  {16, 16, 0.2}};

bool has_units_for(const Capabilities& device, Scalar type, Precision precision) {
    if (info_of(type).size == 2) return device.matrix_lanes() > 0;
    return device.has(Capability::tensor_cores) && (type != Scalar::f32 || precision == Precision::tf32);
}

std::span<const Candidate> candidates_for(const Capabilities& device, Scalar type) {
    const std::uint32_t size = info_of(type).size;
    if (device.kind == TargetKind::cpu) return for_cpu;
    if (device.kind == TargetKind::spirv) {
        if (size == 2 && device.matrix_lanes() > 0) return for_dpas;
        return for_work_items;
    }
    if (size <= 2 && device.has(Capability::warpgroups)) return for_warpgroups;
    // The sums of the largest would not fit in registers beside their operands.
    const bool is_roomy = size == 4 || (size < 4 && device.has(Capability::tensor_cores));
    return std::span(for_warps).subspan(is_roomy ? 0 : 1);
}

int depth_for(const Capabilities& device, Scalar type, Index terms) {
    const auto size = static_cast<int>(info_of(type).size);
    if (device.kind == TargetKind::cpu) return terms <= 64 ? (terms <= 16 ? 16 : 64) : 128;
    if (size <= 2 && device.has(Capability::warpgroups)) return 128 / size;
    return size <= 2 && has_units_for(device, type, Precision::full) ? 64 / size : tile_grain;
}

/// The stretches that fill the device, each long enough to repay its partial sums.
Index splits_to_fill(Index tiles, Index steps, Index units) {
    constexpr Index fewest_steps = 8;
    return std::clamp<Index>(units / tiles, 1, std::max<Index>(steps / fewest_steps, 1));
}

/// NVIDIA's units cut each sum towards zero, so a long one drifts. It is split for as long as the partial
/// sums are smaller than the operands.
Index splits_for_accuracy(ProductShape shape) {
    constexpr Index longest_sum = 8192;
    const Index affordable = shape.terms / 2 * (shape.rows + shape.columns) / shape.rows / shape.columns;
    return std::max<Index>(std::min(divide_up(shape.terms, longest_sum), affordable), 1);
}

Layout<Index> with_leading_axes(const Layout<Index>& matrices, const Layout<Index>& out) {
    Layout<Index> shape = out;
    std::copy_n(matrices.extents.begin() + matrices.rank - 2, 2, shape.extents.begin() + out.rank - 2);
    return shape;
}

int round_up_to_grain(Index count) {
    return static_cast<int>(std::max<Index>(divide_up(count, tile_grain), 1)) * tile_grain;
}

} // namespace

ProductShape shape_of_product(const Region& a, const Region& b, const Region& c) {
    require_same_device(a, b);
    require_same_device(a, c);
    const auto last = [](const Region& m, int back) { return m.extents[m.rank - back]; };
    const auto has_batches = [&](const Region& m) {
        return broadcast<Index>(m, with_leading_axes(m, c)).is_possible;
    };
    if (last(a, 1) != last(b, 2) || last(a, 2) != last(c, 2) || last(b, 1) != last(c, 1) || !has_batches(a) ||
        !has_batches(b))
        throw Error(fmt::format("cannot multiply {} by {} into {}", shape_of(a), shape_of(b), shape_of(c)));
    return {c.size() == 0 ? 0 : c.size() / last(c, 1) / last(c, 2), last(c, 2), last(c, 1), last(a, 1)};
}

Region with_batches_of(const Region& matrices, const Region& out) {
    if (out.rank == 2) return matrices;
    const auto [layout, is_possible] = broadcast<Index>(matrices, with_leading_axes(matrices, out));
    if (!is_possible)
        throw Error(fmt::format("the leading axes of {} do not broadcast to those of {}", shape_of(matrices),
                                shape_of(out)));
    return with_layout(matrices, layout);
}

Region extra_apart_from(const Region& extra, std::span<const Region> outputs, bool is_read_in_place) {
    for (const Region& out : outputs)
        if (overlap(extra, out) && !(is_read_in_place && same_extents(extra, out) && same_places(extra, out)))
            return dense_copy_of(extra);
    return extra;
}

bool reads_only_at(const Formula& formula, int parameter, int row, int column) {
    return indices_of(*formula.traced(), parameter) == std::array{row, column};
}

bool is_product_with_vector(const Device& device, Scalar type, ProductShape shape) {
    if (std::max(shape.rows, shape.columns) == 1) return true;
    // Narrow elements are better read by a tile's wide copies, and the units have products to spare.
    const bool has_units =
        info_of(type).size <= 2 && has_units_for(device.info().capabilities, type, Precision::full);
    return std::min(shape.rows, shape.columns) == 1 && !has_units;
}

Region packed_for_product(const Region& matrices, int side, ProductShape shape) {
    constexpr Index run_bytes = 16;
    constexpr Index least_reuse = 256;
    const Device device = region::device(matrices);
    const Index size = matrices.type->size;
    const Index reuse = side == 0 ? shape.columns : shape.rows;
    if (device.info().capabilities.kind != TargetKind::nvptx || reuse < least_reuse || matrices.size() == 0)
        return matrices;

    // Bytes must lie along the terms, as no instruction turns them.
    const int terms_axis = matrices.rank - 1 - side;
    const int fastest = fastest_axis(matrices);
    const int inner = size > 1 && fastest >= matrices.rank - 2 ? fastest : terms_axis;
    bool is_aligned = matrices.strides[inner] == 1 && address_of(matrices) % run_bytes == 0;
    for (int axis = 0; axis < matrices.rank; ++axis)
        is_aligned &=
            axis == inner || matrices.extents[axis] == 1 || matrices.strides[axis] * size % run_bytes == 0;
    if (is_aligned) return matrices;

    Layout<Index> padded = with_axis_last(matrices, inner);
    const Index length = std::exchange(padded.extents[padded.rank - 1], 0);
    padded.extents[padded.rank - 1] = divide_up(length * size, run_bytes) * run_bytes / size;
    Region copy = allocate_with(padded, device, *matrices.type);
    Layout<Index> layout = copy;
    layout.extents[layout.rank - 1] = length;
    move_axis(Layouts{&layout}, layout.rank - 1, inner);
    copy = with_layout(copy, layout);
    assign("matmul", Source{Leaf{Leaf::Kind::elements, matrices}},
           std::array{Leaf{Leaf::Kind::elements, copy}});
    return copy;
}

ProductPlan plan_product(const Device& device, Scalar type, Precision precision, ProductShape shape) {
    const Capabilities& capabilities = device.info().capabilities;
    const Index units = device.info().units;
    const int depth = depth_for(capabilities, type, shape.terms);
    const Index steps = divide_up(shape.terms, depth);
    const auto tiles_of = [&](const Candidate& tile) {
        return shape.batches * divide_up(shape.rows, tile.rows) * divide_up(shape.columns, tile.columns);
    };
    // In steps of one element: the waves that the tiles take, each with its start and its stores. A split
    // stores and loads its sums once more, in another launch.
    const auto time_of = [&](const Candidate& tile) {
        const Index splits = splits_to_fill(tiles_of(tile), steps, units);
        const auto waves = static_cast<double>(divide_up(tiles_of(tile) * splits, units));
        const Index overhead = splits > 1 ? 8 : 2;
        return waves * static_cast<double>(divide_up(steps, splits) + overhead) * tile.rows * tile.columns /
               tile.speed;
    };
    const Candidate tile = std::ranges::min(candidates_for(capabilities, type), {}, time_of);

    Index splits = splits_to_fill(tiles_of(tile), steps, units);
    if (capabilities.kind == TargetKind::nvptx && info_of(type).size % 8 > 1 &&
        has_units_for(capabilities, type, precision))
        splits = std::max(splits, splits_for_accuracy(shape));
    const Index stretch = divide_up(steps, splits);
    splits = stretch == 0 ? 1 : divide_up(steps, stretch);
    constexpr Index tallest_band = 16;
    const Index down = divide_up(shape.rows, tile.rows);
    const Index bands = divide_up(down, tallest_band);
    const Index band = divide_up(down, bands);
    return {tile.rows, tile.columns,
            depth,     precision,
            band,      splits,
            stretch,   Tiles{band, divide_up(shape.columns, tile.columns), bands * shape.batches * splits}};
}

AttentionPlan plan_attention(const Region& q, const Region& k, const Region& v, const Region& out,
                             bool is_causal) {
    for (const Region* other : {&k, &v, &out}) require_same_device(q, *other);
    const auto agree = [](const Region& a, const Region& b, std::initializer_list<int> axes) {
        return std::ranges::all_of(axes, [&](int axis) { return a.extents[axis] == b.extents[axis]; });
    };
    const bool shares_heads = q.extents[1] == 0 || (k.extents[1] > 0 && q.extents[1] % k.extents[1] == 0);
    if (!agree(q, k, {0, 3}) || !agree(k, v, {0, 1, 2}) || !agree(q, out, {0, 1, 2}) || !agree(v, out, {3}) ||
        !shares_heads)
        throw Error(
            fmt::format("attention takes (batch, head, position, channel), where the keys' heads divide the "
                        "queries', and cannot take queries of {}, keys of {} and values of {} into {}",
                        shape_of(q), shape_of(k), shape_of(v), shape_of(out)));
    if (const Index widest = std::max(q.extents[3], v.extents[3]); widest > longest_tile_side)
        throw Error(fmt::format("attention takes up to {} channels, not {}", longest_tile_side, widest));

    const DeviceInfo& device = region::device(q).info();
    const bool has_units = q.type->size == 2 && device.capabilities.has(Capability::tensor_cores);
    const bool is_cpu = device.capabilities.kind == TargetKind::cpu;
    AttentionPlan plan{has_units ? 128
                       : is_cpu  ? 48
                                 : 32,
                       64, round_up_to_grain(q.extents[3]), round_up_to_grain(v.extents[3]), is_causal};
    if (is_cpu ||
        (has_units && device.capabilities.has(Capability::warpgroups) && plan.value_channels <= 128))
        plan.keys = 128;
    if (has_units && (q.extents[2] <= 64 || plan.value_channels > 128)) plan.queries = 64;
    if (q.extents[2] <= tile_grain) plan.queries = tile_grain;
    if (k.extents[2] <= 32) plan.keys = 32;

    // The queries, two steps of keys and values, and the weights or the results on their way.
    const auto shared_bytes = [&] {
        const int elements = plan.queries * (plan.channels + plan.keys) +
                             2 * plan.keys * (plan.channels + plan.value_channels);
        return std::size_t{q.type->size} * elements;
    };
    const std::size_t room = std::min<std::size_t>(
        device.max_shared_bytes, device.capabilities.kind == TargetKind::spirv ? 48 << 10 : INT_MAX);
    while (!is_cpu && shared_bytes() > room && std::max(plan.keys, plan.queries) > tile_grain)
        (2 * plan.keys >= plan.queries && plan.keys > tile_grain ? plan.keys : plan.queries) /= 2;
    return plan;
}

} // namespace lathe::detail
