// Converts and formats host numbers.
#include "model/numbers.hpp"

#include "support/floating_point.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>

namespace lathe::detail {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "a long double must hold every scalar exactly");
static_assert(std::endian::native == std::endian::little);

/// Calls `f` with the number in its own type.
template <std::invocable<int> F>
decltype(auto) visit(Number number, F f) {
    const auto as = [&]<ScalarElement T>(T value) -> decltype(auto) {
        std::memcpy(static_cast<void*>(&value), &number.bits, sizeof(T));
        return f(value);
    };
    switch (number.type) {
    case Scalar::boolean: return as(bool{});
    case Scalar::i8: return as(std::int8_t{});
    case Scalar::u8: return as(std::uint8_t{});
    case Scalar::i16: return as(std::int16_t{});
    case Scalar::u16: return as(std::uint16_t{});
    case Scalar::i32: return as(std::int32_t{});
    case Scalar::u32: return as(std::uint32_t{});
    case Scalar::i64: return as(std::int64_t{});
    case Scalar::u64: return as(std::uint64_t{});
    case Scalar::f16: return as(Half{});
    case Scalar::bf16: return as(BFloat16{});
    case Scalar::f32: return as(float{});
    case Scalar::f64: break;
    }
    return as(double{});
}

} // namespace

std::uint16_t round_to_16_bits(long double value, int fraction_bits) noexcept {
    const DefaultFloatingPoint environment;
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const int infinity = (2 * bias + 1) << fraction_bits;
    int bits = std::isnan(value) ? infinity | 1 << (fraction_bits - 1) : infinity;
    if (std::isfinite(value)) {
        // Subnormals share the lowest exponent. A carry out of the fraction raises the exponent by itself.
        const int exponent = std::max(std::ilogb(value), 1 - bias);
        const long double steps = std::ldexp(std::fabs(value), fraction_bits - exponent);
        int whole = static_cast<int>(steps);
        whole += steps - whole > 0.5L || (steps - whole == 0.5L && whole % 2 == 1);
        bits = std::min(((exponent + bias - 1) << fraction_bits) + whole, infinity);
    }
    return static_cast<std::uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
}

float widen_16_bits(std::uint16_t bits, int fraction_bits) noexcept {
    if (fraction_bits == 7) return std::bit_cast<float>(std::uint32_t{bits} << 16);
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const float value = magnitude < 0x400    ? static_cast<float>(magnitude) * 0x1p-24f
                        : magnitude < 0x7C00 ? std::bit_cast<float>((magnitude << 13) + (112U << 23))
                                             : std::bit_cast<float>(magnitude << 13 | 0x7F800000U);
    return bits & 0x8000 ? -value : value;
}

const TypeInfo& info_of(Scalar type) {
    return visit({type, 0}, []<ScalarElement T>(T) -> const TypeInfo& { return ElementTraits<T>::info; });
}

long double value_of(Number number) {
    return visit(number, [](auto v) { return static_cast<long double>(v); });
}

// Inlined, its arithmetic could move out of the environment that the caller has set.
[[gnu::noinline]] std::optional<Number> fit(long double value, Scalar type) {
    return visit({type, 0}, [&]<ScalarElement T>(T) -> std::optional<Number> {
        if constexpr (std::integral<T>) {
            if (!(value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max()))
                return {};
            const auto whole = static_cast<T>(value);
            if (whole != value) return {};
            return number_of(whole);
        } else {
            const auto rounded = static_cast<T>(value);
            if (std::isinf(static_cast<double>(rounded)) && !std::isinf(value)) return {};
            return number_of(rounded);
        }
    });
}

std::optional<Number> fit(Number number, Scalar type) {
    if (number.type == type) return number;
    const DefaultFloatingPoint environment;
    return fit(value_of(number), type);
}

std::string format_numbers(std::string_view format, std::span<const Number> numbers) {
    fmt::dynamic_format_arg_store<fmt::format_context> arguments;
    for (const Number number : numbers)
        visit(number, [&]<ScalarElement T>(T value) {
            arguments.push_back(static_cast<std::conditional_t<std::is_class_v<T>, float, T>>(value));
        });
    return fmt::vformat(format, arguments);
}

} // namespace lathe::detail
