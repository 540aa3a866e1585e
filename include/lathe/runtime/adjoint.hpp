// Reverse mode of a whole kernel.
#pragma once

#include <lathe/runtime/buffer.hpp>

namespace lathe {

/// It is launched with the kernel's shape and arguments, and writes none of those. It adds to the gradient of
/// what the kernel reads, given that of what it writes, and leaves zeros in the gradient of each element that
/// the kernel replaces. A cheap shared handle.
template <std::derived_from<AnyKernel> K>
struct Adjoint {
    K kernel;
    AdjointOptions options = {};
};

/// It is traced at its first launch with each choice of gradients. That is a `TraceError`, which names a
/// line, if the kernel has no derivative that can be trusted.
template <std::derived_from<AnyKernel> K>
Adjoint<K> adjoint(const K& kernel, const AdjointOptions& options = {}) {
    return {kernel, options};
}

/// An argument of an adjoint, with a buffer of the same type and extents for its gradient.
template <MaybeConstElement T, int Rank>
class WithGradient {
public:
    using Type = T;
    static constexpr int rank = Rank;
    static constexpr detail::ParameterKind lathe_kind = detail::ParameterKind::span;

    template <AnyBuffer A, AnyBuffer G>
    WithGradient(const A& value, G&& gradient)
        : value_{value.lathe_region()}, gradient_{gradient.lathe_region()} {
        static_assert(std::same_as<detail::ElementOf<G>, detail::ElementOf<A>> &&
                          std::remove_cvref_t<G>::rank == Rank,
                      "lathe: a gradient has the element type and the rank of its value");
        static_assert(WritableBuffer<G>, "lathe: an adjoint writes this gradient, which is const");
        static_assert((detail::ElementTraits<T>::info.scalars & detail::floating_scalars) != 0,
                      "lathe: integers have no gradient; pass this buffer bare");
    }

    [[nodiscard]] const detail::Region& lathe_region() const { return value_; }
    [[nodiscard]] const detail::Region& lathe_gradient() const { return gradient_; }

private:
    detail::Region value_;
    detail::Region gradient_;
};

template <AnyBuffer A, AnyBuffer G>
WithGradient(const A&, G&&) -> WithGradient<detail::ElementOf<A>, A::rank>;

} // namespace lathe
