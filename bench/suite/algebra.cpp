// Linear algebra that leans on registers and subgroups.
#include "race.hpp"

namespace lathe::bench {
namespace {

/// Interpolates a cubic hexahedron's 4 x 4 x 4 values to its quadrature points, one axis at a time.
Race finite_element(int n) {
    const auto apply = [](Span<float, 2> out, Span<const float, 2> values, Span<const float, 2> basis) {
        const auto e = global_id();
        PrivateArray<float, 3> u{4, 4, 4};
        PrivateArray<float, 3> v{4, 4, 4};
        const auto each_node = [](auto body) {
            for (auto i : range(4))
                for (auto j : range(4))
                    for (auto k : range(4)) body(i, j, k);
        };
        const auto contract = [&](auto& to, auto& from) {
            each_node([&](auto i, auto j, auto k) {
                Var sum = 0.f;
                for (auto m : range(4)) sum += basis(k, m) * from(i, j, m);
                to(k, i, j) = sum;
            });
        };
        each_node([&](auto i, auto j, auto k) { u(i, j, k) = values(16 * i + 4 * j + k, e); });
        contract(v, u);
        contract(u, v);
        contract(v, u);
        each_node([&](auto i, auto j, auto k) { out(16 * i + 4 * j + k, e) = v(i, j, k); });
    };
    return race(apply, Range{n}, {R"(
        #define FOUR(i) _Pragma("unroll") for (int i = 0; i < 4; ++i)
        #define EACH_NODE FOUR(i) FOUR(j) FOUR(l)
        #define CONTRACT(to, from) EACH_NODE { \
            float sum = 0; \
            FOUR(m) sum += basis[4 * l + m] * from[i][j][m]; \
            to[l][i][j] = sum; \
        }
        KERNEL(global float* restrict out, global const float* restrict values, global const float* restrict basis) {
            ITEM;
            float u[4][4][4], v[4][4][4];
            EACH_NODE u[i][j][l] = values[(16 * i + 4 * j + l) * nx + x];
            CONTRACT(v, u)
            CONTRACT(u, v)
            CONTRACT(v, u)
            EACH_NODE out[(16 * i + 4 * j + l) * nx + x] = v[i][j][l];
        })"},
                zeros<float>(64, n), noise<float>(1, 64, n), noise<float>(0.5, 4, 4));
}

/// Each group of 16 by 16 makes a tile of 128 by 128, and each work-item holds 8 by 8 of it.
Race register_tiled_product(int n) {
    const auto product = [](Span<float, 2> c, Span<const float, 2> a, Span<const float, 2> b) {
        SharedArray<float, 2> from_a{16, 128};
        SharedArray<float, 2> from_b{16, 128};
        PrivateArray<float, 2> sum{8, 8};
        const auto tx = local_id(0);
        const auto ty = local_id(1);
        const auto left = group_id(0) * 128;
        const auto top = group_id(1) * 128;
        for (auto start : range(0, a.extent(1), 16)) {
            for (auto i : range(8)) {
                from_a(tx, 16 * i + ty) = a(top + 16 * i + ty, start + tx);
                from_b(ty, 16 * i + tx) = b(start + ty, left + 16 * i + tx);
            }
            barrier();
            for (auto k : range(16))
                for (auto i : range(8))
                    for (auto j : range(8)) sum(i, j) += from_a(k, 8 * ty + i) * from_b(k, 8 * tx + j);
            barrier();
        }
        for (auto i : range(8))
            for (auto j : range(8)) c(top + 8 * ty + i, left + 8 * tx + j) = sum(i, j);
    };
    return race(product, Grid{{n / 128, n / 128}, {16, 16}},
                {.text = R"(
        #define EIGHT(i) _Pragma("unroll") for (int i = 0; i < 8; ++i)
        KERNEL(global float* restrict c, global const float* restrict a, global const float* restrict b, int n) {
            local float from_a[16][128], from_b[16][128];
            float sum[8][8] = {{0}};
            int tx = get_local_id(0), ty = get_local_id(1), left = get_group_id(0) * 128, top = get_group_id(1) * 128;
            for (int start = 0; start < n; start += 16) {
                EIGHT(i) {
                    from_a[tx][16 * i + ty] = a[(top + 16 * i + ty) * n + start + tx];
                    from_b[ty][16 * i + tx] = b[(start + ty) * n + left + 16 * i + tx];
                }
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int l = 0; l < 16; ++l)
                    EIGHT(i) EIGHT(j) sum[i][j] += from_a[l][8 * ty + i] * from_b[l][8 * tx + j];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            EIGHT(i) EIGHT(j) c[(top + 8 * ty + i) * n + left + 8 * tx + j] = sum[i][j];
        })",
                 .extra = {twin_argument(n)}},
                zeros<float>(n, n), noise<float>(1, n, n), noise<float>(2, n, n));
}

/// A subgroup for each row of a sparse matrix.
Race subgroup_sparse_product(int rows) {
    const auto product = [](Span<float> y, Span<const int> start, Span<const int> column,
                            Span<const float> value, Span<const float> x) {
        const auto row = global_id() / 32;
        Var sum = 0.f;
        for (auto k : range(start[row] + lane_id(), start[row + 1], 32)) sum += value[k] * x[column[k]];
        const auto total = subgroup_sum(sum);
        if_(lane_id() == 0, [&] { y[row] = total; });
    };
    int entries = 0;
    auto starts = filled<int>([&](std::size_t row, double u) {
        return entries += row == 0 ? 0 : 32 + static_cast<int>(192 * u);
    }, rows + 1);
    return race(product, Grid{rows / 8, 256}, {R"(
        SUBGROUP_KERNEL(global float* restrict out, global const int* restrict start, global const int* restrict column,
                        global const float* restrict value, global const float* restrict in) {
            ITEM;
            int row = x >> 5, lane = x & 31;
            float sum = 0;
            for (int i = start[row] + lane, end = start[row + 1]; i < end; i += 32) sum += value[i] * in[column[i]];
            #pragma unroll
            for (int mask = 16; mask > 0; mask /= 2) sum += intel_sub_group_shuffle_xor(sum, mask);
            if (lane == 0) out[row] = sum;
        })"},
                zeros<float>(rows), std::move(starts), noise<int>(rows, entries), noise<float>(1, entries),
                noise<float>(1, rows));
}

} // namespace

Entries algebra_kernels() {
    return {
        {"finite element", {256, 1 << 15}, finite_element, 1 << 19, {Unit::multiplications}},
        {"register-tiled SGEMM", {128, 512}, register_tiled_product, 4096, loop_of(Unit::multiplications)},
        {"subgroup SpMV",
         {256, 1 << 14},
         subgroup_sparse_product,
         1 << 17,
         loop_of(Unit::multiplications),
         Bound::memory,
         Need::subgroups}};
}

} // namespace lathe::bench
