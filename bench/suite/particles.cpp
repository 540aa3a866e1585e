// Particles: forces over neighbour lists, and mass onto a grid.
#include "race.hpp"

namespace lathe::bench {
namespace {

using Point = Vec<float, 4>;

/// Atoms on a shaken lattice. Each has a list of up to 48 others nearby in memory, stored by column.
Race lennard_jones(int n) {
    const auto forces = [](Span<float, 2> force, Span<const Point> atoms, Span<const int> counts,
                           Span<const int, 2> neighbours, Var<float> cutoff) {
        const auto i = global_id();
        const auto own = atoms[i];
        Var<Vec<float, 3>> sum;
        for (auto k : range(counts[i])) {
            const auto other = atoms[neighbours(k, i)];
            const Var d = Vec{own.x - other.x, own.y - other.y, own.z - other.z};
            const auto squared = d.x * d.x + d.y * d.y + d.z * d.z;
            if_(squared < cutoff, [&] {
                const auto inverse = 1 / squared;
                const auto sixth = inverse * inverse * inverse;
                sum += d * (48 * sixth * (sixth - 0.5f) * inverse);
            });
        }
        for (int axis = 0; axis < 3; ++axis) force(axis, i) = sum[axis];
    };
    const auto coordinate = [](std::size_t i, double u) {
        const std::size_t atom = i / 4;
        const std::size_t cell[] = {atom % 4, atom / 4 % 4, atom / 16, 0};
        return static_cast<double>(cell[i % 4]) + 0.125 * std::floor(2 * u);
    };
    const auto neighbour = [n](std::size_t i, double) {
        const auto k = static_cast<int>(i / n);
        return (static_cast<int>(i % n) + n + (k % 2 ? -1 : 1) * (k / 2 + 1)) % n;
    };
    return race(forces, Range{n}, {R"(
        typedef struct __attribute__((aligned(16))) { float x, y, z, w; } Point;
        KERNEL(global float* restrict force, global const Point* restrict atoms, global const int* restrict counts,
               global const int* restrict neighbours, float cutoff) {
            ITEM;
            Point own = atoms[x];
            float fx = 0, fy = 0, fz = 0;
            for (int i = 0, count = counts[x]; i < count; ++i) {
                Point other = atoms[neighbours[i * nx + x]];
                float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z;
                float squared = dx * dx + dy * dy + dz * dz;
                if (squared < cutoff) {
                    float inverse = 1 / squared, sixth = inverse * inverse * inverse;
                    float s = 48 * sixth * (sixth - 0.5f) * inverse;
                    fx += dx * s; fy += dy * s; fz += dz * s;
                }
            }
            force[x] = fx; force[nx + x] = fy; force[2 * nx + x] = fz;
        })"},
                zeros<float>(3, n), filled<float>(coordinate, 4 * n).as<Point>(),
                filled<int>([](std::size_t, double u) { return 32 + 17 * u; }, n),
                filled<int>(neighbour, 48, n), 6.3f);
}

/// Cloud in cell: each particle shares its mass among the eight nodes around it.
Race particles_to_grid(int n) {
    constexpr int side = 64;
    const auto deposit = [](Span<float, 3> grid, Span<const Point> particles) {
        const auto p = particles[global_id()];
        const auto i = cast<int>(p.x);
        const auto j = cast<int>(p.y);
        const auto k = cast<int>(p.z);
        const auto share = [](Value<float> past, int far) -> Value<float> {
            if (far) return past;
            return 1 - past;
        };
        for (int c = 0; c < 2; ++c)
            for (int b = 0; b < 2; ++b)
                for (int a = 0; a < 2; ++a)
                    atomic_add(grid(k + c, j + b, i + a),
                               p.w * share(p.z - k, c) * share(p.y - j, b) * share(p.x - i, a));
    };
    return race(deposit, Range{n},
                {.text = R"(
        typedef struct __attribute__((aligned(16))) { float x, y, z, w; } Point;
        #define SHARE(past, far) (far ? past : 1 - (past))
        KERNEL(global float* restrict grid, global const Point* restrict particles, int side) {
            ITEM;
            Point p = particles[x];
            int i = p.x, j = p.y, l = p.z;
            #pragma unroll
            for (int corner = 0; corner < 8; ++corner) {
                int a = corner & 1, b = corner >> 1 & 1, c = corner >> 2;
                float mass = p.w * SHARE(p.z - l, c) * SHARE(p.y - j, b) * SHARE(p.x - i, a);
                atomic_add_float(grid + ((l + c) * side + j + b) * side + i + a, mass);
            }
        })",
                 .extra = {twin_argument(side)}},
                zeros<float>(side, side, side), noise<float>(side - 1.01, 4 * n).as<Point>());
}

} // namespace

Entries particle_kernels() {
    return {{"Lennard-Jones", {1024, 1 << 16}, lennard_jones, 1 << 19, loop_of(Unit::reciprocals)},
            {"particles to grid", {4096, 1 << 17}, particles_to_grid, 1 << 22, {Unit::atomics}}};
}

} // namespace lathe::bench
