// Regions get their types back here, so that the library's own algorithms can work on them.
#include "runtime/gradient_sums.hpp"

#include "runtime/regions.hpp"

#include <lathe/algorithms/matmul.hpp>

#include <fmt/format.h>

#include <bit>

namespace lathe::detail {
namespace {

void with_type(Scalar scalar, const auto& work) {
    switch (scalar) {
    case Scalar::f16: return work(Half{});
    case Scalar::bf16: return work(BFloat16{});
    case Scalar::f32: return work(float{});
    default: return work(double{});
    }
}

Region with_rank(Region region, int rank) {
    while (region.rank < rank) region = region::with_axis(region, 0);
    return region;
}

template <MaybeConstElement T>
BufferView<T, max_rank> typed(const Region& region) {
    return BufferView<T, max_rank>{with_rank(region, max_rank)};
}

/// An aggregate's numbers lie along one more axis. Its integers and padding are zeros in every gradient.
Region as_numbers(const Region& region) {
    if (!region.type->aggregate) return region;
    return region::view_as(region::with_axis(region, region.rank), number_type_of(*region.type));
}

template <FloatingElement T, FloatingElement From>
void add_numbers(const Region& to, const Region& from) {
    for (int axis = 0; axis < max_rank; ++axis) {
        if (to.extents[axis] <= 1 || to.strides[axis] != 0) continue;
        const auto sums = sum(typed<const From>(from), Axis{axis});
        return add_numbers<T, SumOf<From>>(region::slice(to, axis, 0, 1, 1),
                                           region::with_axis(sums.lathe_region(), axis));
    }
    typed<T>(to) = cast<T>(typed<const T>(to) + typed<const From>(from));
}

template <FloatingElement To, FloatingElement From>
Region converted(const Region& region) {
    const Region copy = allocate_with(region, region::device(region), ElementTraits<To>::info);
    typed<To>(copy) = cast<To>(typed<const From>(region));
    return copy;
}

/// The host goes through all the batches' axes but the last.
template <FloatingElement T>
void multiply_batches(Precision precision, const Region& a, const Region& b, const Region& out) {
    using In = BufferView<const T, 3>;
    if (out.rank <= 3)
        return matmul(precision, In{with_rank(a, 3)}, In{with_rank(b, 3)},
                      BufferView<ProductSum<T>, 3>{with_rank(out, 3)});
    for (Index n = 0; n < out.extents[0]; ++n)
        multiply_batches<T>(precision, region::pick(a, 0, n), region::pick(b, 0, n), region::pick(out, 0, n));
}

} // namespace

void require_addable(const TypeInfo& type) {
    if (!std::has_single_bit(static_cast<Scalars>(type.scalars & floating_scalars)))
        throw Error(fmt::format(
            "a Tape cannot follow a copy of {}, which has several floating-point types; copy it in a kernel",
            type.name));
}

const TypeInfo& number_type_of(const TypeInfo& type) {
    const TypeInfo* found = nullptr;
    with_type(static_cast<Scalar>(std::countr_zero(static_cast<Scalars>(type.scalars & floating_scalars))),
              [&]<FloatingElement T>(T) { found = &ElementTraits<T>::info; });
    return *found;
}

Region sum_of_rows(const Region& matrix) {
    if (matrix.extents[0] == 1) return matrix;
    const Axis down{max_rank - 2};
    if (matrix.type->scalar == Scalar::f32) return sum(typed<const float>(matrix), down).lathe_region();
    return sum(typed<const double>(matrix), down).lathe_region();
}

void add_gradient(const Region& to, const Region& from) {
    if (to.size() == 0) return;
    require_addable(*to.type);
    if (to.type->aggregate && to.rank == max_rank) {
        const TypeInfo& number = number_type_of(*to.type);
        for (std::size_t offset = 0; offset < to.type->size; offset += number.size)
            add_gradient(region::member(to, number, offset), region::member(from, number, offset));
        return;
    }
    const Region target = with_rank(as_numbers(to), max_rank);
    const Region source = with_rank(as_numbers(from), max_rank);
    with_type(target.type->scalar, [&]<FloatingElement T>(T) {
        source.type->scalar == scalar_of<T> ? add_numbers<T, T>(target, source)
                                            : add_numbers<T, SumOf<T>>(target, source);
    });
}

void clear_gradient(const Region& gradient) {
    if (gradient.is_dense) return region::zero(gradient);
    const Region zero = region::allocate(region::device(gradient), *gradient.type, {});
    region::zero(zero);
    region::assign(gradient, zero);
}

Region widened_to_float(const Region& halves) { return converted<float, Half>(halves); }

Region rounded_to_bfloat(const Region& floats) { return converted<BFloat16, float>(floats); }

Region with_last_axes_swapped(const Region& region) { return with_axis_last(region, region.rank - 2); }

Region plain_product(Precision precision, const Region& a, const Region& b) {
    Layout<Index> shape = a;
    shape.extents[a.rank - 1] = b.extents[b.rank - 1];
    Region out;
    with_type(a.type->scalar, [&]<FloatingElement T>(T) {
        out = allocate_with(shape, region::device(a), ElementTraits<ProductSum<T>>::info);
        multiply_batches<T>(precision, a, b, out);
    });
    return out;
}

} // namespace lathe::detail
