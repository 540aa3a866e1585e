// Addresses in shared memory.
#include "tiles/stage.hpp"

#include "ir/bfloat.hpp"
#include "model/numbers.hpp"

#include <numeric>

namespace lathe::detail::tiles {
namespace {

/// For `int` and `Int` alike.
template <class Number>
Number plain_offset(const Stage& stage, Number outer, Number inner) {
    const Number byte = inner * stage.element_bytes();
    if (stage.panels() == 1) return outer * stage.line_bytes + byte;
    return byte / stage.line_bytes * stage.panel_bytes() + outer * stage.line_bytes + byte % stage.line_bytes;
}

} // namespace

int Stage::element_bytes() const { return static_cast<int>(info_of(type).size); }

int Stage::bytes() const {
    return static_cast<int>(llvm::alignTo(shape.area() * element_bytes(), stage_alignment));
}

Stage Stage::transposed() const {
    return {start, shape.transposed(), type, 1 - inner_axis, line_bytes, is_swizzled, {ends[1], ends[0]}};
}

Stage Stage::at(Value* address) const {
    Stage placed = *this;
    placed.start = address;
    return placed;
}

int Stage::offset_of(int row, int column) const {
    return inner_axis == 1 ? plain_offset(*this, row, column) : plain_offset(*this, column, row);
}

/// The swizzle is linear in the bits, so each part of the place is swizzled by itself. The fixed part then
/// flips the bits that a swizzle can change, and adds to the rest, which a load takes as a constant.
Value* Stage::address(Builder& b, const Cell& place) const {
    const int flipped = is_swizzled ? (line_bytes - 1) & -run_bytes : 0;
    Int varying = plain_offset(*this, place[1 - inner_axis].varying, place[inner_axis].varying);
    int fixed = offset_of(place[0].fixed, place[1].fixed);
    fixed ^= fixed >> 3 & flipped;
    varying = varying ^ (varying >> 3 & flipped) ^ (fixed & flipped);
    Value* own = b.CreateInBoundsPtrAdd(start, varying.wide());
    return b.CreateInBoundsPtrAdd(own, b.getInt64(fixed & ~flipped));
}

llvm::Align Stage::alignment(const Cell& place) const {
    const Coordinate& inner = place[inner_axis];
    const int multiple = inner.varying.known() == 0 ? run_bytes : inner.multiple;
    return llvm::Align(
        std::gcd(std::gcd(multiple, inner.fixed) * element_bytes(), std::gcd(line_bytes, run_bytes)));
}

Value* Stage::load(Builder& b, const Cell& place) const {
    return b.CreateAlignedLoad(memory_type(b.getContext(), type), address(b, place), alignment(place));
}

void Stage::store(Builder& b, const Cell& place, Value* element) const {
    b.CreateAlignedStore(element, address(b, place), alignment(place));
}

Value* convert(Builder& b, Value* element, Scalar from, Scalar to) {
    if (from == to) return element;
    if (from == Scalar::bf16) return widen_bfloat(b, element);
    if (to == Scalar::bf16)
        return b.CreateTrunc(b.CreateLShr(b.CreateBitCast(element, b.getInt32Ty()), 16), b.getInt16Ty());
    llvm::Type* type = memory_type(b.getContext(), to);
    return type->isIntegerTy() ? b.CreateSExtOrTrunc(element, type) : b.CreateFPCast(element, type);
}

} // namespace lathe::detail::tiles
