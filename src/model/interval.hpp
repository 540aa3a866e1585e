// Arithmetic on ranges of integers.
#pragma once

#include <compare>
#include <cstdint>

namespace lathe::detail {

/// The integers from `low` to `high`, with both ends. They are mathematical integers, which never wrap: the
/// lowest `low` and the highest `high` stand for no bound on that side. An empty interval is the range of a
/// value that is never computed.
struct Interval {
    std::int64_t low = INT64_MIN;
    std::int64_t high = INT64_MAX;

    static constexpr Interval point(std::int64_t value) { return {value, value}; }
    /// What a signed integer of this width holds.
    static constexpr Interval of_bits(std::int64_t bits) {
        return {INT64_MIN >> (64 - bits), INT64_MAX >> (64 - bits)};
    }

    [[nodiscard]] constexpr bool empty() const { return low > high; }
    [[nodiscard]] constexpr bool bounded() const { return low != INT64_MIN && high != INT64_MAX; }

    auto operator<=>(const Interval&) const = default;
};

/// A verdict is an interval too: zero if a statement is proved, and otherwise everything. So adding a verdict
/// to a bound makes that bound conditional, `join` is "and", and `meet` is "or".
inline constexpr Interval proved = Interval::point(0);
inline constexpr Interval unknown = {};
inline constexpr Interval nothing = {1, 0};

/// What each gives for operands `a` and `b`, and the number `k`. Narrower operands never give a wider result.
enum class IntervalOp : std::uint8_t {
    add,          ///< a + k * b
    multiply,     ///< a * b
    divide,       ///< a / b, towards zero
    remainder,    ///< a % b, with the sign of a
    shift_right,  ///< a >> b
    power_of_two, ///< 1 << a
    min,
    max,
    bit_and,
    bit_or,
    bit_xor,
    join,         ///< a or b
    meet,         ///< Both a and b
    solve,        ///< Every x for which k * x + y >= 0, for some y in a
    align,        ///< Those of a that are k more than a multiple of b
    as_signed,    ///< a, wrapped to a signed integer of k bits
    as_unsigned,  ///< A signed integer of k bits, read as unsigned
    fits,         ///< The verdict on whether a signed integer of k bits holds a
    not_negative, ///< The verdict on a >= 0
    unless,       ///< a, or nothing if the verdict b is proved
};

Interval apply(IntervalOp op, Interval a, Interval b, std::int64_t k);

} // namespace lathe::detail
