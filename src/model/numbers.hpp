// Host numbers whose type is known only at run time.
#pragma once

#include <lathe/half.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lathe::detail {

constexpr bool is_floating(Scalar type) { return type >= Scalar::f16; }
constexpr bool is_signed_integer(Scalar type) {
    return type == Scalar::i8 || type == Scalar::i16 || type == Scalar::i32 || type == Scalar::i64;
}

const TypeInfo& info_of(Scalar type);

/// The same number in another type. It may round, in a floating-point type; otherwise it must fit.
std::optional<Number> fit(Number number, Scalar type);
/// The same, under a `DefaultFloatingPoint` that the caller holds.
std::optional<Number> fit(long double value, Scalar type);

/// Exact, for every type.
long double value_of(Number number);

/// Fills in a format of fmt's. Throws fmt's error if the format does not suit the numbers.
std::string format_numbers(std::string_view format, std::span<const Number> numbers);

inline std::string to_string(Number number) { return format_numbers("{}", {&number, 1}); }

} // namespace lathe::detail
