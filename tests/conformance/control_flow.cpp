// Branches, loops and functions, with work-items that go different ways.
#include "support/kernels.hpp"

#include <climits>

using namespace lathe;
using namespace lathe::test;
using Ints = std::vector<int>;

TEST_CASE("a chain of branches takes one arm") {
    CHECK(each<int>(100, [](auto i) {
        Var r = 0;
        if_(i % 3 == 0, [&] { r = 1; }).else_if_([&] { return 90 / (i % 3) == 90; }, [&] {
            r = 2;
        }).else_([&] { if_(i > 50, [&] { r = 3; }); });
        return r;
    }) == tabulate(100, [](int i) {
        return i % 3 == 0 ? 1 : i % 3 == 1 ? 2 : i > 50 ? 3 : 0;
    }));
}

TEST_CASE("each work-item leaves a loop in its own time") {
    CHECK(each<int>(200, [](auto i) {
        Var n = i + 1;
        Var steps = 0;
        while_([&] { return n != 1; }, [&] {
            n = select(n % 2 == 0, n / 2, 3 * n + 1);
            ++steps;
        });
        return steps;
    }) == tabulate(200, [](int i) {
        int steps = 0;
        for (int n = i + 1; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        return steps;
    }));
}

TEST_CASE("break_, continue_ and return_ work in nested loops") {
    CHECK(run<int>(Range{70}, 70, [](Span<int> out) {
        const auto i = cast<int>(global_id());
        for (auto a : range(i % 9)) {
            if_(a == 2, [] { continue_(); });
            for (auto b : range(a, 20, 3)) {
                if_(a * b == i, [] { return_(); });
                if_(b > i % 17, [] { break_(); });
                out[i] += b;
            }
        }
        out[i] += 1000;
    }) == tabulate(70, [](int i) {
        int sum = 0;
        for (int a = 0; a < i % 9; ++a)
            for (int b = a; b < 20 && a != 2; b += 3) {
                if (a * b == i) return sum;
                if (b > i % 17) break;
                sum += b;
            }
        return sum + 1000;
    }));
}

TEST_CASE("a branch that takes an element and clears it keeps what it took") {
    const Kernel take{"take(from, to)", [](Span<int> from, Span<int> to) {
        const auto i = global_id();
        Var taken = -1;
        if_(i % 3 == 0, [&] {
            taken = from[i];
            from[i] = 0;
        });
        to[i] = taken;
    }};
    Buffer<int> to{device(), 100};
    device().launch(take, Range{100}, upload(std::vector(100, 7)), to);
    CHECK(to.to_vector() == tabulate(100, [](int i) { return i % 3 == 0 ? 7 : -1; }));
}

TEST_CASE("a range counts down, and never wraps") {
    const auto trips = [](auto& begin, auto& end, auto& step) {
        Var count = 0;
        for ([[maybe_unused]] auto i : range(begin, end, step)) ++count;
        return count;
    };
    CHECK(map<int>(trips, Ints{10, 0, INT_MAX - 5, INT_MIN + 5, 3}, Ints{0, 10, INT_MAX, INT_MIN, 3},
                   Ints{-3, -1, 4, -4, 1}) == Ints{4, 0, 2, 2, 0});
}

TEST_CASE("an unroll hint keeps the meaning") {
    for (const int copies : {1, 4})
        CHECK(each<int>(40, [&](auto i) {
            Var sum = 0;
            for (auto k : range(i).unroll(copies)) sum = sum * 3 % 1001 + k;
            return sum;
        }) == tabulate(40, [](int i) {
            int sum = 0;
            for (int k = 0; k < i; ++k) sum = sum * 3 % 1001 + k;
            return sum;
        }));
}

TEST_CASE("a Function is traced once, and takes values, references and spans") {
    int traces = 0;
    const Function add_from{"add_from(total, from, i)",
                            [&](Var<int>& total, Span<const int> from, Var<int> i) {
        ++traces;
        total += from[i++];
        return total > 10;
    }};
    const Function twice{"twice", [&](Var<int>& total, Span<const int> from) {
        return add_from(total, from, 0) || add_from(total, from, 1);
    }};
    CHECK(each<int>(20, [&](auto i) {
        PrivateArray<int> own{2};
        own[i % 2] = i;
        Var total = 0;
        const auto large = twice(total, own);
        add_from(total, table(Ints{100, 200}), i % 2);
        return select(large, -total, total);
    }) == tabulate(20, [](int i) { return (i + 100 + 100 * (i % 2)) * (i > 10 ? -1 : 1); }));
    CHECK(traces == 1);
}

TEST_CASE("a Function may hold a barrier") {
    const Function rotate{"rotate(ring, value)", [](Span<int> ring, Var<int> value) {
        ring[local_id()] = value;
        barrier();
        value = ring[(local_id() + 1) % local_size()];
        barrier();
        return value;
    }};
    CHECK(each_in_groups<int>(2, 70, [&](auto i) {
        SharedArray<int> ring{local_size()};
        return rotate(ring, rotate(ring, i));
    }) == tabulate(140, [](int i) { return i / 70 * 70 + (i + 2) % 70; }));
}
