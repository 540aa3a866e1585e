// Stages and products with ordinary instructions.
#include "tiles/machine.hpp"

#include "model/numbers.hpp"
#include "tiles/windows.hpp"

namespace lathe::detail::tiles {
namespace {

/// Deals out the runs of `run` elements along `inner`, with neighbouring runs to neighbouring work-items. If
/// the group takes whole lines at a time, each work-item stays in its column, and its places differ by
/// constants.
void for_runs(Group& group, TileShape shape, int inner, int run, bool unrolls,
              llvm::function_ref<void(const Cell&)> body) {
    Builder& b = group.b;
    const int size = group.arrangement.group_size();
    const int in_line = shape.along(inner) / run;
    const int count = shape.area() / run;
    const auto place_of = [&](Int number, int later_lines) {
        Cell place{Coordinate{number / in_line, later_lines}, Coordinate{number % in_line * run, 0, run}};
        if (inner == 0) std::swap(place[0], place[1]);
        return place;
    };
    if (unrolls && size % in_line == 0 && count % size == 0) {
        for (int first = 0; first < count; first += size) body(place_of(group.thread, first / in_line));
        return;
    }
    const int trips = (count + size - 1) / size;
    const int at_once = trips % 4 == 0 ? 4 : 1;
    b.loop(trips / at_once, [&](Int trip) {
        for (int n = 0; n < at_once; ++n) {
            const Int number = (trip * at_once + n) * size + group.thread;
            b.when(count % size == 0 ? b.getTrue() : static_cast<Value*>(number < count),
                   [&] { body(place_of(number, 0)); });
        }
    });
}

} // namespace

Value* Machine::allocate_shared(int bytes) {
    llvm::Type* type = llvm::ArrayType::get(group_.b.getInt32Ty(), bytes / 4);
    auto* memory = new llvm::GlobalVariable(
        *group_.entry.module, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
        "tiles", nullptr, llvm::GlobalValue::NotThreadLocal, shared_space);
    memory->setAlignment(llvm::Align(run_bytes));
    return memory;
}

Stage Machine::stage_for(TileShape shape, Scalar type, int inner_axis, std::array<bool, 2>) const {
    const StageShape lines{shape.along(inner_axis), shape.along(1 - inner_axis),
                           static_cast<int>(info_of(type).size)};
    return {nullptr, shape, type, inner_axis, lines.line_bytes(), lines.outer > 1};
}

void Machine::fill(const Stage& stage, const Window& window) {
    Builder& b = group_.b;
    const Reach reach{b, window};
    const int inner = window.layout.inner_axis();
    const int size = stage.element_bytes();
    const bool has_runs = window.layout.is_aligned && inner == stage.inner_axis;
    const int run = has_runs ? run_bytes / size : 1;
    const bool unrolls = window.shape.area() / run <= 16 * group_.arrangement.group_size();
    if (copies_ahead(run * size))
        return for_runs(group_, window.shape, inner, run, unrolls, [&](const Cell& place) {
            const Int whole = b.number(run * size);
            const Int present = run == 1 || window.layout.has_whole_runs
                                    ? whole
                                    : b.clamp(reach.room(inner, place[inner]), 0, run) * size;
            copy_ahead(stage.address(b, place), reach.address(place), run * size,
                       b.integer(b.CreateSelect(reach.has(place), present, b.number(0))));
        });
    // A whole run is inside or outside, and its loads then join.
    const int joined = has_runs && window.layout.has_whole_runs ? run : 1;
    llvm::Type* type = memory_type(b.getContext(), window.type);
    for_runs(group_, window.shape, inner, joined, unrolls && joined == run, [&](const Cell& first) {
        llvm::SmallVector<llvm::AllocaInst*> elements;
        llvm::SmallVector<Cell> places(joined, first);
        for (int n = 0; n < joined; ++n) {
            places[n][inner].fixed += n;
            b.CreateStore(llvm::Constant::getNullValue(type), elements.emplace_back(b.variable(type)));
        }
        b.when(reach.has(first), [&] {
            for (const auto& [place, element] : llvm::zip(places, elements))
                b.CreateStore(b.CreateAlignedLoad(type, reach.address(place), reach.alignment(place)),
                              element);
        });
        for (const auto& [place, element] : llvm::zip(places, elements))
            stage.store(b, place, b.read(element));
    });
}

/// Each work-item reads its own rows and columns, four terms at a time so that either layout gives wide
/// loads.
void Machine::multiply(const Product& product) {
    Builder& b = group_.b;
    const TileVariable& sums = group_.program.tiles[product.sums];
    const int rows = group_.slots(0, sums.shape);
    const int columns = group_.slots(1, sums.shape);
    constexpr int at_once = 4;
    const int unrolled = group_.entry.target.capabilities.kind == TargetKind::nvptx &&
                                 sizeof(float) == info_of(product.type).size
                             ? tile_grain
                             : at_once;
    const auto terms = [&](int axis, int count, const Coordinate& first) {
        const Stage& stage = axis == 0 ? product.left : product.right;
        Values values;
        for (int slot = 0; slot < count; ++slot)
            for (int term = 0; term < at_once; ++term) {
                Cell place{first + term, first + term};
                place[axis] = group_.coordinate(axis, sums.shape.along(axis), b.number(slot));
                values.push_back(convert(b, stage.load(b, place), stage.type, sums.type));
            }
        return values;
    };
    b.loop(product.depth / unrolled, [&](Int trip) {
        Values totals;
        for (int n = 0; n < rows * columns; ++n)
            totals.push_back(group_.element(product.sums, n / columns, n % columns));
        for (int first = 0; first < unrolled; first += at_once) {
            const Coordinate k{trip * unrolled, first, unrolled};
            const Values left = terms(0, rows, k);
            const Values right = terms(1, columns, k);
            for (int term = 0; term < at_once; ++term)
                for (int n = 0; n < rows * columns; ++n)
                    totals[n] = multiply_add(b, left[n / columns * at_once + term],
                                             right[n % columns * at_once + term], totals[n]);
        }
        for (int n = 0; n < rows * columns; ++n)
            group_.set(product.sums, n / columns, n % columns, totals[n]);
    });
}

Value* multiply_add(Builder& b, Value* x, Value* y, Value* sum) {
    if (sum->getType()->isIntegerTy()) return b.CreateAdd(b.CreateMul(x, y), sum);
    return b.CreateIntrinsic(sum->getType(), llvm::Intrinsic::fmuladd, {x, y, sum});
}

} // namespace lathe::detail::tiles
