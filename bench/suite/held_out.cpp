// Kernels that the compiler is not tuned against. They show whether its gains carry over, so do not tune to
// them.
#include "race.hpp"

namespace lathe::bench {
namespace {

/// A filter whose length is known only at run time.
Race fir_filter(int n) {
    constexpr int taps = 63;
    const auto filter = [](Span<float> out, Span<const float> signal, Span<const float> weights) {
        Var sum = 0.f;
        for (auto k : range(weights.size())) sum += weights[k] * signal[global_id() + weights.size() - 1 - k];
        out[global_id()] = sum;
    };
    return race(filter, Range{n},
                {.text = R"(
        KERNEL(global float* restrict out, global const float* restrict signal, global const float* restrict weights, int taps) {
            ITEM;
            float sum = 0;
            for (int i = 0; i < taps; ++i) sum += weights[i] * signal[x + taps - 1 - i];
            out[x] = sum;
        })",
                 .extra = {twin_argument(taps)}},
                zeros<float>(n), noise<float>(1, n + taps - 1), noise<float>(0.1, taps));
}

/// Samples a picture between its pixels, at places that a field of displacements gives.
Race bilinear_warp(int n) {
    const auto warp = [](Span<float, 2> out, Span<const float, 2> image, Span<const Vec<float, 2>> flow) {
        const auto x = global_id(0);
        const auto y = global_id(1);
        const auto shift = flow[y * out.extent(1) + x];
        const auto u = x + shift.x;
        const auto v = y + shift.y;
        const auto left = clamp(cast<Index>(u), 0, image.extent(1) - 2);
        const auto top = clamp(cast<Index>(v), 0, image.extent(0) - 2);
        const auto along = [&](Value<Index> row) -> Value<float> {
            return image(row, left) + (u - left) * (image(row, left + 1) - image(row, left));
        };
        const auto upper = along(top);
        out(y, x) = upper + (v - top) * (along(top + 1) - upper);
    };
    return race(warp, Range{n, n}, {R"(
        typedef struct __attribute__((aligned(8))) { float x, y; } Shift;
        KERNEL(global float* restrict out, global const float* restrict image, global const Shift* restrict flow) {
            ITEM;
            Shift shift = flow[y * nx + x];
            float u = x + shift.x, v = y + shift.y;
            int left = clamp((int)u, 0, nx - 2), top = clamp((int)v, 0, ny - 2), i = top * nx + left;
            float upper = image[i] + (u - left) * (image[i + 1] - image[i]);
            float lower = image[i + nx] + (u - left) * (image[i + nx + 1] - image[i + nx]);
            out[y * nx + x] = upper + (v - top) * (lower - upper);
        })"},
                zeros<float>(n, n), noise<float>(1, n, n), noise<float>(3, 2 * n * n).as<Vec<float, 2>>());
}

/// Windows of 3 by 3 at a stride of 2, in each of 16 channels.
Race max_pooling(int n) {
    constexpr int channels = 16;
    const auto pool = [](Span<float, 3> out, Span<const float, 3> in) {
        Var most = -INFINITY;
        for (int dy = 0; dy < 3; ++dy)
            for (int dx = 0; dx < 3; ++dx)
                most = max(most, in(global_id(2), 2 * global_id(1) + dy, 2 * global_id(0) + dx));
        out(global_id(2), global_id(1), global_id(0)) = most;
    };
    return race(pool, Range{n, n, channels}, {R"(
        KERNEL(global float* restrict out, global const float* restrict in) {
            ITEM;
            float most = -3e38f;
            #pragma unroll
            for (int i = 0; i < 9; ++i) most = fmax(most, in[(z * (2 * ny + 1) + 2 * y + i / 3) * (2 * nx + 1) + 2 * x + i % 3]);
            out[(z * ny + y) * nx + x] = most;
        })"},
                zeros<float>(channels, n, n), noise<float>(1, channels, 2 * n + 1, 2 * n + 1));
}

/// Sums the rows of a table that each bag names.
Race embedding_bags(int bags) {
    constexpr int width = 64;
    constexpr int rows = 1 << 14;
    constexpr int each = 40;
    const auto gather = [](Span<float, 2> out, Span<const float, 2> table, Span<const int, 2> words) {
        Var sum = 0.f;
        for (auto k : range(words.extent(1))) sum += table(words(global_id(1), k), global_id(0));
        out(global_id(1), global_id(0)) = sum;
    };
    return race(gather, Range{width, bags},
                {.text = R"(
        KERNEL(global float* restrict out, global const float* restrict table, global const int* restrict words, int each) {
            ITEM;
            float sum = 0;
            for (int i = 0; i < each; ++i) sum += table[words[y * each + i] * nx + x];
            out[y * nx + x] = sum;
        })",
                 .extra = {twin_argument(each)}},
                zeros<float>(bags, width), noise<float>(1, rows, width), noise<int>(rows, bags, each));
}

