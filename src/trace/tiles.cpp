// Records operations on tiles, and checks their shapes.
#include "trace/tracer.hpp"

#include <lathe/dsl/tile_trace.hpp>

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using llvm::Value;
using Kind = TileOperation::Kind;
using OperandList = llvm::SmallVector<Value*, 12>;

TileShape shape_of(TileHandle tile) { return {tile.rows, tile.columns}; }
std::string text_of(TileShape shape) { return fmt::format("{} by {}", shape.rows, shape.columns); }

/// For an operation on whole tiles.
Tracer& tile_tracer() {
    Tracer& tracer = Tracer::current();
    if (tracer.is_function)
        tracer.fail("a Function cannot hold a tile; write a plain C++ function", tracer.latest());
    if (tracer.element_scope != 0)
        tracer.fail(
            "the code for one element of a tile cannot work on whole tiles; pass them to map as operands",
            tracer.latest());
    return tracer;
}

const TileVariable& variable_of(const Tracer& tracer, TileHandle tile) {
    tracer.require_open(tile.scope);
    return tracer.signature.tiles.tiles[tile.number];
}

void record(Tracer& tracer, const TileOperation& operation, OperandList operands = {}) {
    std::vector<TileOperation>& operations = tracer.signature.tiles.operations;
    operands.insert(operands.begin(), tracer.builder.getInt32(static_cast<unsigned>(operations.size())));
    operations.push_back(operation);
    call_builtin(tracer.builder, Builtin::tile, operands);
}

void require_tile_shape(const Tracer& tracer, TileShape shape, Where where) {
    for (const int extent : {shape.rows, shape.columns})
        if (extent != 1 && (extent < tile_grain || extent > longest_tile_side || extent % tile_grain != 0))
            tracer.fail(
                fmt::format("a tile cannot be {}: each extent is 1, or a multiple of {} up to {}. A window "
                            "may reach past the edges of its view",
                            text_of(shape), tile_grain, longest_tile_side),
                where);
}

void require_broadcast(const Tracer& tracer, TileShape from, TileShape to) {
    if ((from.rows != 1 && from.rows != to.rows) || (from.columns != 1 && from.columns != to.columns))
        tracer.fail(fmt::format("a tile of {} cannot be broadcast to {}", text_of(from), text_of(to)),
                    tracer.latest());
}

OperandList operands_of(Tracer& tracer, const WindowHandle& window) {
    require_tile_shape(tracer, {window.rows, window.columns}, tracer.reach(window.where));
    const Memory& memory = tracer.memory(window.view);
    OperandList operands{memory.pointer,
                         memory.extent(0),
                         memory.extent(1),
                         memory.layout.strides[0].ir,
                         memory.layout.strides[1].ir,
                         tracer.value(window.top, Scalar::i64),
                         tracer.value(window.left, Scalar::i64)};
    if (memory.lineage) llvm::copy_if(memory.lineage->picks, std::back_inserter(operands), std::identity{});
    return operands;
}

int add_access(Tracer& tracer, const WindowHandle& window, bool is_store) {
    const Memory& memory = tracer.memory(window.view);
    const bool repeats = llvm::any_of(tracer.scopes, [](const OpenScope& scope) { return scope.next; });
    std::vector<TileAccess>& accesses = tracer.signature.tiles.accesses;
    TileAccess& access = accesses.emplace_back(TileAccess{.shape = {window.rows, window.columns},
                                                          .type = window.type,
                                                          .is_store = is_store,
                                                          .moves = window.moving_axis >= 0,
                                                          .is_sole = !repeats});
    if (memory.lineage) access.axes = {memory.lineage->axes[0], memory.lineage->axes[1]};
    return static_cast<int>(accesses.size()) - 1;
}

