// Kernels with atomics, ragged loops and many barriers.
#include "race.hpp"

namespace lathe::bench {
namespace {

Race histogram(int n) {
    return race(
        [](Span<int> bins, Span<const std::uint8_t> keys) {
        SharedArray<int> own{256};
        own[local_id()] = 0;
        barrier();
        for (auto i : range(global_id(), keys.size(), global_size())) atomic_add(own[keys[i]], 1);
        barrier();
        atomic_add(bins[local_id()], own[local_id()]);
    }, Grid{groups_for(n, 16384), 256},
        {R"(
        KERNEL(global int* restrict bins, global const uchar* restrict keys, int n) {
            ITEM;
            local int own[256];
            own[get_local_id(0)] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int i = x; i < n; i += nx) atomic_add(own + keys[i], 1);
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_add(bins + get_local_id(0), own[get_local_id(0)]);
        })",
         "",
         {twin_argument(n)},
         0},
        zeros<int>(256), noise<std::uint8_t>(256, n));
}

Race sparse_product(int rows) {
    int entries = 0;
    auto starts = filled<int>([&](std::size_t row, double u) {
        return entries += row == 0 ? 0 : 4 + static_cast<int>(24 * u);
    }, rows + 1);
    return race(
        [](Span<float> y, Span<const int> start, Span<const int> column, Span<const float> value,
           Span<const float> x) {
        Var sum = 0.f;
        for (auto k : range(start[global_id()], start[global_id() + 1])) sum += value[k] * x[column[k]];
        y[global_id()] = sum;
    },
        Range{rows}, {R"(
        KERNEL(global float* restrict out, global const int* restrict start, global const int* restrict column,
               global const float* restrict value, global const float* restrict in) {
            ITEM;
            float sum = 0;
            for (int i = start[x]; i < start[x + 1]; ++i) sum += value[i] * in[column[i]];
            out[x] = sum;
        })"},
        zeros<float>(rows), std::move(starts), noise<int>(rows, entries), noise<float>(1, entries),
        noise<float>(1, rows));
}

Race block_scan(int n) {
    return race(
        [](Span<int> out, Span<const int> in) {
        SharedArray<int> sums{256};
        const auto t = local_id();
        const auto i = global_id();
        Var sum = select(i < in.size(), in[i], 0);
        for (int distance = 1; distance < 256; distance *= 2) {
            sums[t] = sum;
            barrier();
            if_(t >= distance, [&] { sum += sums[t - distance]; });
            barrier();
        }
        if_(i < out.size(), [&] { out[i] = sum; });
    }, Grid{groups_for(n, 256), 256},
        {R"(
        KERNEL(global int* restrict out, global const int* restrict in, int n) {
            ITEM;
            local int sums[256];
            int t = get_local_id(0), sum = x < n ? in[x] : 0;
            #pragma unroll
            for (int distance = 1; distance < 256; distance *= 2) {
                sums[t] = sum;
                barrier(CLK_LOCAL_MEM_FENCE);
                if (t >= distance) sum += sums[t - distance];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            if (x < n) out[x] = sum;
        })",
         "",
         {twin_argument(n)},
         0},
        zeros<int>(n), noise<int>(100, n));
}

/// One group for each row.
Race softmax(int n) {
    return race(
        [](Span<float, 2> out, Span<const float, 2> in) {
        SharedArray<float> partial{128};
        const auto t = local_id();
        const auto row = group_id();
        const auto across_group = [&](Value<float> own, auto combine) {
            partial[t] = own;
            for (int stride = 64; stride > 0; stride /= 2) {
                barrier();
                if_(t < stride, [&] { partial[t] = combine(partial[t], partial[t + stride]); });
            }
            barrier();
            Value all = partial[0];
            barrier();
            return all;
        };
        Var most = -INFINITY;
        for (auto i : range(t, in.extent(1), 128)) most = max(most, in(row, i));
        const auto top = across_group(most, [](auto a, auto b) { return max(a, b); });
        Var sum = 0.f;
        for (auto i : range(t, in.extent(1), 128)) sum += out(row, i) = exp(in(row, i) - top);
        const auto scale = 1 / across_group(sum, [](auto a, auto b) { return a + b; });
        for (auto i : range(t, in.extent(1), 128)) out(row, i) *= scale;
    }, Grid{n, 128},
        {R"(
        #define PLUS(a, b) ((a) + (b))
        #define ACROSS_GROUP(v, combine) partial[t] = v; \
            _Pragma("unroll") for (int stride = 64; stride > 0; stride /= 2) { \
                barrier(CLK_LOCAL_MEM_FENCE); \
                if (t < stride) partial[t] = combine(partial[t], partial[t + stride]); \
            } \
            barrier(CLK_LOCAL_MEM_FENCE); v = partial[0]; barrier(CLK_LOCAL_MEM_FENCE);
        KERNEL(global float* restrict out, global const float* restrict in, int n) {
            local float partial[128];
            int t = get_local_id(0), row = get_group_id(0) * n;
            float most = -3e38f, sum = 0;
            for (int i = t; i < n; i += 128) most = fmax(most, in[row + i]);
            ACROSS_GROUP(most, fmax)
            for (int i = t; i < n; i += 128) sum += out[row + i] = exp(in[row + i] - most);
            ACROSS_GROUP(sum, PLUS)
            float scale = 1 / sum;
            for (int i = t; i < n; i += 128) out[row + i] *= scale;
        })",
         "",
         {twin_argument(n)}},
        zeros<float>(n, n), noise<float>(8, n, n));
}

} // namespace

Entries irregular_kernels() {
    return {{"histogram", {1 << 15, 1'000'003, 1 << 23}, histogram, 1 << 26, loop_of(Unit::atomics)},
            {"CSR SpMV",
             {1024, 30'011, 1 << 18},
             sparse_product,
             1 << 20,
             loop_of(Unit::multiplications),
             Bound::memory},
            {"block scan", {4096, 300'007, 1 << 21}, block_scan, 1 << 25},
            {"softmax", {128, 1001, 2048}, softmax, 6144, loop_of(Unit::exponentials)}};
}

} // namespace lathe::bench
