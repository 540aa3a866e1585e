// Atomic operations on elements, and fences.
#pragma once

#include <lathe/dsl/aggregates.hpp>
#include <lathe/dsl/vec_math.hpp>

namespace lathe {

namespace detail {

/// `T` is the scalar type that the atomic works on, in the variable `V`.
template <Atomic O, Variable V, Element T>
constexpr void require_atomic() {
    static_assert(O == Atomic::load || !std::is_const_v<V>,
                  "lathe: an atomic writes its element; take Span<T> rather than Span<const T>");
    static_assert(ScalarElement<T> && (sizeof(T) >= 4 || FloatingElement<T>),
                  "lathe: atomics work on 32- and 64-bit integers, float, double, Half and BFloat16");
    static_assert(std::integral<T> || O < Atomic::bit_and || O > Atomic::bit_xor,
                  "lathe: atomic_and, atomic_or and atomic_xor need integers");
}

template <Atomic O, Variable V, Operand... A>
auto atomic(V& target, Order order, Scope scope, [[maybe_unused]] Where where, const A&... operands) {
    using T = typename V::Type;
    require_atomic<O, V, T>();
    return Value<T>{
        trace::atomic(O, target.lathe_place(), scalar_of<T>, {read_as<T>(operands, where)...}, order, scope)};
}

} // namespace detail

// Each returns the element's old value.
#define LATHE_ATOMIC(name, op)                                                                               \
    template <Variable V, Operand A>                                                                         \
    auto name(V& target, const A& value, Order order = Order::relaxed, Scope scope = Scope::device,          \
              detail::Where where = detail::Where::current()) {                                              \
        return detail::atomic<detail::Atomic::op>(target, order, scope, where, value);                       \
    }                                                                                                        \
    template <Variable V, Operand A>                                                                         \
    auto name(V& target, const A& value, Scope scope, detail::Where where = detail::Where::current()) {      \
        return name(target, value, Order::relaxed, scope, where);                                            \
    }
LATHE_ATOMIC(atomic_add, add)
LATHE_ATOMIC(atomic_sub, subtract)
LATHE_ATOMIC(atomic_min, min)
LATHE_ATOMIC(atomic_max, max)
LATHE_ATOMIC(atomic_and, bit_and)
LATHE_ATOMIC(atomic_or, bit_or)
LATHE_ATOMIC(atomic_xor, bit_xor)
LATHE_ATOMIC(atomic_exchange, exchange)
#undef LATHE_ATOMIC

/// Each component is atomic by itself: another work-item may see some of them added and others not yet.
template <Variable V, detail::VecOperand A>
    requires detail::VecOperand<V>
auto atomic_add(V& target, const A& value, Order order = Order::relaxed, Scope scope = Scope::device,
                detail::Where where = detail::Where::current()) {
    using namespace detail;
    using T = TypeOf<decltype(component(target, 0))>;
    require_atomic<Atomic::add, V, T>();
    static_assert(vec_length<A> == vec_length<V>, "lathe: these vectors differ in length");
    return [&]<int... I>(std::integer_sequence<int, I...>) {
        Handle handles[] = {read_as<T>(component(value, I), where)...};
        trace::atomic_add_components(target.lathe_place(), handles, order, scope);
        return Vec<Value<T>, vec_length<V>>{Value<T>{handles[I]}...};
    }(std::make_integer_sequence<int, vec_length<V>>{});
}
template <Variable V, detail::VecOperand A>
    requires detail::VecOperand<V>
auto atomic_add(V& target, const A& value, Scope scope, detail::Where where = detail::Where::current()) {
    return atomic_add(target, value, Order::relaxed, scope, where);
}

/// Stores `desired` if the element has the bits of `expected`. Returns the old value.
template <Variable V, Operand A, Operand B>
auto atomic_compare_exchange(V& target, const A& expected, const B& desired, Order order = Order::relaxed,
                             Scope scope = Scope::device, detail::Where where = detail::Where::current()) {
    return detail::atomic<detail::Atomic::compare_exchange>(target, order, scope, where, expected, desired);
}

template <Variable V>
auto atomic_load(V& target, Order order = Order::relaxed, Scope scope = Scope::device,
                 detail::Where where = detail::Where::current()) {
    return detail::atomic<detail::Atomic::load>(target, order, scope, where);
}

template <Element T>
Value<T> atomic_load(const Var<T>&& copy, Order = Order::relaxed, Scope = Scope::device) {
    static_assert(detail::allowed<T>, "lathe: this is a temporary copy, which was not read atomically; give "
                                      "atomic_load the element itself");
    return copy;
}

template <Variable V, Operand A>
void atomic_store(V& target, const A& value, Order order = Order::relaxed, Scope scope = Scope::device,
                  detail::Where where = detail::Where::current()) {
    detail::atomic<detail::Atomic::store>(target, order, scope, where, value);
}

/// Orders this work-item's accesses, as the work-items in `scope` see them.
inline void fence(Scope scope = Scope::device, Order order = Order::seq_cst) {
    detail::trace::fence(order, scope);
}

/// Between two polls, leaves the memory system to others for about this long. It does nothing on a device
/// that has no such instruction, and orders nothing.
template <Operand A>
    requires std::integral<detail::TypeOf<A>>
void pause(const A& nanoseconds, detail::Where where = detail::Where::current()) {
    detail::trace::pause(detail::read_as<std::uint32_t>(nanoseconds, where), where);
}

} // namespace lathe
