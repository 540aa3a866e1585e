// Fused expressions, and the algorithms that only move elements.
#include "algorithms/data.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("an expression is one kernel, whatever its scalars are") {
    const std::vector<float> xs = random<float>(1000, -9, 9);
    const Buffer x{device(), xs};
    Buffer<float> y{device(), 1000};
    const TemporaryFile dump;
    setenv("LATHE_DUMP", dump.folder().c_str(), 1);
    for (const float a : {2.f, 3.f}) {
        y = a * x + sin(x) * exp(-abs(x));
        const std::vector<float> ys = y.to_vector();
        CHECK(std::ranges::equal(xs, ys, [&](float in, float out) {
            return std::abs(a * in + std::sin(in) * std::exp(-std::abs(in)) - out) < 1e-5f;
        }));
    }
    unsetenv("LATHE_DUMP");
    CHECK(std::distance(std::filesystem::directory_iterator(dump.folder()), {}) ==
          3); // Its own file, the IR and the code.
}

TEST_CASE("a buffer is made from an expression, in its shape and type") {
    const Buffer<int, 2> m{device(), {2, 3}, {1, 2, 3, 4, 5, 6}};
    const Buffer halves = m * 0.5f;
    STATIC_REQUIRE(std::same_as<decltype(halves), const Buffer<float, 2>>);
    CHECK(halves.extent(1) == 3);
    CHECK(halves.to_vector() == std::vector{0.5f, 1.f, 1.5f, 2.f, 2.5f, 3.f});
}

TEST_CASE("expressions select, convert, short-circuit, assign and call the user's function") {
    const Buffer a{device(), std::vector{6, -7, 8, 9}};
    const Buffer b{device(), std::vector{2, 0, 4, -3}};
    Buffer<int> out{device(), 4};
    out = select(b != 0 && a / b > 2, max(a, b), cast<int>(cast<float>(a) * 0.5f));
    CHECK(out.to_vector() == std::vector{6, -3, 4, 4});
    out += a;
    out.subspan(2, 2) <<= 1;
    CHECK(out.to_vector() == std::vector{12, -10, 24, 26});
    for (const int offset : {1, 2}) {
        out = map([offset](Var<int> x, auto i) { return x * x + offset * cast<int>(i); }, b, element_index);
        CHECK(out.to_vector() == std::vector{4, offset, 16 + 2 * offset, 9 + 3 * offset});
    }
    out = a / b;
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("division by zero"));
}

TEST_CASE("several outputs, in place or overlapping, all see the old elements") {
    const std::vector<int> start = tabulate(3000, [](int i) { return i; });
    Buffer x{device(), start};
    Buffer y{device(), std::vector(3000, 1)};
    outputs(x, y) = std::tuple{x + y, x - y};
    CHECK(x.to_vector() == tabulate(3000, [](int i) { return i + 1; }));
    CHECK(y.to_vector() == tabulate(3000, [](int i) { return i - 1; }));

    x.copy_from(start);
    x.subspan(1, 2999) = x.subspan(0, 2999) + x.subspan(1, 2999);
    CHECK(x.to_vector() == tabulate(3000, [](int i) { return std::max(2 * i - 1, 0); }));
    CHECK_THAT(message_of<Error>([&] { outputs(x, x) = std::tuple{x + y, x - y}; }), contains("overlap"));
}

TEST_CASE("sizes that differ are both named") {
    Buffer<int, 2> wide{device(), {2, 3}};
    const Buffer<int, 2> tall{device(), {3, 2}};
    CHECK_THAT(message_of<Error>([&] { wide = wide + tall; }), contains("2 x 3") && contains("3 x 2"));
    CHECK_THAT(message_of<Error>([&] { transpose(wide, wide); }), contains("2 x 3") && contains("3 x 2"));
}

TEST_CASE("fill, iota, gather and scatter") {
    for (const int n : sizes) {
        const std::vector<Affine> maps = random_maps(n);
        std::vector<int> order = tabulate(n, [](int i) { return i; });
        std::ranges::shuffle(order, std::mt19937{});
        Buffer values{device(), maps};
        Buffer indices{device(), order};

        gather(values, indices, values);
        CHECK(values.to_vector() == tabulate(n, [&](int i) { return maps[order[i]]; }));
        scatter(values, indices, values);
        CHECK(values.to_vector() == maps);
        fill(values, {7, 8});
        CHECK(values.to_vector() == std::vector(n, Affine{7, 8}));
        iota(indices, 5, -2);
        CHECK(indices.to_vector() == tabulate(n, [](int i) { return 5 - 2 * i; }));
    }
    Buffer two{device(), std::vector{0, 2}};
    gather(two, two, two);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }),
               contains("index 2") && contains("'from'") && contains("expressions.cpp"));
}

TEST_CASE("transpose, also in place") {
    for (const std::pair<int, int>& shape : {std::pair{0, 3}, {1, 1}, {33, 70}, {64, 32}}) {
        const int rows = shape.first, columns = shape.second;
        const std::vector<Affine> maps = random_maps(Index{rows} * columns);
        Buffer<Affine, 2> m{device(), {rows, columns}, maps};
        transpose(m, m.reshape(columns, rows));
        CHECK(m.to_vector() ==
              tabulate(Index{rows} * columns, [&](int i) { return maps[i % rows * columns + i / rows]; }));
    }
}

TEST_CASE("a lambda that captures nothing still sees a global change") {
    static float rate;
    Buffer x{device(), std::vector{1.f}};
    Buffer<float> y{device(), 1};
    for (const float each : {2.f, 3.f}) {
        rate = each;
        y = map([](Var<float> v) { return v * rate; }, x);
        CHECK(y.to_vector()[0] == each);
        CHECK(reduce(x, 0.f, [](Var<float> a, Var<float> b) { return min(a + b + 9, rate); }) == each);
    }
}

TEST_CASE("buffers on two devices are refused before anything is written") {
    if (device().info().id == "cpu") return;
    Buffer counts{device(), std::vector{5}};
    CHECK_THAT(message_of<LaunchError>([&] { histogram(Buffer<int>{Device{"cpu"}, 1}, counts); }),
               contains("cpu") && contains(device().info().id));
    CHECK(counts.to_vector()[0] == 5);
}

TEST_CASE("unsigned elements are not compared with a negative number") {
    const Buffer u{device(), std::vector{1U, UINT_MAX}};
    CHECK_THAT(message_of<TraceError>([&] { sum(u == -1); }), contains("compared with -1"));
    CHECK_THROWS_AS(-1 < u + 1U, TraceError);
    CHECK(sum(u == UINT_MAX) + sum(u == 1) == 2);
}

TEST_CASE("a buffer of bool is written and read as a mask") {
    const Index count = GENERATE(20, 64, 1024);
    Buffer<int> x{device(), count};
    Buffer<bool> mask{device(), count};
    x = cast<int>(element_index);
    mask = x % 4 == 1;
    std::vector<bool> expected;
    for (int i = 0; i < count; ++i) expected.push_back(i % 4 == 1);
    CHECK(mask.to_vector() == expected);
    CHECK(sum(mask) == count / 4);
    CHECK(sum(select(mask, 2, 0)) == count / 2);
    fill(mask, true);
    CHECK(sum(mask) == count);
}
