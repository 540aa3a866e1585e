// What a work-item does after a check has failed, and what its group does.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;
using Ints = std::vector<int>;

namespace {

std::string next_failure() {
    return message_of<KernelError>([] { device().synchronize(); });
}

} // namespace

TEST_CASE("among gathers, the first failure is reported, and nothing after it is written") {
    const Kernel kernel{"k(out, in, order)", [](Span<int> out, Span<const int> in, Span<const int> order) {
        Var sum = 0;
        for (int n = 0; n < 6; ++n) {
            sum += in[order[n]];
            if (n % 2) out[n / 2] = sum;
        }
    }};
    const Buffer in = upload(Ints{1, 2, 4});
    Buffer<int> out{device(), 3};
    device().launch(kernel, Range{1}, out, in, upload(Ints{0, 1, 2, -7, 1 << 30, 1}));
    CHECK_THAT(next_failure(), contains("index -7 ") && contains("'in'"));
    CHECK(out.to_vector() == Ints{3, 0, 0});
    device().launch(kernel, Range{1}, out, in.subspan(0, 0), upload(Ints(6, 0)));
    CHECK_THAT(next_failure(), contains("index 0 ") && contains("extent is 0"));
}

TEST_CASE("a failure is found in any iteration of an unrolled loop") {
    const Kernel kernel{"k(out, in, order, count)",
                        [](Span<int> out, Span<const int> in, Span<const int> order, Span<const int> count) {
        Var sum = 0;
        for (auto k : range(count[0])) sum += in[order[k]];
        out[0] = sum;
    }};
    constexpr int length = 39;
    const Buffer in = upload(Ints{1, 10});
    Buffer<int> out{device(), 1};
    for (int count = 0; count <= length; ++count) {
        device().launch(kernel, Range{1}, out, in, upload(tabulate(length, [](int k) { return k % 2; })),
                        upload(Ints{count}));
        CHECK(out.to_vector() == Ints{count / 2 * 11 + count % 2});
        // Past `count`, there is no element of `order` to fail at.
        const Ints order = tabulate(length, [&](int k) { return k < count ? 0 : 100 + k; });
        device().launch(kernel, Range{1}, out, in, upload(order), upload(Ints{length + 5}));
        CHECK_THAT(next_failure(), count < length
                                       ? contains("index " + std::to_string(100 + count) +
                                                  " is out of bounds for argument 'in'")
                                       : contains("index 39 is out of bounds for argument 'order'"));
    }
}

TEST_CASE("a failed work-item reaches the barriers of a loop, and writes nothing more") {
    const Kernel kernel{"k(a, marks, n)", [](Span<int> a, Span<int> marks, Var<int> n) {
        const auto i = global_id() * 8;
        a[i] = 0;
        for (auto k : range(min(n, 8))) {
            a[i + k] += 1;
            barrier();
            marks[global_id()] += 1;
        }
    }};
    // The last work-item fails before the loop, and then in its fourth iteration.
    for (const int room : {0, 3}) {
        Buffer<int> a{device(), 63 * 8 + room};
        Buffer<int> marks{device(), 64};
        device().launch(kernel, Grid{1, 64}, a, marks, 6);
        CHECK_THAT(next_failure(),
                   contains("(63, 0, 0)") && contains("index " + std::to_string(63 * 8 + room) + " "));
        const Ints rounds = marks.to_vector();
        CHECK(rounds.back() <= room);
        // The CPU ends the whole group.
        if (device().info().id != "cpu")
            CHECK(rounds == tabulate(64, [&](int i) { return i < 63 ? 6 : room; }));
    }
}

