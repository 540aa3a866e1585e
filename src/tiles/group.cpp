// Deals tiles out to work-items.
#include "tiles/group.hpp"

#include <llvm/IR/ConstantRange.h>

namespace lathe::detail::tiles {

Group::Group(Entry& kernel)
    : entry{kernel}, program{kernel.kernel.signature.tiles},
      arrangement{arrange(program, kernel.target.capabilities)}, b{*kernel.function},
      has_loops{kernel.target.capabilities.kind == TargetKind::cpu}, registers_(program.tiles.size()) {}

void Group::locate() {
    llvm::CallInst* id = call_builtin(b, Builtin::hardware_local_id, b.getInt32(0));
    id->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, arrangement.group_size())});
    thread = b.integer(id);
    const int lanes = arrangement.lanes();
    lane = arrangement.subgroups() == 1 ? thread : thread % lanes;
    subgroup = arrangement.subgroups() == 1 ? b.number(0) : thread / lanes;
    // The shuffle tells a compiler that the lanes agree, so that wgmma's descriptors can be in uniform
    // registers.
    if (arrangement.units == MatrixUnits::wgmma)
        subgroup =
            b.integer(call_builtin(b, Builtin::shuffle, {subgroup, b.number(0)})) % arrangement.subgroups();
    subgroup_along = {subgroup / arrangement.axes[1].subgroups, subgroup % arrangement.axes[1].subgroups};
    for (const int axis : {0, 1}) {
        const Spread& spread = arrangement.axes[axis];
        lane_along[axis] = spread.lanes() == lanes ? lane : b.number(0);
        int taken = 0;
        for (unsigned rest = spread.lanes() == lanes ? 0 : spread.lane_bits; rest != 0;) {
            const int lowest = std::countr_zero(rest);
            const int field = (1 << std::countr_one(rest >> lowest)) - 1;
            lane_along[axis] = lane_along[axis] | (lane >> lowest & field) << taken;
            taken += std::popcount(static_cast<unsigned>(field));
            rest &= ~static_cast<unsigned>(field << lowest);
        }
        first_place_[axis] = subgroup_along[axis] * spread.subgroup_cover() + lane_along[axis] * spread.run;
    }
}

Coordinate Group::coordinate(int axis, int extent, Int slot) {
    const Spread& spread = arrangement.axes[axis];
    if (extent == 1) return {b.number(0)};
    if (const std::optional<int> known = slot.known())
        return {first_place_[axis], spread.place_of(*known), spread.run};
    // Only the CPU has slots that are not constants, and it has neither runs nor repeats.
    return {first_place_[axis] + slot * spread.cover()};
}

Value* Group::is_first_holder(TileShape shape) {
    Value* is_first = b.getTrue();
    for (const int axis : {0, 1})
        if (shape.along(axis) == 1) is_first = b.CreateAnd(is_first, b.CreateIsNull(first_place_[axis]));
    return is_first;
}

void Group::repeat(int count, llvm::function_ref<void(Int)> body) {
    if (has_loops) return b.loop(count, body);
    for (int n = 0; n < count; ++n) body(b.number(n));
}

void Group::for_slots(TileShape shape, llvm::function_ref<void(Slots)> body) {
    repeat(slots(0, shape),
           [&](Int down) { repeat(slots(1, shape), [&](Int across) { body({down, across}); }); });
}

Value* Group::address(int tile, Slots at) {
    const TileVariable& variable = program.tiles[tile];
    const TileShape shape = variable.shape;
    const int count = slots(0, shape) * slots(1, shape);
    llvm::Type* type = memory_type(b.getContext(), variable.type);
    std::vector<llvm::AllocaInst*>& registers = registers_[tile];
    if (registers.empty() && has_loops) registers.push_back(b.variable(llvm::ArrayType::get(type, count)));
    while (!has_loops && std::ssize(registers) < count) registers.push_back(b.variable(type));
    // A product goes down each column of slots in turn.
    const Int slot = (shape.columns == 1 ? b.number(0) : at[1]) * slots(0, shape) +
                     (shape.rows == 1 ? b.number(0) : at[0]);
    return has_loops ? b.CreateInBoundsGEP(type, registers.front(), slot.wide().ir)
                     : registers[slot.known().value_or(0)];
}

std::optional<Stage> Group::stage_of(int tile) const {
    const TileVariable& variable = program.tiles[tile];
    if (program.holder_of(tile).home != TileVariable::Home::staged) return {};
    const Stage& stage = stages.at(variable.home == TileVariable::Home::alias ? variable.original : tile);
    return variable.is_transposed ? stage.transposed() : stage;
}

Value* Group::element(int tile, Slots at) {
    const TileVariable& variable = program.tiles[tile];
    if (const std::optional<Stage> stage = stage_of(tile))
        return convert(b, stage->load(b, place(variable.shape, at)), stage->type, variable.type);
    const int holder = variable.home == TileVariable::Home::alias ? variable.original : tile;
    return b.CreateLoad(memory_type(b.getContext(), variable.type), address(holder, at));
}

void Group::set(int tile, Slots at, Value* element) { b.CreateStore(element, address(tile, at)); }

void Group::barrier() { call_builtin(b, Builtin::barrier, b.getInt32(program.barrier_site)); }

Value* Group::exchange(Value* value, int lane_bits) {
    llvm::IntegerType* integer = b.getIntNTy(value->getType()->getScalarSizeInBits());
    Value* bits = b.CreateBitCast(value, integer);
    Value* source = b.integer(call_builtin(b, Builtin::lane_id)) ^ lane_bits;
    Value* moved = llvm::ConstantInt::get(integer, 0);
    for (unsigned low = 0; low < integer->getBitWidth(); low += 32) {
        Value* word = b.CreateZExtOrTrunc(b.CreateLShr(bits, low), b.getInt32Ty());
        word = call_builtin(b, Builtin::shuffle, {word, source});
        moved = b.CreateOr(moved, b.CreateShl(b.CreateZExtOrTrunc(word, integer), low));
    }
    return b.CreateBitCast(moved, value->getType());
}

} // namespace lathe::detail::tiles
