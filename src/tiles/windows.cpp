// Loads and stores at the edges of views.
#include "tiles/windows.hpp"

#include "model/numbers.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include <numeric>

namespace lathe::detail::tiles {
namespace {

/// Past any view, and far from overflow.
constexpr std::int64_t farthest = std::int64_t{1} << 61;

int size_of(const Window& window) { return static_cast<int>(info_of(window.type).size); }

bool is_never_negative(const Builder& b, Value* value) {
    return llvm::computeKnownBits(value, b.GetInsertBlock()->getDataLayout()).isNonNegative();
}

/// Calls `body` with the slots of each run that is wholly inside the window or wholly outside, under that
/// test.
void for_runs_inside(Group& group, const Window& window, const Reach& reach,
                     llvm::function_ref<void(Slots)> body) {
    Builder& b = group.b;
    const TileShape shape = window.shape;
    const bool has_runs = window.layout.has_whole_runs && !window.layout.is_turned && shape.columns > 1;
    const int run = has_runs ? std::min(group.arrangement.axes[1].run, run_bytes / size_of(window)) : 1;
    group.repeat(group.slots(0, shape), [&](Int down) {
        b.when(reach.has(0, group.coordinate(0, shape.rows, down)), [&] {
            group.repeat(group.slots(1, shape) / run, [&](Int across) {
                b.when(reach.has(1, group.coordinate(1, shape.columns, across * run)), [&] {
                    for (int n = 0; n < run; ++n) body({down, across * run + n});
                });
            });
        });
    });
}

} // namespace

Window window_of(Group& group, const llvm::CallInst& call, int access, TileShape shape) {
    Builder& b = group.b;
    const auto operand = [&](unsigned number) { return b.integer(call.getArgOperand(number)); };
    Window window{access,
                  shape,
                  Scalar::u8,
                  {},
                  call.getArgOperand(1),
                  {operand(2), operand(3)},
                  {operand(4), operand(5)},
                  {operand(6), operand(7)},
                  Values(llvm::drop_begin(call.args(), 8))};
    if (access < 0) return window;
    window.type = group.program.accesses[access].type;
    WindowLayout& layout = window.layout = group.entry.variant.windows[access];
    const int inner = layout.inner_axis();
    if (layout.has_unit_stride) window.strides[inner] = window.strides[inner].like(1);
    const unsigned zeros =
        llvm::computeKnownBits(window.corner[inner], call.getDataLayout()).countMinTrailingZeros();
    if (zeros < llvm::Log2_32(run_bytes / size_of(window)) || shape.along(inner) == 1)
        layout.is_aligned = layout.has_whole_runs = layout.is_mapped = false;
    return window;
}

Reach::Reach(Builder& builder, const Window& window) : b_{builder}, window_{window} {
    for (const int axis : {0, 1}) {
        const auto within = [&](Int place) {
            return b_.integer(b_.CreateTrunc(b_.clamp(place, 0, window.shape.along(axis)), b_.getInt32Ty()));
        };
        const bool starts_inside = is_never_negative(b_, window.corner[axis]);
        const Int corner =
            starts_inside ? window.corner[axis] : b_.clamp(window.corner[axis], -farthest, farthest);
        low_[axis] = starts_inside ? b_.number(0) : within(corner.like(0) - corner);
        high_[axis] = within(window.extents[axis] - corner);
    }
}

Value* Reach::has(int axis, const Coordinate& at) const {
    if (low_[axis].known() == 0) return b_.CreateICmpSGT(high_[axis] - at.varying, b_.number(at.fixed));
    return at.varying - low_[axis] + at.fixed < high_[axis] - low_[axis];
}

Int Reach::nearest(int axis, const Coordinate& at) const {
    Value* raised = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, at.sum(), low_[axis]);
    return b_.integer(b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, raised, high_[axis] - 1));
}

Value* Reach::address(const Cell& place) const {
    const int size = size_of(window_);
    const int inner = window_.layout.inner_axis();
    std::array<Int, 2> strides = window_.strides;
    // A lone line may have any stride, and a copy of nothing from past it must still be aligned.
    if (window_.layout.is_aligned) strides[1 - inner] = strides[1 - inner] & -(run_bytes / size);
    const auto& [down, across] = strides;
    const auto& [top, left] = window_.corner;
    Value* corner = b_.CreatePtrAdd(window_.pointer, (top * down + left * across) * size);
    Value* own =
        b_.CreatePtrAdd(corner, (place[0].varying.wide() * down + place[1].varying.wide() * across) * size);
    Value* line = b_.CreatePtrAdd(own, strides[1 - inner] * (std::int64_t{place[1 - inner].fixed} * size));
    return b_.CreatePtrAdd(line, strides[inner] * (std::int64_t{place[inner].fixed} * size));
}

llvm::Align Reach::alignment(const Cell& place) const {
    const Coordinate& inner = place[window_.layout.inner_axis()];
    const int elements = window_.layout.is_aligned ? std::gcd(inner.multiple, inner.fixed) : 1;
    return llvm::Align(std::gcd(elements * size_of(window_), run_bytes));
}

Value* Reach::load(const Cell& place) const {
    llvm::Type* type = memory_type(b_.getContext(), window_.type);
    Value* from = address(place);
    return b_.or_zero(has(place), type, [&] { return b_.CreateAlignedLoad(type, from, alignment(place)); });
}

void load_directly(Group& group, const Window& window, int tile) {
    Builder& b = group.b;
    const Reach reach{b, window};
    llvm::Type* type = memory_type(b.getContext(), window.type);
    group.for_slots(window.shape,
                    [&](Slots slots) { group.set(tile, slots, llvm::Constant::getNullValue(type)); });
    for_runs_inside(group, window, reach, [&](Slots slots) {
        const Cell place = group.place(window.shape, slots);
        group.set(tile, slots, b.CreateAlignedLoad(type, reach.address(place), reach.alignment(place)));
    });
}

void store_directly(Group& group, const Window& window, int tile) {
    Builder& b = group.b;
    const Reach reach{b, window};
    b.when(group.is_first_holder(window.shape), [&] {
        for_runs_inside(group, window, reach, [&](Slots slots) {
            const Cell place = group.place(window.shape, slots);
            b.CreateAlignedStore(group.element(tile, slots), reach.address(place), reach.alignment(place));
        });
    });
}

} // namespace lathe::detail::tiles