/// One pass of Stockham's FFT of radix 2, with twiddle factors from a table.
Race fft_pass(int n) {
    const auto butterfly = [](Span<float> memory, Span<const Vec<float, 2>> in,
                              Span<const Vec<float, 2>> twiddles) {
        auto out = memory.as<Vec<float, 2>>();
        const auto i = global_id();
        const auto run = twiddles.size();
        const auto k = i & (run - 1);
        const auto a = in[i];
        const auto b = in[i + global_size()];
        const auto w = twiddles[k];
        const Var turned = Vec{b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x};
        out[2 * i - k] = a + turned;
        out[2 * i - k + run] = a - turned;
    };
    constexpr int run = 256;
    return race(butterfly, Range{n / 2},
                {.text = R"(
        typedef struct __attribute__((aligned(8))) { float x, y; } Complex;
        KERNEL(global Complex* restrict out, global const Complex* restrict in, global const Complex* restrict twiddles, int run) {
            ITEM;
            int i = x & (run - 1);
            Complex a = in[x], b = in[x + nx], w = twiddles[i];
            float real = b.x * w.x - b.y * w.y, imaginary = b.x * w.y + b.y * w.x;
            Complex sum = {a.x + real, a.y + imaginary}, difference = {a.x - real, a.y - imaginary};
            out[2 * x - i] = sum;
            out[2 * x - i + run] = difference;
        })",
                 .extra = {twin_argument(run)}},
                zeros<float>(2 * n), noise<float>(1, 2 * n).as<Vec<float, 2>>(),
                noise<float>(1, 2 * run).as<Vec<float, 2>>());
}

/// Back-substitution through a batch of upper bidiagonal systems, one for each work-item.
Race back_substitution(int systems) {
    constexpr int length = 96;
    const auto solve = [](Span<float, 2> unknown, Span<const float, 2> upper, Span<const float, 2> right) {
        Var later = 0.f;
        for (auto row : range(unknown.extent(0) - 1, -1, -1)) {
            later = right(row, global_id()) - upper(row, global_id()) * later;
            unknown(row, global_id()) = later;
        }
    };
    return race(solve, Range{systems},
                {.text = R"(
        KERNEL(global float* restrict unknown, global const float* restrict upper, global const float* restrict right, int rows) {
            ITEM;
            float later = 0;
            for (int row = rows - 1; row >= 0; --row) {
                later = right[row * nx + x] - upper[row * nx + x] * later;
                unknown[row * nx + x] = later;
            }
        })",
                 .extra = {twin_argument(length)}},
                zeros<float>(length, systems), noise<float>(0.5, length, systems),
                noise<float>(1, length, systems));
}