TileHandle add_load(Tracer& tracer, const WindowHandle& window, Kind kind) {
    const OperandList operands = operands_of(tracer, window);
    const TileHandle tile = trace::new_tile(window.type, window.rows, window.columns, window.where);
    record(tracer,
           {.shape = shape_of(tile),
            .result = tile.number,
            .access = add_access(tracer, window, false),
            .detail = static_cast<std::uint16_t>(std::max(window.moving_axis, 0)),
            .kind = kind},
           operands);
    return tile;
}

void trace_for_element(Tracer& tracer, Body body) {
    const auto sealed = [&] {
        tracer.element_scope = tracer.scope();
        body();
        tracer.element_scope = 0;
    };
    tracer.run(sealed, "the code for a tile's elements", tracer.latest());
    record(tracer, {.kind = Kind::end});
}

Handle input(int which, Scalar type) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(call_tile_value(tracer.builder, tracer.value_type(type), which), type);
}

Handle input(TileInput first, int number, Scalar type) {
    return input(static_cast<int>(first) - number, type);
}

} // namespace

void require_no_sealed_scope(const Tracer& tracer, std::size_t first, Where where) {
    for (const OpenScope& scope : llvm::drop_begin(tracer.scopes, first))
        if (scope.is_sealed || scope.id == tracer.element_scope)
            tracer.fail(
                fmt::format("break_(), continue_() and return_() cannot leave {} at {}; write if_ around "
                            "the rest of it",
                            scope.what, to_string(scope.where)),
                where);
}

TileHandle trace::new_tile(Scalar type, int rows, int columns, Where where) {
    Tracer& tracer = tile_tracer();
    require_tile_shape(tracer, {rows, columns}, tracer.reach(where));
    std::vector<TileVariable>& tiles = tracer.signature.tiles.tiles;
    tiles.push_back({.shape = {rows, columns}, .type = type});
    return {static_cast<int>(tiles.size()) - 1, tracer.scope(), rows, columns};
}

void trace::copy_tile(TileHandle to, TileHandle from) {
    Tracer& tracer = tile_tracer();
    require_broadcast(tracer, variable_of(tracer, from).shape, variable_of(tracer, to).shape);
    record(tracer, {.shape = shape_of(to), .result = to.number, .first = from.number, .kind = Kind::copy});
}

TileHandle trace::transpose_tile(TileHandle from) {
    Tracer& tracer = tile_tracer();
    const TileHandle to = new_tile(variable_of(tracer, from).type, from.columns, from.rows, tracer.latest());
    record(
        tracer,
        {.shape = shape_of(to), .result = to.number, .first = from.number, .detail = 1, .kind = Kind::copy});
    return to;
}

TileHandle trace::load_tile(const WindowHandle& window) {
    return add_load(tile_tracer(), window, Kind::load);
}

void trace::store_tile(const WindowHandle& window, TileHandle from) {
    Tracer& tracer = tile_tracer();
    const OperandList operands = operands_of(tracer, window);
    const TileShape shape{window.rows, window.columns};
    require_broadcast(tracer, variable_of(tracer, from).shape, shape);
    record(tracer,
           {.shape = shape,
            .first = from.number,
            .access = add_access(tracer, window, true),
            .kind = Kind::store},
           operands);
}

void trace::add_tile_product(TileHandle sum, TileHandle left, TileHandle right, bool allows_tf32,
                             Where where) {
    Tracer& tracer = tile_tracer();
    tracer.reach(where);
    tracer.require_open(sum.scope);
    if (left.columns != right.rows || left.rows != sum.rows || right.columns != sum.columns)
        tracer.fail(fmt::format("cannot multiply tiles of {} and {} into {}", text_of(shape_of(left)),
                                text_of(shape_of(right)), text_of(shape_of(sum))),
                    where);
    if (std::min({left.rows, left.columns, right.columns}) == 1)
        tracer.fail("a product's tiles have no extent of 1; load 16 rows or columns, as those past the edge "
                    "are zeros",
                    where);
    const auto apart_from_sum = [&](TileHandle operand) {
        const Scalar type = variable_of(tracer, operand).type;
        if (operand.number != sum.number) return operand.number;
        const TileHandle copy = new_tile(type, operand.rows, operand.columns, where);
        copy_tile(copy, operand);
        return copy.number;
    };
    const int first = apart_from_sum(left);
    const int second = apart_from_sum(right);
    record(tracer, {shape_of(sum), sum.number, first, second, -1, allows_tf32, false, Kind::product});
}

