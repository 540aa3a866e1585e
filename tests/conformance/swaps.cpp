// Spans and arrays that are swapped or chosen while the kernel runs.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

using Ints = std::vector<int>;

TEST_CASE("arrays and spans are swapped on each trip of a loop") {
    // Each step adds the right neighbour's value, in shared, private and global memory.
    const Kernel kernel{"steps(n, from, to, out)",
                        [](Var<int> n, Span<int> from, Span<int> to, Span<int, 2> out) {
        const auto t = local_id();
        SharedArray<int> tile{8};
        SharedArray<int> next_tile{local_size()};
        PrivateArray<int> own{8};
        PrivateArray<int> next_own{8};
        const Span<const int> first = from;
        tile[t] = from[t];
        for (auto k : range(8)) own[k] = from[k];
        for ([[maybe_unused]] auto step : range(n)) {
            barrier();
            next_tile[t] = tile[t] + tile[(t + 1) % 8];
            to[t] = from[t] + from[(t + 1) % 8];
            for (auto k : range(8)) next_own[k] = own[k] + own[(k + 1) % 8];
            swap(from, to);
            swap(own, next_own);
            using std::swap;
            swap(tile, next_tile);
        }
        out(0, t) = tile[t];
        out(1, t) = own[t];
        out(2, t) = from[t];
        out(3, t) = first[t];
    }};
    for (const int steps : {0, 3, 4}) {
        Ints last{1, 2, 3, 5, 8, 13, 21, 34};
        Buffer from = upload(last);
        Buffer<int> to{device(), 8};
        Buffer<int, 2> out{device(), {4, 8}};
        device().launch(kernel, Grid{1, 8}, steps, from, to, out);
        for (int step = 0; step < steps; ++step)
            last = tabulate(8, [&](int i) { return last[i] + last[(i + 1) % 8]; });
        for (int row = 0; row < 3; ++row) CHECK(out.row(row).to_vector() == last);
        CHECK(out.row(3).to_vector() == from.to_vector());
    }
}

TEST_CASE("variables, and vectors of them, are swapped on each trip of a loop") {
    const Ints got = each<int>(4, [](Value<int> i) {
        std::vector<Var<int>> now(2);
        std::vector<Var<int>> next(2);
        now[0] = 1;
        for ([[maybe_unused]] auto step : range(i)) {
            next[0] = now[0] + now[1];
            next[1] = 2 * now[0];
            swap(next[0], next[1]);
            swap(now, next);
        }
        return now[0] * 100 + now[1];
    });
    CHECK(got == Ints{100, 201, 403, 807});
}

TEST_CASE("a swap takes along the extents, and a check follows them") {
    const Kernel kernel{"k(at, a, b, out)",
                        [](Var<int> at, Span<const int> a, Span<const int> b, Span<int> out) {
        const auto i = global_id();
        Var trips = 0;
        while_([&] { return trips++ < i; }, [&] {
            out[i] = out[i] * 10 + cast<int>(a.size());
            swap(a, b);
        });
        out[i] = out[i] * 100 + a[select(i == 3, at, 0)];
    }};
    const Buffer a = upload(Ints{10, 11, 12});
    const Buffer b = upload(Ints{20, 21});
    Buffer<int> out{device(), 4};
    device().launch(kernel, Range{4}, 1, a, b, out);
    CHECK(out.to_vector() == Ints{10, 320, 3210, 32321});
    device().launch(kernel, Range{4}, 2, a, b, out);
    CHECK_THAT(message_of<KernelError>([&] { (void)out.to_vector(); }),
               contains("index 2 is out of bounds for argument 'a' or argument 'b', whose extent is 2"));
}

TEST_CASE("select and swap mix kinds of memory, also in a Function") {
    const Function pick{"pick(first, a, b)", [](Var<bool> first, Span<const int> a, Span<const int> b) {
        if_(first, [&] { swap(a, b); });
        return b[b.size() - 1];
    }};
    const Ints got = run<int>(Range{4}, 16, [&](Span<int> all) {
        const auto i = global_id();
        const Span<int> out = all.reshape(4, 4).row(i);
        const Span<const int> primes = table(std::array{2, 3, 5, 7});
        PrivateArray<int> own{2};
        const Span<int> chosen = select(i % 2 == 0, own, out.subspan(2, 2));
        chosen[1] = 40;
        atomic_add(chosen[1], 1);
        atomic_compare_exchange(chosen[1], 41, 42);
        // The subspan is out of bounds where it is not chosen.
        out[0] = select(i < 3, [&] { return primes.subspan(i + 1, 1); }, out.subspan(3, 1))[0];
        out[1] = pick(i < 2, primes, own);
    });
    CHECK(got == Ints{3, 7, 0, 0, 5, 7, 0, 42, 7, 42, 0, 0, 42, 0, 0, 42});
}

TEST_CASE("two buffers of asynchronous copies are swapped") {
    const Function fetch{"fetch(to, from, at)", [](Span<int> to, Span<const int> from, Var<Index> at) {
        copy_async(to[local_id()], from[at]);
        commit_copies();
    }};
    const Kernel kernel{"k(in, out)", [&](Span<const int> in, Span<int> out) {
        const auto t = local_id();
        SharedArray<int> current{4};
        SharedArray<int> next{4};
        fetch(current, in, t);
        for (auto at : range(4, in.size() + 4, 4)) {
            fetch(next, in, (at + t) % in.size());
            wait_for_copies(1);
            barrier();
            out[t] = out[t] * 100 + current[3 - t];
            barrier();
            swap(current, next);
        }
        wait_for_copies();
    }};
    Buffer<int> out{device(), 4};
    device().launch(kernel, Grid{1, 4}, upload(tabulate(12, [](int i) { return i + 1; })), out);
    CHECK(out.to_vector() == Ints{40812, 30711, 20610, 10509});
}

TEST_CASE("a shuffle from an absent lane gives the caller's own value", "[subgroups]") {
    // Lanes 0, 4 and 8 have ended, and there are none from 12 on.
    const Ints got = each_in_groups<int>(1, 12, [](Value<int> i) {
        if_(i % 4 == 0, [] { return_(); });
        return shuffle(i * 10, i % 3 * 7);
    });
    CHECK(got == Ints{0, 70, 20, 30, 0, 50, 60, 70, 0, 90, 70, 110});
}
