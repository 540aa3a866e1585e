// Reductions, whole or along an axis. They are trees whose shape depends on the sizes and the device alone,
// so floating-point results are accurate, and the same on every run.
#pragma once

#include <lathe/algorithms/laws.hpp>
#include <lathe/algorithms/movement.hpp>

namespace lathe {

/// The dimension that a reduction takes away.
struct Axis {
    int dimension;
};

namespace detail {

/// The elements as `outer` by `length` by `inner`, of which the middle is reduced.
struct Folding {
    Index outer, length, inner;
};

/// What a pass ends with: the initial value goes into the last alone.
template <Element T>
struct Start {
    bool used = false;
    T value = {};
};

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

/// A group folds each piece of `depth` elements a work-item, where those of one result are consecutive.
template <Element T, Elements E, std::copy_constructible Combine>
void fold_in_groups(BufferView<T> out, const E& source, Folding shape, int size, int depth, Start<T> start,
                    Combine combine) {
    const Index piece = Index{size} * depth;
    run_over(out.device(), {"reduce", is_fixed<Combine>},
             Grid{{divide_up(shape.length, piece), shape.outer}, size},
             [&](auto& results, auto& length, auto& has_first, auto& first, auto&... leaves) {
        const auto t = local_id();
        const auto count = min(length - group_id(0) * piece, piece);
        const auto element = [&](Value<Index> i) {
            return stored_as<T>(
                evaluate(source, std::tie(leaves...), group_id(1) * length + group_id(0) * piece + i));
        };
        Var<T> total;
        if_(t < count, [&] { total = element(t); });
        const auto join = [&](const Var<T>& a, const Var<T>& b) {
            return combined(combine, Laws::commutative_too, a, b);
        };
        // Four rows at a time keep more loads in flight, and shorten the chain of roundings.
        const Value<Index> fours_end = size + max(count - size, 0) / (4 * size) * (4 * size);
        for (auto row : range(size, fours_end, 4 * size)) {
            const auto pair = [&](int n) {
                return join(element(row + t + n * size), element(row + t + (n + 1) * size));
            };
            total = join(total, join(pair(0), pair(2)));
        }
        for (auto row : range(fours_end, count, size))
            if_(row + t < count, [&] { total = join(total, element(row + t)); });
        const SharedArray<T> totals{size};
        for (int reach = size / 2; reach > 0; reach /= 2) {
            if_(t >= reach && t < 2 * reach, [&] { totals[t] = total; });
            barrier();
            if_(t < reach && t + reach < count, [&] { total = join(total, Var<T>(totals[t + reach])); });
        }
        if_(t == 0, [&] {
            if_(has_first, [&] { total = join(first, total); });
            results[group_id(1) * group_count(0) + group_id(0)] = total;
        });
    }, source, out, shape.length, start.used, start.value);
}

/// A work-item folds each piece of `depth` elements, where neighbouring results have neighbouring elements.
template <Element T, Elements E, std::copy_constructible Combine>
void fold_in_items(BufferView<T> out, const E& source, Folding shape, int depth, Start<T> start,
                   Combine combine) {
    run_over(out.device(), {"reduce_across", is_fixed<Combine>},
             Range{shape.inner, divide_up(shape.length, depth), shape.outer},
             [&](auto& results, auto& length, auto& has_first, auto& first, auto&... leaves) {
        const auto begin = global_id(1) * depth;
        const auto element = [&](Value<Index> i) {
            return stored_as<T>(evaluate(source, std::tie(leaves...),
                                         (global_id(2) * length + i) * global_size(0) + global_id(0)));
        };
        Var<T> total = element(begin);
        for (auto i : range(begin + 1, min(begin + depth, length)))
            total = combined(combine, Laws::commutative_too, total, element(i));
        if_(has_first, [&] { total = combined<T>(combine, Laws::commutative_too, first, total); });
        results[(global_id(2) * global_size(1) + global_id(1)) * global_size(0) + global_id(0)] = total;
    }, source, out, shape.length, start.used, start.value);
}

template <Element T, Elements E, std::copy_constructible Combine>
void fold(BufferView<T> out, const E& source, Folding shape, Start<T> start, Combine combine) {
    if (shape.length == 0) {
        if (!start.used && out.size() > 0) throw Error("there is no least or greatest of no elements");
        return fill(out, start.value);
    }
    const Device device = out.device();
    const int size = group_size_for(device, sizeof(T));
    const bool in_groups = shape.inner == 1 && (shape.length >= size || shape.outer == 1);
    // A user's totals that must stay in 16 bits are combined in pairs, so that none meets a far smaller one.
    const int usual_depth = !in_groups ? 64 : device.info().vector_bytes > 0 ? 513 : 33;
    const int depth = SixteenBitFloats<T> && !is_fixed<Combine> ? 2 : usual_depth;
    const Index pieces = divide_up(shape.length, in_groups ? Index{size} * depth : depth);
    const BufferView<T> to = pieces == 1 ? out : uninitialised<T>(device, shape.outer * pieces * shape.inner);
    if (in_groups)
        fold_in_groups(to, source, shape, size, depth, pieces == 1 ? start : Start<T>{}, combine);
    else
        fold_in_items(to, source, shape, depth, pieces == 1 ? start : Start<T>{}, combine);
    if (pieces > 1) fold(out, read_only(to), {shape.outer, pieces, shape.inner}, start, combine);
}

template <Element T, Elements E, std::copy_constructible Combine>
T fold_all(const E& source, Start<T> start, Combine combine) {
    const Region shape = shape_of_elements("a reduction", source);
    return result_of<T>(region::device(shape), [&](BufferView<T> out) {
        fold(out, as_operand(source), {1, shape.size(), 1}, start, combine);
    });
}

inline Folding folding_along(const Region& shape, Axis axis) {
    Folding folding{1, region::extent(shape, axis.dimension), 1};
    for (int d = 0; d < shape.rank; ++d)
        if (d != axis.dimension)
            (d < axis.dimension ? folding.outer : folding.inner) *= region::extent(shape, d);
    return folding;
}

/// A buffer of the shape that is left.
template <Element T, int Rank>
auto buffer_without(const Region& shape, Axis axis) {
    static_assert(Rank > 1, "lathe: a reduction along an axis needs a rank of 2 or more; leave the Axis out");
    return [&]<int... D>(std::integer_sequence<int, D...>) {
        return NewBuffer<T, Rank - 1>{region::device(shape),
                                      {region::extent(shape, D < axis.dimension ? D : D + 1)...}};
    }(std::make_integer_sequence<int, Rank - 1>{});
}

template <Element T, Elements E, std::copy_constructible Combine>
auto fold_along(const E& source, Axis axis, Start<T> start, Combine combine) {
    const Region shape = shape_of_elements("a reduction", source);
    const Folding folding = folding_along(shape, axis);
    auto out = buffer_without<T, rank_of<E>>(shape, axis);
    fold(flat(out), as_operand(source), folding, start, combine);
    return out;
}

/// A type that a long sum of `T` neither overflows nor stalls in.
template <Element T, Element C = ComponentOf<T>>
using SumOf =
    WithComponent<T, std::conditional_t<std::integral<C>,
                                        std::conditional_t<std::is_signed_v<C> || std::same_as<C, bool>,
                                                           std::int64_t, std::uint64_t>,
                                        std::conditional_t<SixteenBitFloats<C>, float, C>>>;

struct Add : Fixed {
    auto operator()(const std::destructible auto& a, const std::destructible auto& b) const { return a + b; }
};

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

/// Each element with its place along the middle of `folding`, or with `Whole` among them all.
template <bool Whole, Elements E>
auto with_indices(const E& source, Folding folding) {
    return detail::fixed_map(
        [](const auto& x, const auto& i, [[maybe_unused]] const auto& length,
           [[maybe_unused]] const auto& inner) {
        Var<Indexed<ResultOf<E>>> pair;
        pair.value = x;
        if constexpr (Whole)
            pair.index = i;
        else
            pair.index = i / inner % length;
        return pair;
    },
        source, element_index, folding.length, folding.inner);
}

enum class NaNs : std::uint8_t { win, lose };

template <bool Least, NaNs Rule>
struct Extreme : Fixed {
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

struct ZeroForNaN : Fixed {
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
    using namespace detail;
    using Total = TotalOf<T, Combine>;
    require_room<T, ResultOf<E>>();
    return converted<T>(fold_all<Total>(elements, {true, converted<Total>(first)}, combine));
}

/// Each reduction along an axis gives a new buffer, of one rank less.
template <Elements E, Element T, std::copy_constructible Combine>
auto reduce(const E& elements, Axis axis, const T& first, Combine combine) {
    using namespace detail;
    using Total = TotalOf<T, Combine>;
    require_room<T, ResultOf<E>>();
    auto totals = fold_along<Total>(elements, axis, {true, converted<Total>(first)}, combine);
    if constexpr (std::same_as<Total, T>)
        return totals;
    else
        return NewBuffer<T, rank_of<E> - 1>{cast<ComponentOf<T>>(totals)};
}

/// Integers and `bool` are summed in 64 bits, and `Half` and `BFloat16` in `float`.
template <Elements E>
auto sum(const E& elements) {
    return reduce(elements, detail::SumOf<detail::ResultOf<E>>{}, detail::Add{});
}
template <Elements E>
auto sum(const E& elements, Axis axis) {
    return reduce(elements, axis, detail::SumOf<detail::ResultOf<E>>{}, detail::Add{});
}

/// `sum`, which takes each NaN for zero.
template <Elements E, std::same_as<Axis>... Along>
auto nansum(const E& elements, Along... axis) {
    return sum(lathe::map(detail::ZeroForNaN{}, elements), axis...);
}

// As in NumPy, min and max give a NaN if there is one, and argmin and argmax the place of the first. Their
// nan forms pass over NaNs. Of equal elements each gives the first, and no elements is an `Error`.
#define LATHE_EXTREME(name, place, ...)                                                                      \
    template <Elements E>                                                                                    \
    auto name(const E& elements) {                                                                           \
        return detail::fold_all<detail::ResultOf<E>>(elements, {}, detail::Extreme<__VA_ARGS__>{});          \
    }                                                                                                        \
    template <Elements E>                                                                                    \
    auto name(const E& elements, Axis axis) {                                                                \
        return detail::fold_along<detail::ResultOf<E>>(elements, axis, {}, detail::Extreme<__VA_ARGS__>{});  \
    }                                                                                                        \
    template <Elements E>                                                                                    \
    Index place(const E& elements) {                                                                         \
        using namespace detail;                                                                              \
        return fold_all<Indexed<ResultOf<E>>>(with_indices<true>(elements, {}), {}, Extreme<__VA_ARGS__>{})  \
            .index;                                                                                          \
    }                                                                                                        \
    template <Elements E>                                                                                    \
    auto place(const E& elements, Axis axis) {                                                               \
        using namespace detail;                                                                              \
        const Region shape = shape_of_elements("a reduction", elements);                                     \
        const auto pairs = fold_along<Indexed<ResultOf<E>>>(                                                 \
            with_indices<false>(elements, folding_along(shape, axis)), axis, {}, Extreme<__VA_ARGS__>{});    \
        auto indices = buffer_without<Index, rank_of<E>>(shape, axis);                                       \
        indices = detail::fixed_map([](const auto& pair) { return pair.index; }, pairs);                     \
        return indices;                                                                                      \
    }
LATHE_EXTREME(min, argmin, true, detail::NaNs::win)
LATHE_EXTREME(max, argmax, false, detail::NaNs::win)
LATHE_EXTREME(nanmin, nanargmin, true, detail::NaNs::lose)
LATHE_EXTREME(nanmax, nanargmax, false, detail::NaNs::lose)
#undef LATHE_EXTREME

} // namespace lathe
