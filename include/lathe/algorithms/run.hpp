// Launches a generic lambda, whose parameters follow from its arguments, and traces it only once.
#pragma once

#include <lathe/dsl/numbers.hpp>
#include <lathe/kernel.hpp>
#include <lathe/runtime/buffer.hpp>

#include <tuple>

namespace lathe {

namespace detail {

/// A number that no other call gives.
LATHE_API std::uint64_t new_recipe_number();
/// The device's own copy of a kernel, which lives as long as the device does. Null if it has none, unless
/// one is `offered`.
LATHE_API const AnyKernel* kept_kernel(const Device& device, std::uint64_t recipe, Index variant,
                                       const AnyKernel* offered);

/// The base of the library's own functions, which trace the same each time. A user's may not: even with no
/// captures, it can read a global.
struct Fixed {};
template <std::destructible F>
inline constexpr bool is_fixed = std::derived_from<F, Fixed>;

struct Recipe {
    const char* name;
    /// Whether the body traces the same each time for the same `variant`.
    bool repeatable = true;
    Index variant = 0;
    Options options = {};
    std::array<const char*, 2> first_names = {}; ///< Of its parameters, for errors.
};

/// The kernel's name, and a name for each parameter.
LATHE_API std::string declaration_of(const Recipe& recipe, std::size_t parameters);

template <class A>
struct ParameterFor : std::type_identity<Var<Plain<A>>> {};
template <AnyBuffer A>
struct ParameterFor<A> : std::type_identity<Span<typename Plain<A>::Type, Plain<A>::rank>> {};

template <Shape S, std::destructible F, class... A>
void run(const Device& device, const Recipe& recipe, const S& shape, const F& body, A&&... arguments) {
    static const std::uint64_t number = new_recipe_number();
    const AnyKernel* kept =
        recipe.repeatable ? kept_kernel(device, number, recipe.variant, nullptr) : nullptr;
    if (kept) return device.launch(*kept, shape, arguments...);
    const Kernel<void(typename ParameterFor<A>::type...)> traced{
        declaration_of(recipe, sizeof...(A)), recipe.options,
        [&](typename ParameterFor<A>::type&... parameters) { body(parameters...); }};
    const AnyKernel& kernel =
        recipe.repeatable ? *kept_kernel(device, number, recipe.variant, &traced) : traced;
    device.launch(kernel, shape, arguments...);
}

template <Element T>
BufferView<T> uninitialised(const Device& device, Size count) {
    return BufferView<T>{region::allocate(device, ElementTraits<T>::info, {&count, 1})};
}

/// One uninitialised element for the default stream's kernels to store in. Where a device can, they store
/// straight to the host's memory, so it takes no atomics.
LATHE_API Region allocate_result(const Device& device, const TypeInfo& type);

/// The element that `compute` stores in the view that it is given.
template <Element T, std::invocable<BufferView<T>> Compute>
T result_of(const Device& device, Compute compute) {
    const BufferView<T> out{allocate_result(device, ElementTraits<T>::info)};
    compute(out);
    T result{};
    out.copy_to(std::span{&result, 1});
    return result;
}

template <Element T, int Rank>
BufferView<T, Rank> uninitialised_like(const Region& shape) {
    Region made = uninitialised<T>(region::device(shape), shape.size()).lathe_region();
    made.rank = Rank;
    made.extents = shape.extents;
    return BufferView<T, Rank>{made};
}

template <AnyBuffer A>
auto flat(A&& buffer) {
    return buffer.reshape(buffer.size());
}

template <MaybeConstElement T, int Rank>
BufferView<const std::remove_const_t<T>, Rank> read_only(const BufferView<T, Rank>& buffer) {
    return buffer;
}

enum class Overlap : std::uint8_t { none, exact, partial };
/// Exact means element for element. Buffers on two devices are a `LaunchError`.
LATHE_API Overlap overlap(const Region& a, const Region& b);
/// Throws an `Error` that names both shapes unless they are equal.
LATHE_API void require_same_shape(const char* operation, const Region& a, const Region& b);

/// The input, or a copy of it if writing `out` would change what is still to be read.
template <MaybeConstElement T, int Rank>
BufferView<const std::remove_const_t<T>, Rank> apart_from(const BufferView<T, Rank>& in, const Region& out,
                                                          bool in_place_is_safe) {
    const Overlap found = overlap(in.lathe_region(), out);
    if (found == Overlap::none || (found == Overlap::exact && in_place_is_safe)) return in;
    const Region copy = uninitialised_like<std::remove_const_t<T>, Rank>(in.lathe_region()).lathe_region();
    region::copy(copy, in.lathe_region());
    return BufferView<const std::remove_const_t<T>, Rank>{copy};
}

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

/// The group of a kernel that keeps `bytes` of shared memory for each work-item. On the CPU it is one
/// vector of lanes, whose barriers cost nothing.
inline int group_size_for(const Device& device, std::size_t bytes) {
    int size = device.info().vector_bytes > 0 ? 32 : 256;
    while (size > 1 &&
           (size > device.info().max_group_size || bytes * static_cast<std::size_t>(size) > 32768))
        size /= 2;
    return size;
}

} // namespace detail
} // namespace lathe
