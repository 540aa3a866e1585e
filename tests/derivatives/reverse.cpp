// The adjoints of kernels, for each kind of control flow and memory.
#include "derivatives/differences.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("an adjoint adds to the inputs' gradients, and clears the outputs'") {
    const Kernel kernel{"scale(x, w, n, y)",
                        [](Span<const float> x, Span<const float> w, Var<int> n, Span<float> y) {
        y[global_id()] = x[global_id()] * w[global_id()] * n;
        print("an adjoint must not print {}\n", y[0]);
    }};
    const auto x = upload<float>({1, 2, 3});
    auto y = upload<float>({7, 7, 7});
    auto dx = upload<float>({100, 100, 100});
    auto dy = upload<float>({1, 2, 3});
    device().launch(adjoint(kernel), Range{2}, WithGradient{x, dx}, upload<float>({4, 5, 6}), 2,
                    WithGradient{y, dy});
    CHECK(dx.to_vector() == std::vector{108.f, 120.f, 100.f});
    CHECK(dy.to_vector() == std::vector{0.f, 0.f, 3.f});
    CHECK(y.to_vector() == std::vector(3, 7.f));
}

TEST_CASE("reads that work-items share all count") {
    check_adjoint(Range{3000}, 3002, 3000, [](In x, Out y) {
        const auto i = global_id();
        y[i] = x[i] * x[i + 1] - x[i + 2] * x[0] + x[i * i % 3002] + x[i / 2] + x[3000 - i];
    });
    check_adjoint(Range{40, 30}, 70, 1200, [](In x, Out y) {
        y[global_id(1) * 40 + global_id(0)] = sin(x[global_id(1) * y.extent(0) / 1200 + global_id(0)]);
    });
    // The rows of this index overlap, which only the launch can tell.
    check_adjoint(Range{40, 30}, 100, 1200, [](In x, Out y) {
        y[global_id(1) * 40 + global_id(0)] = sin(x[global_id(1) * (y.extent(0) - 1198) + global_id(0)]);
    });
}

TEST_CASE("no sum is lost between threads", "[cpu]") {
    constexpr Index count = 1 << 20;
    const Kernel kernel{"shared(x, y)", [](Span<const float> x, Span<float> y) {
        const auto i = global_id();
        y[i] = x[0] + x[i % 2048 + 3] + x[i * 7 % 4096];
    }};
    const Buffer<float> x{device(), 4096};
    Buffer<float> dx{device(), 4096};
    device().launch(adjoint(kernel), Range{count}, WithGradient{x, dx},
                    WithGradient{Buffer<float>{device(), count}, upload(std::vector(count, 1.f))});
    CHECK(dx.to_vector() == tabulate(4096, [](int i) {
        return (i == 0 ? count : 0) + (i >= 3 && i < 2051 ? 512.f : 0) + 256;
    }));
}

TEST_CASE("no sum is lost where a gradient is too large to have replicas", "[cpu]") {
    constexpr Index count = 1 << 20;
    const Kernel kernel{"shared(x, y)", [](Span<const float> x, Span<float> y) {
        const auto i = global_id();
        y[i] = x[0] + x[i % 16384 + 3] + x[i * 7 % 32768];
    }};
    const Buffer<float> x{device(), count};
    Buffer<float> dx{device(), count};
    device().launch(adjoint(kernel), Range{count}, WithGradient{x, dx},
                    WithGradient{x, upload(std::vector(count, 1.f))});
    CHECK(dx.subspan(0, 32768).to_vector() == tabulate(32768, [](int i) {
        return (i == 0 ? count : 0) + (i >= 3 && i < 16387 ? 64.f : 0) + 32;
    }));
}

