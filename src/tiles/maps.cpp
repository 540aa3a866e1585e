// Runs the code for an element over a work-item's slots.
#include "tiles/maps.hpp"

#include "model/numbers.hpp"
#include "tiles/windows.hpp"

namespace lathe::detail::tiles {
namespace {

/// Registers that are not set on every path would be live from the start of the kernel. An operand of the
/// same type is the cheapest first value, as the result then takes its registers.
void preset_results(Group& group, const ElementCode& code, TileShape shape) {
    const llvm::SmallVector<int> operands = code.operands();
    for (const int tile : code.results()) {
        const Scalar type = group.program.tiles[tile].type;
        const auto* like = llvm::find_if(operands, [&](int operand) {
            return group.program.tiles[operand].type == type && !group.stage_of(operand);
        });
        Value* zero = llvm::Constant::getNullValue(memory_type(group.b.getContext(), type));
        group.for_slots(shape, [&](Slots slots) {
            group.set(tile, slots, like == operands.end() ? zero : group.element(*like, slots));
        });
    }
}

/// On a GPU, straight code runs for the places past the edge too, as the nearest that is inside. It then has
/// no branch for each element, and what depends on the column alone is done once for all rows.
void map_in_window(Group& group, ElementCode& code, const Window& window) {
    Builder& b = group.b;
    const Reach reach{b, window};
    const bool is_pure = code.is_pure();
    const bool is_guarded = !is_pure && (group.has_loops || code.must_be_guarded());
    if (!group.has_loops && !is_pure) preset_results(group, code, window.shape);
    b.when(is_pure ? b.getTrue() : code.check_places_at_once(window), [&] {
        group.for_slots(window.shape, [&](Slots slots) {
            const Cell place = group.place(window.shape, slots);
            const auto input = [&](int which) -> Value* {
                if (which >= 0) return group.element(which, slots);
                const int axis = static_cast<int>(TileInput::view_row) - which;
                return window.corner[axis] +
                       (is_guarded || is_pure ? place[axis].sum() : reach.nearest(axis, place[axis])).wide();
            };
            const auto output = [&](int tile, Value* element) { group.set(tile, slots, element); };
            Value* is_inside = reach.has(place);
            b.when(is_guarded ? is_inside : b.getTrue(), [&] { code.emit(input, output, is_inside); });
        });
    });
}

} // namespace

void emit_map(Group& group, ElementCode& code, TileShape shape, const Window* window) {
    if (window) return map_in_window(group, code, *window);
    group.for_slots(shape, [&](Slots slots) {
        const auto input = [&](int which) -> Value* {
            if (which >= 0) return group.element(which, slots);
            return group.place(shape, slots)[static_cast<int>(TileInput::row) - which].sum();
        };
        code.emit(input, [&](int tile, Value* element) { group.set(tile, slots, element); },
                  group.b.getTrue());
    });
}

std::optional<Stage> stage_of_totals(const Group& group, const TileOperation& reduction) {
    const int axis = reduction.detail;
    const int subgroups = group.arrangement.axes[axis].subgroups;
    if (subgroups == 1 || reduction.shape.along(axis) == 1) return {};
    const int kept = reduction.shape.along(1 - axis);
    const Scalar type = group.program.tiles[reduction.result].type;
    const Stage totals{nullptr, {subgroups, kept}, type, 1, kept * static_cast<int>(info_of(type).size)};
    return axis == 0 ? totals : totals.transposed();
}

/// Each work-item folds its own slots, then the lanes exchange totals, and then the subgroups.
void emit_reduction(Group& group, ElementCode& code, const TileOperation& reduction, Value* scratch) {
    Builder& b = group.b;
    const int axis = reduction.detail;
    const Spread& spread = group.arrangement.axes[axis];
    const TileShape kept = group.program.tiles[reduction.result].shape;
    llvm::AllocaInst* total =
        b.variable(memory_type(b.getContext(), group.program.tiles[reduction.result].type));
    const auto take = [&](Value* later) {
        Value* earlier = b.read(total);
        code.emit([&](int which) { return which == static_cast<int>(TileInput::earlier) ? earlier : later; },
                  [&](int, Value* both) { b.CreateStore(both, total); }, b.getTrue());
    };
    group.for_slots(kept, [&](Slots slots) {
        Slots along = slots;
        b.CreateStore(group.element(reduction.first, along), total);
        if (const int others = group.slots(axis, reduction.shape) - 1; others > 0)
            group.repeat(others, [&](Int slot) {
                along[axis] = slot + 1;
                take(group.element(reduction.first, along));
            });
        for (unsigned rest = reduction.shape.along(axis) > 1 ? spread.lane_bits : 0; rest != 0;
             rest &= rest - 1)
            take(group.exchange(b.read(total), 1 << std::countr_zero(rest)));
        group.set(reduction.result, slots, b.read(total));
    });
    const std::optional<Stage> shape = stage_of_totals(group, reduction);
    if (!shape) return;
    const Stage totals = shape->at(scratch);
    const auto place_for = [&](Slots slots, Coordinate subgroup) {
        Cell place = group.place(kept, slots);
        place[axis] = subgroup;
        return place;
    };
    Value* speaks = b.CreateIsNull(group.lane_along[axis]);
    if (kept.along(1 - axis) == 1)
        speaks =
            b.CreateAnd(speaks, b.CreateIsNull(group.lane_along[1 - axis] | group.subgroup_along[1 - axis]));
    group.barrier();
    b.when(speaks, [&] {
        group.for_slots(kept, [&](Slots slots) {
            totals.store(b, place_for(slots, {group.subgroup_along[axis]}),
                         group.element(reduction.result, slots));
        });
    });
    group.barrier();
    group.for_slots(kept, [&](Slots slots) {
        b.CreateStore(totals.load(b, place_for(slots, {b.number(0)})), total);
        b.loop(spread.subgroups - 1, [&](Int other) { take(totals.load(b, place_for(slots, {other + 1}))); });
        group.set(reduction.result, slots, b.read(total));
    });
}

} // namespace lathe::detail::tiles
