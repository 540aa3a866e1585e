// Ends the trace of a kernel with tiles.
//
// A tile that is loaded, never assigned, and multiplied or pipelined stays in shared memory, where matrix
// units read it. A copy of a tile that never changes is only another name, and so is the transpose of a
// staged one:
//
//     k = keys.load()                     staged
//     t = k.transposed()          ->      an alias of k
//     scores.multiply_add(q, t)           the instruction reads k the other way round
#include "trace/tracer.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

namespace lathe::detail {
namespace {

using Kind = TileOperation::Kind;
using Home = TileVariable::Home;

void refuse_work_item_code(const Tracer& tracer, Where where) {
    const Features& features = tracer.signature.features;
    const auto refuse = [&](const char* what) {
        tracer.fail(
            fmt::format("a kernel with tiles is the code of a whole group, so it cannot use {}; work on "
                        "tiles, or launch another kernel",
                        what),
            where);
    };
    if (features.needs_grid()) refuse("barriers, shared arrays or subgroups");
    if (features.atomics) refuse("atomics");
    for (const Builtin position :
         {Builtin::global_id, Builtin::local_id, Builtin::global_size, Builtin::local_size})
        if (!builtin_calls(*tracer.function, position).empty())
            refuse("a work-item's position, but only group_id and group_count");
    for (const llvm::Instruction& instruction : llvm::instructions(*tracer.function))
        if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
            store && llvm::isa<llvm::Argument>(llvm::getUnderlyingObject(store->getPointerOperand(), 0)))
            refuse("a store of one element, but only a TileWindow's");
}

/// The span that an address is in, or -1.
int parameter_behind(const Tracer& tracer, const llvm::Value* pointer) {
    const auto* argument = llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(pointer, 0));
    if (!argument || tracer.slots[argument->getArgNo()].role != Slot::Role::pointer)
        return TileAccess::unknown;
    return tracer.slots[argument->getArgNo()].owner;
}

void settle_accesses(Tracer& tracer, Where where) {
    TileProgram& program = tracer.signature.tiles;
    std::map<int, int> uses;
    for (const llvm::Instruction& instruction : llvm::instructions(*tracer.function)) {
        if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
            ++uses[parameter_behind(tracer, load->getPointerOperand())];
        if (builtin_of(&instruction) != Builtin::tile) continue;
        const auto& call = llvm::cast<llvm::CallInst>(instruction);
        const int number = program.operations[constant_operand(call)].access;
        if (number < 0) continue;
        const int parameter = parameter_behind(tracer, call.getArgOperand(1));
        if (parameter == TileAccess::unknown) refuse_window(tracer, where);
        program.accesses[number].parameter = parameter;
        ++uses[parameter];
    }
    // A span that is swapped or chosen may not have the picks that it was made with.
    const bool spans_change = llvm::any_of(tracer.spans, [](const SpanState& span) { return span.changes; });
    for (TileAccess& access : program.accesses) {
        access.is_sole &= uses[access.parameter] == 1;
        if (spans_change || access.parameter == TileAccess::unknown)
            access.axes = {TileAccess::unknown, TileAccess::unknown};
    }
}

/// `writes` has those of maps and reductions.
void choose_homes(TileProgram& program, std::vector<int> writes) {
    std::vector<TileVariable>& tiles = program.tiles;
    std::vector<bool> is_loaded(tiles.size());
    for (const TileOperation& operation : program.operations)
        if (operation.result >= 0 && operation.kind != Kind::reduce) ++writes[operation.result];

    for (const TileOperation& operation : program.operations) {
        if (operation.result < 0 || writes[operation.result] > 1) continue;
        TileVariable& result = tiles[operation.result];
        const bool is_matrix = result.shape.rows > 1 && result.shape.columns > 1;
        is_loaded[operation.result] = operation.access >= 0 && is_matrix;
        if (operation.kind == Kind::stream && is_matrix) result.home = Home::staged;
        if (operation.kind != Kind::copy || writes[operation.first] > 1) continue;
        const TileVariable& source = tiles[operation.first];
        const int original = source.home == Home::alias ? source.original : operation.first;
        const bool turns = operation.detail != 0;
        if (turns && !is_loaded[original]) continue;
        if (turns) tiles[original].home = Home::staged;
        result.home = Home::alias;
        result.original = original;
        result.is_transposed = source.is_transposed != turns;
    }
    for (const TileOperation& operation : program.operations)
        for (const int operand : {operation.first, operation.second}) {
            if (operation.kind != Kind::product) continue;
            const int holder = tiles[operand].home == Home::alias ? tiles[operand].original : operand;
            tiles[holder].is_operand = true;
            if (is_loaded[holder]) tiles[holder].home = Home::staged;
        }
}

} // namespace

void refuse_window(const Tracer& tracer, Where where) {
    tracer.fail("a TileWindow must be on one of the kernel's arguments, and always on the same; write if_ in "
                "place of select or swap",
                where);
}

void settle_tiles(Tracer& tracer, Where where) {
    TileProgram& program = tracer.signature.tiles;
    if (program.empty()) return;
    refuse_work_item_code(tracer, where);
    settle_accesses(tracer, where);
    std::vector<int> writes(program.tiles.size());
    for (const llvm::CallInst* result : builtin_calls(*tracer.function, Builtin::tile_result))
        ++writes[constant_operand(*result)];
    choose_homes(program, std::move(writes));
    program.barrier_site = tracer.site(Site::Kind::barrier, "", where);
    tracer.signature.features.barriers = true;
    tracer.signature.features.status = true;
}

} // namespace lathe::detail
