// Planted faults that the sanitizer must find, and near misses that it must not report.
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <functional>
#include <regex>

using namespace lathe;
using namespace lathe::test;

namespace {

struct Pair {
    int first, second;
};
LATHE_STRUCT(Pair, first, second);

/// What a kernel is given: two arguments and a shared array of 128 elements, its local id and its global id.
struct Scene {
    Span<int> a, b, tile;
    Value<Index> t, i;
};
using Body = std::function<void(const Scene&)>;

/// For two groups of 64.
std::string report_of(const Body& body, bool same_buffer = false) {
    const Setting sanitize("LATHE_SANITIZE", "1");
    const Kernel kernel{"k(a, b)", [&](Span<int> a, Span<int> b) {
        body({a, b, SharedArray<int>{128}, local_id(), global_id()});
    }};
    Buffer<int> a{device(), 256};
    Buffer<int> b{device(), 256};
    try {
        device().launch(kernel, Grid{2, 64}, a, same_buffer ? a.subspan(1, 255) : b.subspan(0, 256));
        device().synchronize();
    } catch (const KernelError& error) {
        return error.what();
    }
    return {};
}

void check_finds(const char* problem, int places, const std::vector<Body>& faults) {
    const std::regex deed(R"(work-item \(\d+, 0, 0\) [a-z ]+ at \S*sanitizer.cpp:\d+)");
    for (const Body& fault : faults) {
        const std::string report = report_of(fault);
        INFO("fault " << &fault - faults.data() << ": " << report);
        CHECK_THAT(report, contains(problem));
        CHECK(std::distance(std::sregex_iterator(report.begin(), report.end(), deed), {}) == places);
        CHECK(report_of(fault) == report);
    }
}

/// Group 0 writes, and group 1 reads once it sees the flag.
Body message(Order store, Order load, Scope scope = Scope::device) {
    return [=](const Scene& s) {
        if_(s.i == 0, [&] { s.a[0] = 1, atomic_store(s.b[0], 1, store, scope); });
        if_(s.i == 64 && atomic_load(s.b[0], load, scope) == 1, [&] { s.a[1] = s.a[0]; });
    };
}

} // namespace

TEST_CASE("a report names the element, both work-items and both lines") {
    const int line = __LINE__;
    const std::string report = report_of([](const Scene& s) {
        s.a[s.i] = 1;
        if_(s.i == 70, [&] { s.b[0] = s.a[3]; });
    });
    const auto at = [&](int below) { return " at " __FILE__ ":" + std::to_string(line + below); };
    CHECK_THAT(report,
               contains("data race on element 3 of argument 'a': work-item (70, 0, 0) reads it" + at(3)) &&
                   contains("work-item (3, 0, 0) writes it" + at(2)));
    CHECK_THAT(report_of([](const Scene& s) { s.a[s.i] = s.b[s.i]; }, true), contains("data race"));
}

TEST_CASE("races in global memory are found") {
    check_finds(
        "data race on element", 2,
        {
            [](const Scene& s) { s.a[0] = cast<int>(s.i); },
            [](const Scene& s) { s.a[s.b[s.i]] += 1; },
            [](const Scene& s) { s.a[s.t] = 1; },
            [](const Scene& s) { s.a[s.i] = s.a[s.i + 1]; },
            [](const Scene& s) { s.a[s.i / 2] = 1; },
            [](const Scene& s) { s.a[s.i] = 1, barrier(), s.b[s.i] = s.a[127 - s.i]; },
            [](const Scene& s) { atomic_add(s.a[0], 1), s.b[s.i] = s.a[0]; },
            [](const Scene& s) { if_(s.i == 0, [&] { s.a[0] = 0; }), atomic_add(s.a[0], 1); },
            [](const Scene& s) { s.a[s.i] = 1, s.a.as<std::uint8_t>()[4 * s.i + 7] = 1; },
            [](const Scene& s) { s.a.as<Pair>()[s.i] = Pair{}, s.b[s.i] = s.a.as<Pair>()[s.i ^ 1].second; },
            [](const Scene& s) { Function{"f", [](Span<int> out) { out[1] = 1; }}(s.a); },
            message(Order::relaxed, Order::acquire),
            message(Order::release, Order::relaxed),
            message(Order::release, Order::acquire, Scope::group),
        });
}

