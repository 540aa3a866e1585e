// Reads a lambda's parameters, and calls it with the arguments of the trace.
#pragma once

#include <lathe/dsl/pipe_ends.hpp>
#include <lathe/dsl/span.hpp>
#include <lathe/parameter_group.hpp>

namespace lathe::detail {

/// The function type of a lambda, a function object or a function.
template <class F>
struct CallOf {
    static_assert(allowed<F>,
                  "lathe: a body needs one list of parameter types; write Var<float> or Span<float> "
                  "rather than auto");
    using Type = void();
};
template <class F>
    requires requires { &F::operator(); }
struct CallOf<F> : CallOf<decltype(&F::operator())> {};
template <class R, bool Noexcept, class... P>
struct CallOf<R (*)(P...) noexcept(Noexcept)> {
    using Type = R(P...);
};
template <class R, class C, bool Noexcept, class... P>
struct CallOf<R (C::*)(P...) noexcept(Noexcept)> : CallOf<R (*)(P...)> {};
template <class R, class C, bool Noexcept, class... P>
struct CallOf<R (C::*)(P...) const noexcept(Noexcept)> : CallOf<R (*)(P...)> {};

template <KernelParameter P>
P parameter(std::size_t index) {
    using Traits = ParameterTraits<P>;
    if constexpr (Traits::info.kind == ParameterKind::value)
        return P(Bound{trace::parameter_place(index, fields_of<typename Traits::Type>())});
    else if constexpr (Traits::info.kind == ParameterKind::constant)
        return P{trace::load(trace::parameter_place(index), Traits::info.type.scalar)};
    else
        return P{trace::parameter_view(index)};
}

/// The number of the trace's parameters that the first `count` of `P` are made of.
template <ParameterOrGroup... P>
constexpr std::size_t parameters_before(std::size_t count) {
    constexpr std::size_t widths[] = {flat_size<P>...};
    std::size_t total = 0;
    while (count > 0) total += widths[--count];
    return total;
}

/// A group, made of the trace's parameters from `first` on.
template <ParameterGroup P>
P parameter(std::size_t first) {
    return [&]<class... M, std::size_t... I>(TypeList<M...>, std::index_sequence<I...>) {
        return P{parameter<M>(first + parameters_before<M...>(I))...};
    }(MemberTypes<P>{}, std::make_index_sequence<MemberTypes<P>::size>{});
}

template <class R, class... P, std::invocable<P&...> F>
R call_with_lvalues(F& body, P&&... parameters) {
    return body(parameters...);
}

template <class R, ParameterOrGroup... P, std::invocable<P&...> F, std::size_t... I>
R call_with_parameters(F& body, std::index_sequence<I...>) {
    return call_with_lvalues<R>(body, parameter<P>(parameters_before<P...>(I))...);
}

/// Calls `body` with the trace's parameters, from the first on, as lvalues. It has no lambda, since nvcc 13.0
/// loses a pack in one.
template <class R, ParameterOrGroup... P, std::invocable<P&...> F>
R call_with_parameters(F& body) {
    return call_with_parameters<R, P...>(body, std::index_sequence_for<P...>{});
}

} // namespace lathe::detail
