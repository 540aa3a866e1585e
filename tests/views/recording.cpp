// Algorithms on a stream and in a graph.
#include "chains.hpp"
#include "support/calls.hpp"

#include <thread>

using namespace lathe;
using namespace lathe::test;

namespace {

/// Conjugate gradients on a diagonal matrix with three distinct values, which three steps solve.
struct Solver {
    static constexpr int n = 3000;

    Solver() {
        graph.record([&] {
            q = diagonal * p;
            const Buffer<float, 0> alpha = squared / sum(p * q, all_axes);
            outputs(x, r) = std::tuple{x + alpha * p, r - alpha * q};
            const Buffer<float, 0> next = sum(r * r, all_axes);
            p = r + next / squared * p;
            squared = next;
        });
    }

    Buffer<float> diagonal{device(), tabulate(n, [](int i) { return static_cast<float>(1 << i % 3); })};
    Buffer<float> x{device(), n};
    Buffer<float> r{device(), std::vector(n, 1.f)};
    Buffer<float> p{device(), std::vector(n, 1.f)};
    Buffer<float> q{device(), n};
    Buffer<float, 0> squared = sum(r * r, all_axes);
    Graph graph{device()};
};

} // namespace

TEST_CASE("stream.run orders algorithms with the work of other streams") {
    const Stream stream{device()};
    auto x = numbered(300);
    Buffer<int> y{device(), 300};
    stream.run([&] {
        y = 2 * x;
        inclusive_scan(y, y);
        CHECK(y.pick(0, 2).value() == 12);
    });
    x = 2 * y;
    CHECK(x.to_vector() == tabulate(300, [](int i) { return 2 * (i + 1) * (i + 2); }));
}

TEST_CASE("stream.run takes this thread's work, until it returns or throws") {
    const Stream stream{device()};
    const Stream inner{device()};
    const Stream usual = Stream::default_of(device());
    const Kernel fail{"fail(a)", [](Span<int> a) { a[a[0]] = 0; }};
    // Only the stream that has the failed launch throws.
    const auto launch = [&] { device().launch(fail, Range{1}, numbered(1)); };
    const auto went_to = [&](const Stream& chosen) {
        for (const Stream* other : {&stream, &inner, &usual})
            if (other != &chosen) CHECK_NOTHROW(other->synchronize());
        CHECK_THROWS_AS(chosen.synchronize(), KernelError);
    };
    stream.run(launch);
    went_to(stream);
    stream.run([&] { inner.run(launch); });
    went_to(inner);
    stream.run([&] {
        inner.run([] {});
        launch();
    });
    went_to(stream);
    stream.run([&] { std::thread{launch}.join(); });
    went_to(usual);
    CHECK_THROWS_AS(stream.run([] { throw std::logic_error("mine"); }), std::logic_error);
    launch();
    went_to(usual);
}

TEST_CASE("recording runs nothing, and a graph keeps its temporaries") {
    auto x = numbered(300);
    Graph graph{device()};
    graph.record([&] {
        Buffer<int> zeroed{device(), 300};
        zeroed += x;
        const Buffer doubled = 2 * zeroed;
        x = doubled;
        x = x.flipped(0);
    });
    CHECK(x.to_vector() == counting(300));

    // These would get the temporaries' memory, if the graph had let it go.
    const auto bystanders = tabulate(4, [](int) { return numbered(300); });
    graph.replay();
    CHECK(x.to_vector() == tabulate(300, [](int i) { return 2 * (300 - i); }));
    Stream{device()}.replay(graph);
    CHECK(x.to_vector() == tabulate(300, [](int i) { return 4 * (i + 1); }));
    for (const Buffer<int>& bystander : bystanders) CHECK(bystander.to_vector() == counting(300));
}

TEST_CASE("algorithms with working memory give fresh results at each replay") {
    constexpr int n = 2257;
    Buffer<int> keys{device(), n};
    Buffer<int> values{device(), n};
    Buffer<int> totals{device(), n};
    Buffer<int> counts{device(), 10};
    Graph graph{device()};
    graph.record([&] {
        sort(keys, values);
        inclusive_scan(keys, totals);
        histogram(keys, counts);
    });
    for (int seed = 0; seed < 2; ++seed) {
        Dice dice{seed};
        std::vector<int> host = tabulate(n, [&](int) { return dice.between(0, 9); });
        keys.copy_from(host);
        values.copy_from(host);
        graph.replay();
        std::ranges::sort(host);
        CHECK(values.to_vector() == host);
        CHECK(counts.to_vector() ==
              tabulate(10, [&](int key) { return static_cast<int>(std::ranges::count(host, key)); }));
        std::inclusive_scan(host.begin(), host.end(), host.begin());
        CHECK(totals.to_vector() == host);
    }
}