TEST_CASE("a loop of any length is reversed from its checkpoints") {
    const Index longest = GENERATE(0, 1, 2, 64, 65, 66, 1024, 1027, 5000);
    CAPTURE(longest);
    const Kernel kernel{"swing(x, steps, y, slopes)",
                        [](In x, Var<Index> steps, Out y, Span<Vec<double, 2>> slopes) {
        const auto i = global_id();
        const auto swing = [&](Var<Vec<double, 2>> p) {
            for (auto step : range(steps - i)) {
                p.y -= 0.01 * sin(p.x + 0.001 * cast<double>(step % 7));
                p.x += 0.01 * p.y;
            }
            return p.x * p.y;
        };
        const auto [value, slope] = value_and_gradient(swing, Vec{x[2 * i], x[2 * i + 1]});
        y[i] = value;
        slopes[i] = slope;
    }};
    const auto x = upload(noise(6, 1));
    Buffer<double> y{device(), 3};
    Buffer<double> dx{device(), 6};
    Buffer<Vec<double, 2>> slopes{device(), 3};
    device().launch(kernel, Range{3}, x, longest, y, slopes);
    device().launch(adjoint(kernel), Range{3}, WithGradient{x, dx}, longest,
                    WithGradient{y, upload(Numbers(3, 1))}, slopes);
    check_close(dx.to_vector(), slopes.as<double>().to_vector(), 1e-9);
}

TEST_CASE("twenty million iterations need no more memory", "[cpu]") {
    const Kernel kernel{"grow(x, steps, y)", [](In x, Var<Index> steps, Out y) {
        Var<double> value = 1;
        for ([[maybe_unused]] auto step : range(steps)) value *= x[0];
        y[0] = value;
    }};
    constexpr double base = 1 + 1e-8;
    auto dx = upload<double>({0});
    device().launch(adjoint(kernel), Range{1}, WithGradient{upload<double>({base}), dx}, 20'000'000,
                    WithGradient{upload<double>({0}), upload<double>({1})});
    check_close(dx.to_vector(), {2e7 * std::pow(base, 2e7 - 1)}, 1e-6);
}

TEST_CASE("work-items may end anywhere") {
    check_adjoint(Range{50}, 60, 100, [](In x, Out y) {
        const auto i = global_id();
        if_(i % 7 == 0, [] { return_(); });
        Var<double> product = x[i];
        y[i] = product * product;
        for (auto j : range(i % 5))
            for (auto k : range(j + 1)) {
                product *= 1 + x[i + j + k];
                if_(product > 0.4, [&] {
                    y[i] = exp(product);
                    return_();
                });
            }
        y[i + 50] = product;
    });
}

TEST_CASE("private arrays may be overwritten, sized at launch, and declared in a loop") {
    check_adjoint(Range{5}, 40, 5, [](In x, Out y) {
        const auto i = global_id();
        PrivateArray<double> state{y.extent(0)};
        for (auto k : range(5)) state[k] = x[i + k];
        for (auto round : range(i)) {
            PrivateArray<double> next{y.extent(0)};
            PrivateArray<double> pair{2};
            for (auto k : range(state.extent(0))) {
                pair[k % 2] += state[k];
                next[(k + round) % 4] += sin(state[k]) * pair[round % 2];
            }
            Var<double> product = 1;
            for (auto k : range(next.extent(0))) product *= 1 + next[k] * pair[k % 2] / 4;
            state[round] = product;
        }
        y[i] = state[0] * state[i] + state[3];
    });
}

TEST_CASE("shared tiles and barriers are reversed") {
    check_adjoint(Grid{3, 32}, 96, 96, [](In x, Out y) {
        SharedArray<double> tile{local_size()};
        Var<double> force;
        for (auto first : range(0, x.extent(0), 32)) {
            tile[local_id()] = x[first + local_id()];
            barrier();
            for (auto j : range(local_size())) force += sin(tile[j] - x[global_id()]);
            barrier();
        }
        y[global_id()] = force;
    });
    check_adjoint(Grid{2, 64}, 128, 2, [](In x, Out y) {
        SharedArray<double> partial{64};
        partial[local_id()] = 1 + x[global_id()] / 8;
        Var<Index> half = local_size() / 2;
        while_([&] { return half > 0; }, [&] {
            barrier();
            if_(local_id() < half, [&] { partial[local_id()] *= partial[local_id() + half]; });
            half /= 2;
        });
        if_(local_id() == 0, [&] { y[group_id()] = partial[0]; });
    });
}

