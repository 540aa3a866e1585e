// Launches a generic lambda, whose parameters follow from its arguments, and traces it only once.
#pragma once

#include <lathe/algorithms/source.hpp>
#include <lathe/dsl/numbers.hpp>
#include <lathe/error.hpp>
#include <lathe/kernel.hpp>

#include <optional>

namespace lathe {

namespace detail {

/// Whatever else a kernel's body reads, that one device could have two values of.
using PolicyKey = std::array<int, 6>;

/// With the type of its body, this decides what a kernel's trace is.
struct Recipe {
    const char* name;
    const Formula* formula = nullptr; ///< One that the body calls.
    PolicyKey policy = {};
    Options options = {};
    bool has_adjoint = false; ///< A `Tape` may differentiate it as it does a user's kernel.
};

/// A source that a kernel goes through, with the middle axis of its `Folding`.
struct Reading {
    const Source& source;
    int axis = -1;
    const Walk* walk = nullptr; ///< While the kernel is traced.
};

/// Launches the device's own kernel of that number and recipe, which `body` traces if there is none yet.
LATHE_API void run_kept(const Range& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
                        std::span<const Argument> arguments, Reading* reading, Body body);
LATHE_API void run_kept(const Grid& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
                        std::span<const Argument> arguments, Reading* reading, Body body);
LATHE_API void run_kept(const Tiles& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
                        std::span<const Argument> arguments, Reading* reading, Body body);

template <class A>
struct ParameterFor : std::type_identity<Var<HostType<A>>> {};
template <AnyBuffer A>
struct ParameterFor<A> : std::type_identity<Span<typename A::Type, A::rank>> {};

/// A view is written unless its elements are const.
template <class A>
Argument kept_argument(const A& given) {
    Argument erased = argument(given);
    if constexpr (AnyBuffer<A>) erased.writable = !std::is_const_v<typename A::Type>;
    return erased;
}

template <Shape S, class F, class... A>
void run(const Device& device, const Recipe& recipe, const S& shape, const F& body, const A&... arguments) {
    auto call = [&] { call_with_parameters<void, typename ParameterFor<A>::type...>(body); };
    run_kept(shape, device, number_for<F, A...>(), recipe, std::array{kept_argument(arguments)...}, nullptr,
             call);
}

/// The same, for a body that takes a `Reader<T>` first.
template <Element T, Shape S, class F, class... A>
void run_over(Reading reading, const Recipe& recipe, const S& shape, const F& body, const A&... arguments) {
    auto with_reader = [&](typename ParameterFor<A>::type&... parameters) {
        body(Reader<T>{*reading.walk}, parameters...);
    };
    auto call = [&] { call_with_parameters<void, typename ParameterFor<A>::type...>(with_reader); };
    run_kept(shape, reading.source.device(), number_for<F, A...>(), recipe,
             std::array{kept_argument(arguments)...}, &reading, call);
}

// These give uninitialised elements.

template <Element T>
BufferView<T> uninitialised(const Device& device, Size count) {
    return BufferView<T>{region::allocate(device, ElementTraits<T>::info, {&count, 1})};
}
LATHE_API Region allocate_with(const Layout<Index>& shape, const Device& device, const TypeInfo& type);
/// With the device and the extents of `shape`, but for one axis.
LATHE_API Region allocate_without(const Region& shape, int axis, const TypeInfo& type);
/// One element for kernels to store in, and for the host to wait for. Where a device can, they store straight
/// to the host's memory, so it takes no atomics. `call` is what the user called.
LATHE_API Region allocate_result(const Device& device, const TypeInfo& type, const char* call);

/// A word in which one launch counts its groups. Nothing clears it: it only ever rises, and `floor` is above
/// all that an earlier launch can have left there, even one that failed.
struct Arrivals {
    static constexpr Index most = 1 << 20;
    Region counter;
    std::uint64_t floor;
};

/// Nothing if the launch might be run twice, as a graph's is.
LATHE_API std::optional<Arrivals> arrivals_on(const Device& device);

/// The element that `compute` stores in the view that it is given.
template <Element T, std::invocable<BufferView<T>> Compute>
T result_of(const char* call, const Device& device, Compute compute) {
    const BufferView<T> out{allocate_result(device, ElementTraits<T>::info, call)};
    compute(out);
    T result{};
    out.copy_to(std::span{&result, 1});
    return result;
}

template <MaybeConstElement T, int Rank>
BufferView<const std::remove_const_t<T>, Rank> read_only(const BufferView<T, Rank>& buffer) {
    return buffer;
}

template <Element T, int Rank>
BufferView<T, Rank> view_of(BufferView<T, Rank>& buffer) {
    return buffer;
}

/// For a view that `is_one_row`.
template <MaybeConstElement T, int Rank>
BufferView<T> flat(BufferView<T, Rank> view) {
    return view.reshape(view.size());
}

/// The same elements, with that axis last and the others in their order.
LATHE_API Region with_axis_last(const Region& region, int axis);

template <MaybeConstElement T, int Rank>
BufferView<T, Rank> axis_last(const BufferView<T, Rank>& view, int axis) {
    return BufferView<T, Rank>{with_axis_last(view.lathe_region(), axis)};
}

/// Whether it has one stride from element to element, in row-major order.
LATHE_API bool is_one_row(const Region& region);

enum class Contents : std::uint8_t { replaced, read };

/// Calls `work` with the view as one row. If it is not one, `work` gets a copy, which then goes back.
template <Element T, int Rank, std::invocable<BufferView<T>> Work>
void as_one_row(BufferView<T, Rank> view, Contents contents, Work work) {
    if (view.lathe_region().repeats)
        throw LaunchError("the output of an algorithm repeats its elements, as a broadcast view does, so it "
                          "cannot be written");
    if (is_one_row(view.lathe_region())) return work(flat(view));
    BufferView<T, Rank> dense{allocate_with(view.lathe_region(), view.device(), ElementTraits<T>::info)};
    if (contents == Contents::read) dense.copy_from(view);
    work(flat(dense));
    view.copy_from(dense);
}

/// Whether a `Tape` is recording what this thread queues on the device.
LATHE_API bool is_taped(const Device& device);
/// Calls `fold`, which sums the source into `out`: along an axis, or all of it if that is negative. A `Tape`
/// records that as one step.
LATHE_API void as_sum(const Source& source, const Leaf& out, int axis, Body fold);

/// Throws a `LaunchError` unless they are.
LATHE_API void require_same_device(const Region& a, const Region& b);
/// Whether an element of each is in the same memory. They must be on one device.
LATHE_API bool overlap(const Region& a, const Region& b);
/// The input, or a copy of it if it overlaps the output.
LATHE_API Region apart_from(const Region& in, const Region& out);
/// Throws an `Error` if two differ in shape, or overlap.
LATHE_API void require_apart_and_alike(const char* what, std::span<const Region> outputs);
/// Throws an `Error` that names both shapes unless they are equal.
LATHE_API void require_same_shape(const char* operation, const Region& a, const Region& b);

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

inline bool is_cpu(const Device& device) { return device.info().capabilities.kind == TargetKind::cpu; }

/// The group of a kernel that keeps `bytes` of shared memory for each work-item. On the CPU it is one
/// vector of lanes, whose barriers cost nothing.
inline int group_size_for(const Device& device, std::size_t bytes) {
    int size = is_cpu(device) ? 32 : 256;
    while (size > 1 &&
           (size > device.info().max_group_size || bytes * static_cast<std::size_t>(size) > 32768))
        size /= 2;
    return size;
}

} // namespace detail
} // namespace lathe
