// The table of the sweep's operations.
#include "sweep/steps.hpp"

#include <cmath>
#include <cstring>

namespace lathe::sweep {
namespace {

template <ScalarElement T>
std::array<T, edge_count> edge_values() {
    if constexpr (std::integral<T>) {
        constexpr T low = std::numeric_limits<std::make_signed_t<T>>::min();
        constexpr T high = std::numeric_limits<std::make_signed_t<T>>::max();
        constexpr T half_width = static_cast<T>(T{1} << (4 * sizeof(T)));
        return {0,   1,    2,          static_cast<T>(-1),      static_cast<T>(-2),   126,
                low, high, half_width, static_cast<T>(low + 1), static_cast<T>(-100), high / 3};
    } else {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        const double tiny = std::same_as<T, double> ? 1e-310 : std::same_as<T, Half> ? 1e-6 : 1e-39;
        const double huge = std::same_as<T, double> ? 1.7e308 : std::same_as<T, Half> ? 65504 : 3.3e38;
        const std::array<double, edge_count> values{0,    -0.0, 1,        -1,        2.5,          -0.3,
                                                    tiny, huge, infinity, -infinity, std::nan(""), -32768};
        std::array<T, edge_count> rounded{};
        std::ranges::transform(values, rounded.begin(), [](double value) { return static_cast<T>(value); });
        return rounded;
    }
}

template <ScalarElement T>
Type describe() {
    Type type{.name = detail::ElementTraits<T>::info.name,
              .bytes = sizeof(T),
              .is_floating = FloatingElement<T>,
              .edges = {}};
    const std::array values = edge_values<T>();
    for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(&type.edges[i], &values[i], sizeof(T));
    type.load = [](Span<const std::uint8_t> row) -> AnyValue { return Value<T>{row.as<T>()[global_id()]}; };
    type.store = [](Span<std::uint8_t> row, const AnyValue& value) {
        row.as<T>()[global_id()] = std::any_cast<Value<T>>(value);
    };
    type.number_of = [](std::uint64_t bits) -> long double {
        T value{};
        std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
        if constexpr (std::integral<T>)
            return value;
        else
            return static_cast<double>(value);
    };
    return type;
}

template <ScalarElement T>
const Type* type_of() {
    static const Type type = describe<T>();
    return &type;
}

template <ScalarElement In, ScalarElement A, ScalarElement Result, class F>
    requires std::invocable<F, Value<In>, Value<A>>
void add(std::vector<Step>& steps, std::string text, F operation) {
    const auto apply = [=](const AnyValue& x, const AnyValue& a) -> AnyValue {
        return Value<Result>{
            cast<Result>(operation(std::any_cast<Value<In>>(x), std::any_cast<Value<A>>(a)))};
    };
    steps.push_back({std::move(text), type_of<In>(), type_of<A>(), type_of<Result>(), apply});
}

/// A step from `T` to `T`, whose operand is of type `A`.
#define STEP_WITH(A, expression)                                                                             \
    add<T, A, T>(steps, #expression, [](Value<T> x, [[maybe_unused]] Value<A> a) { return expression; })
#define STEP(expression) STEP_WITH(T, expression)

template <ScalarElement T>
void add_common_steps(std::vector<Step>& steps) {
    STEP(-x);
    STEP(abs(x));
    STEP(x + a);
    STEP(x - a);
    STEP(a - x);
    STEP(x * a);
    STEP(min(x, a));
    STEP(max(a, x));
    STEP(x < a);
    STEP(x == a);
    STEP(select(x >= T{0}, x, a));
}

template <std::integral T>
void add_integer_steps(std::vector<Step>& steps) {
    STEP(~x);
    STEP(x + 1);
    STEP(x & a);
    STEP(x | a);
    STEP(x ^ a);
    STEP(x << a);
    STEP(x >> a);
    STEP(x >> 3);
    STEP(x / 4);
    STEP(x / 7);
    STEP(x % 100);
    STEP(max(x, T{0}));
    STEP(min(x, T{100}));
    STEP(mul_hi(x, a));
    STEP(rotl(x, cast<int>(a)));
    STEP(popcount(x));
    STEP(countl_zero(x));
    if constexpr (sizeof(T) <= 4) STEP(x / (a | T{1}));
    if constexpr (sizeof(T) == 8) {
        STEP_WITH(std::int32_t, x - cast<T>(a));
        STEP_WITH(std::uint32_t, cast<T>(a) - x);
        STEP_WITH(std::int32_t, x* cast<T>(a));
    }
}

template <FloatingElement T>
void add_floating_steps(std::vector<Step>& steps) {
    STEP(x / a);
    STEP(floor(x));
    STEP(round(x));
    STEP(sqrt(x));
    STEP(fma(x, a, x));
    STEP(clamp(x, T{0}, T{1}));
}

template <ScalarElement T, ScalarElement... All>
void add_steps(std::vector<Step>& steps) {
    add_common_steps<T>(steps);
    if constexpr (std::integral<T>)
        add_integer_steps<T>(steps);
    else
        add_floating_steps<T>(steps);
    const auto add_cast = [&]<ScalarElement To>(To) {
        if constexpr (!std::same_as<To, T>)
            add<T, T, To>(steps, "cast<" + type_of<To>()->name + ">(x)",
                          [](Value<T> x, Value<T>) { return x; });
    };
    (add_cast(All{}), ...);
}

template <ScalarElement... All>
std::vector<Step> steps_among() {
    std::vector<Step> steps;
    (add_steps<All, All...>(steps), ...);
    return steps;
}

} // namespace

std::vector<Step> all_steps(const DeviceInfo& device) {
    std::vector<Step> steps =
        steps_among<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, std::int16_t, std::uint16_t,
                    std::int8_t, std::uint8_t, float, double, Half, BFloat16>();
    const auto is_missing = [&](const Type* type) {
        return (!device.fp64 && type == type_of<double>()) || (!device.fp16 && type == type_of<Half>());
    };
    // As std::fmin may, SPIR-V's gives either of 0 and -0.
    const bool orders_zeros = device.id == "cpu" || device.id.starts_with("cuda");
    const auto may_pick_either_zero = [&](const Step& step) {
        return !orders_zeros && step.x->is_floating &&
               (step.text.starts_with("min(") || step.text.starts_with("max("));
    };
    std::erase_if(steps, [&](const Step& step) {
        return is_missing(step.x) || is_missing(step.result) || may_pick_either_zero(step);
    });
    return steps;
}

} // namespace lathe::sweep
