// Kernels whose sizes are `Constant`, beside twins that learn them at run time.
#include "race.hpp"

namespace lathe::bench {
namespace {

Race convolution(int n) {
    constexpr int side = 5;
    return race(
        [](Span<float, 2> out, Span<const float, 2> image, Span<const float> weights, Constant<int> taps) {
        Var total = 0.f;
        for (auto dy : range(taps))
            for (auto dx : range(taps))
                total += weights[dy * taps + dx] * image(global_id(1) + dy, global_id(0) + dx);
        out(global_id(1), global_id(0)) = total;
    }, Range{n, n}, {R"(
        KERNEL(global float* restrict out, global const float* restrict image, global const float* restrict weights, int taps) {
            ITEM;
            #ifdef CONSTANT_SIZES
            taps = 5;
            #endif
            float total = 0;
            for (int dy = 0; dy < taps; ++dy)
                for (int dx = 0; dx < taps; ++dx)
                    total += weights[dy * taps + dx] * image[(y + dy) * (nx + taps - 1) + x + dx];
            out[y * nx + x] = total;
        })"},
        zeros<float>(n, n), noise<float>(1, n + side - 1, n + side - 1), noise<float>(1, side * side), side);
}

/// A work-item for each element of each product.
Race small_products(int count) {
    constexpr int side = 4;
    const int n = count * side * side;
    return race(
        [](Span<float> c, Span<const float> a, Span<const float> b, Constant<int> m) {
        const auto column = global_id() % m;
        const auto first = global_id() - global_id() % (m * m);
        Var total = 0.f;
        for (auto k : range(m)) total += a[global_id() - column + k] * b[first + k * m + column];
        c[global_id()] = total;
    }, Range{n}, {R"(
        KERNEL(global float* restrict c, global const float* restrict a, global const float* restrict b, int m) {
            ITEM;
            #ifdef CONSTANT_SIZES
            m = 4;
            #endif
            const int column = x % m, first = x - x % (m * m);
            float total = 0;
            for (int k = 0; k < m; ++k) total += a[x - column + k] * b[first + k * m + column];
            c[x] = total;
        })"},
        zeros<float>(n), noise<float>(1, n), noise<float>(2, n), side);
}

} // namespace

Entries constant_kernels() {
    return {{"5 by 5 convolution", {128, 2001}, convolution, 6001, {Unit::multiplications}},
            {"4 by 4 products", {1024, 300'007}, small_products, 2'000'003, {Unit::multiplications}}};
}

} // namespace lathe::bench
