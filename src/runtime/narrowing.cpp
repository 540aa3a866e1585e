// Checks the host numbers that algorithms store.
#include "model/numbers.hpp"
#include "support/floating_point.hpp"

#include <lathe/algorithms/movement.hpp>

#include <fmt/format.h>

namespace lathe::detail {

Number fitted(Number number, Scalar type) {
    if (const std::optional<Number> result = fit(number, type)) return *result;
    throw Error(fmt::format("{} does not fit in {}; write cast<T>(x) if it should change", to_string(number),
                            info_of(type).name));
}

void require_sequence_fits(Number first, Number step, Index count) {
    if (count == 0) return;
    const DefaultFloatingPoint environment;
    // Wherever the sum fits in 64 bits, a `long double` holds both it and the product exactly.
    const long double last = value_of(first) + static_cast<long double>(count - 1) * value_of(step);
    if (!fit(last, first.type))
        throw Error(
            fmt::format("iota's last element, {}, does not fit in {}", last, info_of(first.type).name));
}

} // namespace lathe::detail