std::array<int, 2> trace::shape_of_tiles(const std::vector<TileHandle>& tiles) {
    TileShape shape;
    for (const TileHandle tile : tiles)
        shape = {std::max(shape.rows, tile.rows), std::max(shape.columns, tile.columns)};
    for (const TileHandle tile : tiles) require_broadcast(Tracer::current(), shape_of(tile), shape);
    return {shape.rows, shape.columns};
}

void trace::map_tiles(std::array<int, 2> shape, const WindowHandle* window, Body body) {
    Tracer& tracer = tile_tracer();
    if (window && shape != std::array{window->rows, window->columns})
        require_broadcast(tracer, {shape[0], shape[1]}, {window->rows, window->columns});
    record(tracer, {.shape = {shape[0], shape[1]}, .is_in_window = window != nullptr, .kind = Kind::map},
           window ? operands_of(tracer, *window) : OperandList{});
    trace_for_element(tracer, body);
}

void trace::reduce_tile(TileHandle to, TileHandle from, int axis, Body body) {
    Tracer& tracer = tile_tracer();
    if (axis != 0 && axis != 1)
        tracer.fail(fmt::format("a tile has axes 0 and 1, not {}", axis), tracer.latest());
    record(tracer, {.shape = variable_of(tracer, from).shape,
                    .result = to.number,
                    .first = from.number,
                    .detail = static_cast<std::uint16_t>(axis),
                    .kind = Kind::reduce});
    trace_for_element(tracer, body);
}

Handle trace::tile_element(TileHandle tile) {
    return input(tile.number, variable_of(Tracer::current(), tile).type);
}
Handle trace::place_in_tile(int axis) { return input(TileInput::row, axis, Scalar::i32); }
Handle trace::place_in_view(int axis) { return input(TileInput::view_row, axis, Scalar::i64); }
Handle trace::tile_operand(int number, Scalar type) { return input(TileInput::earlier, number, type); }

void trace::set_tile_element(TileHandle tile, Handle value) {
    Tracer& tracer = Tracer::current();
    call_builtin(tracer.builder, Builtin::tile_result,
                 {tracer.builder.getInt32(static_cast<unsigned>(tile.number)), tracer.value(value)});
}

Handle trace::begin_tile_steps(Handle count, std::span<const WindowHandle> windows,
                               std::span<TileHandle> tiles) {
    Tracer& tracer = tile_tracer();
    for (const auto& [window, tile] : llvm::zip(windows, tiles))
        tile = add_load(tracer, window, Kind::stream);
    const Handle steps = convert(count, Scalar::i64);
    record(tracer, {.kind = Kind::loop}, {tracer.value(steps)});
    const Handle counter =
        begin_range(constant({Scalar::i64, 0}), steps, constant({Scalar::i64, 1}), 1, tracer.latest());
    tracer.scopes.back().is_sealed = true;
    tracer.scopes.back().what = "the loop of tile_steps";
    for (TileHandle& tile : tiles) tile.scope = tracer.scope();
    record(tracer, {.kind = Kind::step}, {tracer.value(counter)});
    return counter;
}

void trace::end_tile_steps(Handle counter) {
    Tracer& tracer = tile_tracer();
    record(tracer, {.kind = Kind::step_end}, {tracer.value(counter)});
    end_range(counter);
    record(tracer, {.kind = Kind::loop_end});
}

} // namespace lathe::detail
