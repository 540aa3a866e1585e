// A scan that starts again at marked elements, as one scan with another operator.
#pragma once

#include <lathe/algorithms/laws.hpp>

namespace lathe::detail {

/// Of some consecutive elements: how many of them start a run, and the total of the last run.
template <Element T>
struct Runs {
    Index starts;
    T total;
};
LATHE_TEMPLATE_STRUCT(Runs, starts, total);

template <Element T>
inline constexpr bool has_users_operators<Runs<T>> = has_users_operators<T>;
template <Element T>
inline constexpr bool stalls<Runs<T>> = stalls<T>;

struct UsersFunction {};

/// An operator on `Runs`. It is associative if `combine` is.
template <std::copy_constructible Combine>
struct WithinRuns : std::conditional_t<is_librarys<Combine>, LibraryFunction, UsersFunction> {
    Combine combine;

    template <Element T>
    Var<Runs<T>> operator()(Var<Runs<T>>& earlier, Var<Runs<T>>& later) {
        Var<Runs<T>> both = later;
        both.starts += earlier.starts;
        if_(later.starts == 0, [&] { both.total = combined(combine, earlier.total, later.total); });
        return both;
    }
};

/// One element, from whether it starts a run and its value.
template <Element T>
struct AsRuns : LibraryFunction {
    Var<Runs<T>> operator()(const auto& starts, const auto& value) const {
        Var<Runs<T>> one;
        one.starts = cast<Index>(starts);
        one.total = stored_as<T>(value);
        return one;
    }
};

} // namespace lathe::detail
