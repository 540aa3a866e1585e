// What work-items do together: shared arrays, subgroups, atomics and pipes.
#include "race.hpp"

namespace lathe::bench {
namespace {

Race stencil(int side) {
    const auto kernel = [=](Span<float, 3> out, Span<const float, 3> in) {
        SharedArray<float, 3> tile{local_size(2) + 2, local_size(1) + 2, local_size(0) + 2};
        const auto source = [&](int d, Value<Index> t) {
            return clamp(group_id(d) * local_size(d) + t - 1, 0, in.extent(2 - d) - 1);
        };
        for (auto z : range(local_id(2), tile.extent(0), local_size(2)))
            for (auto y : range(local_id(1), tile.extent(1), local_size(1)))
                for (auto x : range(local_id(0), tile.extent(2), local_size(0)))
                    tile(z, y, x) = in(source(2, z), source(1, y), source(0, x));
        barrier();
        const auto near = [&](int dz, int dy, int dx) {
            return tile(local_id(2) + 1 + dz, local_id(1) + 1 + dy, local_id(0) + 1 + dx);
        };
        out(global_id(2), global_id(1), global_id(0)) =
            near(-1, 0, 0) + near(1, 0, 0) + near(0, -1, 0) + near(0, 1, 0) + near(0, 0, -1) + near(0, 0, 1);
    };
    return race(kernel, Grid{{side / 32, side / 4, side / 2}, {32, 4, 2}},
                {R"(
        #define SOURCE(d, t) clamp((int)(get_group_id(d) * get_local_size(d)) + t - 1, 0, n - 1)
        kernel void k(global float* restrict out, global const float* restrict in, local float* tile) {
            int n = get_global_size(0), w = get_local_size(0) + 2, h = get_local_size(1) + 2, depth = get_local_size(2) + 2;
            for (int z = get_local_id(2); z < depth; z += depth - 2)
                for (int y = get_local_id(1); y < h; y += h - 2)
                    for (int x = get_local_id(0); x < w; x += w - 2)
                        tile[(z * h + y) * w + x] = in[(SOURCE(2, z) * n + SOURCE(1, y)) * n + SOURCE(0, x)];
            barrier(CLK_LOCAL_MEM_FENCE);
            local float* c = tile + ((get_local_id(2) + 1) * h + get_local_id(1) + 1) * w + get_local_id(0) + 1;
            out[(get_global_id(2) * n + get_global_id(1)) * n + get_global_id(0)] = c[-w * h] + c[w * h] + c[-w] + c[w] + c[-1] + c[1];
        })",
                 "",
                 {{TwinArgument::Kind::shared, std::vector<std::uint8_t>(sizeof(float) * 34 * 6 * 4)}}},
                zeros<float>(side, side, side), noise<float>(1, side, side, side));
}

template <std::invocable<Value<float>> F>
Entry collective_entry(const std::string& name, const std::string& expression, F collective) {
    return {name, {1 << 14, 1 << 20}, [=](int n) {
        const auto kernel = [=](Span<float> out, Span<const float> in) {
            out[global_id()] = collective(in[global_id()]);
        };
        return race(kernel, Grid{n / 256, 256},
                    {R"(
            __attribute__((intel_reqd_sub_group_size(32)))
            kernel void k(global float* restrict out, global const float* restrict in) {
                float x = in[get_global_id(0)];
                out[get_global_id(0)] = )" +
                         expression + "; }",
                     "-cl-std=CL2.0"},
                    zeros<float>(n), noise<float>(1, n));
    }, 0, {}, Bound::compute, Need::subgroups};
}

Race global_histogram(int n) {
    const auto kernel = [=](Span<int> bins, Span<const int> keys) { atomic_add(bins[keys[global_id()]], 1); };
    return race(kernel, Range{n},
                {"kernel void k(global int* bins, global const int* keys) { atomic_add(bins + "
                 "keys[get_global_id(0)], 1); }"},
                zeros<int>(1 << 16), noise<int>(1 << 16, n));
}

Race float_atomics(int n) {
    const auto kernel = [=](Span<float> sum, Span<const float> in) { atomic_add(sum[0], in[global_id()]); };
    return race(kernel, Range{n}, {R"(
        kernel void k(volatile global int* sum, global const float* in) {
            for (int seen = *sum, found; (found = atomic_cmpxchg(sum, seen, as_int(as_float(seen) + in[get_global_id(0)]))) != seen;) seen = found;
        })"},
                zeros<float>(1), noise<float>(1, n));
}

Race pipes(int n) {
    auto out = zeros<int>(n);
    Race made = race([](Span<int>) {}, Range{n},
                     {R"(
        kernel void k(global int* out, write_only pipe int p) { int seven = 7; write_pipe(p, &seven); }
        kernel void k2(global int* out, read_only pipe int p) { read_pipe(p, out + get_global_id(0)); })",
                      "-cl-std=CL2.0",
                      {{TwinArgument::Kind::pipe, std::vector<std::uint8_t>(sizeof(int) * n)}}},
                     BufferView<int>(out));
    made.trace = [n, view = BufferView<int>(out), pipe = std::make_shared<Pipe<int>>(device(), n)](
                     const Options& options) -> std::function<void()> {
        const Kernel push{"push", options, [](PipeWriter<int> to) { to.try_push(7); }};
        const Kernel pop{"pop", options,
                         [](Span<int> results, PipeReader<int> from) { from.try_pop(results[global_id()]); }};
        return [=, results = BufferView<int>(view)]() mutable {
            device().launch(push, Range{n}, *pipe);
            device().launch(pop, Range{n}, results, *pipe);
        };
    };
    return made;
}

} // namespace

Entries group_features() {
    Entries all;
    all.push_back({"arrays sized at launch", {32, 128}, stencil});
    all.push_back(collective_entry("shuffle", "intel_sub_group_shuffle_xor(x, 5)",
                                   [](Value<float> x) { return shuffle_xor(x, 5); }));
    all.push_back(collective_entry("vote", "sub_group_any(x < 0.02f)",
                                   [](Value<float> x) { return subgroup_any(x < 0.02f); }));
    all.push_back(collective_entry("subgroup sum", "sub_group_reduce_add(x)",
                                   [](Value<float> x) { return subgroup_sum(x); }));
    all.push_back(collective_entry("subgroup scan", "sub_group_scan_inclusive_add(x)",
                                   [](Value<float> x) { return subgroup_inclusive_sum(x); }));
    all.push_back(collective_entry("group sum", "work_group_reduce_add(x)",
                                   [](Value<float> x) { return group_sum(x); }));
    all.push_back(collective_entry("group scan", "work_group_scan_inclusive_add(x)",
                                   [](Value<float> x) { return group_inclusive_sum(x); }));
    all.push_back({"global atomics", {1 << 12, 1 << 19}, global_histogram});
    all.push_back({"float atomics", {1 << 12, 1 << 18}, float_atomics});
    all.push_back({"pipe", {1 << 10, 1 << 16}, pipes});
    return all;
}

} // namespace lathe::bench
