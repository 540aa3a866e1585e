// Kernels over matrices, pictures and volumes.
#include "race.hpp"

namespace lathe::bench {
namespace {

using In = Span<const float, 2>;
using Out = Span<float, 2>;

Race transpose(int n) {
    return race(
        [](Out out, In in) {
        SharedArray<float, 2> tile{32, 33};
        const auto x = local_id(0);
        const auto left = group_id(0) * 32;
        const auto top = group_id(1) * 32;
        for (int step = 0; step < 32; step += 8) {
            const auto y = local_id(1) + step;
            if_(top + y < in.extent(0) && left + x < in.extent(1),
                [&] { tile(y, x) = in(top + y, left + x); });
        }
        barrier();
        for (int step = 0; step < 32; step += 8) {
            const auto y = local_id(1) + step;
            if_(left + y < out.extent(0) && top + x < out.extent(1),
                [&] { out(left + y, top + x) = tile(x, y); });
        }
    }, Grid{{groups_for(n, 32), groups_for(n, 32)}, {32, 8}},
        {R"(
        KERNEL(global float* restrict out, global const float* restrict in, int n) {
            local float tile[32][33];
            int x = get_local_id(0), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
            #pragma unroll
            for (int step = 0; step < 32; step += 8) {
                int y = get_local_id(1) + step;
                if (top + y < n && left + x < n) tile[y][x] = in[(top + y) * n + left + x];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (int step = 0; step < 32; step += 8) {
                int y = get_local_id(1) + step;
                if (left + y < n && top + x < n) out[(left + y) * n + top + x] = tile[x][y];
            }
        })",
         "",
         {twin_argument(n)}},
        zeros<float>(n, n), noise<float>(1, n, n));
}

Race naive_product(int n) {
    return race(
        [](Out c, In a, In b) {
        Var sum = 0.f;
        for (auto k : range(a.extent(1))) sum += a(global_id(1), k) * b(k, global_id(0));
        c(global_id(1), global_id(0)) = sum;
    }, Range{n, n}, {R"(
        KERNEL(global float* restrict c, global const float* restrict a, global const float* restrict b) {
            ITEM;
            float sum = 0;
            for (int i = 0; i < nx; ++i) sum += a[y * nx + i] * b[i * nx + x];
            c[y * nx + x] = sum;
        })"},
        zeros<float>(n, n), noise<float>(1, n, n), noise<float>(2, n, n));
}

Race tiled_product(int n) {
    return race(
        [](Out c, In a, In b) {
        SharedArray<float, 2> from_a{16, 16};
        SharedArray<float, 2> from_b{16, 16};
        const auto tx = local_id(0);
        const auto ty = local_id(1);
        const auto x = global_id(0);
        const auto y = global_id(1);
        Var sum = 0.f;
        for (auto start : range(0, a.extent(1), 16)) {
            from_a(ty, tx) = select(y < a.extent(0) && start + tx < a.extent(1), a(y, start + tx), 0);
            from_b(ty, tx) = select(start + ty < b.extent(0) && x < b.extent(1), b(start + ty, x), 0);
            barrier();
            for (auto k : range(16)) sum += from_a(ty, k) * from_b(k, tx);
            barrier();
        }
        if_(y < c.extent(0) && x < c.extent(1), [&] { c(y, x) = sum; });
    }, Grid{{groups_for(n, 16), groups_for(n, 16)}, {16, 16}},
        {R"(
        KERNEL(global float* restrict c, global const float* restrict a, global const float* restrict b, int n) {
            ITEM;
            local float from_a[16][16], from_b[16][16];
            int tx = get_local_id(0), ty = get_local_id(1);
            float sum = 0;
            for (int start = 0; start < n; start += 16) {
                from_a[ty][tx] = y < n && start + tx < n ? a[y * n + start + tx] : 0;
                from_b[ty][tx] = start + ty < n && x < n ? b[(start + ty) * n + x] : 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = 0; i < 16; ++i) sum += from_a[ty][i] * from_b[i][tx];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            if (y < n && x < n) c[y * n + x] = sum;
        })",
         "",
         {twin_argument(n)}},
        zeros<float>(n, n), noise<float>(1, n, n), noise<float>(2, n, n));
}

Race stencil_2d(int n) {
    return race(
        [](Out out, In in) {
        const auto x = global_id(0) + 1;
        const auto y = global_id(1) + 1;
        out(y, x) = 0.5f * in(y, x) + 0.125f * (in(y - 1, x) + in(y + 1, x) + in(y, x - 1) + in(y, x + 1));
    }, Range{n, n}, {R"(
        KERNEL(global float* restrict out, global const float* restrict in) {
            ITEM;
            int w = nx + 2, i = (y + 1) * w + x + 1;
            out[i] = 0.5f * in[i] + 0.125f * (in[i - w] + in[i + w] + in[i - 1] + in[i + 1]);
        })"},
        zeros<float>(n + 2, n + 2), noise<float>(1, n + 2, n + 2));
}

Race stencil_3d(int n) {
    return race(
        [](Span<float, 3> out, Span<const float, 3> in) {
        const auto x = global_id(0) + 1;
        const auto y = global_id(1) + 1;
        const auto z = global_id(2) + 1;
        out(z, y, x) = 0.25f * in(z, y, x) + 0.125f * (in(z - 1, y, x) + in(z + 1, y, x) + in(z, y - 1, x) +
                                                       in(z, y + 1, x) + in(z, y, x - 1) + in(z, y, x + 1));
    }, Range{n, n, n}, {R"(
        KERNEL(global float* restrict out, global const float* restrict in) {
            ITEM;
            int w = nx + 2, i = ((z + 1) * w + y + 1) * w + x + 1;
            out[i] = 0.25f * in[i] + 0.125f * (in[i - w * w] + in[i + w * w] + in[i - w] + in[i + w] + in[i - 1] + in[i + 1]);
        })"},
        zeros<float>(n + 2, n + 2, n + 2), noise<float>(1, n + 2, n + 2, n + 2));
}

Race blur(int n) {
    return race(
        [](Out out, In in) {
        Var sum = 0.f;
        for (auto dy : range(-2, 3))
            for (auto dx : range(-2, 3))
                sum += in(clamp(global_id(1) + dy, 0, in.extent(0) - 1),
                          clamp(global_id(0) + dx, 0, in.extent(1) - 1));
        out(global_id(1), global_id(0)) = sum * 0.04f;
    }, Range{n, n}, {R"(
        KERNEL(global float* restrict out, global const float* restrict in) {
            ITEM;
            float sum = 0;
            for (int dy = -2; dy < 3; ++dy)
                for (int dx = -2; dx < 3; ++dx) sum += in[clamp((int)y + dy, 0, ny - 1) * nx + clamp((int)x + dx, 0, nx - 1)];
            out[y * nx + x] = sum * 0.04f;
        })"},
        zeros<float>(n, n), noise<float>(1, n, n));
}

} // namespace

Entries grid_kernels() {
    return {{"transpose", {128, 1001, 2048}, transpose, 6144, {}, Bound::memory},
            {"naive SGEMM", {64, 333, 512}, naive_product, 2048, loop_of(Unit::multiplications)},
            {"tiled SGEMM", {64, 333, 512}, tiled_product, 2048, loop_of(Unit::multiplications)},
            {"2-D stencil", {128, 1001, 2048}, stencil_2d, 6144, {}, Bound::memory},
            {"3-D stencil", {32, 101, 192}, stencil_3d, 320, {}, Bound::memory},
            {"blur", {128, 1001, 2048}, blur, 6144, {Unit::additions}}};
}

} // namespace lathe::bench
