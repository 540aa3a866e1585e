// The order of keys, which every sort, search and grouping keeps: the two zeros are equal, and so are all
// NaNs, which are greatest.
#pragma once

#include <lathe/dsl/group_items.hpp>
#include <lathe/dsl/math.hpp>
#include <lathe/dsl/numbers.hpp>

#include <limits>

namespace lathe {

enum class SortOrder : std::uint8_t { ascending, descending };

namespace detail {

template <ScalarElement K>
using KeyBits = std::conditional_t<sizeof(K) == 8, std::uint64_t, std::uint32_t>;

/// The least or the greatest key. Each byte of its `ordered_bits` is the least or the greatest too.
template <ScalarElement K>
K last_key(SortOrder order) {
    using Limits = std::numeric_limits<std::conditional_t<std::integral<K>, K, float>>;
    if constexpr (std::integral<K>)
        return order == SortOrder::ascending ? Limits::max() : Limits::min();
    else
        return K(order == SortOrder::ascending ? Limits::quiet_NaN() : -Limits::infinity());
}

/// A number of the key's width, that rises as the key does.
template <ScalarElement K, std::unsigned_integral Bits = KeyBits<K>>
Value<Bits> ordered_bits(const Var<K>& key) {
    constexpr Bits sign = Bits{1} << (8 * sizeof(K) - 1);
    constexpr Bits all = sign | (sign - 1);
    if constexpr (FloatingElement<K>) {
        using Raw = std::conditional_t<sizeof(K) == 2, std::uint16_t, Bits>;
        const Bits least = all ^ std::bit_cast<Raw>(last_key<K>(SortOrder::descending));
        const Value<Bits> raw = bit_cast<Raw>(key);
        return select(isnan(key), all, select(raw > sign, raw ^ all, raw | sign) - least);
    } else {
        return (cast<Bits>(key) ^ (std::is_signed_v<K> ? sign : Bits{0})) & all;
    }
}

template <ScalarElement K>
Value<bool> keys_differ(const Var<K>& a, const Var<K>& b) {
    if constexpr (FloatingElement<K>)
        return a != b && !(isnan(a) && isnan(b));
    else
        return a != b;
}

inline constexpr int digit_bits = 8;
inline constexpr int radix = 1 << digit_bits;

/// Which digit a pass of a radix sort goes by.
struct Digit {
    int shift;
    std::uint32_t flip; ///< All ones for a descending sort.
};
LATHE_STRUCT(Digit, shift, flip);

inline Digit digit_for(int pass, SortOrder order) {
    return {pass * digit_bits, order == SortOrder::descending ? ~0U : 0U};
}

template <ScalarElement K>
Value<std::uint32_t> digit_of(const Var<K>& key, const Var<Digit>& digit) {
    return (cast<std::uint32_t>(ordered_bits(key) >> digit.shift) ^ digit.flip) & (radix - 1U);
}

} // namespace detail
} // namespace lathe
