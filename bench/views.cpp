// Strided views, broadcasting and graphs of algorithms, beside kernels written by hand, NumPy and dense data.
#include "entries.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <fmt/format.h>

#include <cstring>

namespace lathe::bench {
namespace {

using Action = std::function<void()>;
using Matrix = BufferView<float, 2>;
using Rows = Span<float, 2>;
using ConstRows = Span<const float, 2>;

template <AnyBuffer A>
std::vector<double> doubles_of(const A& buffer) {
    const auto values = buffer.to_vector();
    return {values.begin(), values.end()};
}

/// `ours` and each of `by_hand` write `out`. The fastest of those is the peer.
Figures beside_kernels(const Action& ours, const std::vector<Action>& by_hand, Matrix out,
                       double tolerance = 0) {
    std::vector sides{waited(ours)};
    for (const Action& kernel : by_hand) {
        fill(out, 0);
        kernel();
        const std::vector<double> theirs = doubles_of(out);
        fill(out, 0);
        ours();
        require_agreement("the kernel", doubles_of(out), theirs, tolerance);
        sides.push_back(waited(kernel));
    }
    const std::vector<double> times = best_microseconds(sides);
    return {{"Lathe, µs", times[0]},
            {"by hand ×", *std::min_element(times.begin() + 1, times.end()) / times[0]}};
}

/// Adds NumPy's time for the row of that name, which should make `out` of the square `x`.
Figures with_numpy(Figures figures, const char* name, const Matrix& x, const Matrix& out) {
    if (!on_cpu()) return figures;
    with_peer("NumPy", [&] {
        const char* python = std::getenv("LATHE_JUDGE_NUMPY");
        if (!python) throw Skipped("LATHE_JUDGE_NUMPY names no Python");
        std::vector<float> values = x.to_vector();
        const test::TemporaryFile file(
            {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
        const test::Outcome outcome = test::run_program({python, LATHE_NUMPY_SCRIPT, name, file.path()});
        if (outcome.status != 0) throw std::runtime_error(outcome.output);
        const std::string bytes = test::read_file(file.path());
        values.resize(bytes.size() / sizeof(float));
        std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
        require_agreement("NumPy", doubles_of(out), {values.begin(), values.end()}, 0);
        figures.emplace_back("NumPy ×", std::stod(outcome.output) / figures[0].value);
    });
    return figures;
}

Figures plus_bias(int n) {
    auto x = noise<float>(1, n, n);
    auto y = zeros<float>(n, n);
    const Buffer bias{device(), x.row(0).to_vector()};
    const Kernel add{"add", [](Rows out, ConstRows in, Span<const float> b) {
        out(global_id(1), global_id(0)) = in(global_id(1), global_id(0)) + b[global_id(0)];
    }};
    const Action by_hand = [&] { device().launch(add, Range{n, n}, y, x, bias); };
    return with_numpy(beside_kernels([&] { y = x + bias; }, {by_hand}, y), "bias", x, y);
}

Figures interior(int n) {
    auto x = noise<float>(1, n, n);
    auto y = zeros<float>(n, n);
    const auto inside = [&](Matrix m) { return m.slice(0, 1, n - 1).slice(1, 1, n - 1); };
    const Kernel twice{"twice", [](Rows out, ConstRows in) {
        out(global_id(1) + 1, global_id(0) + 1) = 2.f * in(global_id(1) + 1, global_id(0) + 1);
    }};
    const Action by_hand = [&] { device().launch(twice, Range{n - 2, n - 2}, y, x); };
    return with_numpy(beside_kernels([&] { inside(y) = 2.f * inside(x); }, {by_hand}, y), "interior", x, y);
}

Figures transposed_copy(int n) {
    static constexpr int side = 32;
    auto x = noise<float>(1, n, n);
    auto y = zeros<float>(n, n);
    const Kernel plain{"plain", [](Rows out, ConstRows in) {
        out(global_id(1), global_id(0)) = in(global_id(0), global_id(1));
    }};
    const Kernel tiled{"tiled", [](Rows out, ConstRows in) {
        SharedArray<float, 2> tile{side, side + 1};
        const Var lane = local_id(0);
        const Var left = group_id(0) * side;
        const Var top = group_id(1) * side;
        for (auto i : range(local_id(1), side, local_size(1)))
            if_(top + i < in.extent(0) && left + lane < in.extent(1),
                [&] { tile(i, lane) = in(top + i, left + lane); });
        barrier();
        for (auto i : range(local_id(1), side, local_size(1)))
            if_(left + i < out.extent(0) && top + lane < out.extent(1),
                [&] { out(left + i, top + lane) = tile(lane, i); });
    }};
    const Grid tiles{{groups_for(n, side), groups_for(n, side)}, {side, on_cpu() ? 1 : 8}};
    const std::vector<Action> by_hand{[&] { device().launch(plain, Range{n, n}, y, x); },
                                      [&] { device().launch(tiled, tiles, y, x); }};
    return with_numpy(beside_kernels([&] { y = x.transposed(); }, by_hand, y), "transposed", x, y);
}

/// Launches of a kernel that gives each row to a group, in groups of several sizes.
template <std::derived_from<Matrix>... M>
std::vector<Action> group_for_each_row(const AnyKernel& kernel, Matrix& out, M&... inputs) {
    std::vector<Action> launches;
    for (const int size : {32, 128, 256})
        launches.emplace_back(
            [&, kernel, size] { device().launch(kernel, Grid{out.extent(0), size}, out, inputs...); });
    return launches;
}

constexpr int channels = 777;

Figures layer_norm(int rows) {
    constexpr float share = 1.f / channels;
    constexpr float epsilon = 1e-5f;
    auto x = noise<float>(4, rows, channels);
    auto weights = noise<float>(1, 2, channels);
    auto y = zeros<float>(rows, channels);
    const Kernel fused{"layer_norm", [&](Rows out, ConstRows in, ConstRows w) {
        const auto row = in.row(group_id());
        Var total = 0.f;
        for (auto i : range(local_id(), row.size(), local_size())) total += row[i];
        const Var mean = group_sum(total) * share;
        Var squares = 0.f;
        for (auto i : range(local_id(), row.size(), local_size()))
            squares += (row[i] - mean) * (row[i] - mean);
        const Var scale = rsqrt(group_sum(squares) * share + epsilon);
        for (auto i : range(local_id(), row.size(), local_size()))
            out(group_id(), i) = (row[i] - mean) * scale * w(0, i) + w(1, i);
    }};
    return beside_kernels([&] {
        const auto centred = x - sum(x, Axis{1}).with_axis(1) * share;
        const auto variance = sum(centred * centred, Axis{1}).with_axis(1) * share;
        y = centred * rsqrt(variance + epsilon) * weights.row(0) + weights.row(1);
    }, group_for_each_row(fused, y, x, weights), y, 1e-3);
}

Figures row_softmax(int rows) {
    auto x = noise<float>(4, rows, channels);
    auto y = zeros<float>(rows, channels);
    const Kernel fused{"softmax", [](Rows out, ConstRows in) {
        const auto row = in.row(group_id());
        const auto result = out.row(group_id());
        Var greatest = std::numeric_limits<float>::lowest();
        for (auto i : range(local_id(), row.size(), local_size())) greatest = max(greatest, row[i]);
        greatest = group_max(greatest);
        Var total = 0.f;
        for (auto i : range(local_id(), row.size(), local_size())) {
            const Var power = exp(row[i] - greatest);
            result[i] = power;
            total += power;
        }
        const Var scale = 1.f / group_sum(total);
        for (auto i : range(local_id(), row.size(), local_size())) result[i] *= scale;
    }};
    return beside_kernels([&] {
        y = exp(x - max(x, Axis{1}).with_axis(1));
        y /= sum(y, Axis{1}).with_axis(1);
    }, group_for_each_row(fused, y, x), y, 1e-3);
}

/// The calls are tiny, and nothing waits for them. Both write the same to `out`.
Figures host_time(const Action& plain, const Action& with_lambda, Matrix out) {
    plain();
    const std::vector<double> expected = doubles_of(out);
    fill(out, 0);
    with_lambda();
    require_agreement("the lambda", expected, doubles_of(out), 1e-5);
    const std::vector<double> times = best_microseconds({plain, with_lambda});
    device().synchronize();
    return {{"no lambda, µs", times[0]}, {"a lambda, µs", times[1]}};
}

Figures map_call(int n) {
    const auto x = noise<float>(1, n, n);
    auto y = zeros<float>(n, n);
    return host_time([&] { y = x * x + 1.f; }, [&] { y = map([](Var<float> v) { return v * v + 1.f; }, x); },
                     y);
}

Figures reduce_call(int n) {
    const auto x = noise<float>(1, n, n);
    auto y = zeros<float>(1, n);
    const auto add = [](Var<float> a, Var<float> b) { return a + b; };
    return host_time([&] { y.row(0) = sum(x, Axis{1}); }, [&] { y.row(0) = reduce(x, Axis{1}, 0.f, add); },
                     y);
}

Figures matmul_call(int n) {
    const auto x = noise<float>(1, n, n);
    const auto bias = zeros<float>(n);
    auto y = zeros<float>(n, n);
    const auto epilogue = [](auto total, auto, auto column, auto add) {
        return max(total + add[column], 0.f);
    };
    return host_time([&] { matmul(x, x, y); }, [&] { matmul(x, x, y, epilogue, bias); }, y);
}

/// An iteration of conjugate gradients on the 2-D Poisson equation. The vectors have a border of zeros.
Figures conjugate_gradients(int n) {
    constexpr int iterations = 20;
    const Kernel laplace{"laplace", [](Rows out, ConstRows in) {
        const Var i = global_id(1) + 1;
        const Var j = global_id(0) + 1;
        out(i, j) = 4.f * in(i, j) - in(i - 1, j) - in(i + 1, j) - in(i, j - 1) - in(i, j + 1);
    }};
    auto b = zeros<float>(n + 2, n + 2);
    fill(b.slice(0, 1, n + 1).slice(1, 1, n + 1), 1.f);
    Buffer x = 0.f * b;
    Buffer r = 0.f * b;
    Buffer p = 0.f * b;
    Buffer q = 0.f * b;
    const auto start = [&] { outputs(x, r, p) = std::tuple{0.f * b, 1.f * b, 1.f * b}; };

    const auto with_host_sums = [&] {
        start();
        float squared = sum(r * r);
        for (int i = 0; i < iterations; ++i) {
            device().launch(laplace, Range{n, n}, q, p);
            const float alpha = squared / sum(p * q);
            outputs(x, r) = std::tuple{x + alpha * p, r - alpha * q};
            const float next = sum(r * r);
            p = r + next / squared * p;
            squared = next;
        }
    };
    Buffer<float, 0> squared{device()};
    Graph graph{device()};
    graph.record([&] {
        device().launch(laplace, Range{n, n}, q, p);
        const auto alpha = squared / sum(p * q, all_axes);
        outputs(x, r) = std::tuple{x + alpha * p, r - alpha * q};
        const Buffer<float, 0> next = sum(r * r, all_axes);
        p = r + next / squared * p;
        squared = next;
    });
    const auto with_replays = [&] {
        start();
        squared = sum(r * r, all_axes);
        for (int i = 0; i < iterations; ++i) graph.replay();
    };

    with_host_sums();
    const std::vector<double> expected = doubles_of(x);
    with_replays();
    require_agreement("the host's sums", doubles_of(x), expected, 1e-3);
    const std::vector<double> times = best_microseconds({waited(with_replays), waited(with_host_sums)});
    return {{"a replay, µs", times[0] / iterations}, {"host sums ×", times[1] / times[0]}};
}

using Integers = BufferView<int, 2>;

/// Each gives n by n of the elements of a buffer of n by 2n.
constexpr std::pair<const char*, Integers (*)(Integers&, Index)> layouts[] = {
    {"pitched", [](Integers& m, Index n) { return m.slice(1, 1, n + 1); }},
    {"stepped", [](Integers& m, Index n) { return m.slice(1, 0, 2 * n, 2); }},
    {"transposed", [](Integers& m, Index n) { return m.slice(1, 0, n).transposed(); }},
};

/// Each reads `in`, and leaves its result in `out`, which has the same layout, or in `host`.
using Algorithm = void (*)(Integers& in, Integers& out, std::vector<int>& host);
constexpr std::pair<const char*, Algorithm> strided_algorithms[] = {
    {"to_vector", [](Integers& in, Integers&, std::vector<int>& host) { host = in.to_vector(); }},
    {"sum", [](Integers& in, Integers&, std::vector<int>& host) { host = {static_cast<int>(sum(in))}; }},
    {"scan", [](Integers& in, Integers& out, std::vector<int>&) { inclusive_scan(in, out); }},
    {"sort",
     [](Integers& in, Integers& out, std::vector<int>&) {
    out.copy_from(in);
    sort(out);
}},
};

Figures beside_dense(Algorithm algorithm, Integers (*layout)(Integers&, Index), int n) {
    auto wide_in = noise<int>(30, n, 2 * n);
    auto wide_out = zeros<int>(n, 2 * n);
    Integers in = layout(wide_in, n);
    Integers out = layout(wide_out, n);
    Buffer<int, 2> dense_in{device(), {n, n}, in.to_vector()};
    auto dense_out = zeros<int>(n, n);
    std::vector<int> host;
    std::vector<int> dense_host;
    const std::vector sides{waited([&] { algorithm(in, out, host); }),
                            waited([&] { algorithm(dense_in, dense_out, dense_host); })};
    for (const Action& side : sides) side();
    if (host != dense_host || out.to_vector() != dense_out.to_vector())
        throw std::runtime_error("the strided and dense results differ");
    const std::vector<double> times = best_microseconds(sides);
    return {{"strided, µs", times[0]}, {"dense ×", times[1] / times[0]}};
}

} // namespace

void add_view_rows() {
    const auto add = [](const char* table, const std::string& name,
                        const std::function<Figures(int)>& measure, std::vector<int> sizes) {
        if (std::getenv("LATHE_BENCH_SMALL")) sizes.resize(1);
        for (const int size : sizes)
            add_row(table, fmt::format("{}, {}", name, size), [=] { return measure(size); });
    };
    const bool on_gpu = device().info().is_gpu;
    const std::vector sides{61, 1001, on_gpu ? 6001 : 3001};
    add("Views", "x + bias", plus_bias, sides);
    add("Views", "interior", interior, sides);
    add("Views", "transposed copy", transposed_copy, sides);
    const std::vector rows{13, 1001, on_gpu ? 40'001 : 10'001};
    add("Rows from expressions", "layer norm", layer_norm, rows);
    add("Rows from expressions", "softmax", row_softmax, rows);
    add("Host time", "map", map_call, {7});
    add("Host time", "reduce", reduce_call, {7});
    add("Host time", "matmul", matmul_call, {7});
    add("Iteration as a graph", "conjugate gradients", conjugate_gradients, {31, 301, on_gpu ? 3001 : 1001});
    for (const auto& [name, algorithm] : strided_algorithms)
        for (const auto& [layout_name, layout] : layouts)
            add("Strided algorithms", fmt::format("{}, {}", name, layout_name),
                std::bind_front(beside_dense, algorithm, layout), {61, on_gpu ? 3001 : 1501});
}

} // namespace lathe::bench