TEST_CASE("a GraphScalar in an expression is read at each replay, and a number is not") {
    auto x = numbered(3);
    GraphScalar<int> factor{2};
    int shift = 1;
    Graph graph{device()};
    graph.record([&] { x = factor * x + shift; });
    graph.replay();
    factor = 10;
    shift = 500;
    graph.replay();
    CHECK(x.to_vector() == std::vector{31, 51, 71});
}

TEST_CASE("a call that would wait is refused by name while recording, and leaves the graph as it was") {
    auto x = numbered(3);
    Buffer<int> out{device(), 3};
    std::vector<int> host(3);
    const std::pair<const char*, std::function<void()>> waits[] = {
        {"sum", [&] { sum(x); }},
        {"argmax", [&] { argmax(x); }},
        {"reduce", [&] { reduce(x, 0, [](Var<int> a, Var<int> b) { return a ^ b; }); }},
        {"copy_if", [&] { copy_if(x, out, x > 0); }},
        {"to_vector", [&] { (void)x.to_vector(); }},
        {"copy_to", [&] { x.copy_to(host); }},
        {"value", [&] { (void)x.pick(0, 0).value(); }},
        {"native", [&] { (void)x.native(); }},
        {"synchronize", [&] { device().synchronize(); }},
    };
    Graph graph{device()};
    graph.record([&] { x += 10; });
    for (const auto& wait : waits) {
        CHECK_THAT(message_of<Error>([&] {
            graph.record([&] {
                x += 1000;
                wait.second();
            });
        }),
                   contains(wait.first) && contains("record"));
    }
    graph.record([&] { x += 100; });
    graph.replay();
    CHECK(x.to_vector() == std::vector{111, 112, 113});
    CHECK(out.to_vector() == std::vector{0, 0, 0});
}

TEST_CASE("conjugate gradients converge as a graph") {
    const Solver solver;
    for (int step = 0; step < 3; ++step) solver.graph.replay();
    CHECK(solver.squared.value() < 1e-6f);
    const std::vector<float> x = solver.x.to_vector();
    for (int i = Solver::n - 3; i < Solver::n; ++i)
        CHECK(std::abs(x[i] * static_cast<float>(1 << i % 3) - 1) < 1e-4f);
}

TEST_CASE("a replay of conjugate gradients neither waits nor allocates", "[.][stand-in]") {
    const Solver solver;
    const Calls calls = warm_calls([&] { solver.graph.replay(); });
    if (device().info().id.starts_with("cuda")) {
        CHECK(calls == Calls{.launches = 1});
    } else {
        // Before a command list runs again, Level Zero confirms on its event and its queue that it has ended.
        CHECK(calls == Calls{.waits = 2});
    }

    Buffer<float, 0> total{device()};
    CHECK(warm_calls([&] { total = sum(solver.r * solver.r, all_axes); }).waits == 0);
    CHECK(warm_calls([&] { (void)sum(solver.r * solver.r, all_axes).value(); }).waits == 1);
}

TEST_CASE("run on the default stream stays inside a recording") {
    Buffer<float> y{device(), 1};
    Graph graph{device()};
    graph.record([&] { Stream::default_of(device()).run([&] { y += 1.f; }); });
    CHECK(y.to_vector() == std::vector{0.f});
    graph.replay();
    graph.replay();
    CHECK(y.to_vector() == std::vector{2.f});
}

TEST_CASE("a buffer that is made while recording has its elements, even if the recording fails") {
    std::vector<Buffer<float>> made;
    Graph graph{device()};
    const auto body = [&] { sum(made.emplace_back(device(), std::vector{1.f, 2.f, 3.f})); };
    CHECK_THROWS_AS(graph.record(body), Error);
    CHECK(made.at(0).to_vector() == std::vector{1.f, 2.f, 3.f});
}

TEST_CASE("a result is copied into a buffer of its extents, and replaces any other") {
    const Buffer<float, 2> three{device(), {3, 2}, {1, 2, 3, 4, 5, 6}};
    const Buffer<float, 2> one{device(), {1, 2}, {10, 20}};
    auto totals = sum(three, Axis{1});
    const BufferView<float> view = totals;
    totals = sum(2 * three, Axis{1});
    CHECK(view.to_vector() == std::vector{6.f, 14.f, 22.f});
    totals = Buffer{sum(three, Axis{1})};
    CHECK(view.to_vector() == std::vector{6.f, 14.f, 22.f});
    totals = sum(one, Axis{1});
    CHECK(totals.to_vector() == std::vector{30.f});
}
