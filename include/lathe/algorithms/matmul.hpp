// The product of two matrices.
#pragma once

#include <lathe/algorithms/expression.hpp>
#include <lathe/algorithms/matmul_kernels.hpp>

namespace lathe {

namespace detail {

struct KeepSum : LibraryFunction {
    template <FloatingElement T>
    Var<T> operator()(const Var<T>& sum, const Value<Index>&, const Value<Index>&) const {
        return sum;
    }
};

/// An extra of an epilogue, as its kernel takes it.
template <class Extra>
auto extra_for(const Extra& extra, const Region& out) {
    if constexpr (AnyBuffer<Extra>)
        return BufferView<const ElementOf<Extra>, Extra ::rank>{apart_from(extra.lathe_region(), out)};
    else
        return extra;
}

template <FloatingElement T, Element C, class... Extra>
void multiply(Precision precision, const Product<T>& product, const BufferView<C, 2>& c,
              const Extra&... extras) {
    const Capabilities& device = c.device().info().capabilities;
    if constexpr (sizeof(T) < 8)
        if (sizeof(T) == 2 ? device.matrix_lanes() > 0
                           : precision == Precision::tf32 && device.has(Capability::tensor_cores))
            return multiply_on_units(product, device.matrix_lanes(), c, extras...);
    if (device.kind == TargetKind::cpu)
        multiply_in_panels(product, c, extras...);
    else
        multiply_in_tiles(product, c, extras...);
}

} // namespace detail

/// `c(row, column) = epilogue(sum, row, column, extras...)`, where `sum` is that element of `a` times `b`, in
/// `float` or `double`. An extra is a value, or a buffer that the epilogue gets as a `Span<const T>`. One
/// that overlaps `c` is copied first.
template <AnyBuffer A, AnyBuffer B, WritableBuffer C, std::copy_constructible Epilogue = detail::KeepSum,
          class... Extra>
    requires((AnyBuffer<Extra> || detail::HostOperand<Extra>) && ...)
void matmul(Precision precision, const A& a, const B& b, C&& c, Epilogue epilogue = {},
            const Extra&... extras) {
    using namespace detail;
    using T = ElementOf<A>;
    static_assert(A::rank == 2 && B::rank == 2 && Plain<C>::rank == 2,
                  "lathe: matmul takes buffers of rank 2; write buffer.reshape(rows, columns)");
    static_assert(FloatingElement<T> && std::same_as<T, ElementOf<B>>,
                  "lathe: matmul takes two operands of one type: float, double, Half or BFloat16");
    if (a.extent(1) != b.extent(0) || a.extent(0) != c.extent(0) || b.extent(1) != c.extent(1)) {
        const auto shape = [](const auto& m) {
            return std::to_string(m.extent(0)) + " x " + std::to_string(m.extent(1));
        };
        throw Error("cannot multiply " + shape(a) + " by " + shape(b) + " into " + shape(c));
    }
    if (c.size() == 0) return;
    const Region& out = c.lathe_region();
    using Sum = ProductSum<T>;
    const auto finish = [&](Var<ElementOf<C>>& result, const Var<Sum>& sum, Var<Index>& row,
                            Var<Index>& column, auto&... rest) {
        const Value<Index> at_row = row;
        const Value<Index> at_column = column;
        result = cast<ElementOf<C>>(epilogue(sum, at_row, at_column, rest...));
    };
    const Product<T> product{BufferView<const T, 2>{apart_from(a.lathe_region(), out)},
                             BufferView<const T, 2>{apart_from(b.lathe_region(), out)},
                             Formula::of<Var<ElementOf<C>>, Var<Sum>, Var<Index>, Var<Index>,
                                         typename ParameterFor<decltype(extra_for(extras, out))>::type...>(
                                 "matmul", !is_librarys<Epilogue>, finish)};
    multiply(precision, product, view_of(c), extra_for(extras, out)...);
}

/// The same, at full precision: `float` never drops to tf32.
template <AnyBuffer A, AnyBuffer B, WritableBuffer C, std::copy_constructible Epilogue = detail::KeepSum,
          class... Extra>
void matmul(const A& a, const B& b, C&& c, Epilogue epilogue = {}, const Extra&... extras) {
    matmul(Precision::full, a, b, c, epilogue, extras...);
}

} // namespace lathe
