// Adjoints beside their kernels, beside adjoints written by hand, and beside Warp and Dr.Jit.
#include "derivatives/problems.hpp"
#include "entries.hpp"
#include "listings/files.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <fmt/format.h>

#include <cstring>
#include <sstream>

namespace lathe::bench {
namespace {

using namespace problems;
using Action = std::function<void()>;
using Flat = BufferView<float>;

/// The loss is half the sum of the squares of the output, so the output's gradient is a copy of it.
struct Problem {
    const char* name;
    int size;
    std::vector<Flat> inputs;
    std::vector<Flat> gradients;
    Flat output;
    Flat seed;
    /// It traces the kernel, and gives its launch and its adjoint's.
    std::function<std::pair<Action, Action>()> trace;
    Action by_hand;
};

template <Element T, int Rank>
Flat flat(BufferView<T, Rank> buffer) {
    return buffer.reshape(buffer.size()).template as<float>();
}

std::vector<double> doubles_in(const std::vector<Flat>& buffers) {
    std::vector<double> values;
    for (const Flat& buffer : buffers)
        for (const float value : buffer.to_vector()) values.push_back(value);
    return values;
}

/// The script times the same work, and leaves its gradients in the file of the inputs.
void add_python_peer(Figures& figures, const Problem& problem, const std::string& peer, const char* judge,
                     const std::vector<double>& expected, double whole, double first) {
    with_peer(peer, [&] {
        const std::vector<double> inputs = doubles_in(problem.inputs);
        const test::TemporaryFile file(
            {reinterpret_cast<const char*>(inputs.data()), inputs.size() * sizeof(double)});
        const std::string output = run_judge(
            judge, {LATHE_ADJOINTS_SCRIPT, judge, problem.name, std::to_string(problem.size), file.path()});
        // Warp first says that there is no GPU.
        std::istringstream times(output.substr(output.rfind('\n', output.size() - 2) + 1));
        const std::string bytes = test::read_file(file.path());
        std::vector<double> theirs(bytes.size() / sizeof(double));
        std::memcpy(theirs.data(), bytes.data(), bytes.size());
        require_agreement(peer, expected, theirs, 2e-3);
        double their_whole = 0;
        double their_first = 0;
        if (!(times >> their_whole >> their_first)) throw std::runtime_error(times.str());
        figures.emplace_back(peer + " ×", their_whole / whole);
        figures.emplace_back(peer + ", first ×", their_first / first);
    });
}

Figures measure(Problem problem) {
    Action forward;
    Action back;
    const auto step = [&](const Action& backward) {
        for (Flat& gradient : problem.gradients) fill(gradient, 0);
        forward();
        problem.seed.copy_from(problem.output);
        backward();
        device().synchronize();
    };
    for (Flat& gradient : problem.gradients) fill(gradient, 0);
    const double first = microseconds([&] {
        std::tie(forward, back) = problem.trace();
        step(back);
    });
    const std::vector<double> expected = doubles_in(problem.gradients);
    step(problem.by_hand);
    require_agreement("the adjoint by hand", expected, doubles_in(problem.gradients), 2e-3);

    const std::vector<double> times =
        best_microseconds({waited(forward), waited(back), waited(problem.by_hand), [&] { step(back); }});
    Figures figures{{"forward, µs", times[0]},
                    {"adjoint ×", times[1] / times[0], Better::less},
                    {"over by hand ×", times[1] / times[2], Better::less},
                    {"first gradient, ms", first / 1000}};
    if (!on_cpu()) return figures;
    add_python_peer(figures, problem, "Warp", "WARP", expected, times[3], first);
    add_python_peer(figures, problem, "Dr.Jit", "DRJIT", expected, times[3], first);
    return figures;
}

BufferView<Point> points(double spread, int count) { return noise<float>(spread, 3 * count).as<Point>(); }

/// By hand, each body gathers both sides of each pair, and needs no atomics.
Problem bodies(int count) {
    auto x = points(4, count);
    auto dx = points(0, count);
    auto y = points(0, count);
    auto dy = points(0, count);
    const Kernel gather{"gather", [](Span<const Point> at, Span<const Point> seed, Span<Point> sum) {
        const Var own = at[global_id()];
        const Var own_seed = seed[global_id()];
        Var<Point> total;
        for (auto other : range(at.size())) {
            const auto d = at[other] - own;
            const auto g = seed[other] - own_seed;
            const auto near = rsqrt(dot(d, d) + softening);
            total += (g - d * (3 * near * near * dot(d, g))) * (near * near * near);
        }
        sum[global_id()] += total;
    }};
    return {"bodies", count, {flat(x)}, {flat(dx)}, flat(y), flat(dy), [=]() mutable {
        const auto kernel = gravity();
        return std::pair<Action, Action>{[=]() mutable { device().launch(kernel, Range{count}, x, y); },
                                         [=]() mutable {
            device().launch(adjoint(kernel), Range{count}, WithGradient{x, dx}, WithGradient{y, dy});
        }};
    }, [=]() mutable { device().launch(gather, Range{count}, x, dy, dx); }};
}

/// By hand it is a stencil too.
Problem stencil(int side) {
    BufferView<float, 2> x = noise<float>(1, side + 2, side + 2);
    BufferView<float, 2> dx = zeros<float>(side + 2, side + 2);
    BufferView<float, 2> y = zeros<float>(side, side);
    BufferView<float, 2> dy = zeros<float>(side, side);
    const Kernel gather{"gather", [](Span<const float, 2> seed, Span<float, 2> sum) {
        const auto at = [&](int up, int left) {
            const auto r = global_id(1) - up;
            const auto c = global_id(0) - left;
            return select(r >= 0 && r < seed.extent(0) && c >= 0 && c < seed.extent(1),
                          [&] { return +seed(r, c); }, 0.f);
        };
        sum(global_id(1), global_id(0)) += at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - 4 * at(1, 1);
    }};
    return {"stencil", side, {flat(x)}, {flat(dx)}, flat(y), flat(dy), [=]() mutable {
        const auto kernel = laplacian();
        return std::pair<Action, Action>{[=]() mutable { device().launch(kernel, Range{y}, x, y); },
                                         [=]() mutable {
            device().launch(adjoint(kernel), Range{y}, WithGradient{x, dx}, WithGradient{y, dy});
        }};
    }, [=]() mutable { device().launch(gather, Range{dx}, dy, dx); }};
}

/// Each point of a square sheet has a spring to its right and one below, which wrap round.
Problem mesh(int side) {
    const int count = side * side;
    std::vector<Pair> pairs;
    for (int i = 0; i < count; ++i)
        for (const int step : {1, side}) pairs.push_back({i, (i + step) % count});
    const BufferView<const Pair> ends = Buffer{device(), pairs};
    auto x = points(4, count);
    auto dx = points(0, count);
    auto y = points(0, count);
    auto dy = points(0, count);
    const Kernel scatter{
        "scatter", [](Span<const Point> at, Span<const Pair> both, Span<const Point> seed, Span<Point> sum) {
        const Var end = both[global_id()];
        const auto d = at[end.y] - at[end.x];
        const auto g = seed[end.x] - seed[end.y];
        const auto near = rsqrt(dot(d, d));
        const auto slope = g * (1 - rest_length * near) + d * (rest_length * near * near * near * dot(d, g));
        atomic_add(sum[end.y], slope);
        atomic_add(sum[end.x], -slope);
    }};
    return {"mesh", side, {flat(x)}, {flat(dx)}, flat(y), flat(dy), [=]() mutable {
        const auto kernel = springs();
        return std::pair<Action, Action>{[=]() mutable {
            fill(flat(y), 0);
            device().launch(kernel, Range{ends}, x, ends, y);
        }, [=]() mutable {
            device().launch(adjoint(kernel), Range{ends}, WithGradient{x, dx}, ends, WithGradient{y, dy});
        }};
    }, [=]() mutable { device().launch(scatter, Range{ends}, x, ends, dy, dx); }};
}

/// By hand it is two more products, in the style of the first.
Problem perceptron(int width) {
    const int batch = 4 * width;
    BufferView<float, 2> x = noise<float>(0.1, batch, width);
    BufferView<float, 2> w = noise<float>(20.0 / width, width, width);
    BufferView<float, 2> dx = zeros<float>(batch, width);
    BufferView<float, 2> dw = zeros<float>(width, width);
    BufferView<float, 2> y = zeros<float>(batch, width);
    BufferView<float, 2> dy = zeros<float>(batch, width);
    const Kernel add_product{"add_product",
                             [](Span<const float, 2> a, Span<const float, 2> b, Span<float, 2> c) {
        Var total = 0.f;
        for (auto k : range(a.extent(1))) total += a(global_id(1), k) * b(k, global_id(0));
        c(global_id(1), global_id(0)) += total;
    }};
    return {"layer", width, {flat(x), flat(w)}, {flat(dx), flat(dw)}, flat(y), flat(dy), [=]() mutable {
        const auto kernel = layer();
        return std::pair<Action, Action>{[=]() mutable { device().launch(kernel, Range{y}, x, w, y); },
                                         [=]() mutable {
            device().launch(adjoint(kernel), Range{y}, WithGradient{x, dx}, WithGradient{w, dw},
                            WithGradient{y, dy});
        }};
    }, [=]() mutable {
        const Buffer slopes = dy * (1 - y * y);
        Buffer<float, 2> turned{device(), {width, width}};
        turned = w.transposed();
        device().launch(add_product, Range{dx}, slopes, turned, dx);
        device().launch(add_product, Range{dw}, x.transposed(), slopes, dw);
    }};
}

} // namespace

void add_adjoint_rows() {
    const auto add = [](const char* name, Problem (*make)(int), std::initializer_list<int> sizes) {
        for (const int size : sizes)
            add_row("Adjoints", fmt::format("{}, {}", name, size), [=] { return measure(make(size)); });
    };
    add("n-body", bodies, {500, 4001});
    add("stencil", stencil, {250, 2001});
    add("spring mesh", mesh, {50, 700});
    add("MLP layer", perceptron, {64, 300});
}

} // namespace lathe::bench
