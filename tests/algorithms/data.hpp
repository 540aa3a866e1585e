// Random data, and the sizes that each algorithm is tried at.
#pragma once

#include "support/kernels.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace lathe::test {

/// Nothing, one, either side of a group and of a tile, and several segments.
inline constexpr int sizes[] = {0, 1, 31, 257, 2048, 35'001};

/// Whole numbers from `low` to `high`, so that floating-point sums of them are exact.
template <ScalarElement T>
std::vector<T> random(Index count, Index low, Index high) {
    static std::mt19937_64 engine;
    std::uniform_int_distribution<Index> draw(low, high);
    return tabulate(count, [&](int) { return static_cast<T>(draw(engine)); });
}

/// The map x -> scale * x + shift. Composing two is associative, but not commutative.
struct Affine {
    unsigned scale, shift;
    bool operator==(const Affine&) const = default;
};
LATHE_STRUCT(Affine, scale, shift);

inline constexpr auto then = [](auto first, auto second) {
    second.shift += second.scale * first.shift;
    second.scale *= first.scale;
    return second;
};

inline std::vector<Affine> random_maps(Index count) {
    const std::vector<unsigned> numbers = random<unsigned>(count, 0, 1 << 30);
    return tabulate(count, [&](int i) { return Affine{numbers[i] | 1, numbers[i] >> 3}; });
}

} // namespace lathe::test
