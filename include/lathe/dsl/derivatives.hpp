// Derivatives within a kernel, by forward mode, and those that a user states.
#pragma once

#include <lathe/dsl/mat.hpp>

#include <deque>

namespace lathe {

namespace detail {

/// A number, `Vec`, `Mat`, `Complex` or struct, of the host or of a kernel.
template <class A>
concept Holdable = requires(const A& a) { Var(a); };

template <Holdable A>
using HeldAs = typename decltype(Var(std::declval<const A&>()))::Type;

template <class F, class Input>
concept FunctionOfVar = std::invocable<F&, Var<Input>&> && Holdable<std::invoke_result_t<F&, Var<Input>&>>;

template <Element Input, FunctionOfVar<Input> F>
using ImageOf = HeldAs<Plain<std::invoke_result_t<F&, Var<Input>&>>>;

template <Element Y>
struct Differential {
    Var<Y> value;
    std::deque<Var<Y>> along;
};

template <Element T>
std::vector<Place> places_of(const std::deque<Var<T>>& variables) {
    std::vector<Place> places;
    for (const Var<T>& variable : variables) places.push_back(variable.lathe_place());
    return places;
}

template <Element Input, FunctionOfVar<Input> F>
auto differential(F& f, Var<Input> x, const std::deque<Var<Input>>& directions, Where where) {
    using Y = ImageOf<Input, F>;
    static_assert((ElementTraits<Input>::info.scalars & floating_scalars) != 0 &&
                      (ElementTraits<Y>::info.scalars & floating_scalars) != 0,
                  "lathe: a derivative needs a floating-point argument and result; write cast<float>(x)");
    Differential<Y> result{{}, std::deque<Var<Y>>(directions.size())};
    const auto body = [&] { result.value = f(x); };
    trace::differentiate({x.lathe_place(), fields_of<Input>(), places_of(directions)},
                         {result.value.lathe_place(), fields_of<Y>(), places_of(result.along)}, body, where);
    return result;
}

template <Element Input>
std::vector<Field> floating_fields_of() {
    std::vector<Field> fields = fields_of<Input>();
    std::erase_if(fields, [](Field field) { return (only(field.type) & floating_scalars) == 0; });
    return fields;
}

/// Along each of the argument's floating-point numbers in turn.
template <Element Input, FunctionOfVar<Input> F>
auto partials(F& f, const Var<Input>& x, Where where) {
    std::deque<Var<Input>> directions;
    for (const Field field : floating_fields_of<Input>())
        trace::store(directions.emplace_back().lathe_place().member(field.offset),
                     trace::convert(read(1), field.type));
    return differential(f, x, directions, where);
}

inline void list_terms(std::vector<Handle>&, std::vector<Handle>&) {}

template <Holdable Input, Holdable Slope, Holdable... More>
void list_terms(std::vector<Handle>& inputs, std::vector<Handle>& slopes, const Input& x, const Slope& slope,
                const More&... more) {
    const Var<HeldAs<Input>> input = x;
    const Var<HeldAs<Input>> partial = slope;
    for (const Field field : floating_fields_of<HeldAs<Input>>()) {
        inputs.push_back(trace::load(input.lathe_place().member(field.offset), field.type));
        slopes.push_back(trace::load(partial.lathe_place().member(field.offset), field.type));
    }
    list_terms(inputs, slopes, more...);
}

} // namespace detail

/// `f(x)`, and its derivative along `direction`, which has the type of `x`. `f` is any code over kernel
/// values, and what it captures is a constant.
template <detail::Holdable Input, detail::FunctionOfVar<detail::HeldAs<Input>> F>
auto value_and_derivative(F&& f, const Input& x,
                          const std::type_identity_t<Var<detail::HeldAs<Input>>>& direction,
                          detail::Where where = detail::Where::current()) {
    const auto result = detail::differential<detail::HeldAs<Input>>(f, x, {direction}, where);
    return std::pair{result.value, result.along[0]};
}

/// The same for a function of one number.
template <Operand Input, detail::FunctionOfVar<detail::HeldAs<Input>> F>
auto value_and_derivative(F&& f, const Input& x, detail::Where where = detail::Where::current()) {
    return value_and_derivative(f, x, 1, where);
}

/// `f(x)`, which is one number, and its derivative by each number in `x`.
template <detail::Holdable Input, detail::FunctionOfVar<detail::HeldAs<Input>> F>
auto value_and_gradient(F&& f, const Input& x, detail::Where where = detail::Where::current()) {
    using namespace detail;
    constexpr bool gives_one_number = ScalarElement<ImageOf<HeldAs<Input>, F>>;
    static_assert(gives_one_number,
                  "lathe: gradient needs a function that gives one number; for a Vec, write jacobian");
    const auto result = partials<HeldAs<Input>>(f, x, where);
    Var<HeldAs<Input>> slopes;
    if constexpr (gives_one_number)
        for (std::size_t n = 0; const Field field : floating_fields_of<HeldAs<Input>>())
            trace::store(slopes.lathe_place().member(field.offset),
                         trace::convert(result.along[n++].emit(), field.type));
    return std::pair{result.value, slopes};
}

template <detail::Holdable Input, detail::FunctionOfVar<detail::HeldAs<Input>> F>
Var<detail::HeldAs<Input>> gradient(F&& f, const Input& x, detail::Where where = detail::Where::current()) {
    return value_and_gradient(f, x, where).second;
}

/// For a function from a `Vec` to a `Vec`. Row `r` is the gradient of component `r`.
template <detail::VecOperand Input, detail::FunctionOfVar<detail::HeldAs<Input>> F>
auto jacobian(F&& f, const Input& x, detail::Where where = detail::Where::current()) {
    using namespace detail;
    const auto result = partials<HeldAs<Input>>(f, x, where);
    return mat_of<vec_length<ImageOf<HeldAs<Input>, F>>, vec_length<Input>>(
        [&](int row, int column) { return +component(result.along[static_cast<std::size_t>(column)], row); });
}

/// The same value, which every derivative takes for a constant.
template <detail::Holdable A>
Var<detail::HeldAs<A>> stop_gradient(const A& a) {
    using namespace detail;
    Var<HeldAs<A>> result = a;
    for (const Field field : floating_fields_of<HeldAs<A>>()) {
        const Place place = result.lathe_place().member(field.offset);
        trace::store(place, trace::derived(trace::load(place, field.type), {}, {}));
    }
    return result;
}

/// `value`, whose derivative by each `x` is the `slope` after it, however it was computed:
/// `with_derivative(round(x), x, 1.f)`. A slope has the type of its `x`.
template <Operand V, detail::Holdable... Pairs>
Value<detail::TypeOf<V>> with_derivative(const V& value, const Pairs&... x_and_slope) {
    using namespace detail;
    static_assert(sizeof...(Pairs) % 2 == 0, "lathe: give a slope after each input");
    std::vector<Handle> inputs;
    std::vector<Handle> slopes;
    if constexpr (sizeof...(Pairs) % 2 == 0) list_terms(inputs, slopes, x_and_slope...);
    return Value<TypeOf<V>>{trace::derived(read(value), inputs, slopes)};
}

} // namespace lathe
