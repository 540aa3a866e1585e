// BabelStream's five kernels, and saxpy.
#include "race.hpp"

namespace lathe::bench {
namespace {

using In = Span<const float>;

/// `out[x] = f(a[x], b[x], s)`, where `f` may leave `b` alone.
template <std::invocable<const Var<float>&, const Var<float>&, Value<float>> F>
Entry stream(const std::string& name, const std::string& expression, F f) {
    return {name, {4096, 1'000'003, 1 << 24}, [=](int n) {
        return race([=](Span<float> out, In a, In b,
                        Var<float> s) { out[global_id()] = f(a[global_id()], b[global_id()], s); },
                    Range{n},
                    {"KERNEL(global float* restrict out, global const float* restrict a, global const float* "
                     "restrict b, float s) { ITEM; out[x] = " +
                     expression + "; }"},
                    zeros<float>(n), noise<float>(1, n), noise<float>(2, n), 0.4f);
    }, 1 << 25, {}, Bound::memory};
}

Race saxpy(int n) {
    return race(
        [](Span<float> y, In x, Var<float> a) {
        auto i = global_id();
        y[i] = a * x[i] + y[i];
    }, Range{n},
        {"KERNEL(global float* restrict out, global const float* restrict in, float a) { ITEM; out[x] = a * "
         "in[x] + out[x]; }"},
        noise<float>(1, n), noise<float>(1, n), 0.5f);
}

/// A tree in shared memory over the sums of a grid-stride loop.
template <std::invocable<In, In, Value<Index>> F>
Entry reduction(const std::string& name, const std::string& term, Unit unit, F f) {
    return {name, {1 << 16, 1'000'003, 1 << 24}, [=](int n) {
        const int groups = device().info().is_gpu ? 8 * device().info().units : 64;
        return race(
            [=](Span<float> sums, In a, In b) {
            SharedArray<float> partial{256};
            auto t = local_id();
            Var total = 0.f;
            for (auto i : range(global_id(), a.size(), global_size())) total += f(a, b, i);
            partial[t] = total;
            for (int stride = 128; stride > 0; stride /= 2) {
                barrier();
                if_(t < stride, [&] { partial[t] += partial[t + stride]; });
            }
            if_(t == 0, [&] { sums[group_id()] = partial[0]; });
        }, Grid{groups, 256},
            {R"(
            KERNEL(global float* restrict sums, global const float* restrict a, global const float* restrict b, int n) {
                ITEM;
                local float partial[256];
                int t = get_local_id(0);
                float total = 0;
                for (int i = x; i < n; i += nx) total += )" +
                 term + R"(;
                partial[t] = total;
                #pragma unroll
                for (int stride = 128; stride > 0; stride /= 2) {
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (t < stride) partial[t] += partial[t + stride];
                }
                if (t == 0) sums[get_group_id(0)] = partial[0];
            })",
             "",
             {twin_argument(n)}},
            zeros<float>(groups), noise<float>(1, n), noise<float>(2, n));
    }, 1 << 25, loop_of(unit), Bound::memory};
}

} // namespace

Entries streaming_kernels() {
    return {{"saxpy", {4096, 1'000'003, 1 << 24}, saxpy, 1 << 25, {}, Bound::memory},
            stream("copy", "a[x]", [](auto& a, auto&, auto) { return +a; }),
            stream("mul", "s * a[x]", [](auto& a, auto&, auto s) { return s * a; }),
            stream("add", "a[x] + b[x]", [](auto& a, auto& b, auto) { return a + b; }),
            stream("triad", "a[x] + s * b[x]", [](auto& a, auto& b, auto s) { return a + s * b; }),
            reduction("dot", "a[i] * b[i]", Unit::multiplications,
                      [](In a, In b, auto i) { return a[i] * b[i]; }),
            reduction("reduction", "a[i]", Unit::additions, [](In a, In, auto i) { return +a[i]; })};
}

} // namespace lathe::bench