TEST_CASE("sums, extremes and shuffles across work-items are reversed") {
    check_adjoint(Grid{2, 48}, 96, 96, [](In x, Out y) {
        const auto weight = exp(x[global_id()] - group_max(x[global_id()]));
        y[global_id()] = weight / group_sum(weight) + subgroup_exclusive_sum(weight);
    });
    check_adjoint(Grid{2, 64}, 128, 128, [](In x, Out y) {
        if_(global_id() >= 101 || global_id() == 3, [] { return_(); });
        const Value own = x[global_id()];
        y[global_id()] = own * subgroup_sum(own * own) + shuffle(own, lane_id() / 3) * shuffle_down(own, 1);
    });
}

TEST_CASE("atomic adds are reversed, in both memories") {
    check_adjoint(Grid{2, 64}, 128, 9, [](In x, Out y) {
        SharedArray<double> bins{4};
        if_(local_id() < 4, [&] { bins[local_id()] = 0; });
        barrier();
        atomic_add(bins[local_id() % 4], sin(x[global_id()]));
        barrier();
        if_(local_id() < 4, [&] { y[4 * group_id() + local_id()] = bins[local_id()] * bins[0]; });
        atomic_sub(y[8], x[global_id()] * x[0]);
    });
}

TEST_CASE("what the derivative does not use gives no NaN") {
    const Numbers slopes = check_adjoint(Range{3}, Numbers{-1, -0.5, 2}, Numbers{1, 1, 1}, [](In x, Out y) {
        const Value own = x[global_id()];
        const auto root = sqrt(own);
        y[global_id()] = select(own > 0, own * log(own), own);
        if_(own > 0, [&] { y[global_id()] += root * own; });
    });
    CHECK(slopes[0] == 1);
}

TEST_CASE("gradients may have other strides than their values, or be one buffer") {
    const Kernel kernel{"product(a, b, c)",
                        [](Span<const float, 2> a, Span<const float, 2> b, Span<float, 2> c) {
        c(global_id(1), global_id(0)) = a(global_id(1), global_id(0)) * b(global_id(1), global_id(0));
    }};
    const Buffer<float, 2> x{device(), {2, 2}, {1, 2, 3, 4}};
    const Buffer<float, 2> c{device(), {2, 2}};
    Buffer<float, 2> dx{device(), {2, 2}};
    const auto seed = [&] { return Buffer<float, 2>{device(), {2, 2}, {1, 10, 100, 1000}}; };
    device().launch(adjoint(kernel), Range{c}, WithGradient{x.transposed(), dx}, x,
                    WithGradient{c, seed().transposed()});
    CHECK(dx.to_vector() == std::vector{1.f, 200.f, 30.f, 4000.f});
    fill(dx, 0);
    device().launch(adjoint(kernel), Range{c}, WithGradient{x, dx},
                    WithGradient{x.transposed(), dx.transposed()}, WithGradient{c, seed()});
    CHECK(dx.to_vector() == std::vector{2.f, 330.f, 220.f, 8000.f});
}

TEMPLATE_TEST_CASE("16-bit gradients are summed", "", Half, BFloat16) {
    using T = TestType;
    const Kernel kernel{"scale(x, w, y)", [](Span<const T> x, Span<const T> w, Span<T> y) {
        if_(x[global_id()] > 0, [&] { y[global_id()] = x[global_id()] * w[0]; });
    }};
    const auto of = [](const std::vector<float>& values) { return Buffer<T>{cast<T>(upload(values))}; };
    auto dx = of({0, 0, 0});
    auto dw = of({0, 0});
    device().launch(adjoint(kernel), Range{3}, WithGradient{of({1, -2, 3}), dx}, WithGradient{of({5, 0}), dw},
                    WithGradient{of({0, 0, 0}), of({1, 1, 2})});
    CHECK(Buffer{cast<float>(dx)}.to_vector() == std::vector{5.f, 0.f, 10.f});
    CHECK(Buffer{cast<float>(dw)}.to_vector() == std::vector{7.f, 0.f});
}

TEST_CASE("an adjoint of a kernel that works in place takes the old values") {
    const Kernel kernel{"power(x, rounds)", [](Span<float> x, Var<int> rounds) {
        for ([[maybe_unused]] auto round : range(rounds)) x[global_id()] *= x[global_id()];
    }};
    auto x = upload<float>({2, 3});
    auto dx = upload<float>({1, 1});
    device().launch(adjoint(kernel, {.inputs_restored = true}), Range{2}, WithGradient{x, dx}, 2);
    CHECK(dx.to_vector() == std::vector{32.f, 108.f});
    CHECK(x.to_vector() == std::vector{2.f, 3.f});
}

