// Matches stages to what products need.
#include "tiles/staging.hpp"

namespace lathe::detail::tiles {
namespace {

using Home = TileVariable::Home;

int operand_on(int side, const TileOperation& product) { return side == 0 ? product.first : product.second; }

int holder_number(const TileProgram& program, int tile) {
    return program.tiles[tile].home == Home::alias ? program.tiles[tile].original : tile;
}

/// As the tile sees it. Nothing if it is in registers.
std::optional<int> inner_axis_of(const TileProgram& program, const std::map<int, Stage>& loaded, int tile) {
    const auto found = loaded.find(holder_number(program, tile));
    if (found == loaded.end()) return {};
    return program.tiles[tile].is_transposed ? 1 - found->second.inner_axis : found->second.inner_axis;
}

} // namespace

Product product_of(const TileProgram& program, const TileOperation& operation) {
    const TileVariable& left = program.tiles[operation.first];
    return {operation.result, left.type, left.shape.columns, operation.detail != 0};
}

Stage stage_for_load(const Group& group, const Machine& machine, const TileOperation& load) {
    const TileProgram& program = group.program;
    std::optional<int> wanted;
    std::array<bool, 2> sides{};
    for (const TileOperation& operation : program.operations)
        for (const int side : {0, 1}) {
            if (operation.kind != TileOperation::Kind::product) continue;
            const int operand = operand_on(side, operation);
            if (holder_number(program, operand) != load.result) continue;
            sides[side] = true;
            const std::optional<int> axis = machine.inner_axis_of(side, product_of(program, operation));
            if (axis && !wanted) wanted = program.tiles[operand].is_transposed ? 1 - *axis : *axis;
        }
    const int own = group.entry.variant.windows[load.access].inner_axis();
    return machine.stage_for(load.shape, program.tiles[load.result].type, wanted.value_or(own), sides);
}

std::array<std::optional<Stage>, 2> restagings_for(const Group& group, const Machine& machine,
                                                   const std::map<int, Stage>& loaded,
                                                   const TileOperation& product) {
    const Product described = product_of(group.program, product);
    std::array<std::optional<Stage>, 2> stages;
    for (const int side : {0, 1}) {
        const int tile = operand_on(side, product);
        const std::optional<int> present = inner_axis_of(group.program, loaded, tile);
        const std::optional<int> wanted = machine.inner_axis_of(side, described);
        if (present ? wanted.value_or(*present) == *present
                    : side == 0 && machine.takes_left_from_registers(described))
            continue;
        stages[side] = machine.stage_for(group.program.tiles[tile].shape, described.type, wanted.value_or(1),
                                         {side == 0, side == 1});
    }
    return stages;
}

void write_to_stage(Group& group, int tile, const Stage& stage) {
    Builder& b = group.b;
    const TileVariable& variable = group.program.tiles[tile];
    const TileShape shape = variable.shape;
    if (const std::optional<Stage> source = group.stage_of(tile)) {
        // Its shape need not suit the arrangement. Each extent is a multiple of 16, and the group at most
        // 256.
        const int size = group.arrangement.group_size();
        return b.loop(shape.area() / size, [&](Int trip) {
            const Int number = trip * size + group.thread;
            const Cell place{Coordinate{number / shape.columns}, Coordinate{number % shape.columns}};
            stage.store(b, place, convert(b, source->load(b, place), source->type, stage.type));
        });
    }
    b.when(group.is_first_holder(shape), [&] {
        group.for_slots(shape, [&](Slots slots) {
            stage.store(b, group.place(shape, slots),
                        convert(b, group.element(tile, slots), variable.type, stage.type));
        });
    });
}

void fit_runs_to_operands(Group& group, const std::map<int, Stage>& loaded) {
    const std::vector<TileOperation>& operations = group.program.operations;
    const auto product = std::ranges::find(operations, TileOperation::Kind::product, &TileOperation::kind);
    if (group.arrangement.units != MatrixUnits::none || product == operations.end()) return;
    // Where an operand's lines run along the terms, neighbouring lanes take neighbouring lines, whose banks
    // differ.
    for (const int side : {0, 1})
        if (Spread& spread = group.arrangement.axes[side];
            inner_axis_of(group.program, loaded, operand_on(side, *product)).value_or(1) != side)
            spread.repeats *= std::exchange(spread.run, 1);
}

} // namespace lathe::detail::tiles
