// The arguments of a launch, with their types erased.
#pragma once

#include <lathe/half.hpp>
#include <lathe/layout.hpp>
#include <lathe/parameter.hpp>

#include <array>
#include <cstddef>
#include <memory>

namespace lathe {
template <Element T>
class GraphScalar;
} // namespace lathe

namespace lathe::detail {

class Allocation;

/// Where memory that a device reaches lies.
enum class Location : std::uint8_t { device, host, managed };

/// Elements in a device's memory.
struct Region : Layout<Index> {
    std::shared_ptr<Allocation> allocation = {}; ///< Null once moved from.
    std::size_t offset = 0;                      ///< Of the first element, in bytes.
    const TypeInfo* type = nullptr;
    bool is_dense = true; ///< It is row-major, with no gaps.
    bool repeats = false; ///< Two of its elements share memory, so it cannot be written.

    [[nodiscard]] Index size() const {
        std::uint64_t count = allocation ? 1 : 0;
        for (int d = 0; d < rank; ++d)
            count *= static_cast<std::uint64_t>(extents[static_cast<std::size_t>(d)]);
        return static_cast<Index>(count);
    }
    [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(size()) * type->size; }
};

struct Argument {
    ParameterKind kind; ///< `value` for any host value.
    const TypeInfo* type;
    const void* value = nullptr;
    const Region* region = nullptr;
    bool writable = false;
    const std::shared_ptr<void>* cell = nullptr; ///< Of a `GraphScalar`, whose `value` lies in it.
    const Region* gradient = nullptr;
};

/// A buffer, a view of one, or a pipe.
template <class A>
concept DeviceMemory = requires(const std::remove_cvref_t<A>& a) {
    { a.lathe_region() } -> std::same_as<const Region&>;
};

/// A `WithGradient`.
template <class A>
concept HasGradient = requires(const std::remove_cvref_t<A>& a) { a.lathe_gradient(); };

/// The element type of a host value, where an enumerator counts as its number.
template <class A>
struct HostTypeOf : std::conditional_t<std::is_enum_v<A>, std::underlying_type<A>, std::type_identity<A>> {};
template <Element T>
struct HostTypeOf<GraphScalar<T>> : std::type_identity<T> {};
template <class A>
using HostType = typename HostTypeOf<A>::type;

template <class A>
Argument argument(A&& a) {
    using Bare = std::remove_cvref_t<A>;
    if constexpr (HasGradient<A>) {
        return {Bare::lathe_kind,
                &ElementTraits<typename Bare::Type>::info,
                nullptr,
                &a.lathe_region(),
                false,
                nullptr,
                &a.lathe_gradient()};
    } else if constexpr (DeviceMemory<A>) {
        using T = typename Bare::Type;
        return {Bare::lathe_kind, &ElementTraits<std::remove_const_t<T>>::info, nullptr, &a.lathe_region(),
                !std::is_const_v<T> && !std::is_const_v<std::remove_reference_t<A>>};
    } else if constexpr (requires { a.lathe_cell(); }) {
        return {ParameterKind::value, &ElementTraits<HostType<Bare>>::info, &a.get(), nullptr, false,
                &a.lathe_cell()};
    } else {
        constexpr bool is_value = Element<HostType<Bare>>;
        static_assert(is_value, "lathe: an argument is a number, a Vec, a LATHE_STRUCT, a Buffer or a "
                                "Pipe; copy a container to the device with Buffer{device, data}");
        if constexpr (is_value)
            return {ParameterKind::value, &ElementTraits<HostType<Bare>>::info, std::addressof(a)};
        else
            return {};
    }
}

/// `long` and `long long` are the same element.
template <Element T, Element U>
constexpr bool same_element() {
    if constexpr (ScalarElement<T> && ScalarElement<U>)
        return scalar_of<T> == scalar_of<U>;
    else
        return std::same_as<T, U>;
}

/// Refuses, at compile time, an argument `A` that can never suit the parameter `P`.
template <KernelParameter P, class A>
constexpr void require_match() {
    using Bare = std::remove_cvref_t<A>;
    using T = typename ParameterTraits<P>::Type;
    constexpr ParameterInfo info = ParameterTraits<P>::info;
    constexpr bool takes_memory = info.kind == ParameterKind::span || info.kind == ParameterKind::pipe;
    if constexpr (DeviceMemory<A>) {
        static_assert(takes_memory,
                      "lathe: this parameter takes a host value; to pass a Buffer, make it a Span<T>");
        if constexpr (takes_memory) {
            static_assert(Bare::lathe_kind == info.kind,
                          "lathe: a Span takes a Buffer, and a pipe's end takes a Pipe");
            static_assert(same_element<T, std::remove_const_t<typename Bare::Type>>(),
                          "lathe: the argument's element type is not the parameter's; change one, or write "
                          "buffer.as<T>()");
            static_assert(Bare::rank == info.rank || Bare::lathe_kind != info.kind,
                          "lathe: the buffer's rank is not the span's; give the parameter that rank, as in "
                          "Span<T, 2>, or pass buffer.reshape(extents...), with_axis or pick");
            static_assert(
                (!info.writable && info.kind == ParameterKind::span) || HasGradient<A> ||
                    !(std::is_const_v<typename Bare::Type> || std::is_const_v<std::remove_reference_t<A>>),
                "lathe: the kernel may write this argument, which is const; make the parameter a Span<const "
                "T>");
        }
    } else {
        static_assert(!takes_memory,
                      "lathe: this parameter takes device memory; pass a Buffer{device, data} or a Pipe");
        using From = HostType<Bare>;
        if constexpr (!takes_memory && ScalarElement<T> && ScalarElement<From>)
            static_assert(!std::integral<T> || std::integral<From>,
                          "lathe: this parameter takes an integer; convert the argument");
        else if constexpr (!takes_memory && EnumElement<T>)
            static_assert(std::same_as<T, Bare> || std::same_as<T, From>,
                          "lathe: this parameter takes a value of its own enum");
        else if constexpr (!takes_memory)
            static_assert(std::same_as<T, From>, "lathe: the argument's type is not the parameter's");
    }
}

} // namespace lathe::detail
