// Branches, loops and select.
#pragma once

#include <lathe/dsl/aggregates.hpp>

namespace lathe {

namespace detail {

template <class F>
constexpr void require_body() {
    static_assert(std::invocable<F&>, "lathe: a body is a lambda with no parameters: [&] { ... }");
    if constexpr (std::invocable<F&>)
        static_assert(std::is_void_v<std::invoke_result_t<F&>>,
                      "lathe: a native return leaves only this lambda; assign to a Var, or call return_()");
}

/// A lambda that traces `test` and leaves its result in `condition`.
template <class F>
auto test_into(Handle& condition, F& test) {
    // Not the concept, whose failure a compiler explains at length.
    static_assert(std::is_invocable_v<F&>,
                  "lathe: this condition is evaluated later, so it must be a lambda: [&] { return c; }");
    return [&] {
        if constexpr (std::invocable<F&>) condition = read(test());
    };
}

/// What `if_` returns.
class Branch {
public:
    explicit Branch(trace::Arms arms) : arms_{arms} {}
    Branch(const Branch&) = delete;
    Branch& operator=(const Branch&) = delete;

    template <class Test, std::destructible F>
    Branch else_if_(Test&& test, F&& body, Where where = Where::current()) && {
        require_body<F>();
        Handle condition{};
        auto evaluate = test_into(condition, test);
        return Branch{trace::else_if(arms_, evaluate, condition, body, where)};
    }

    template <std::destructible F>
    void else_(F&& body, Where where = Where::current()) && {
        require_body<F>();
        trace::otherwise(arms_, body, "else_", where);
    }

private:
    trace::Arms arms_;
};

/// What `range` returns. A native `for` over it runs its body once, inside a real loop.
template <std::integral T>
class Loop {
public:
    struct End {};

    class Counter {
    public:
        explicit Counter(Handle counter) : counter_{counter} {}
        Counter(const Counter&) = delete;
        Counter& operator=(const Counter&) = delete;
        ~Counter() {
            if (open_) trace::abandon_range(counter_);
        }

        Value<T> operator*() const { return Value<T>{counter_}; }
        bool operator!=(End) const { return open_; }
        void operator++() {
            open_ = false;
            trace::end_range(counter_);
        }

    private:
        Handle counter_;
        bool open_ = true;
    };

    Loop(Handle begin, Handle end, Handle step, Where where)
        : begin_{begin}, end_{end}, step_{step}, where_{where} {}

    /// Asks for `count` copies of the body in each trip; 1 keeps the loop rolled.
    [[nodiscard]] Loop unroll(int count) const {
        Loop loop = *this;
        loop.unroll_ = count > 1 ? count : 1;
        return loop;
    }

