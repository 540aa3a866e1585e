// Gathers fragments into whole matrices, and deals the results out again.
#include "simulators/cuda/matrix.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

namespace lathe::simulator {
namespace {

float as_float(Word bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

/// Element i of a lane's fragment.
float element(const Instruction& in, const std::vector<Word>& registers, int i) {
    if (in.has(Modifier::tf32)) return as_float(registers[i] & 0xFFFFE000);
    const auto bits = static_cast<std::uint16_t>(registers[i / 2] >> i % 2 * 16);
    return in.factor.brain ? as_float(Word{bits} << 16) : static_cast<float>(std::bit_cast<_Float16>(bits));
}

/// The card's sum. Each term is cut to 25 bits below the leading bit of the largest, and their exact total
/// is then cut to a `float`. Both cuts are towards zero.
float truncated_sum(std::span<const double> terms) {
    double largest = 0;
    double total = 0;
    for (const double term : terms) {
        largest = std::max(largest, std::abs(term));
        total += term;
    }
    if (largest == 0 || !std::isfinite(total)) return static_cast<float>(total);
    const double unit = std::ldexp(1, std::ilogb(largest) - 25);
    std::int64_t units = 0;
    for (const double term : terms) units += static_cast<std::int64_t>(term / unit);
    total = static_cast<double>(units) * unit;
    const auto nearest = static_cast<float>(total);
    return std::isfinite(nearest) && std::abs(nearest) > std::abs(total) ? std::nextafter(nearest, 0.f)
                                                                         : nearest;
}

} // namespace

Word round_to_tf32(Word bits) {
    // The card only cuts a NaN short, so one whose payload is all in the low bits becomes an infinity.
    return (std::isfinite(as_float(bits)) ? bits + 0x1000 : bits) & 0xFFFFE000;
}

Fragments multiply_fragments(const Instruction& in, const Fragments& a, const Fragments& b,
                             const Fragments& c) {
    const bool wide = in.has(Modifier::tf32);
    float left[16][16] = {};
    float right[16][8] = {};
    for (int lane = 0; lane < 32; ++lane) {
        const int group = lane >> 2;
        const int place = lane % 4;
        for (int i = 0; i < (wide ? 4 : 8); ++i) {
            const bool lower = wide ? i % 2 == 1 : (i >= 2 && i < 4) || i >= 6;
            left[group + (lower ? 8 : 0)]
                [wide ? place + (i >= 2 ? 4 : 0) : place * 2 + (i & 1) + (i >= 4 ? 8 : 0)] =
                    element(in, a[lane], i);
        }
        for (int i = 0; i < (wide ? 2 : 4); ++i)
            right[wide ? place + 4 * i : place * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] =
                element(in, b[lane], i);
    }
    Fragments d;
    for (int lane = 0; lane < 32; ++lane)
        for (int i = 0; i < 4; ++i) {
            const float* row = left[(lane >> 2) + (i >= 2 ? 8 : 0)];
            double terms[17] = {as_float(c[lane][i])};
            for (int k = 0; k < 16; ++k) terms[k + 1] = double{row[k]} * right[k][lane % 4 * 2 + (i & 1)];
            d[lane].push_back(std::bit_cast<std::uint32_t>(truncated_sum(terms)));
        }
    return d;
}

Fragments load_fragments(const Instruction& in, const std::function<const std::byte*(int)>& row_of) {
    Fragments loaded;
    for (int matrix = 0; matrix < std::ssize(in.operands[0].parts); ++matrix) {
        std::uint16_t elements[8][8];
        for (int row = 0; row < 8; ++row)
            std::memcpy(elements[row], row_of(8 * matrix + row), sizeof elements[row]);
        const auto at = [&](int row, int column) -> Word {
            return in.has(Modifier::trans) ? elements[column][row] : elements[row][column];
        };
        for (int lane = 0; lane < 32; ++lane)
            loaded[lane].push_back(at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16);
    }
    return loaded;
}

} // namespace lathe::simulator
