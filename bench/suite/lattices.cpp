// Simulations on regular grids: a fluid and a wave.
#include "race.hpp"

namespace lathe::bench {
namespace {

/// One step of D2Q9: pull each population from its neighbour on a grid that wraps around, and relax it.
Race lattice_boltzmann(int n) {
    const auto step = [](Span<float, 3> next, Span<const float, 3> now, Var<float> omega) {
        constexpr int cx[] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
        constexpr int cy[] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
        const auto x = global_id(0);
        const auto y = global_id(1);
        const auto upstream = [](Value<Index> at, int c, Value<Index> extent) -> Value<Index> {
            if (c == 0) return at;
            if (c > 0) return select(at == 0, extent - 1, at - 1);
            return select(at == extent - 1, 0, at + 1);
        };
        Var<float> f[9];
        for (int q = 0; q < 9; ++q)
            f[q] = now(q, upstream(y, cy[q], now.extent(1)), upstream(x, cx[q], now.extent(2)));
        const auto density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8];
        const auto inverse = 1 / density;
        const auto ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) * inverse;
        const auto uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) * inverse;
        const auto still = 1 - 1.5f * (ux * ux + uy * uy);
        for (int q = 0; q < 9; ++q) {
            const float weight = q == 0 ? 4.f / 9 : q < 5 ? 1.f / 9 : 1.f / 36;
            const auto along = static_cast<float>(cx[q]) * ux + static_cast<float>(cy[q]) * uy;
            next(q, y, x) = f[q] + omega * (weight * density * (still + along * (3 + 4.5f * along)) - f[q]);
        }
    };
    return race(step, Range{n, n}, {R"(
        #define UPSTREAM(at, c, n) (c == 0 ? at : c > 0 ? (at == 0 ? n - 1 : at - 1) : (at == n - 1 ? 0 : at + 1))
        KERNEL(global float* restrict next, global const float* restrict now, float omega) {
            ITEM;
            const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
            float f[9];
            #pragma unroll
            for (int q = 0; q < 9; ++q) f[q] = now[(q * ny + UPSTREAM(y, cy[q], ny)) * nx + UPSTREAM(x, cx[q], nx)];
            float density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8], inverse = 1 / density;
            float ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) * inverse;
            float uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) * inverse;
            float still = 1 - 1.5f * (ux * ux + uy * uy);
            #pragma unroll
            for (int q = 0; q < 9; ++q) {
                float weight = q == 0 ? 4.f / 9 : q < 5 ? 1.f / 9 : 1.f / 36, along = cx[q] * ux + cy[q] * uy;
                next[(q * ny + y) * nx + x] = f[q] + omega * (weight * density * (still + along * (3 + 4.5f * along)) - f[q]);
            }
        })"},
                zeros<float>(9, n, n),
                filled<float>([](std::size_t, double u) { return 0.1 + 0.02 * u; }, 9, n, n), 1.7f);
}

/// The acoustic wave equation, to eighth order in space: 25 points, with a halo of 4.
Race wide_stencil(int n) {
    const auto step = [](Span<float, 3> other, Span<const float, 3> now, Span<const float, 3> speed) {
        constexpr float weights[] = {-8.5416667f, 1.6f, -0.2f, 0.0253968f, -0.0017857f};
        const auto x = global_id(0) + 4;
        const auto y = global_id(1) + 4;
        const auto z = global_id(2) + 4;
        Var curvature = weights[0] * now(z, y, x);
        for (int r = 1; r <= 4; ++r)
            curvature += weights[r] * (now(z, y, x - r) + now(z, y, x + r) + now(z, y - r, x) +
                                       now(z, y + r, x) + now(z - r, y, x) + now(z + r, y, x));
        other(z, y, x) = 2 * now(z, y, x) - other(z, y, x) + speed(z, y, x) * curvature;
    };
    const int side = n + 8;
    return race(step, Range{n, n, n}, {R"(
        KERNEL(global float* restrict other, global const float* restrict now, global const float* restrict speed) {
            ITEM;
            const float weights[5] = {-8.5416667f, 1.6f, -0.2f, 0.0253968f, -0.0017857f};
            int w = nx + 8, plane = w * (ny + 8), i = (z + 4) * plane + (y + 4) * w + x + 4;
            float curvature = weights[0] * now[i];
            #pragma unroll
            for (int r = 1; r <= 4; ++r)
                curvature += weights[r] * (now[i - r] + now[i + r] + now[i - r * w] + now[i + r * w] + now[i - r * plane] + now[i + r * plane]);
            other[i] = 2 * now[i] - other[i] + speed[i] * curvature;
        })"},
                noise<float>(0.5, side, side, side), noise<float>(1, side, side, side),
                noise<float>(0.1, side, side, side));
}

} // namespace

Entries lattice_kernels() {
    return {{"lattice Boltzmann", {64, 768}, lattice_boltzmann, 2048, {}, Bound::memory},
            {"25-point stencil", {24, 128}, wide_stencil, 320, {}, Bound::memory}};
}

} // namespace lathe::bench
