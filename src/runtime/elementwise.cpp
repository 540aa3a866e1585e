// The kernel of an expression or a strided copy: one work-item for each element.
//
// The axes go in the order of the output's memory, so neighbouring work-items write neighbouring elements. An
// input whose own neighbours lie along another axis, as a transposed one's do, would then be read a line of
// memory for each element. So a group takes a square tile, reads such inputs along their own rows into shared
// memory, and turns them there.
#include "runtime/algorithms.hpp"

#include <lathe/dsl/position.hpp>

#include <llvm/ADT/STLExtras.h>

namespace lathe::detail {
namespace {

/// Rows any shorter would leave most of a subgroup idle, so the walk is flat.
constexpr Index shortest_row = 16;

bool is_input(const Walk::Operand& operand) {
    return !operand.is_output && operand.leaf.kind == Leaf::Kind::elements;
}

/// Whether its neighbours lie along the last axis but one, and those along the last are at least a line
/// apart.
bool is_turned(const Walk::Operand& operand) {
    constexpr Index line_bytes = 64;
    const Layout<Index>& layout = operand.layout;
    return is_input(operand) && layout.rank > 1 && fastest_axis(layout) == layout.rank - 2 &&
           std::abs(layout.strides[layout.rank - 1]) * stride_unit(operand.leaf.region.type->alignment) >=
               line_bytes;
}

/// Moves the fastest axis of an input next to the last, if that is worth a tile. Gives the tile's side, or 0.
int choose_tile(const Walk& walk) {
    constexpr std::size_t most_shared_bytes = 32768;
    const Layout<Index>& shape = walk.shape();
    for (const Walk::Operand& operand : walk.operands()) {
        const int axis = is_input(operand) ? fastest_axis(operand.layout) : -1;
        if (axis < 0 || axis == shape.rank - 1 || operand.layout.strides[shape.rank - 1] == 0) continue;
        if (shape.extents[axis] < shortest_row) continue;
        move_axis(walk.layouts(), axis, shape.rank - 2);
        std::size_t bytes = 0;
        for (const Walk::Operand& each : walk.operands())
            bytes += is_turned(each) ? each.leaf.region.type->size : 0;
        for (const int side : {32, 16, 8})
            if (bytes > 0 && bytes * side * (side + 1) <= most_shared_bytes) return side;
        break;
    }
    return 0;
}

void store_results(const Walk& walk, const Walk::Position& at,
                   llvm::function_ref<Place(const Walk::Operand&)> element_of) {
    const auto results = walk.evaluate(at, element_of);
    for (const auto& [output, result] : llvm::zip(walk.operands(), results))
        if (output.is_output) Walk::copy(output, walk.element(output, at), result);
}

void trace_plainly(const Walk& walk) {
    const Walk::Position at =
        walk.locate(std::array{global_id(2).emit(), global_id(1).emit(), global_id(0).emit()});
    store_results(walk, at, [&](const Walk::Operand& input) { return walk.element(input, at); });
}

/// Its first two parameters are the extents of the last two axes.
void trace_in_tiles(const Walk& walk, int side, int rows) {
    const Value<Index> height = parameter<Var<Index>>(0);
    const Value<Index> width = parameter<Var<Index>>(1);
    const Value<Index> top = group_id(1) * side;
    const Value<Index> left = group_id(0) * side;
    const Value<Index> lane = local_id(0);
    const auto place_at = [&](const Value<Index>& y, const Value<Index>& x) {
        return walk.locate(std::array{group_id(2).emit(), (top + y).emit(), (left + x).emit()});
    };
    // The odd row length keeps a column's elements in different banks.
    std::map<std::size_t, View> tiles;
    for (const Walk::Operand& input : walk.operands())
        if (is_turned(input) && !tiles.contains(input.twin))
            tiles[input.twin] = trace::unchecked(
                trace::shared_array(*input.leaf.region.type, {read(side), read(side + 1)}, Where::current()));
    const auto cell = [&](View tile, const Value<Index>& y, const Value<Index>& x) {
        return trace::element(tile, std::array{x.emit(), y.emit()}, Where::current());
    };
    for (auto x : range(local_id(1), side, rows))
        if_(top + lane < height && left + x < width, [&] {
            const Walk::Position at = place_at(lane, x);
            for (const auto& [number, tile] : tiles) {
                const Walk::Operand& input = walk.operands()[number];
                Walk::copy(input, cell(tile, lane, x), walk.element(input, at));
            }
        });
    barrier();
    for (auto y : range(local_id(1), side, rows))
        if_(top + y < height && left + lane < width, [&] {
            const Walk::Position at = place_at(y, lane);
            store_results(walk, at, [&](const Walk::Operand& input) {
                return is_turned(input) ? cell(tiles[input.twin], y, lane) : walk.element(input, at);
            });
        });
}

} // namespace

void with_elementwise_call(const char* name, const Source& source, std::span<const Leaf> outputs,
                           llvm::function_ref<void(const Call&)> use) {
    if (source.size() == 0) return;
    const Device device = source.device();
    Walk walk(source, outputs);
    const Layout<Index>& shape = walk.shape();
    if (!outputs.empty()) sort_axes(walk.layouts(), outputs.front().region);
    collapse(walk.layouts(), {0, 0, shape.rank});
    const bool is_flat = shape.rank == 1 || shape.extents[shape.rank - 1] < shortest_row;
    const int side = is_flat ? 0 : choose_tile(walk);
    const Index width = is_flat ? source.size() : shape.extents[shape.rank - 1];
    const Index height = is_flat ? 1 : shape.extents[shape.rank - 2];
    const Index depth = source.size() / width / height;

    KernelKey key{number_for<Walk>(), std::hash<std::string_view>{}(name), outputs.size(),
                  static_cast<std::uint64_t>(side)};
    llvm::SmallVector<Argument, 16> arguments;
    if (side > 0) {
        arguments = {argument(height), argument(width)};
        for (const Walk::Operand& operand : walk.operands()) key.push_back(is_turned(operand));
    }
    walk.settle(is_flat ? AxisGroups{0, 0, shape.rank} : AxisGroups{shape.rank - 2, 1, 1}, arguments, key);
    const int rows = device.info().is_gpu ? std::min(side, 8) : 1;
    const auto body = [&] { side > 0 ? trace_in_tiles(walk, side, rows) : trace_plainly(walk); };
    const AnyKernel kernel = kept_kernel(device, {name}, key, arguments, &walk, body);
    if (side > 0)
        use(call_of(kernel, Grid{{divide_up(width, side), divide_up(height, side), depth}, {side, rows}},
                    arguments));
    else
        use(call_of(kernel, Range{width, height, depth}, arguments));
}

} // namespace lathe::detail
