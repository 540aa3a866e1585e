// A kernel whose parameter types are known to the compiler.
#pragma once

#include <lathe/any_kernel.hpp>
#include <lathe/dsl/lambda.hpp>

namespace lathe {

template <class Signature>
class Kernel;

namespace detail {

template <class Call>
struct KernelOf;
template <class R, class... P>
struct KernelOf<R(P...)> : std::type_identity<void(Plain<P>...)> {
    static_assert(std::is_void_v<R>, "lathe: a kernel returns nothing; write its results to a Span<T>");
};

/// The caller has compared the signatures.
struct Checked {};

/// Gives each member of a group a name: "k(grid, n)" becomes "k(grid.0, grid.1, n)". `widths` has the number
/// of members in each parameter. A declaration with any other number of names is left as it is.
LATHE_API std::string name_members(std::string_view declaration, std::span<const std::size_t> widths);

} // namespace detail

/// Traces its body once, when it is constructed. A cheap shared handle.
template <class... P>
class Kernel<void(P...)> : public AnyKernel {
    static_assert(detail::are_parameters<detail::Flat<P...>>,
                  "lathe: a kernel's parameter is a Var<T>, Constant<T>, Span<T>, "
                  "PipeReader<T>, PipeWriter<T> or a struct of those; for a float, write Var<float>");

public:
    /// `declaration` is "name(parameter, ...)", or a bare "name", which numbers the parameters.
    template <std::invocable<P&...> F>
    Kernel(std::string_view declaration, const Options& options, F&& body,
           detail::Where where = detail::Where::current())
        : AnyKernel{trace(declaration, options, body, where)} {}

    template <std::invocable<P&...> F>
    Kernel(std::string_view declaration, F&& body, detail::Where where = detail::Where::current())
        : AnyKernel{trace(declaration, {}, body, where)} {}

    Kernel(detail::Checked, const AnyKernel& kernel) : AnyKernel{kernel} {}

    static constexpr std::array<detail::ParameterInfo, detail::Flat<P...>::size> lathe_parameters =
        detail::infos_of(detail::Flat<P...>{});

private:
    template <std::invocable<P&...> F>
    static auto trace(std::string_view declaration, const Options& options, F& body, detail::Where where) {
        auto run = [&] { detail::call_with_parameters<void, P...>(body); };
        const std::array<std::size_t, sizeof...(P)> widths{detail::flat_size<P>...};
        return detail::trace::kernel(detail::name_members(declaration, widths), options, lathe_parameters,
                                     run, where);
    }
};

template <std::destructible F>
Kernel(std::string_view, F) -> Kernel<typename detail::KernelOf<typename detail::CallOf<F>::Type>::type>;
template <std::destructible F>
Kernel(std::string_view, Options, F)
    -> Kernel<typename detail::KernelOf<typename detail::CallOf<F>::Type>::type>;

} // namespace lathe