TEST_CASE("an adjoint keeps its kernel's checks") {
    const Kernel kernel{"gather(x, at, y)",
                        [](In x, Span<const int> at, Out y) { y[global_id()] = x[at[global_id()]]; }};
    const auto x = upload<double>({1, 2});
    device().launch(adjoint(kernel), Range{2}, WithGradient{x, upload<double>({0, 0})}, upload<int>({1, 2}),
                    WithGradient{upload<double>({0, 0}), upload<double>({1, 1})});
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }),
               contains("gather_adjoint") && contains("argument 'x'") && contains("reverse.cpp:"));
}

TEST_CASE("a full log is an error that says what to do") {
    const auto body = [](In x, Out y) {
        PrivateArray<double> ring{3};
        for (auto step : range(y.extent(0) * 200)) ring[step % 3] = sin(ring[(step + 1) % 3] + x[0]);
        y[0] = ring[0];
    };
    CHECK_THAT(message_of<KernelError>([&] { check_adjoint(Range{1}, 1, 1, body, {.log_bytes = 256}); }),
               contains("256 bytes") && contains("log_bytes"));
    check_adjoint(Range{1}, 1, 1, body);
}

TEST_CASE("an array in a short loop starts again in each iteration") {
    check_adjoint(Range{4}, 12, 4, [](In x, Out y) {
        Var<double> total;
        for (auto k : range(3)) {
            PrivateArray<double> own{4};
            own[global_id()] += x[global_id() + 4 * k];
            total += sin(own[global_id()]);
        }
        y[global_id()] = total;
    });
}

TEMPLATE_TEST_CASE("a 16-bit sum over many readers does not stall", "", Half, BFloat16) {
    using T = TestType;
    const Kernel kernel{"spread(w, y)", [](Span<const T> w, Span<float> y) {
        SharedArray<T> copy{1};
        if_(local_id() == 0, [&] { copy[0] = w[1]; });
        barrier();
        y[global_id()] = cast<float>(w[0]) + copy[0];
    }};
    const Buffer<T> w{device(), 4};
    Buffer<T> dw{device(), 4};
    device().launch(adjoint(kernel), Grid{16, 512}, WithGradient{w.slice(0, 0, 4, 2), dw.slice(0, 0, 4, 2)},
                    WithGradient{Buffer<float>{device(), 8192}, upload(std::vector(8192, 1.f))});
    CHECK(Buffer{cast<float>(dw)}.to_vector() == std::vector{8192.f, 0.f, 8192.f, 0.f});
}

TEST_CASE("a float that very many work-items read keeps its digits") {
    const Index count = device().info().id == "cpu" ? 40'000'000 : 300'000;
    const Kernel kernel{"scale(w, y)",
                        [](Span<const float> w, Span<float> y) { y[global_id()] = w[0] * 0.1f; }};
    auto dw = upload<float>({0});
    Buffer<float> ones{device(), count};
    fill(ones, 1);
    device().launch(adjoint(kernel), Range{count}, WithGradient{upload<float>({1}), dw},
                    WithGradient{Buffer<float>{device(), count}, ones});
    check_close(dw.to_vector(), {0.1f * static_cast<float>(count)}, 1e-4);
}

TEST_CASE("a kernel may keep counts and lists that the derivative does not need") {
    const Kernel kernel{"note(x, y, ages, count, list)",
                        [](In x, Out y, Span<int> ages, Span<int> count, Span<Index> list) {
        const auto i = global_id();
        if_(ages[i] < 10, [&] { ages[i] += 1; });
        if_(x[i] > 0, [&] { list[atomic_add(count[0], 1)] = i; });
        y[i] = x[i] * x[i];
    }};
    auto dx = upload<double>({0, 0});
    device().launch(adjoint(kernel), Range{2}, WithGradient{upload<double>({3, -1}), dx},
                    WithGradient{upload<double>({0, 0}), upload<double>({1, 1})}, upload<int>({0, 0}),
                    upload<int>({0}), upload<Index>({0, 0}));
    CHECK(dx.to_vector() == Numbers{6, -2});
}