TEST_CASE("races in shared memory are found") {
    check_finds("of the shared array", 2,
                {
                    [](const Scene& s) { s.tile[s.t] = 1, s.a[s.i] = s.tile[s.t ^ 1]; },
                    [](const Scene& s) { s.tile[s.t] = 1, barrier(), s.tile[s.t] = s.tile[63 - s.t]; },
                    [](const Scene& s) {
        for (auto round : range(s.b[0] + 2)) s.tile[s.t] = round, barrier(), s.a[s.i] += s.tile[63 - s.t];
    },
                    [](const Scene& s) {
        s.tile[s.t] = 1, subgroup_barrier(), if_(s.t >= 32, [&] { s.a[s.i] = s.tile[s.t - 32]; });
    },
                    [](const Scene& s) { s.tile[s.t] = 0, atomic_add(s.tile[0], 1); },
                    [](const Scene& s) {
        s.tile[s.t] = 1, barrier();
        if_(s.t == 5, [&] { s.a[s.i] = s.tile[40]; }).else_([&] { s.tile[s.t] = 2; });
    },
                    [](const Scene& s) { SharedArray<int>{local_size()}[s.t / 2] = 1; },
                });
}

TEST_CASE("reads of unwritten shared memory are found") {
    check_finds("has not been written", 1,
                {
                    [](const Scene& s) { s.a[s.i] = s.tile[s.t]; },
                    [](const Scene& s) { s.tile[s.t] = 1, barrier(), s.a[s.i] = s.tile[s.t + 1]; },
                    [](const Scene& s) { atomic_add(s.tile[0], 1); },
                    [](const Scene& s) {
        if_(group_id() == 0, [&] { s.tile[s.t] = s.tile[s.t + 64] = 1; }), barrier(), s.a[s.i] = s.tile[0];
    },
                });
}

TEST_CASE("divergent barriers are found") {
    check_finds("divergent barrier", 2,
                {
                    [](const Scene& s) { if_(s.t < 5, [] { barrier(); }); },
                    [](const Scene& s) { if_(s.t >= 32, [] { return_(); }), barrier(); },
                    [](const Scene& s) { if_(s.t < 32, [] { barrier(); }).else_([] { barrier(); }); },
                    [](const Scene& s) { if_(s.t % 2 == 0, [] { barrier(); }).else_([] { barrier(); }); },
                    [](const Scene& s) {
        for ([[maybe_unused]] auto round : range(s.t / 16 + 1)) barrier();
    },
                });
}

TEST_CASE("right code is not reported") {
    const std::vector<Body> right{
        [](const Scene& s) { s.a[s.i] += s.a[200]; },
        [](const Scene& s) { s.a.as<std::uint8_t>()[s.i] = 1; },
        [](const Scene& s) { s.a[s.i] = 1, barrier(), s.b[s.i] = s.a[s.i ^ 33]; },
        [](const Scene& s) { s.tile[s.t] = 1, subgroup_barrier(), s.a[s.i] = s.tile[s.t ^ 1]; },
        [](const Scene& s) { atomic_store(s.tile[0], 1), atomic_add(s.a[0], atomic_load(s.tile[0])); },
        [](const Scene& s) { barrier(), if_(s.t < 9, [] { return_(); }), s.a[s.i] = 1; },
        message(Order::release, Order::acquire),
    };
    for (const Body& body : right) CHECK_THAT(report_of(body), Catch::Matchers::Equals(""));
    const Setting wrong("LATHE_SANITIZE", "yes");
    CHECK_THAT(message_of<Error>([] { Kernel{"k", [] {}}; }), contains("LATHE_SANITIZE is 'yes'"));
}

TEST_CASE("elements that follow the global ids race only where the ids overlap") {
    const Setting sanitize("LATHE_SANITIZE", "1");
    Buffer<int> cells{device(), 64};
    const auto races = [&](const Kernel<void(Span<int>, Var<Index>)>& kernel, const Range& range) {
        return message_of<KernelError>([&] {
            device().launch(kernel, range, cells, 4);
            device().synchronize();
        });
    };
    const Kernel rows{"rows", [](Span<int> a, Var<Index>) { a.reshape(1, a.size())(0, global_id(0)) += 1; }};
    const Kernel neighbours{"neighbours",
                            [](Span<int> a, Var<Index>) { a[global_id()] = a[global_id() + 1]; }};
    const Kernel square{"square",
                        [](Span<int> a, Var<Index> width) { a[global_id(1) * width + global_id(0)] = 1; }};
    CHECK_THAT(races(rows, Range{4, 2}), contains("data race"));
    CHECK_THAT(races(neighbours, Range{4}), contains("data race"));
    CHECK_THAT(races(square, Range{5, 2}), contains("data race"));
    device().launch(square, Range{4, 2}, cells, 4);
    CHECK_NOTHROW(device().synchronize());
}
