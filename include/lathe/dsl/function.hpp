// A function over kernel values that is traced once, however often it is called.
#pragma once

#include <lathe/dsl/lambda.hpp>

namespace lathe {

template <class Signature>
class Function;

namespace detail {

/// What a `Function` returns for a lambda that returns `R`: void, or a variable. The copy of what a reference
/// refers to is const, since a store to it would be lost.
template <class R>
struct ReturnOf : std::type_identity<decltype(Var(std::declval<R>()))> {};
template <class R>
struct ReturnOf<R&> : std::add_const<typename ReturnOf<R>::type> {};
template <>
struct ReturnOf<void> : std::type_identity<void> {};

template <class Call>
struct FunctionOf;
template <class R, class... P>
struct FunctionOf<R(P...)> : std::type_identity<typename ReturnOf<R>::type(P...)> {};

template <KernelParameter P>
View argument_view(const P& argument) {
    if constexpr (Variable<P>)
        return trace::view_of(argument.lathe_place(), ParameterTraits<P>::info.type, 1);
    else
        return argument.lathe_view();
}

} // namespace detail

/// A cheap shared handle. Parameters are variables, by value or by reference, spans and pipe ends. The body
/// sees no kernel value but these, and takes its options from the kernel that calls it.
template <class R, class... P>
class Function<R(P...)> {
    static_assert((KernelParameter<detail::Plain<P>> && ...),
                  "lathe: a Function's parameter is a Var<T>, a Var<T>&, a Span<T> or a pipe end");
    /// A last, hidden parameter.
    using Result = std::conditional_t<std::is_void_v<R>, Var<bool>, std::remove_const_t<R>>;

public:
    /// `declaration` is "name", or "name(parameter, ...)".
    template <std::destructible F>
    Function(std::string_view declaration, F&& body, detail::Where where = detail::Where::current()) {
        using namespace detail;
        constexpr ParameterInfo parameters[] = {ParameterTraits<Plain<P>>::info...,
                                                ParameterTraits<Result>::info};
        auto run = [&] {
            if constexpr (std::is_void_v<R>) {
                call_with_parameters<R, Plain<P>...>(body);
            } else {
                Result result = parameter<Result>(sizeof...(P));
                result = call_with_parameters<Result, Plain<P>...>(body);
            }
        };
        traced_ = trace::function(declaration, parameters, run, where);
    }

    R operator()(P... arguments) const {
        const Result result;
        detail::trace::call(traced_,
                            std::array{detail::argument_view(arguments)..., detail::argument_view(result)});
        if constexpr (!std::is_void_v<R>) return result;
    }

private:
    std::shared_ptr<const detail::TracedFunction> traced_;
};

template <std::destructible F>
Function(std::string_view, F)
    -> Function<typename detail::FunctionOf<typename detail::CallOf<F>::Type>::type>;

} // namespace lathe
