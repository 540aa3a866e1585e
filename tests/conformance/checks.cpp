// Checked kernels: rule 11.
#include "support/kernels.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;
using Ints = std::vector<int>;

namespace {

template <Shape S, std::invocable<Span<int>> F>
std::string fault_of(const S& shape, Index count, F body) {
    return message_of<KernelError>([&] { run<int>(shape, count, body); });
}

} // namespace

TEST_CASE("an index out of bounds is named, touches nothing, and leaves the device usable") {
    int line = 0;
    const Kernel fill{"fill(target, shift)", [&](Span<int> target, Var<int> shift) {
        target[global_id() + shift] = (line = __LINE__, 1);
    }};
    Buffer<int> whole{device(), 12};
    device().launch(fill, Range{11}, whole.subspan(1, 10), 0);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }),
               contains("checks.cpp:" + std::to_string(line)) && contains("kernel 'fill'") &&
                   contains("argument 'target'") && contains("index 10 ") && contains("extent is 10") &&
                   contains("work-item (10, 0, 0)"));
    device().launch(fill, Range{10}, whole.subspan(1, 10), -1);
    CHECK_THAT(message_of<KernelError>([&] { (void)whole.to_vector(); }), contains("index -1 "));
    device().launch(fill, Range{10}, whole.subspan(1, 10), 0);
    CHECK(whole.to_vector() == Ints{0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0});
}

TEST_CASE("each dimension, array and view is checked") {
    CHECK_THAT(
        fault_of(Range{5, 2}, 16,
                 [](Span<int> a) { atomic_store(a.reshape(4, 4)(0, global_id(0) * global_id(1)), 1); }),
        contains("dimension 1") && contains("work-item (4, 1, 0)"));
    CHECK_THAT(fault_of(Grid{1, 9}, 9, [](Span<int>) { SharedArray<int>{8}[local_id()] = 1; }),
               contains("shared array") && contains("index 8 "));
    CHECK_THAT(fault_of(Range{4}, 4, [](Span<int> a) { a[0] = PrivateArray<int>{3}[global_id()]; }),
               contains("private array"));
    CHECK_THAT(fault_of(Range{3}, 4, [](Span<int> a) { a[0] = table(Ints{1, 2})[global_id()]; }),
               contains("table"));
    CHECK_THAT(fault_of(Range{1}, 4, [](Span<int> a) { a.subspan(2, 3)[0] = 1; }), contains("count 3"));
    CHECK_THAT(fault_of(Range{1}, 4, [](Span<int> a) { a.subspan(1, 2)[2] = 1; }), contains("extent is 2"));
    CHECK_THAT(fault_of(Range{1}, 4, [](Span<int> a) { a.reshape(3, 2)(0, 0) = 1; }), contains("reshape"));
    CHECK_THAT(fault_of(Range{1}, 4, [](Span<int> a) { a.subspan(1, 2).as<Index>()[0] = 1; }),
               contains("multiple of 8"));
    CHECK_THAT(fault_of(Range{1}, 4, [](Span<int> a) { atomic_add(a[4], 1); }), contains("index 4 "));
}

TEST_CASE("division by zero and assert_ are checked") {
    CHECK_THAT(
        fault_of(Range{50}, 50, [](Span<int> a) { a[global_id()] = cast<int>(7 % (global_id() - 41)); }),
        contains("division by zero") && contains("(41, 0, 0)"));
    const Kernel guarded{"guarded(a)", [](Span<int> a) {
        assert_(a[0] != 0, "100% {} \"sure\"");
        a[1] = 1;
    }};
    Buffer<int> a{device(), 2};
    device().launch(guarded, Range{1}, a);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("100% {} \"sure\""));
    CHECK(a.to_vector() == Ints{0, 0});
}

TEST_CASE("an unchecked kernel has no checks") {
    const Setting unwatched("LATHE_SANITIZE", "0"); // It would find the stray index.
    CHECK(run_one<int>(2, [](Span<int> a) {
        assert_(a[0] == 1);
        a.subspan(0, 1)[1] = 5;
    }, {.checked = false}) == Ints{0, 5});
}

TEST_CASE("a failure does not leave its group at a barrier") {
    for (const int culprit : {0, 77})
        CHECK_THAT(fault_of(Grid{2, 128}, 256,
                            [&](Span<int> a) {
            SharedArray<Index> trips{128};
            for (auto round : range(a.size() / 64)) {
                trips[local_id()] = a[select(global_id() == culprit && round == 1, -5, global_id())] + 2;
                barrier();
                for ([[maybe_unused]] auto trip : range(trips[culprit])) barrier();
                if_(round == a[0], [] { barrier(); });
                barrier();
            }
        }),
                   contains("index -5 ") && contains("(" + std::to_string(culprit) + ", 0, 0)"));
}

TEST_CASE("a failure does not leave others waiting for its value") {
    CHECK_THAT(fault_of(Grid{2, 1}, 2,
                        [](Span<int> a) {
        if_(group_id() == 0, [&] { atomic_store(a[0], a[2] + 1); });
        while_([&] { return atomic_load(a[0]) == 0; }, [] {});
    }),
               contains("index 2 "));
    CHECK_THAT(fault_of(Grid{1, 64}, 2,
                        [](Span<int> a) {
        SharedArray<int> done{1};
        atomic_store(done[0], 0);
        barrier();
        while_([&] { return done[0] == 0; }, [&] {
            barrier();
            if_(local_id() == 63, [&] { done[0] = a[3] + 1; });
            barrier();
        });
    }),
               contains("index 3 "));
}

TEST_CASE("the first of several failed launches is the one reported") {
    const Kernel first{"first(a)", [](Span<int> a) { a[5] = 1; }};
    const Kernel second{"second(a)", [](Span<int> a) { a[6] = 1; }};
    Buffer<int> a{device(), 1};
    device().launch(first, Range{1}, a);
    device().launch(second, Range{1}, a);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("'first'"));
    CHECK_NOTHROW(device().synchronize());
}