/// A tile of bytes with a halo, in shared memory, and the strength of the edge at each pixel.
Race sobel_edges(int n) {
    const auto edges = [](Span<std::uint8_t, 2> out, Span<const std::uint8_t, 2> in) {
        SharedArray<int, 2> tile{10, 34};
        const auto tx = local_id(0);
        const auto ty = local_id(1);
        for (int pass = 0; pass < 2; ++pass) {
            const auto i = 256 * pass + 32 * ty + tx;
            if_(i < 340,
                [&] { tile(i / 34, i % 34) = in(group_id(1) * 8 + i / 34, group_id(0) * 32 + i % 34); });
        }
        barrier();
        const auto at = [&](int dy, int dx) -> Value<int> { return tile(ty + dy, tx + dx); };
        const auto across = at(0, 2) + 2 * at(1, 2) + at(2, 2) - at(0, 0) - 2 * at(1, 0) - at(2, 0);
        const auto down = at(2, 0) + 2 * at(2, 1) + at(2, 2) - at(0, 0) - 2 * at(0, 1) - at(0, 2);
        out(global_id(1), global_id(0)) = cast<std::uint8_t>(min((abs(across) + abs(down)) >> 2, 255));
    };
    return race(edges, Grid{{n / 32, n / 8}, {32, 8}},
                {.text = R"(
        #define AT(dy, dx) tile[ty + dy][tx + dx]
        KERNEL(global uchar* restrict out, global const uchar* restrict in) {
            ITEM;
            local int tile[10][34];
            int tx = get_local_id(0), ty = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 8;
            #pragma unroll
            for (int pass = 0; pass < 2; ++pass) {
                int i = 256 * pass + 32 * ty + tx;
                if (i < 340) tile[i / 34][i % 34] = in[(top + i / 34) * (nx + 2) + left + i % 34];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            int across = AT(0, 2) + 2 * AT(1, 2) + AT(2, 2) - AT(0, 0) - 2 * AT(1, 0) - AT(2, 0);
            int down = AT(2, 0) + 2 * AT(2, 1) + AT(2, 2) - AT(0, 0) - 2 * AT(0, 1) - AT(0, 2);
            out[y * nx + x] = min((int)(abs(across) + abs(down)) >> 2, 255);
        })",
                 .tolerance = 0},
                zeros<std::uint8_t>(n, n), noise<std::uint8_t>(256, n + 2, n + 2));
}

/// A step of the Adam optimiser, which updates three arrays in place.
Race adam_step(int n) {
    const auto update = [](Span<float> weight, Span<float> mean, Span<float> variance,
                           Span<const float> gradient, Var<float> rate) {
        const auto i = global_id();
        const auto g = gradient[i];
        mean[i] = 0.9f * mean[i] + 0.1f * g;
        variance[i] = 0.999f * variance[i] + 0.001f * g * g;
        weight[i] -= rate * mean[i] / (sqrt(variance[i]) + 1e-3f);
    };
    return race(update, Range{n}, {R"(
        KERNEL(global float* restrict weight, global float* restrict mean, global float* restrict variance,
               global const float* restrict gradient, float rate) {
            ITEM;
            float g = gradient[x];
            mean[x] = 0.9f * mean[x] + 0.1f * g;
            variance[x] = 0.999f * variance[x] + 0.001f * g * g;
            weight[x] -= rate * mean[x] / (sqrt(variance[x]) + 1e-3f);
        })"},
                noise<float>(1, n), noise<float>(0.5, n), noise<float>(2, n), noise<float>(3, n), 0.01f);
}

} // namespace

Entries held_out_kernels() {
    return {{"FIR filter", {1021, 500'009}, fir_filter, 1 << 24, loop_of(Unit::multiplications)},
            {"bilinear warp", {60, 1080}, bilinear_warp, 4096},
            {"max pooling", {16, 256}, max_pooling, 768},
            {"embedding bags", {16, 4096}, embedding_bags, 1 << 17, loop_of(Unit::additions)},
            {"FFT pass", {4096, 1 << 21}, fft_pass, 1 << 24},
            {"back-substitution", {256, 1 << 15}, back_substitution, 1 << 18, loop_of(Unit::stored_bytes)},
            {"Sobel edges", {64, 1536}, sobel_edges, 6144},
            {"Adam step", {4099, 3'000'017}, adam_step, 1 << 24}};
}

} // namespace lathe::bench
