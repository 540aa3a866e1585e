// Solves a sparse system, the 2-D Poisson equation, by conjugate gradients.
#include <lathe/lathe.hpp>

#include <cstdio>

using namespace lathe;

int main() try {
    constexpr int side = 100, n = side * side;
    std::vector<int> starts{0}, columns;
    std::vector<float> values;
    for (int i = 0; i < n; ++i) {
        for (const int j : {i - side, i - 1, i, i + 1, i + side}) {
            if (j < 0 || j >= n || (j / side != i / side && j % side != i % side)) continue;
            columns.push_back(j);
            values.push_back(j == i ? 4.f : -1.f);
        }
        starts.push_back(static_cast<int>(columns.size()));
    }

    const Kernel multiply{"multiply(start, column, value, x, y)",
                          [](Span<const int> start, Span<const int> column, Span<const float> value,
                             Span<const float> x, Span<float> y) {
        const auto row = global_id();
        Var total = 0.f;
        for (auto k : range(start[row], start[row + 1])) total += value[k] * x[column[k]];
        y[row] = total;
    }};

    const Device device = default_device();
    const Buffer start{device, starts}, column{device, columns};
    const Buffer value{device, values}, b{device, std::vector(n, 1.f)};
    Buffer<float> x{device, n}, r{device, n}, p{device, n}, q{device, n};
    r = b;
    p = b;
    Buffer<float, 0> squared = sum(r * r, all_axes);

    // The sums stay on the device, so an iteration is one replay, with no wait and no allocation.
    Graph iteration{device};
    iteration.record([&] {
        device.launch(multiply, Range{n}, start, column, value, p, q);
        const auto alpha = squared / sum(p * q, all_axes);
        outputs(x, r) = std::tuple{x + alpha * p, r - alpha * q};
        const Buffer<float, 0> next = sum(r * r, all_axes);
        p = r + next / squared * p;
        squared = next;
    });

    // Reading the residual waits, so the host looks only now and then.
    constexpr int steps_between_looks = 10;
    int steps = 0;
    for (; squared.value() > 1e-8f * n && steps < n; steps += steps_between_looks)
        for (int i = 0; i < steps_between_looks; ++i) iteration.replay();

    device.launch(multiply, Range{n}, start, column, value, x, q);
    const float error = max(abs(q - b));
    std::printf("%d unknowns in %d steps; the largest residual is %g\n", n, steps,
                static_cast<double>(error));
    return error < 0.01f ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
