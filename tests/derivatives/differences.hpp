// Central differences, which judge both modes.
#pragma once

#include "support/kernels.hpp"

#include <functional>
#include <random>

namespace lathe::test {

using Numbers = std::vector<double>;
using In = Span<const double>;
using Out = Span<double>;

inline Numbers noise(Index count, unsigned seed, double low = -1, double high = 1) {
    std::mt19937 random(seed);
    return tabulate(count, [&](int) { return std::uniform_real_distribution(low, high)(random); });
}

inline double inner(const Numbers& a, const Numbers& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

template <std::floating_point T>
void check_close(const std::vector<T>& got, const std::vector<T>& expected, double tolerance = 1e-11) {
    REQUIRE(got.size() == expected.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
        INFO("element " << i << " is " << got[i] << ", not " << expected[i]);
        REQUIRE(std::abs(got[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i])));
    }
}

/// Along a few random directions.
inline void check_gradient(const std::function<double(const Numbers&)>& f, const Numbers& at,
                           const Numbers& gradient) {
    constexpr double step = 1e-6;
    REQUIRE(inner(gradient, gradient) > 0);
    for (unsigned seed = 0; seed < 3; ++seed) {
        const Numbers direction = noise(std::ssize(at), 100 + seed);
        const auto moved = [&](double by) {
            return tabulate(std::ssize(at), [&](int i) { return at[i] + by * direction[i]; });
        };
        check_close<double>({inner(gradient, direction)}, {(f(moved(step)) - f(moved(-step))) / (2 * step)},
                            2e-6);
    }
}

/// Checks the adjoint of `body`, with random weights on its outputs, and gives the gradient.
template <Shape S>
Numbers check_adjoint(const S& shape, const Numbers& at, const Numbers& weights,
                      const std::function<void(In, Out)>& body, const AdjointOptions& options = {}) {
    const Kernel kernel{"test(x, y)", [&](In x, Out y) { body(x, y); }};
    const auto loss = [&](const Numbers& values) {
        Buffer<double> y{device(), weights.size()};
        device().launch(kernel, shape, upload(values), y);
        return inner(y.to_vector(), weights);
    };
    Buffer<double> dx{device(), at.size()};
    const Buffer<double> y{device(), weights.size()};
    device().launch(adjoint(kernel, options), shape, WithGradient{upload(at), dx},
                    WithGradient{y, upload(weights)});
    check_gradient(loss, at, dx.to_vector());
    return dx.to_vector();
}

template <Shape S>
void check_adjoint(const S& shape, Index inputs, Index outputs, const std::function<void(In, Out)>& body,
                   const AdjointOptions& options = {}) {
    check_adjoint(shape, noise(inputs, 1), noise(outputs, 2), body, options);
}

} // namespace lathe::test
