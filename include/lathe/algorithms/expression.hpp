// Expressions over whole buffers: their tree, and its evaluation at one element inside a kernel.
#pragma once

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/position.hpp>

namespace lathe {

/// As an operand, the row-major number of each element.
inline constexpr struct ElementIndex {
} element_index;

namespace detail {

template <std::size_t N, std::copy_constructible A>
struct OperandSlot {
    A operand;
};

/// The operands of one node. Nested sixty deep, `std::tuple` takes a compiler many times as long.
template <class Places, std::copy_constructible... A>
struct OperandSlots;
template <std::size_t... N, std::copy_constructible... A>
struct OperandSlots<std::index_sequence<N...>, A...> : OperandSlot<N, A>... {};

template <std::size_t N, std::copy_constructible A>
const A& operand_at(const OperandSlot<N, A>& slot) {
    return slot.operand;
}

} // namespace detail

/// `F` of its operands, element by element. It keeps its buffers alive, and reads them when it is assigned.
template <std::copy_constructible F, std::copy_constructible... A>
struct BufferExpression {
    F function;
    detail::OperandSlots<std::index_sequence_for<A...>, A...> operands;

    template <WritableBuffer Out>
    void lathe_assign_to(Out& out) const;
    template <Element T, int Rank>
    [[nodiscard]] BufferView<T, Rank> lathe_allocate() const;
};

namespace detail {

template <class A>
inline constexpr bool is_expression = false;
template <std::copy_constructible F, std::copy_constructible... A>
inline constexpr bool is_expression<BufferExpression<F, A...>> = true;

} // namespace detail

/// A buffer, or an expression over buffers.
template <class A>
concept Elements =
    AnyBuffer<A> || detail::is_expression<detail::Plain<A>> || std::same_as<detail::Plain<A>, ElementIndex>;

/// Those, or one host value that stands for every element.
template <class A>
concept ElementsOrValue = Elements<A> || Element<detail::Plain<A>>;

template <class... A>
concept ElementOperands = (Elements<A> || ...) && (ElementsOrValue<A> && ...);

namespace detail {

template <ElementsOrValue A>
auto as_operand(const A& a) {
    if constexpr (AnyBuffer<A>)
        return read_only(a);
    else
        return a;
}

/// The types of an operand's buffers and values, in order. They are the arguments of its kernel.
template <ElementsOrValue... L>
struct Leaves {
    static constexpr std::size_t count = sizeof...(L);