TEST_CASE("a failed work-item does not keep its subgroup in a loop", "[subgroups]") {
    for (const bool sums_inside : {false, true})
        for (const bool data_steers : {false, true}) {
            const Kernel kernel{"k(out, in)", [&](Span<int> out, Span<const int> in) {
                const Var own = in[in[0] + global_id()];
                if (data_steers) if_(subgroup_any(own > 100), [] { subgroup_barrier(); });
                const auto stride = shuffle(own, 0);
                Var<unsigned> at = 0U;
                while_([&] { return at != 64; }, [&] {
                    at += cast<unsigned>(stride) & 8;
                    if (sums_inside) at = subgroup_max(at);
                });
                out[global_id()] = cast<int>(at);
            }};
            Ints in(64, 8);
            Buffer<int> out{device(), 32};
            device().launch(kernel, Grid{1, 32}, out, upload(in));
            CHECK(out.to_vector() == Ints(32, 64));
            in[0] = -1;
            device().launch(kernel, Grid{1, 32}, out, upload(in));
            CHECK_THAT(next_failure(), contains("index -1 ") && contains("(0, 0, 0)"));
        }
}

TEST_CASE("a failed work-item does not keep its group in a loop after a barrier") {
    const Kernel kernel{"k(out, in)", [](Span<int> out, Span<const int> in) {
        SharedArray<unsigned> stride{1};
        if_(local_id() == 0, [&] { stride[0] = 0U; });
        barrier();
        if_(local_id() == 5, [&] { stride[0] = cast<unsigned>(in[in[0]]); });
        barrier();
        Var<unsigned> at = 1U;
        while_([&] { return at < 64; }, [&] { at += at * stride[0]; });
        out[global_id()] = cast<int>(at);
    }};
    Buffer<int> out{device(), 64};
    device().launch(kernel, Grid{1, 64}, out, upload(Ints{1, 1}));
    CHECK(out.to_vector() == Ints(64, 64));
    device().launch(kernel, Grid{1, 64}, out, upload(Ints{2, 1}));
    CHECK_THAT(next_failure(), contains("index 2 ") && contains("(5, 0, 0)"));
}

TEST_CASE("a failure ends a loop of barriers that only its check bounds") {
    const Kernel stuck{"stuck(out, step)", [](Span<int> out, Var<int> step) {
        assert_(step > 0, "the step is positive");
        Var i = 0;
        while_([&] { return i < 100; }, [&] {
            out[local_id()] += 1;
            barrier();
            i += step;
        });
    }};
    Buffer<int> out{device(), 32};
    device().launch(stuck, Grid{1, 32}, out, 0);
    CHECK_THAT(next_failure(), contains("the step is positive"));

    for (const bool through_subspan : {false, true}) {
        const Kernel sum{"sum(out, in, n)", [&](Span<int> sums, Span<const int> in, Var<Index> n) {
            const Span<const int> part = through_subspan ? in.subspan(0, n) : in;
            for (auto k : range(n)) {
                sums[local_id()] += part[k];
                barrier();
            }
        }};
        device().launch(sum, Grid{1, 32}, out, upload(Ints(5, 1)), Index{1} << 50);
        CHECK_THAT(next_failure(), contains("'in'"));
    }
}

TEST_CASE("an unchecked load is not made after a failure") {
    const Function peek{"peek(z, j)",
                        [](Span<const int> z, Var<int> j) { return Var<int>{z.unchecked()[j]}; }};
    for (const bool in_function : {false, true}) {
        const Kernel kernel{"k(y, x, z, order)",
                            [&](Span<int> y, Span<const int> x, Span<const int> z, Span<const int> order) {
            const auto i = global_id();
            const Var<int> j = order[i];
            const Var<int> next = order[i + 1];
            const Var<int> checked = x[j];
            const Var<int> unchecked = in_function ? peek(z, j) : Var<int>{z.unchecked()[j]};
            y[i] = checked + unchecked + x[next];
        }};
        Buffer<int> y{device(), 1};
        device().launch(kernel, Range{1}, y, upload(Ints{1}), upload(Ints{2}),
                        upload(Ints{2'000'000'000, 0}));
        CHECK_THAT(next_failure(), contains("index 2000000000 ") && contains("'x'"));
    }
}
