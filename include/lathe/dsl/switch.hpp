// switch_, which chooses among bodies by an integer or an enum.
#pragma once

#include <lathe/dsl/control.hpp>

namespace lathe {

namespace detail {

namespace trace {

/// The arms of a `switch_`, of which there are none yet.
LATHE_API Arms begin_switch(Where where);
/// Traces `body` for when `selector` is one of `values`, or with none of those for when no case was taken.
/// `taken` holds the values of the earlier cases.
LATHE_API void add_case(Arms arms, Handle selector, std::span<const Number> values,
                        std::span<const Number> taken, Body body, bool may_be_empty, Where where);

} // namespace trace

/// What `switch_` returns for a selector of type `A`.
template <NumberOrEnum A>
class Switch {
public:
    Switch(Handle selector, Where where) : selector_{selector}, arms_{trace::begin_switch(where)} {}
    Switch(const Switch&) = delete;
    Switch& operator=(const Switch&) = delete;

    template <class V, class F>
    Switch case_(V value, F&& body, Where where = Where::current()) && {
        return std::move(*this).case_({value}, body, where);
    }

    template <class V, class F>
    Switch case_(std::initializer_list<V> values, F&& body, Where where = Where::current()) && {
        if (values.size() == 0) trace::refuse("this case_ has no value", where);
        std::vector<Number> numbers;
        for (const V& value : values) numbers.push_back(label(value));
        add(numbers, body, where);
        taken_.insert(taken_.end(), numbers.begin(), numbers.end());
        return std::move(*this);
    }

    template <class F>
    void default_(F&& body, Where where = Where::current()) && {
        add({}, body, where);
    }

private:
    Switch(Switch&&) noexcept = default;

    template <class V>
    static Number label(const V& value) {
        constexpr bool is_number = Operand<A> && HostScalar<V> && !FloatingElement<V>;
        static_assert(Element<V>, "lathe: a case is a host constant; to compare kernel values, write if_");
        static_assert(!Element<V> || is_number || (EnumElement<V> && OfEnum<A, V>),
                      "lathe: a case is an integer, or an enumerator of the type that switch_ was given");
        if constexpr (EnumElement<V>)
            return number_of(static_cast<Underlying<V>>(value));
        else if constexpr (std::integral<V>)
            return number_of(value);
        else
            return {};
    }

    /// A body that captures nothing has changed no host variable by mistake, so it may trace nothing.
    template <class F>
    void add(std::span<const Number> values, F& body, Where where) {
        require_body<F>();
        trace::add_case(arms_, selector_, values, taken_, body, std::is_empty_v<F>, where);
    }

    Handle selector_;
    trace::Arms arms_;
    std::vector<Number> taken_;
};

} // namespace detail

/// Reads `selector` once, and runs the one case that has its value. No case falls through to the next.
template <detail::NumberOrEnum A>
detail::Switch<A> switch_(const A& selector, detail::Where where = detail::Where::current()) {
    if constexpr (Operand<A>)
        static_assert(std::integral<detail::TypeOf<A>>,
                      "lathe: switch_ takes an integer or an enum; write cast<int>(x), or use if_");
    return {detail::read_number(selector), where};
}

} // namespace lathe