    [[nodiscard]] Counter begin() const {
        return Counter{trace::begin_range(begin_, end_, step_, unroll_, where_)};
    }
    [[nodiscard]] End end() const { return {}; }

private:
    Handle begin_, end_, step_;
    Where where_;
    int unroll_ = 0;
};

template <class A>
decltype(auto) evaluate_arm(A& arm) {
    if constexpr (std::invocable<A&>)
        return arm();
    else
        return (arm);
}

template <class A>
using ArmResult = Plain<decltype(evaluate_arm(std::declval<A&>()))>;

/// Whether the arm must not run unless it is chosen.
template <class A>
bool is_lazy(const A& arm) {
    if constexpr (Variable<A>)
        return trace::is_element(arm.lathe_place());
    else
        return std::invocable<A&>;
}

/// A condition, read as soon as it has been evaluated.
struct Condition {
    template <Operand C>
    Condition(const C& condition) : handle{read(condition)} {}
    Handle handle;
};

/// Reads what an arm has already computed.
template <class A>
void read_eager_arm(A& arm) {
    if constexpr (SpanOrArray<A>)
        trace::choose_view(trace::unchosen_view(), arm.lathe_view());
    else if constexpr (!std::invocable<A&> && !HostScalar<A>)
        static_cast<void>(Var(arm));
}

/// The span that can stand for either.
template <MaybeConstElement T, int Rank, MaybeConstElement U, int OtherRank>
auto either_span(View view, std::type_identity<Span<T, Rank>>, std::type_identity<Span<U, OtherRank>>) {
    static_assert(std::same_as<const T, const U> && Rank == OtherRank,
                  "lathe: select needs spans of one element type and rank; write as<T>() or reshape");
    return Span<std::conditional_t<std::is_const_v<U>, U, T>, Rank>{view};
}

template <class A>
using SpanOfArm = std::type_identity<decltype(span_type(std::declval<ArmResult<A>&>()))>;

/// What `select` gives for two scalars, and the number that it is held in.
template <NumberOrEnum A, NumberOrEnum B>
constexpr auto selected_type() {
    using E = EnumOf<A>;
    if constexpr (EnumOperand<A> && OfEnum<B, E>) {
        using Result = std::conditional_t<Operand<A> && Operand<B>, EnumNumber<E>, Value<E>>;
        return std::type_identity<std::pair<Result, Underlying<E>>>{};
    } else if constexpr (Operand<A> && Operand<B>) {
        return std::type_identity<std::pair<Value<Chosen<A, B>>, Chosen<A, B>>>{};
    } else {
        refuse_number_as_enum<A>();
        return std::type_identity<std::pair<Value<int>, int>>{};
    }
}

/// Runs one of two pieces of code, either of which may be empty.
template <std::invocable Then, std::invocable Else>
void either(Handle condition, Then then, Else otherwise, Where where) {
    trace::otherwise(trace::branch(condition, then, nullptr, where), otherwise, nullptr, where);
}

} // namespace detail

template <Operand C, std::destructible F>
detail::Branch if_(const C& condition, F&& body, detail::Where where = detail::Where::current(),
                   detail::Mark start = detail::trace::mark()) {
    detail::require_body<F>();
    const detail::Handle taken = detail::read(condition);
    // Such a body has captured kernel values by copy.
    if constexpr (!std::is_reference_v<F> && !std::is_trivially_copyable_v<F>) {
        const auto no_arms = [] {};
        detail::trace::require_condition_first(start, taken, no_arms, where);
    }
    return detail::Branch{detail::trace::branch(taken, body, "if_", where)};
}

template <std::destructible Test, std::destructible F>
void while_(Test&& test, F&& body, detail::Where where = detail::Where::current()) {
    detail::require_body<F>();
    detail::Handle condition{};
    auto evaluate = detail::test_into(condition, test);
    detail::trace::loop_while(evaluate, condition, body, where);
}

/// Counts from `begin` towards `end`, which it never reaches: downwards if `step` is negative. All three are
/// read once, and the counter never wraps.
template <Operand B, Operand E, Operand S = int>
auto range(B begin, E end, S step = 1, detail::Where where = detail::Where::current()) {
    using T = detail::Chosen<B, E>;
    static_assert(std::integral<T> && !std::same_as<T, bool> && std::integral<detail::TypeOf<S>>,
                  "lathe: range counts in integers; write cast<int>(x), or use while_");
    const auto bound = [](const auto& value) {
        return detail::trace::convert(detail::read(value), detail::scalar_of<T>);
    };
    return detail::Loop<T>{bound(begin), bound(end), detail::read(step), where};
}

template <Operand E>
auto range(E end, detail::Where where = detail::Where::current()) {
    return range(detail::TypeOf<E>{}, end, 1, where);
}

inline void break_(detail::Where where = detail::Where::current()) {
    detail::trace::leave_loop(false, where);
}
inline void continue_(detail::Where where = detail::Where::current()) {
    detail::trace::leave_loop(true, where);
}
/// Ends the work-item.
inline void return_(detail::Where where = detail::Where::current()) { detail::trace::end_work_item(where); }

/// `c ? a : b`. An arm that is a bare element or a lambda runs only when it is chosen. Of spans or arrays it
/// gives a span. Of structs it gives a const copy, since a store to that would be lost.
template <std::destructible A, std::destructible B>
decltype(auto) select(detail::Condition condition, A&& a, B&& b,
                      detail::Where where = detail::Where::current(),
                      detail::Mark start = detail::trace::mark()) {
    using namespace detail;
    const Handle chosen = condition.handle;
    const auto read_arms = [&] {
        read_eager_arm(a);
        read_eager_arm(b);
    };
    trace::require_condition_first(start, chosen, read_arms, where);
    if constexpr (NumberOrEnum<ArmResult<A>> && NumberOrEnum<ArmResult<B>>) {
        using Types = typename decltype(selected_type<ArmResult<A>, ArmResult<B>>())::type;
        using Result = typename Types::first_type;
        using T = typename Types::second_type;
        const auto value_of = [](auto& arm) {
            return trace::convert(read_number(evaluate_arm(arm)), scalar_of<T>);
        };
        if (!is_lazy(a) && !is_lazy(b)) {
            const Handle first = value_of(a);
            return Result{trace::choose(scalar_of<T>, chosen, first, value_of(b))};
        }
        const Place result = trace::variable(ElementTraits<T>::info);
        either(chosen, [&] { trace::store(result, value_of(a)); }, [&] { trace::store(result, value_of(b)); },
               where);
        return Result{trace::load(result, scalar_of<T>)};
    } else if constexpr (SpanOrArray<ArmResult<A>> && SpanOrArray<ArmResult<B>>) {
        const View result = trace::unchosen_view();
        either(chosen, [&] { trace::choose_view(result, evaluate_arm(a).lathe_view()); },
               [&] { trace::choose_view(result, evaluate_arm(b).lathe_view()); }, where);
        return either_span(result, SpanOfArm<A>{}, SpanOfArm<B>{});
    } else {
        using Result = decltype(Var(evaluate_arm(a)));
        Result result;
        either(chosen, [&] { result = evaluate_arm(a); }, [&] { result = evaluate_arm(b); }, where);
        return std::add_const_t<Result>(Bound{result.lathe_place()});
    }
}

} // namespace lathe
