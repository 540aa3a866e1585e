// Kernels that mostly compute.
#include "race.hpp"

namespace lathe::bench {
namespace {

Race nbody(int n) {
    return race(
        [](Span<float, 2> pull, Span<const Vec<float, 4>> bodies) {
        const auto own = bodies[global_id()];
        Var<Vec<float, 3>> sum;
        for (auto j : range(bodies.size())) {
            const auto other = bodies[j];
            const Var d = Vec{other.x - own.x, other.y - own.y, other.z - own.z};
            const auto nearness = rsqrt(d.x * d.x + (d.y * d.y + (d.z * d.z + 0.01f)));
            sum += d * (other.w * nearness * nearness * nearness);
        }
        for (int axis = 0; axis < 3; ++axis) pull(axis, global_id()) = sum[axis];
    }, Range{n}, {R"(
        typedef struct __attribute__((aligned(16))) { float x, y, z, w; } Body;
        KERNEL(global float* restrict pull, global const Body* restrict bodies) {
            ITEM;
            Body own = bodies[x];
            float sx = 0, sy = 0, sz = 0;
            for (int j = 0; j < nx; ++j) {
                Body other = bodies[j];
                float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
                float nearness = rsqrt(dx * dx + (dy * dy + (dz * dz + 0.01f)));
                float s = other.w * nearness * nearness * nearness;
                sx += dx * s; sy += dy * s; sz += dz * s;
            }
            pull[x] = sx; pull[nx + x] = sy; pull[2 * nx + x] = sz;
        })"},
        zeros<float>(3, n), noise<float>(1, 4 * n).as<Vec<float, 4>>());
}

Race black_scholes(int n) {
    const auto between = [&](double low, double high) {
        return filled<float>([&](std::size_t i, double u) {
            return low + (high - low) * std::fmod(u + static_cast<double>(i) * low, 1);
        }, n);
    };
    return race(
        [](Span<float> call, Span<const float> price, Span<const float> strike, Span<const float> years) {
        const auto normal = [](Value<float> d) { return 0.5f + 0.5f * erf(d * 0.70710678f); };
        const auto i = global_id();
        const Value spread = 0.3f * sqrt(years[i]);
        const auto d = (log(price[i] / strike[i]) + 0.065f * years[i]) / spread;
        call[i] = price[i] * normal(d) - strike[i] * exp(-0.02f * years[i]) * normal(d - spread);
    }, Range{n}, {R"(
        #define NORMAL(d) (0.5f + 0.5f * erf((d) * 0.70710678f))
        KERNEL(global float* restrict call, global const float* restrict price, global const float* restrict strike, global const float* restrict years) {
            ITEM;
            float spread = 0.3f * sqrt(years[x]);
            float d = (log(price[x] / strike[x]) + 0.065f * years[x]) / spread;
            call[x] = price[x] * NORMAL(d) - strike[x] * exp(-0.02f * years[x]) * NORMAL(d - spread);
        })"},
        zeros<float>(n), between(5.3, 30), between(1.7, 100), between(0.25, 10));
}

Race mandelbrot(int side) {
    return race(
        [](Span<int, 2> steps, Var<float> scale) {
        const auto real = global_id(0) * scale - 2.2f;
        const auto imaginary = global_id(1) * scale - 1.5f;
        Var x = 0.f;
        Var y = 0.f;
        Var n = 0;
        while_([&] { return n < 256 && x * x + y * y < 4; }, [&] {
            const auto next = x * x - y * y + real;
            y = 2 * x * y + imaginary;
            x = next;
            ++n;
        });
        steps(global_id(1), global_id(0)) = n;
    }, Range{side, side},
        {.text = R"(
        KERNEL(global int* restrict steps, float scale) {
            ITEM;
            float real = x * scale - 2.2f, imaginary = y * scale - 1.5f, a = 0, b = 0;
            int n = 0;
            for (; n < 256 && a * a + b * b < 4; ++n) {
                float next = a * a - b * b + real;
                b = 2 * a * b + imaginary;
                a = next;
            }
            steps[y * nx + x] = n;
        })",
         .tolerance = 0,
         .unstable = 0.01},
        zeros<int>(side, side), 3.f / static_cast<float>(side));
}

Race integer_hash(int n) {
    return race(
        [](Span<unsigned> out, Span<const unsigned> keys, Var<unsigned> buckets) {
        Var h = keys[global_id()];
        for (auto round : range(8U)) {
            h = (h ^ h >> 16) * 0x85EBCA6BU + round;
            h = (h ^ h >> 13) * 0xC2B2AE35U;
        }
        out[global_id()] = h % buckets;
    }, Range{n},
        {.text = R"(
        KERNEL(global uint* restrict out, global const uint* restrict keys, uint buckets) {
            ITEM;
            uint h = keys[x];
            for (uint i = 0; i < 8; ++i) {
                h = (h ^ h >> 16) * 0x85EBCA6Bu + i;
                h = (h ^ h >> 13) * 0xC2B2AE35u;
            }
            out[x] = h % buckets;
        })",
         .tolerance = 0},
        zeros<unsigned>(n), noise<unsigned>(4e9, n), 1'000'003U);
}

} // namespace

Entries arithmetic_kernels() {
    return {{"n-body", {256, 3001, 8192}, nbody, 1 << 17, loop_of(Unit::inverse_roots)},
            {"Black-Scholes", {4096, 300'007, 1 << 21}, black_scholes, 1 << 25},
            {"Mandelbrot", {64, 333, 1024}, mandelbrot, 4096, loop_of(Unit::comparisons)},
            {"integer hash", {4096, 300'007, 1 << 21}, integer_hash, 1 << 25}};
}

} // namespace lathe::bench
