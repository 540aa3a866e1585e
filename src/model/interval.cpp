// The operations on intervals. Each works in 128 bits, and rounds its result outwards.
#include "model/interval.hpp"

#include <algorithm>
#include <bit>
#include <initializer_list>

namespace lathe::detail {
namespace {

__extension__ using Wide = __int128;

std::int64_t saturate(Wide value) {
    return static_cast<std::int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX));
}

Interval around(std::initializer_list<Wide> values) {
    const auto [lowest, highest] = std::minmax(values);
    return {saturate(lowest), saturate(highest)};
}

/// An open end must still be open after its sign changes.
Wide top(Interval a) { return Wide{a.high} + (a.high == INT64_MAX); }

Interval multiply(Interval a, Interval b) {
    return around({Wide{a.low} * b.low, a.low * top(b), top(a) * b.low, top(a) * top(b)});
}

Interval add(Interval a, Interval b) {
    return {a.low == INT64_MIN || b.low == INT64_MIN ? INT64_MIN : saturate(Wide{a.low} + b.low),
            a.high == INT64_MAX || b.high == INT64_MAX ? INT64_MAX : saturate(Wide{a.high} + b.high)};
}

Interval divide(Interval a, Interval b) {
    if (b.low < 1) return unknown;
    // An unsigned divisor may lie past the open end.
    const auto by_largest = [&](std::int64_t x) { return b.high == INT64_MAX ? 0 : x / b.high; };
    return {a.low == INT64_MIN ? INT64_MIN
            : a.low < 0        ? a.low / b.low
                               : by_largest(a.low),
            a.high == INT64_MAX ? INT64_MAX
            : a.high < 0        ? by_largest(a.high)
                                : a.high / b.low};
}

Interval remainder(Interval a, Interval b) {
    if (b.low < 1) return unknown;
    if (a.low >= 0 && a.high < b.low) return a;
    if (a.low >= 0 && a.low == a.high && b.low == b.high && a.bounded() && b.bounded())
        return Interval::point(a.low % b.low);
    const std::int64_t most = b.high == INT64_MAX ? INT64_MAX : b.high - 1;
    return {std::clamp<std::int64_t>(a.low, -most, 0), std::clamp<std::int64_t>(a.high, 0, most)};
}

Interval shift_right(Interval a, Interval b) {
    if (b.low < 0 || b.high > 63) return unknown;
    // An open end stands for up to 64 unsigned bits here.
    const Wide high = a.high == INT64_MAX ? Wide{UINT64_MAX} : Wide{a.high};
    return around({a.low >> b.low, a.low >> b.high, high >> b.low, high >> b.high});
}

Interval bit_and(Interval a, Interval b) {
    if (a.low < 0 && b.low < 0) return unknown;
    if (a.low == a.high && b.low == b.high) return Interval::point(a.low & b.low);
    return {0, std::min(a.low < 0 ? INT64_MAX : a.high, b.low < 0 ? INT64_MAX : b.high)};
}

Interval mix_bits(Interval a, Interval b) {
    if (a.low < 0 || b.low < 0) return unknown;
    const auto highest = static_cast<std::uint64_t>(std::max(a.high, b.high));
    const Wide all_bits = (Wide{1} << std::bit_width(highest)) - 1;
    return {0, saturate(std::min(all_bits, Wide{a.high} + b.high))};
}

Wide floor_divide(Wide x, Wide positive) {
    if (positive == 1) return x;
    return x / positive - (x % positive < 0);
}

Interval solve(Interval a, std::int64_t k) {
    if (a.high == INT64_MAX) return unknown;
    if (k > 0) return {saturate(-floor_divide(a.high, k)), INT64_MAX};
    return {INT64_MIN, saturate(floor_divide(a.high, -Wide{k}))};
}

Interval align(Interval a, Interval b, std::int64_t k) {
    if (b.low != b.high || b.low < 2 || !b.bounded()) return a;
    return {a.low == INT64_MIN ? a.low : saturate(k - b.low * floor_divide(Wide{k} - a.low, b.low)),
            a.high == INT64_MAX ? a.high : saturate(k + b.low * floor_divide(Wide{a.high} - k, b.low))};
}

bool fits(Interval a, std::int64_t bits) {
    const Interval type = Interval::of_bits(bits);
    return a.bounded() && a.low >= type.low && a.high <= type.high;
}

} // namespace

Interval apply(IntervalOp op, Interval a, Interval b, std::int64_t k) {
    using enum IntervalOp;
    if (a.empty() || b.empty()) {
        if (op == join) return a.empty() ? b : a;
        return op == IntervalOp::fits || op == not_negative ? proved : nothing;
    }
    switch (op) {
    case add: return detail::add(a, k == 1 ? b : detail::multiply(b, Interval::point(k)));
    case multiply: return detail::multiply(a, b);
    case divide: return detail::divide(a, b);
    case remainder: return detail::remainder(a, b);
    case shift_right: return detail::shift_right(a, b);
    case power_of_two:
        return a.low < 0 || a.high > 62 ? unknown
                                        : Interval{std::int64_t{1} << a.low, std::int64_t{1} << a.high};
    case min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case bit_and: return detail::bit_and(a, b);
    case bit_or:
    case bit_xor: return mix_bits(a, b);
    case join: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    case meet: return {std::max(a.low, b.low), std::min(a.high, b.high)};
    case solve: return detail::solve(a, k);
    case align: return detail::align(a, b, k);
    case as_signed: return detail::fits(a, k) ? a : Interval::of_bits(k);
    case as_unsigned: return a.low >= 0 ? a : Interval{0, saturate((Wide{1} << k) - 1)};
    case fits: return detail::fits(a, k) ? proved : unknown;
    case not_negative: return a.low >= 0 ? proved : unknown;
    case unless: return b == proved ? nothing : a;
    }
    return unknown;
}

} // namespace lathe::detail
