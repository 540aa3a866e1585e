// Four typical kernels, whose adjoints the tests inspect and the benchmarks time.
#pragma once

#include <lathe/lathe.hpp>

namespace lathe::problems {

using Point = Vec<float, 3>;
using Pair = Vec<int, 2>;

inline constexpr float softening = 0.01f;
inline constexpr float rest_length = 0.5f;

inline auto gravity() {
    return Kernel{"gravity(x, pull)", [](Span<const Point> x, Span<Point> pull) {
        const Var own = x[global_id()];
        Var<Point> total;
        for (auto other : range(x.size())) {
            const auto d = x[other] - own;
            const auto near = rsqrt(dot(d, d) + softening);
            total += d * (near * near * near);
        }
        pull[global_id()] = total;
    }};
}

inline auto laplacian() {
    return Kernel{"laplacian(x, y)", [](Span<const float, 2> x, Span<float, 2> y) {
        const auto r = global_id(1);
        const auto c = global_id(0);
        y(r, c) = x(r, c + 1) + x(r + 2, c + 1) + x(r + 1, c) + x(r + 1, c + 2) - 4 * x(r + 1, c + 1);
    }};
}

inline auto springs() {
    return Kernel{"springs(x, ends, force)",
                  [](Span<const Point> x, Span<const Pair> ends, Span<Point> force) {
        const Var end = ends[global_id()];
        const auto d = x[end.y] - x[end.x];
        const auto pull = d * (1 - rest_length * rsqrt(dot(d, d)));
        atomic_add(force[end.x], pull);
        atomic_add(force[end.y], -pull);
    }};
}

inline auto layer() {
    return Kernel{"layer(x, w, y)", [](Span<const float, 2> x, Span<const float, 2> w, Span<float, 2> y) {
        Var total = 0.f;
        for (auto k : range(x.extent(1))) total += x(global_id(1), k) * w(k, global_id(0));
        y(global_id(1), global_id(0)) = tanh(total);
    }};
}

} // namespace lathe::problems
