// Reductions, whole or along an axis. They are trees whose shape depends on the sizes and the device alone,
// so floating-point results are accurate, and the same on every run.
#pragma once

#include <lathe/algorithms/folds.hpp>
#include <lathe/dsl/tile.hpp>

namespace lathe {

/// In the place of an `Axis`: the result is a buffer of rank 0, and nothing waits.
inline constexpr struct AllAxes {
} all_axes;

template <class A>
concept Axes = std::same_as<A, Axis> || std::same_as<A, AllAxes>;

namespace detail {

/// An operator that names its parameters' types, where a generic one takes any.
template <class Combine>
concept NamesItsTypes = !std::is_class_v<Combine> || requires { &Combine::operator(); };

/// What totals of `T` are kept in until they are stored. A 16-bit total would soon stop growing, so it is a
/// `float` unless the operator asks for 16 bits.
template <Element T, std::copy_constructible Combine>
using TotalOf = typename std::conditional_t<SixteenBitFloats<T> && !NamesItsTypes<Combine>,
                                            WithComponentType<T, float>, std::type_identity<T>>::type;

/// A host value as the type of its totals, or the other way.
template <Element To, Element From>
To converted(const From& value) {
    if constexpr (std::same_as<To, From>)
        return value;
    else
        return cast<ComponentOf<To>>(value);
}

template <Element T>
struct StoreAs : LibraryFunction {
    Var<T> operator()(const auto& value) const { return stored_as<T>(value); }
};

/// The elements, as totals of type `T`.
template <Element T, Elements E>
Source totals_of(const char* algorithm, const E& elements) {
    return source_of<T>(algorithm, lathe::map(StoreAs<T>{}, elements));
}

/// Calls `fold`, which fills `out`.
template <std::copy_constructible Combine, Element T, int Rank>
void fold_as_one_step(const Source& source, const BufferView<T, Rank>& out, int axis, Body fold) {
    if constexpr (std::same_as<Combine, Add> && !has_users_operators<T>)
        as_sum(source, leaf_of_elements(out), axis, fold);
    else
        fold();
}

/// With no axes, a value on the host, and otherwise a buffer. `algorithm` is what the user called.
template <Element T, Elements E, std::copy_constructible Combine>
T reduced(const char* algorithm, const E& elements, Start<T> start, const Combine& combine) {
    require_buffer<E>();
    Source source = totals_of<T>(algorithm, elements);
    return result_of<T>(algorithm, source.device(), [&](BufferView<T> out) {
        fold_all(out, std::move(source), start, Combiner<T>{algorithm, combine});
    });
}

template <Element T, Elements E, std::copy_constructible Combine>
NewBuffer<T, 0> reduced(const char* algorithm, const E& elements, Start<T> start, const Combine& combine,
                        AllAxes) {
    require_buffer<E>();
    Source source = totals_of<T>(algorithm, elements);
    NewBuffer<T, 0> out{allocate_with({0}, source.device(), ElementTraits<T>::info)};
    const auto work = [&] {
        fold_all(out.reshape(1), std::move(source), start, Combiner<T>{algorithm, combine});
    };
    fold_as_one_step<Combine>(source, out, -1, work);
    return out;
}

template <Element T, Elements E, std::copy_constructible Combine>
auto reduced(const char* algorithm, const E& elements, Start<T> start, const Combine& combine, Axis axis) {
    static_assert(rank_of<E> > 0, "lathe: this has no axis to reduce along; leave the Axis out");
    Source source = totals_of<T>(algorithm, elements);
    NewBuffer<T, rank_of<E> - 1> out{
        allocate_without(source.shape(), axis.dimension, ElementTraits<T>::info)};
    const auto work = [&] {
        const Folding shape = source.fold_along(axis.dimension);
        fold(out.reshape(out.size()), source, shape, start, Combiner<T>{algorithm, combine});
    };
    fold_as_one_step<Combine>(source, out, axis.dimension, work);
    return out;
}

/// The same, for totals that are then converted to the type of `first`.
template <Elements E, Element T, std::copy_constructible Combine, Axes... Along>
auto reduced_from(const char* algorithm, const E& elements, const T& first, const Combine& combine,
                  Along... axes) {
    using Total = TotalOf<T, Combine>;
    require_room<T, ResultOf<E>>();
    auto totals = reduced<Total>(algorithm, elements, {true, converted<Total>(first)}, combine, axes...);
    if constexpr (std::same_as<Total, T>)
        return totals;
    else if constexpr (sizeof...(Along) == 0)
        return converted<T>(totals);
    else
        return NewBuffer<T, decltype(totals)::rank>{cast<ComponentOf<T>>(totals)};
}

/// A type that a long sum of `T` neither overflows nor stalls in.
template <Element T, Element C = ComponentOf<T>>
using SumOf =
    WithComponent<T, std::conditional_t<std::integral<C>,
                                        std::conditional_t<std::is_signed_v<C> || std::same_as<C, bool>,
                                                           std::int64_t, std::uint64_t>,
                                        std::conditional_t<SixteenBitFloats<C>, float, C>>>;

template <ScalarElement T>
struct Indexed {
    T value;
    Index index;
};

template <ScalarElement T>
constexpr auto lathe_describe(std::type_identity<Indexed<T>>*) {
    struct Members {
        Var<T> value;
        Var<Index> index;
    };
    return StructDescription<Members, T, Index>{
        "Indexed", {offsetof(Indexed<T>, value), offsetof(Indexed<T>, index)}, {"value", "index"}};
}

template <ScalarElement T>
inline constexpr bool has_users_operators<Indexed<T>> = false;

struct WithIndex : LibraryFunction {
    template <KernelScalar A>
    auto operator()(const A& x, const Value<Index>& i) const {
        Var<Indexed<TypeOf<A>>> pair;
        pair.value = x;
        pair.index = i;
        return pair;
    }
};

inline ElementIndex index_along(AllAxes = {}) { return {}; }
inline AxisIndex index_along(Axis axis) { return {axis.dimension}; }

/// The index of the element that `extreme` chooses.
template <Elements E, std::copy_constructible Extreme, Axes... Along>
auto place_of(const char* algorithm, const E& elements, Extreme extreme, Along... axes) {
    const auto pairs = lathe::map(WithIndex{}, elements, index_along(axes...));
    const auto best = reduced<Indexed<ResultOf<E>>>(algorithm, pairs, {}, extreme, axes...);
    if constexpr (sizeof...(Along) == 0)
        return best.index;
    else
        return NewBuffer<Index, decltype(best)::rank>{
            own_map([](const auto& pair) { return pair.index; }, best)};
}

enum class NaNs : std::uint8_t { win, lose };

template <bool Least, NaNs Rule>
struct Extreme : LibraryFunction {
    template <ScalarElement T>
    Value<T> operator()(const Var<T>& a, const Var<T>& b) const {
        if constexpr (FloatingElement<T> && Rule == NaNs::win)
            return Least ? fminimum(a, b) : fmaximum(a, b);
        else
            return Least ? Value<T>{min(a, b)} : Value<T>{max(a, b)};
    }
    template <ScalarElement T>
    Var<Indexed<T>> operator()(const Var<Indexed<T>>& a, const Var<Indexed<T>>& b) const {
        const Value<T> best = (*this)(a.value, b.value);
        const auto is_best = [&](const Var<T>& value) -> Value<bool> {
            if constexpr (Rule == NaNs::win)
                return select(isnan(value), true, value == best);
            else
                return value == best;
        };
        const auto take_b = select(is_best(a.value) == is_best(b.value), b.index < a.index, is_best(b.value));
        Var<Indexed<T>> result;
        result.value = best;
        result.index = select(take_b, Value<Index>{b.index}, Value<Index>{a.index});
        return result;
    }
};

struct ZeroForNaN : LibraryFunction {
    template <KernelScalar A>
    auto operator()(const A& a) const {
        const Value x = a;
        return select(isnan(x), TypeOf<A>{}, x);
    }
};

} // namespace detail

/// `first` and the elements, as values of its type, combined in any order: `combine` must be associative and
/// commutative. It takes two `Var<T>`, or two `Var<float>` if it is generic and `T` is a 16-bit float.
template <Elements E, Element T, std::copy_constructible Combine>
T reduce(const E& elements, const T& first, Combine combine) {
    return detail::reduced_from("reduce", elements, first, combine);
}

/// Each reduction along an axis gives a new buffer, of one rank less, and one of `all_axes` a buffer of rank
/// 0.
template <Elements E, Axes Along, Element T, std::copy_constructible Combine>
auto reduce(const E& elements, Along axes, const T& first, Combine combine) {
    return detail::reduced_from("reduce", elements, first, combine, axes);
}

/// Integers and `bool` are summed in 64 bits, and `Half` and `BFloat16` in `float`.
template <Elements E, Axes... Along>
auto sum(const E& elements, Along... axes) {
    return detail::reduced_from("sum", elements, detail::SumOf<detail::ResultOf<E>>{}, detail::Add{},
                                axes...);
}

/// `sum`, which takes each NaN for zero.
template <Elements E, Axes... Along>
auto nansum(const E& elements, Along... axes) {
    return detail::reduced_from("nansum", lathe::map(detail::ZeroForNaN{}, elements),
                                detail::SumOf<detail::ResultOf<E>>{}, detail::Add{}, axes...);
}

// As in NumPy, min and max give a NaN if there is one, and argmin and argmax the place of the first. Their
// nan forms pass over NaNs. Of equal elements each gives the first, and no elements is an `Error`.
#define LATHE_EXTREME(name, place, ...)                                                                      \
    template <Elements E, Axes... Along>                                                                     \
    auto name(const E& elements, Along... axes) {                                                            \
        return detail::reduced<detail::ResultOf<E>>(#name, elements, {}, detail::Extreme<__VA_ARGS__>{},     \
                                                    axes...);                                                \
    }                                                                                                        \
    template <Elements E, Axes... Along>                                                                     \
    auto place(const E& elements, Along... axes) {                                                           \
        return detail::place_of(#place, elements, detail::Extreme<__VA_ARGS__>{}, axes...);                  \
    }
LATHE_EXTREME(min, argmin, true, detail::NaNs::win)
LATHE_EXTREME(max, argmax, false, detail::NaNs::win)
LATHE_EXTREME(nanmin, nanargmin, true, detail::NaNs::lose)
LATHE_EXTREME(nanmax, nanargmax, false, detail::NaNs::lose)
#undef LATHE_EXTREME

} // namespace lathe