    template <ElementsOrValue... More>
    Leaves<L..., More...> operator+(Leaves<More...>) const;
};

template <ElementsOrValue A>
struct LeafTypes : std::type_identity<Leaves<A>> {};
template <>
struct LeafTypes<ElementIndex> : std::type_identity<Leaves<>> {};
template <std::copy_constructible F, std::copy_constructible... A>
struct LeafTypes<BufferExpression<F, A...>>
    : std::type_identity<decltype((typename LeafTypes<A>::type{} + ...))> {};

template <ElementsOrValue A>
using LeavesOf = typename LeafTypes<A>::type;

template <ElementsOrValue A>
inline constexpr std::size_t leaf_count = LeavesOf<A>::count;

template <std::size_t... N, ElementsOrValue... A>
void list_operands(const OperandSlots<std::index_sequence<N...>, A...>& operands, const void**& next);

/// Writes the address of each leaf. Handing the leaves themselves up the tree would be quadratic to compile.
template <ElementsOrValue A>
void list_leaves(const A& a, const void**& next) {
    if constexpr (is_expression<A>)
        list_operands(a.operands, next);
    else if constexpr (!std::same_as<A, ElementIndex>)
        *next++ = &a;
}

template <std::size_t... N, ElementsOrValue... A>
void list_operands(const OperandSlots<std::index_sequence<N...>, A...>& operands, const void**& next) {
    (list_leaves(operand_at<N>(operands), next), ...);
}

/// Calls `f` with all the leaves.
template <ElementsOrValue A, class F>
void with_leaves(const A& a, const F& f) {
    std::array<const void*, leaf_count<A>> addresses{};
    const void** next = addresses.data();
    list_leaves(a, next);
    [&]<class... L, std::size_t... N>(Leaves<L...>, std::index_sequence<N...>) {
        f(*static_cast<const L*>(addresses[N])...);
    }(LeavesOf<A>{}, std::make_index_sequence<leaf_count<A>>{});
}

template <class A>
inline constexpr bool is_repeatable = true;
template <std::copy_constructible F, std::copy_constructible... A>
inline constexpr bool is_repeatable<BufferExpression<F, A...>> = is_fixed<F> && (is_repeatable<A> && ...);

template <class A>
inline constexpr int rank_of = 0;
template <AnyBuffer A>
inline constexpr int rank_of<A> = A::rank;
template <std::copy_constructible F, std::copy_constructible... A>
inline constexpr int rank_of<BufferExpression<F, A...>> = std::max({0, rank_of<A>...});

/// Marks a function that takes a lambda for each operand, and may leave some unevaluated.
struct TakesLambdas {};

/// The number of leaves in the operands before operand `n`.
template <ElementsOrValue... A>
constexpr std::size_t leaves_before(std::size_t n) {
    constexpr std::size_t counts[] = {leaf_count<A>...};
    std::size_t total = 0;
    while (n > 0) total += counts[--n];
    return total;
}

template <std::size_t First, std::copy_constructible F, std::size_t... N, ElementsOrValue... A, class... P>
auto evaluate_node(const F& function, const OperandSlots<std::index_sequence<N...>, A...>& operands,
                   const std::tuple<P&...>& parameters, const Value<Index>& i);

/// Element `i`, where the kernel's parameters from `First` on stand for the operand's leaves.
template <std::size_t First = 0, ElementsOrValue A, class... P>
auto evaluate(const A& a, const std::tuple<P&...>& parameters, const Value<Index>& i) {
    if constexpr (is_expression<A>) {
        return evaluate_node<First>(a.function, a.operands, parameters, i);
    } else if constexpr (std::same_as<A, ElementIndex>) {
        return i;
    } else if constexpr (AnyBuffer<A>) {
        // The host has compared the sizes.
        return Var<ElementOf<A>>(std::get<First>(parameters).unchecked()[i]);
    } else {
        return Var<A>(std::get<First>(parameters));
    }
}

template <std::size_t First, std::copy_constructible F, std::size_t... N, ElementsOrValue... A, class... P>
auto evaluate_node(const F& function, const OperandSlots<std::index_sequence<N...>, A...>& operands,
                   const std::tuple<P&...>& parameters, const Value<Index>& i) {
    if constexpr (std::derived_from<F, TakesLambdas>) {
        const auto lazily = [&]<std::size_t M>(std::integral_constant<std::size_t, M>) {
            return [&] {
                return evaluate<First + leaves_before<A...>(M)>(operand_at<M>(operands), parameters, i);
            };
        };
        return function(lazily(std::integral_constant<std::size_t, N>{})...);
    } else {
        return function(evaluate<First + leaves_before<A...>(N)>(operand_at<N>(operands), parameters, i)...);
    }
}

/// A leaf as its kernel takes it.
template <ElementsOrValue A>
auto as_argument(const A& leaf) {
    if constexpr (AnyBuffer<A>)
        return read_only(flat(leaf));
    else
        return leaf;
}

template <ElementsOrValue... A>
auto parameters_of(Leaves<A...>)
    -> std::tuple<typename ParameterFor<decltype(as_argument(std::declval<A>()))>::type&...>;

/// The type of the elements.
template <ElementsOrValue A>
using ResultOf = typename decltype(Var(evaluate(std::declval<const Plain<A>&>(),
                                                std::declval<decltype(parameters_of(LeavesOf<Plain<A>>{}))>(),
                                                std::declval<const Value<Index>&>())))::Type;

/// Checks that every buffer has the shape of `like`, or else of the first of them, and gives that.
template <ElementsOrValue A>
Region common_shape(const char* operation, const A& a, Region like = {}) {
    const auto compare = [&]<class L>(const L& leaf) {
        if constexpr (AnyBuffer<L>) {
            if (!like.type) like = leaf.lathe_region();
            require_same_shape(operation, like, leaf.lathe_region());
        }
    };
    with_leaves(a, [&](const auto&... each) { (compare(each), ...); });
    return like;
}

/// The same, for an operand that must have a buffer in it.
template <Elements A>
Region shape_of_elements(const char* operation, const A& a) {
    static_assert(rank_of<A> > 0, "lathe: this expression has no buffer in it, so it has no size");
    return common_shape(operation, a);
}

/// The operand, with a copy of each buffer that writing `out` would change before it is read.
template <ElementsOrValue A>
auto safe_from(const A& a, const Region& out, bool in_place_is_safe) {
    if constexpr (is_expression<A>)
        return
            [&]<std::size_t... N, class... B>(const OperandSlots<std::index_sequence<N...>, B...>& operands) {
            return A{a.function, {{safe_from(operand_at<N>(operands), out, in_place_is_safe)}...}};
        }(a.operands);
    else if constexpr (AnyBuffer<A>)
        return apart_from(a, out, in_place_is_safe);
    else
        return a;
}

/// `run`, with the leaves of `source` after the other arguments.
template <Shape S, std::destructible F, ElementsOrValue E, class... A>
void run_over(const Device& device, Recipe recipe, const S& shape, const F& body, const E& source,
              A&&... arguments) {
    recipe.repeatable &= is_repeatable<E>;
    with_leaves(source, [&](const auto&... each) {
        run(device, recipe, shape, body, arguments..., as_argument(each)...);
    });
}

/// Stores a value, or each of a tuple's in its own output.
template <class R, std::size_t... N, class... P>
void store_results(const R& results, const std::tuple<P&...>& outputs, const Value<Index>& i,
                   std::index_sequence<N...>) {
    if constexpr (!Variable<R> && requires { std::tuple_size<R>::value; }) {
        static_assert(std::tuple_size_v<R> == sizeof...(N), "lathe: give one result for each output");
        ((std::get<N>(outputs).unchecked()[i] = std::get<N>(results)), ...);
    } else {
        static_assert(sizeof...(N) == 1, "lathe: several outputs need a std::tuple of results");
        std::get<0>(outputs).unchecked()[i] = results;
    }
}

template <ElementsOrValue E, WritableBuffer... Out>
void assign(const E& source, Out&... outputs) {
    const Region* const regions[] = {&outputs.lathe_region()...};
    common_shape("an expression", source, *regions[0]);
    for (std::size_t n = 0; n < sizeof...(Out); ++n) {
        require_same_shape("an expression", *regions[0], *regions[n]);
        for (std::size_t m = 0; m < n; ++m)
            if (overlap(*regions[m], *regions[n]) != Overlap::none)
                throw Error("two outputs of one expression overlap");
    }
    const auto apart = [&](const auto& self, const auto& operand,
                           std::size_t n) -> decltype(safe_from(source, {}, true)) {
        return n + 1 == sizeof...(Out) ? safe_from(operand, *regions[n], true)
                                       : self(self, safe_from(operand, *regions[n], true), n + 1);
    };
    run_over(region::device(*regions[0]), {"expression"}, Range{regions[0]->size()},
             [&](auto&... parameters) {
        const auto all = std::tie(parameters...);
        store_results(evaluate<sizeof...(Out)>(source, all, global_id()), all, global_id(),
                      std::index_sequence_for<Out...>{});
    }, apart(apart, source, 0), flat(outputs)...);
}

} // namespace detail

template <std::copy_constructible F, std::copy_constructible... A>
template <WritableBuffer Out>
void BufferExpression<F, A...>::lathe_assign_to(Out& out) const {
    detail::assign(*this, out);
}

template <std::copy_constructible F, std::copy_constructible... A>
template <Element T, int Rank>
BufferView<T, Rank> BufferExpression<F, A...>::lathe_allocate() const {
    static_assert(Rank == detail::rank_of<BufferExpression>,
                  "lathe: the buffer and the expression differ in rank");
    return detail::uninitialised_like<T, Rank>(detail::shape_of_elements("an expression", *this));
}

template <std::copy_constructible F, std::copy_constructible... A>
Buffer(BufferExpression<F, A...>)
    -> Buffer<detail::ResultOf<BufferExpression<F, A...>>, detail::rank_of<BufferExpression<F, A...>>>;

/// `f` of the operands' elements. `f` takes and gives kernel values. It is traced at each use, and
/// compiled for each new host value that it reads, so pass what changes as an operand.
template <std::copy_constructible F, class... A>
    requires ElementOperands<A...>
auto map(F f, const A&... operands) {
    static_assert(
        ((detail::rank_of<A> == 0 || detail::rank_of<A> == std::max({detail::rank_of<A>...})) && ...),
        "lathe: these buffers differ in rank; write buffer.reshape(extents...)");
    return BufferExpression<F, decltype(detail::as_operand(operands))...>{
        f, {{detail::as_operand(operands)}...}};
}

namespace detail {

template <std::copy_constructible F>
struct FixedFunction : F, Fixed {};

/// `map`, for a function of the library's.
template <std::copy_constructible F, class... A>
    requires ElementOperands<A...>
auto fixed_map(F f, const A&... operands) {
    return map(FixedFunction<F>{f, {}}, operands...);
}

} // namespace detail

/// What `outputs` gives.
template <WritableBuffer... Out>
struct Outputs {
    /// Takes an expression whose function gives a `std::tuple`.
    template <Elements E>
    void operator=(const E& source) && {
        std::apply([&](auto&... each) { detail::assign(source, each...); }, buffers);
    }
    template <class... E>
        requires ElementOperands<E...>
    void operator=(const std::tuple<E...>& sources) && {
        std::move(*this) = std::apply([](const auto&... each) {
            return detail::fixed_map([](const auto&... x) { return std::make_tuple(x...); }, each...);
        }, sources);
    }

    std::tuple<Out...> buffers;
};

/// `outputs(y, z) = std::tuple{a + b, a * b}` writes both in one pass, after reading all that either needs.
template <WritableBuffer... Out>
auto outputs(Out&&... buffers) {
    return Outputs<BufferView<detail::ElementOf<Out>, detail::Plain<Out>::rank>...>{{buffers...}};
}

} // namespace lathe
