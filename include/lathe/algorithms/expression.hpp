// Expressions over whole buffers: their tree, and its evaluation at one element inside a kernel.
#pragma once

#include <lathe/algorithms/narrowing.hpp>
#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/position.hpp>

#include <tuple>

namespace lathe {

/// As an operand, the row-major number of each element.
inline constexpr struct ElementIndex {
} element_index;

namespace detail {

/// As an operand, each element's index along one axis.
struct AxisIndex {
    int axis;
};

/// As an operand, a buffer that the function gets whole, as a span.
template <MaybeConstElement T>
struct Whole {
    BufferView<T> view;
    const char* name;
};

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

template <class A>
inline constexpr bool is_whole = false;
template <MaybeConstElement T>
inline constexpr bool is_whole<Whole<T>> = true;

template <class A>
concept IndexOperand = std::same_as<A, ElementIndex> || std::same_as<A, AxisIndex>;

template <class A>
concept HostOperand = Element<A> || requires(const A& a) { a.lathe_cell(); };

} // namespace detail

/// A buffer, or an expression over buffers.
template <class A>
concept Elements =
    AnyBuffer<A> || detail::is_expression<detail::Plain<A>> || detail::IndexOperand<detail::Plain<A>>;

/// Those, or one host value that stands for every element.
template <class A>
concept ElementsOrValue =
    Elements<A> || detail::HostOperand<detail::Plain<A>> || detail::is_whole<detail::Plain<A>>;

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

template <class A>
inline constexpr std::size_t leaf_count = 1;
template <std::copy_constructible F, std::copy_constructible... A>
inline constexpr std::size_t leaf_count<BufferExpression<F, A...>> = (leaf_count<A> + ...);

/// The type that a formula gets a host value as.
template <HostOperand A>
using ValueOf = std::conditional_t<Element<A>, A, HostType<A>>;

template <class A>
inline constexpr bool has_users_function = false;
template <AnyBuffer A>
inline constexpr bool has_users_function<A> = has_users_operators<ElementOf<A>>;
template <HostOperand A>
inline constexpr bool has_users_function<A> = has_users_operators<ValueOf<A>>;
template <std::copy_constructible F, std::copy_constructible... A>
inline constexpr bool has_users_function<BufferExpression<F, A...>> =
    !is_librarys<F> || (has_users_function<A> || ...);

/// It is -1 for an operand with no buffer in it.
template <class A>
inline constexpr int rank_of = -1;
template <AnyBuffer A>
inline constexpr int rank_of<A> = A::rank;
template <std::copy_constructible F, std::copy_constructible... A>
inline constexpr int rank_of<BufferExpression<F, A...>> = std::max({rank_of<A>...});

template <std::size_t... N, ElementsOrValue... A>
void list_operands(const OperandSlots<std::index_sequence<N...>, A...>& operands, std::vector<Leaf>& leaves);

template <ElementsOrValue A>
void list_leaves(const A& a, std::vector<Leaf>& leaves) {
    if constexpr (is_expression<A>) {
        list_operands(a.operands, leaves);
    } else if constexpr (AnyBuffer<A>) {
        leaves.push_back(leaf_of_elements(a));
    } else if constexpr (is_whole<A>) {
        Leaf& leaf = leaves.emplace_back(Leaf{Leaf::Kind::whole, a.view.lathe_region()});
        leaf.name = a.name;
        leaf.is_written = WritableBuffer<decltype(a.view)>;
    } else if constexpr (IndexOperand<A>) {
        Leaf& leaf = leaves.emplace_back(Leaf{Leaf::Kind::index, {}});
        leaf.region.type = &ElementTraits<Index>::info;
        if constexpr (std::same_as<A, AxisIndex>) leaf.axis = a.axis;
    } else {
        Leaf& leaf = leaves.emplace_back(Leaf{Leaf::Kind::value, {}, fields_of<ValueOf<A>>});
        if constexpr (Element<A>)
            leaf.bytes.assign(reinterpret_cast<const char*>(&a), sizeof a);
        else
            leaf.cell = a.lathe_cell();
        leaf.region.type = &ElementTraits<ValueOf<A>>::info;
    }
}

template <std::size_t... N, ElementsOrValue... A>
void list_operands(const OperandSlots<std::index_sequence<N...>, A...>& operands, std::vector<Leaf>& leaves) {
    (list_leaves(operand_at<N>(operands), leaves), ...);
}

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

template <std::copy_constructible F, std::size_t... N, ElementsOrValue... A>
auto evaluate_node(const F& function, const OperandSlots<std::index_sequence<N...>, A...>& operands,
                   std::size_t first);

/// Traces the operand in a formula whose parameters from `first` on are its leaves.
template <ElementsOrValue A>
auto evaluate(const A& a, std::size_t first) {
    if constexpr (is_expression<A>)
        return evaluate_node(a.function, a.operands, first);
    else if constexpr (IndexOperand<A>)
        return Value<Index>{trace::load(trace::parameter_place(first), Scalar::i64)};
    else if constexpr (AnyBuffer<A>)
        return Var<ElementOf<A>>(Bound{trace::parameter_place(first)});
    else if constexpr (is_whole<A>)
        return Span<typename decltype(a.view)::Type>{trace::parameter_view(first)};
    else
        return Var<ValueOf<A>>(Bound{trace::parameter_place(first)});
}

template <std::copy_constructible F, std::size_t... N, ElementsOrValue... A>
auto evaluate_node(const F& function, const OperandSlots<std::index_sequence<N...>, A...>& operands,
                   std::size_t first) {
    if constexpr (std::derived_from<F, TakesLambdas>) {
        const auto lazily = [&]<std::size_t M>(std::integral_constant<std::size_t, M>) {
            return [&] { return evaluate(operand_at<M>(operands), first + leaves_before<A...>(M)); };
        };
        return function(lazily(std::integral_constant<std::size_t, N>{})...);
    } else {
        return function(evaluate(operand_at<N>(operands), first + leaves_before<A...>(N))...);
    }
}

/// The type of the elements.
template <ElementsOrValue A>
using ResultOf = typename decltype(Var(evaluate(std::declval<const Plain<A>&>(), 0)))::Type;

/// Assigns a value, or each of a tuple's, to the formula's first parameters.
template <Element... R, class Results, std::size_t... N>
void store_results(const Results& results, std::index_sequence<N...>) {
    const auto result = []<class T>(std::type_identity<T>, std::size_t n) -> Var<T>& {
        return element_var<T>(trace::parameter_place(n));
    };
    if constexpr (!Variable<Results> && requires { std::tuple_size<Results>::value; }) {
        static_assert(std::tuple_size_v<Results> == sizeof...(N), "lathe: give one result for each output");
        ((result(std::type_identity<R>{}, N) = std::get<N>(results)), ...);
    } else {
        static_assert(sizeof...(N) == 1, "lathe: several outputs need a std::tuple of results");
        ((result(std::type_identity<R>{}, N) = results), ...);
    }
}

/// The operand, whose elements are assigned to variables of these types. A function of the library's that has
/// state gives a `variant` for each value of that.
template <Element... R, ElementsOrValue E>
Source source_of(const char* algorithm, const E& operand, Index variant = 0) {
    std::vector<Leaf> leaves;
    leaves.reserve(leaf_count<E>);
    list_leaves(operand, leaves);
    auto formula = [&] {
        if constexpr (sizeof...(R) == 0)
            evaluate(operand, 0);
        else
            store_results<R...>(evaluate(operand, sizeof...(R)), std::index_sequence_for<R...>{});
    };
    const FormulaName name =
        has_users_function<E> ? FormulaName{} : FormulaName{number_for<E, R...>(), variant};
    return {algorithm, name, {&ElementTraits<R>::info...}, std::move(leaves), formula};
}

template <Elements E>
constexpr void require_buffer() {
    static_assert(rank_of<E> >= 0, "lathe: this expression has no buffer in it, so it has no size");
}

/// The device and the extents of an operand that has a buffer in it.
template <Elements E>
Region shape_of_operand(const char* algorithm, const E& operand) {
    std::vector<Leaf> leaves;
    list_leaves(operand, leaves);
    return shape_of_leaves(algorithm, leaves);
}

/// For an operand that must not be broadcast. One with no buffer in it has any shape.
template <Elements E>
void require_shape(const char* algorithm, const E& operand, const Region& shape) {
    if constexpr (rank_of<E> >= 0) require_same_shape(algorithm, shape_of_operand(algorithm, operand), shape);
}

template <ElementsOrValue E, WritableBuffer... Out>
void assign(const E& source, Out&... outputs) {
    static_assert(((rank_of<E> <= Out::rank) && ...),
                  "lathe: the expression has a higher rank than its output; reduce it, or write with_axis");
    assign("expression", source_of<ElementOf<Out>...>("an expression", source),
           std::array{leaf_of_elements(outputs)...});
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
    using namespace detail;
    require_buffer<BufferExpression>();
    static_assert(Rank == rank_of<BufferExpression>, "lathe: the buffer and the expression differ in rank");
    const Region shape = shape_of_operand("an expression", *this);
    return BufferView<T, Rank>{allocate_with(shape, region::device(shape), ElementTraits<T>::info)};
}

template <std::copy_constructible F, std::copy_constructible... A>
Buffer(BufferExpression<F, A...>)
    -> Buffer<detail::ResultOf<BufferExpression<F, A...>>, detail::rank_of<BufferExpression<F, A...>>>;

/// `f` of the operands' elements, which are broadcast to one shape. `f` takes and gives kernel values. It is
/// traced at each use, and compiled for each new host value that it reads, so pass what changes as an
/// operand.
template <std::copy_constructible F, class... A>
    requires ElementOperands<A...>
auto map(F f, const A&... operands) {
    return BufferExpression<F, decltype(detail::as_operand(operands))...>{
        f, {{detail::as_operand(operands)}...}};
}

namespace detail {

template <std::copy_constructible F>
struct OwnFunction : F, LibraryFunction {};

/// `map`, for a function of the library's.
template <std::copy_constructible F, class... A>
    requires ElementOperands<A...>
auto own_map(F f, const A&... operands) {
    return map(OwnFunction<F>{f, {}}, operands...);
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
            return detail::own_map([](const auto&... x) { return std::make_tuple(x...); }, each...);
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
