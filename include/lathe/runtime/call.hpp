// A kernel with its shape and arguments, checked and with their types erased.
#pragma once

#include <lathe/any_kernel.hpp>
#include <lathe/runtime/argument_groups.hpp>
#include <lathe/runtime/shape.hpp>

#include <span>

namespace lathe {

template <class Signature>
class Kernel;
template <std::derived_from<AnyKernel> K>
struct Adjoint;

namespace detail {

/// It refers to its parts, which outlive it.
struct Call {
    const AnyKernel& kernel;
    const Size3& count;      ///< Of groups in a grid, and otherwise of work-items.
    const Size3* group_size; ///< Null if the device is to choose.
    bool is_grid;
    std::span<const Argument> arguments;
    const Size3* origin = nullptr;           ///< Null if ids start at zero.
    const AdjointOptions* adjoint = nullptr; ///< If not null, the call is of the kernel's adjoint.
};

inline Call call_of(const AnyKernel& kernel, const Range& shape, std::span<const Argument> arguments) {
    return {kernel, shape.size, shape.names_groups ? &shape.group_size : nullptr,
            false,  arguments,  shape.has_origin ? &shape.origin : nullptr};
}
inline Call call_of(const AnyKernel& kernel, const Grid& shape, std::span<const Argument> arguments) {
    return {kernel, shape.groups, &shape.group_size, true, arguments};
}
inline Call call_of(const AnyKernel& kernel, const Tiles& shape, std::span<const Argument> arguments) {
    return {kernel, shape.groups, nullptr, true, arguments};
}
template <class S>
    requires(!Shape<S>)
Call call_of(const AnyKernel& kernel, const S&, std::span<const Argument> arguments) {
    static_assert(Shape<S>,
                  "lathe: the kernel is followed by its shape: Range{n} or Grid{.groups, .group_size}");
    return call_of(kernel, Range{0}, arguments);
}

template <std::derived_from<AnyKernel> K, class S>
Call call_of(const Adjoint<K>& adjoint, const S& shape, std::span<const Argument> arguments) {
    Call call = call_of(adjoint.kernel, shape, arguments);
    call.adjoint = &adjoint.options;
    return call;
}

template <class... A>
ArgumentsOf<A...> arguments_for(const AnyKernel&, A&&... arguments) {
    return untyped_arguments(arguments...);
}
template <class... P, class... A>
ArgumentsOf<A...> arguments_for(const Kernel<void(P...)>&, A&&... arguments) {
    static_assert(sizeof...(P) == sizeof...(A),
                  "lathe: give one argument for each of the kernel's parameters");
    if constexpr (sizeof...(P) == sizeof...(A)) (require_members_match<P, A>(), ...);
    // Any other argument has had its message.
    if constexpr (((DeviceMemory<A> || ArgumentGroup<A> || Element<HostType<std::remove_cvref_t<A>>>) && ...))
        return flat_arguments(arguments...);
    else
        return {};
}

template <std::derived_from<AnyKernel> K, class... A>
ArgumentsOf<A...> arguments_for(const Adjoint<K>& adjoint, A&&... arguments) {
    return arguments_for(adjoint.kernel, std::forward<A>(arguments)...);
}

template <class K>
inline constexpr bool is_adjoint = false;
template <std::derived_from<AnyKernel> K>
inline constexpr bool is_adjoint<Adjoint<K>> = true;

} // namespace detail

template <class K>
concept Launchable = std::derived_from<K, AnyKernel> || detail::is_adjoint<K>;

} // namespace lathe
