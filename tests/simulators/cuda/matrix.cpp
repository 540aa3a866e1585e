// Gathers fragments into whole matrices, and deals the results out again.
#include "simulators/cuda/matrix.hpp"
#include "support/native_half.hpp"

#include "simulators/cuda/memory.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace lathe::simulator {
namespace {

float as_float(Word bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

/// As numbers, with zeros after the eight of tf32.
std::array<double, 16> reals_of(const Instruction& in, const Terms& terms) {
    std::array<double, 16> reals = {};
    if (in.has(Modifier::tf32)) {
        for (int k = 0; k < 8; ++k) reals[k] = as_float(terms[k] & 0xFFFFE000);
        return reals;
    }
    for (int k = 0; k < 16; ++k) {
        const auto bits = static_cast<std::uint16_t>(terms[k / 2] >> k % 2 * 16);
        reals[k] = in.factor.brain ? as_float(Word{bits} << 16)
                                   : static_cast<float>(std::bit_cast<NativeHalf>(bits));
    }
    return reals;
}

std::array<int, 32> integers_of(Type type, const Terms& terms) {
    std::array<int, 32> integers = {};
    for (int k = 0; k < 32; ++k) integers[k] = static_cast<int>(type.extend(terms[k / 4] >> k % 4 * 8));
    return integers;
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<Word>(exponent + 1023) << 52); }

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
    const int last_place = static_cast<int>(std::bit_cast<Word>(largest) >> 52) - 1023 - 25;
    const double per_unit = power_of_two(-last_place);
    std::int64_t units = 0;
    for (const double term : terms) units += static_cast<std::int64_t>(term * per_unit);
    total = static_cast<double>(units) * power_of_two(last_place);
    const auto nearest = static_cast<float>(total);
    return std::isfinite(nearest) && std::abs(nearest) > std::abs(total) ? std::nextafter(nearest, 0.f)
                                                                         : nearest;
}

void add_real_products(const Instruction& in, std::span<const Terms> a, std::span<const Terms> b,
                       std::uint32_t* sum) {
    std::vector<std::array<double, 16>> columns(b.size());
    std::ranges::transform(b, columns.begin(), [&](const Terms& terms) { return reals_of(in, terms); });
    for (const Terms& packed : a) {
        const std::array<double, 16> row = reals_of(in, packed);
        for (const std::array<double, 16>& column : columns) {
            std::array<double, 17> terms;
            for (int k = 0; k < 16; ++k) terms[k] = row[k] * column[k];
            terms[16] = as_float(*sum);
            *sum++ = std::bit_cast<std::uint32_t>(truncated_sum(terms));
        }
    }
}

void add_integer_products(const Instruction& in, std::span<const Terms> a, std::span<const Terms> b,
                          std::uint32_t* sum) {
    std::vector<std::array<int, 32>> columns(b.size());
    std::ranges::transform(b, columns.begin(),
                           [&](const Terms& terms) { return integers_of(in.right_factor, terms); });
    for (const Terms& packed : a) {
        const std::array<int, 32> row = integers_of(in.factor, packed);
        for (const std::array<int, 32>& column : columns)
            *sum++ += std::inner_product(row.begin(), row.end(), column.begin(), 0);
    }
}

/// m8n8k4. Lane 4i + k holds term k of row i of A, and of column i of B.
Fragments multiply_doubles(const Fragments& a, const Fragments& b, const Fragments& c) {
    Fragments d;
    for (int lane = 0; lane < 32; ++lane)
        for (int i = 0; i < 2; ++i) {
            const auto [row, column] = place_of_sum(lane, i);
            auto sum = std::bit_cast<double>(c[lane][i]);
            for (int k = 0; k < 4; ++k)
                sum = std::fma(std::bit_cast<double>(a[4 * row + k][0]),
                               std::bit_cast<double>(b[4 * column + k][0]), sum);
            d[lane].push_back(std::bit_cast<Word>(sum));
        }
    return d;
}

} // namespace

Word round_to_tf32(Word bits) {
    // The card only cuts a NaN short, so one whose payload is all in the low bits becomes an infinity.
    return (std::isfinite(as_float(bits)) ? bits + 0x1000 : bits) & 0xFFFFE000;
}

void add_products(const Instruction& in, std::span<const Terms> a, std::span<const Terms> b,
                  std::span<std::uint32_t> sums) {
    if (in.type.bits != 32) throw Fault("a matrix product with 16-bit sums, which is not modelled");
    if (in.type.kind == 'f')
        add_real_products(in, a, b, sums.data());
    else
        add_integer_products(in, a, b, sums.data());
}

Fragments multiply_fragments(const Instruction& in, const Fragments& a, const Fragments& b,
                             const Fragments& c) {
    if (in.type.bits == 64) {
        if (c[0].size() != 2) throw Fault("a product of doubles other than m8n8k4, which is not modelled");
        return multiply_doubles(a, b, c);
    }
    std::array<Terms, 16> rows = {};
    std::array<Terms, 8> columns = {};
    std::array<std::uint32_t, 128> sums = {};
    for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < std::ssize(a[lane]); ++i) {
            const auto [row, word] = place_of_a(lane, i);
            rows[row][word] = static_cast<std::uint32_t>(a[lane][i]);
        }
        for (int i = 0; i < std::ssize(b[lane]); ++i)
            columns[lane / 4][lane % 4 + 4 * i] = static_cast<std::uint32_t>(b[lane][i]);
        for (int i = 0; i < 4; ++i) {
            const auto [row, column] = place_of_sum(lane, i);
            sums[8 * row + column] = static_cast<std::uint32_t>(c[lane][i]);
        }
    }
    add_products(in, rows, columns, sums);
    Fragments d;
    for (int lane = 0; lane < 32; ++lane)
        for (int i = 0; i < 4; ++i) {
            const auto [row, column] = place_of_sum(lane, i);
            d[lane].push_back(sums[8 * row + column]);
        }
    return d;
}

Fragments load_fragments(const Instruction& in, const std::function<const std::byte*(int)>& row_of) {
    Fragments loaded;
    const int count = std::max(static_cast<int>(in.operands[0].parts.size()), 1);
    for (int matrix = 0; matrix < count; ++matrix) {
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

std::vector<MatrixRow> rows_to_store(const Instruction& in, const Fragments& fragments) {
    std::vector<MatrixRow> rows(8 * fragments[0].size());
    for (std::size_t matrix = 0; matrix < fragments[0].size(); ++matrix)
        for (int lane = 0; lane < 32; ++lane)
            for (int half = 0; half < 2; ++half) {
                auto [row, column] = place_of_sum(lane, half);
                if (in.has(Modifier::trans)) std::swap(row, column);
                rows[8 * matrix + row][column] =
                    static_cast<std::uint16_t>(fragments[lane][matrix] >> 16 * half);
            }
    return rows;
}

} // namespace lathe::simulator
