// Kernels of other shapes, as a check that the suite's gains carry over.
#include "race.hpp"

namespace lathe::bench {
namespace {

/// A loop over dimensions inside a loop over centres, and a running minimum.
Race nearest_centre(int n) {
    return race(
        [](Span<int> nearest, Span<const float, 2> points, Span<const float, 2> centres) {
        Var best = INFINITY;
        Var<Index> which;
        for (auto c : range(centres.extent(0))) {
            Var distance = 0.f;
            for (auto d : range(centres.extent(1)))
                distance += pow(points(global_id(), d) - centres(c, d), 2);
            if_(distance < best, [&] {
                best = distance;
                which = c;
            });
        }
        nearest[global_id()] = cast<int>(which);
    }, Range{n},
        {.text = R"(
        KERNEL(global int* restrict nearest, global const float* restrict points, global const float* restrict centres, int count, int rank) {
            ITEM;
            float best = 3e38f;
            int which = 0;
            for (int c = 0; c < count; ++c) {
                float distance = 0;
                for (int d = 0; d < rank; ++d) { float e = points[x * rank + d] - centres[c * rank + d]; distance += e * e; }
                if (distance < best) { best = distance; which = c; }
            }
            nearest[x] = which;
        })",
         .extra = {twin_argument(16), twin_argument(6)},
         .tolerance = 0,
         .unstable = 1e-4},
        zeros<int>(n), noise<float>(1, n, 6), noise<float>(1, 16, 6));
}

Race binary_search(int n) {
    return race(
        [](Span<int> place, Span<const float> sorted, Span<const float> wanted) {
        Var low = 0;
        Var high = cast<int>(sorted.size());
        while_([&] { return low < high; }, [&] {
            const auto middle = (low + high) / 2;
            if_(sorted[middle] < wanted[global_id()], [&] { low = middle + 1; }).else_([&] {
                high = middle;
            });
        });
        place[global_id()] = low;
    }, Range{n}, {R"(
        KERNEL(global int* restrict place, global const float* restrict sorted, global const float* restrict wanted) {
            ITEM;
            int low = 0, high = nx;
            while (low < high) {
                int middle = (low + high) / 2;
                if (sorted[middle] < wanted[x]) low = middle + 1; else high = middle;
            }
            place[x] = low;
        })"},
        zeros<int>(n), filled<float>([](std::size_t i, double u) { return static_cast<double>(i) + u; }, n),
        noise<float>(n, n));
}

Race grey_from_rgb(int n) {
    return race(
        [](Span<std::uint8_t> grey, Span<const Vec<std::uint8_t, 3>> rgb) {
        grey[global_id()] = cast<std::uint8_t>(dot(rgb[global_id()], Vec{77, 150, 29}) >> 8);
    }, Range{n}, {R"(
        KERNEL(global uchar* restrict grey, global const uchar* restrict rgb) {
            ITEM;
            grey[x] = (rgb[3 * x] * 77 + rgb[3 * x + 1] * 150 + rgb[3 * x + 2] * 29) >> 8;
        })"},
        zeros<std::uint8_t>(n), noise<std::uint8_t>(256, 3 * n).as<Vec<std::uint8_t, 3>>());
}

/// A board that wraps around.
Race life(int n) {
    return race(
        [](Span<std::uint8_t, 2> next, Span<const std::uint8_t, 2> board) {
        const auto side = board.extent(0);
        Var around = 0;
        for (int dy = -1; dy <= 1; ++dy)
            for (int dx = -1; dx <= 1; ++dx)
                around += board((global_id(1) + side + dy) % side, (global_id(0) + side + dx) % side);
        next(global_id(1), global_id(0)) = around == 3 || around - board(global_id(1), global_id(0)) == 3;
    }, Range{n, n}, {R"(
        KERNEL(global uchar* restrict next, global const uchar* restrict board) {
            ITEM;
            int around = 0;
            for (int dy = -1; dy <= 1; ++dy)
                for (int dx = -1; dx <= 1; ++dx) around += board[(y + nx + dy) % nx * nx + (x + nx + dx) % nx];
            next[y * nx + x] = around == 3 || around - board[y * nx + x] == 3;
        })"},
        zeros<std::uint8_t>(n, n), noise<std::uint8_t>(1.5, n, n));
}

Race bitonic_sort(int n) {
    return race(
        [](Span<int> out, Span<const int> in) {
        SharedArray<int> keys{128};
        const auto t = local_id();
        keys[t] = in[global_id()];
        for (int run = 2; run <= 128; run *= 2)
            for (int gap = run / 2; gap > 0; gap /= 2) {
                barrier();
                const auto own = keys[t];
                const auto other = keys[t ^ gap];
                barrier();
                keys[t] = select(((t & run) == 0) == ((t & gap) == 0), min(own, other), max(own, other));
            }
        out[global_id()] = keys[t];
    }, Grid{n / 128, 128},
        {.text = R"(
        KERNEL(global int* restrict out, global const int* restrict in) {
            ITEM;
            local int keys[128];
            int t = get_local_id(0);
            keys[t] = in[x];
            for (int run = 2; run <= 128; run *= 2)
                for (int gap = run / 2; gap > 0; gap /= 2) {
                    barrier(CLK_LOCAL_MEM_FENCE);
                    int own = keys[t], other = keys[t ^ gap];
                    barrier(CLK_LOCAL_MEM_FENCE);
                    keys[t] = ((t & run) == 0) == ((t & gap) == 0) ? min(own, other) : max(own, other);
                }
            out[x] = keys[t];
        })",
         .tolerance = 0},
        zeros<int>(n), noise<int>(1e6, n));
}

/// Each work-item walks along a row of its own.
Race matrix_vector(int n) {
    return race(
        [](Span<float> y, Span<const float, 2> a, Span<const float> x) {
        Var sum = 0.f;
        for (auto k : range(x.size())) sum += a(global_id(), k) * x[k];
        y[global_id()] = sum;
    }, Range{n}, {R"(
        KERNEL(global float* restrict out, global const float* restrict a, global const float* restrict in) {
            ITEM;
            float sum = 0;
            for (int i = 0; i < nx; ++i) sum += a[x * nx + i] * in[i];
            out[x] = sum;
        })"},
        zeros<float>(n), noise<float>(1, n, n), noise<float>(1, n));
}

} // namespace

Entries unseen_kernels() {
    return {{"nearest centre", {4096, 100'003}, nearest_centre, 1 << 22, loop_of(Unit::multiplications)},
            {"binary search", {4096, 100'003}, binary_search, 1 << 23, loop_of(Unit::comparisons)},
            {"grey from RGB", {1 << 14, 2'000'003}, grey_from_rgb, 1 << 25},
            {"Life", {128, 1001}, life, 6001},
            {"bitonic sort", {4096, 1 << 18}, bitonic_sort, 1 << 24, {Unit::barriers}},
            {"matrix times vector", {256, 2001}, matrix_vector, 8001, loop_of(Unit::multiplications)}};
}

} // namespace lathe::bench
