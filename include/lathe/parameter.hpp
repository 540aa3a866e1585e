// The types that a kernel's lambda may take, and what a launch needs to know of each.
#pragma once

#include <lathe/element.hpp>

namespace lathe {

/// An element type, const for memory that is only read.
template <class T>
concept MaybeConstElement = RequiredElement<std::remove_const_t<T>>;

template <RequiredElement T>
class Var;
template <Element T>
class Constant;
template <MaybeConstElement T, int Rank = 1>
class Span;
template <Element T>
class PipeReader;
template <Element T>
class PipeWriter;

namespace detail {

enum class ParameterKind : std::uint8_t { value, constant, span, pipe };

struct ParameterInfo {
    ParameterKind kind;
    TypeInfo type;
    int rank = 0;          ///< Of a span.
    bool writable = false; ///< A span of mutable elements, or the writing end of a pipe.
};

template <Element T, ParameterKind Kind, int Rank = 0, bool Writable = false>
struct DescribedParameter {
    using Type = T;
    static constexpr ParameterInfo info{Kind, ElementTraits<T>::info, Rank, Writable};
};

template <class P>
struct ParameterTraits;
template <Element T>
struct ParameterTraits<Var<T>> : DescribedParameter<T, ParameterKind::value> {};
template <Element T>
struct ParameterTraits<Constant<T>> : DescribedParameter<T, ParameterKind::constant> {};
template <MaybeConstElement T, int Rank>
struct ParameterTraits<Span<T, Rank>>
    : DescribedParameter<std::remove_const_t<T>, ParameterKind::span, Rank, !std::is_const_v<T>> {};
template <Element T>
struct ParameterTraits<PipeReader<T>> : DescribedParameter<T, ParameterKind::pipe> {};
template <Element T>
struct ParameterTraits<PipeWriter<T>> : DescribedParameter<T, ParameterKind::pipe, 0, true> {};

} // namespace detail

template <class P>
concept KernelParameter = requires { detail::ParameterTraits<P>::info; };

} // namespace lathe
