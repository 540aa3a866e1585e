// Checks that a launch proves, and what it says of the rest.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using In = Span<const int>;

/// The checks that stay when `body` reads a buffer of `extent` elements.
template <Shape S, std::invocable<In, Var<int>&> F>
std::size_t checks_left(const S& shape, Index extent, F body) {
    const Kernel kernel{"k(out, in)", [&](Span<int> out, In in) {
        Var sum = 0;
        body(in, sum);
        atomic_add(out[0], sum);
    }};
    return device()
        .remaining_checks(kernel, shape, Buffer<int>{device(), 1}, Buffer<int>{device(), extent})
        .size();
}

/// It needs no check at the smallest extent that serves, and keeps one below that.
template <Shape S, std::invocable<In, Var<int>&> F>
bool is_proved_exactly(const S& shape, Index extent, F body) {
    return checks_left(shape, extent, body) == 0 && checks_left(shape, extent - 1, body) > 0;
}

} // namespace

TEST_CASE("affine, clamped, guarded and strided indices need no check") {
    CHECK(is_proved_exactly(Range{100}, 202, [](In in, auto& sum) { sum = in[2 * global_id() + 3]; }));
    CHECK(is_proved_exactly(
        Range{10, 7}, 70, [](In in, auto& sum) { sum = in[global_id(1) * global_size(0) + global_id(0)]; }));
    CHECK(
        is_proved_exactly(Range{100}, 100, [](In in, auto& sum) { sum = in[99 - cast<int>(global_id())]; }));
    CHECK(is_proved_exactly(Range{100}, 1,
                            [](In in, auto& sum) { sum = in[clamp(global_id() - 2, 0, in.size() - 1)]; }));
    CHECK(is_proved_exactly(Range{100}, 50, [](In in, auto& sum) {
        if_(global_id() > 0 && global_id() < 49, [&] { sum = in[global_id() - 1] + in[global_id() + 1]; });
    }));
    CHECK(is_proved_exactly(Grid{1, 16}, 96, [](In in, auto& sum) {
        for (auto start : range(0, 90, 16)) sum += in[start + local_id()];
    }));
    CHECK(is_proved_exactly(Range{40}, 40, [](In in, auto& sum) {
        for (auto k : range(global_id())) sum += in[global_id() - k];
    }));
    CHECK(is_proved_exactly(Range{64}, 64,
                            [](In in, auto& sum) { sum = in[global_id() - global_id() % 8 + 7]; }));
    CHECK(is_proved_exactly(Range{5}, 256, [](In in, auto& sum) { sum = in[cast<std::uint8_t>(in[0])]; }));
    CHECK(checks_left(Grid{3, 32}, 1000, [](In in, auto& sum) {
        for (auto i : range(global_id(), in.size(), global_size())) sum += in[i];
    }) == 0);
    CHECK(checks_left(Range{9}, 1000, [](In in, auto& sum) {
        Var high = cast<int>(in.size());
        while_([&] { return sum < high; }, [&] {
            const auto middle = sum + (high - sum) / 2;
            if_(in[middle] < global_id(), [&] { sum = middle + 1; }).else_([&] { high = middle; });
        });
    }) == 0);
}

TEST_CASE("an index that wraps is not proved") {
    const Kernel kernel{"k(out, first)", [](Span<int> out, Var<int> first) {
        const auto i = first + cast<int>(global_id());
        out[cast<Index>(i) - first] = 1;
    }};
    Buffer<int> out{device(), 8};
    CHECK(device().remaining_checks(kernel, Range{8}, out, INT_MAX - 7).empty());
    device().launch(kernel, Range{8}, out, INT_MAX - 7);
    CHECK(out.to_vector() == std::vector(8, 1));
    device().launch(kernel, Range{8}, out, INT_MAX - 6);
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }),
               contains("index -4294967289 ") && contains("(7, 0, 0)"));
}

TEST_CASE("remaining_checks names each line, and says why") {
    const int first_line = __LINE__ + 2;
    const Kernel kernel{"k(out, in, order, shift)", [](Span<int, 2> out, In in, In order, Var<int> shift) {
        const auto gathered = in[order[global_id()]];
        out(0, global_id() + shift) = gathered;
        assert_(shift < 2, "the shift is small");
    }};
    Buffer<int, 2> out{device(), {1, 10}};
    const Buffer<int> in{device(), 10};
    const std::vector<RemainingCheck> checks = device().remaining_checks(kernel, Range{10}, out, in, in, 3);
    REQUIRE(checks.size() == 3);
    for (int line = first_line; const RemainingCheck& check : checks) {
        CHECK_THAT(check.file, contains("proofs.cpp"));
        CHECK(check.line == line++);
    }
    CHECK(checks[0].subject == "argument 'in'");
    CHECK(checks[0].reason == "it depends on data");
    CHECK(checks[1].subject == "dimension 1 of argument 'out'");
    CHECK(checks[1].reason == "the index may be from 3 to 12, and the extent is 10");
    CHECK_THAT(checks[2].subject, contains("the shift is small"));
    CHECK(device().remaining_checks(kernel, Range{10}, out, in, in, 0).size() == 1);
}

TEST_CASE("a struct's members take part in proofs") {
    const Kernel kernel{"k(out, corner)", [](Span<int, 2> out, Var<Vec<int, 2>> corner) {
        const Var at = corner + Vec{1, 2};
        out(at.y + global_id(1), at.x + global_id(0)) = 1;
    }};
    Buffer<int, 2> out{device(), {10, 10}};
    CHECK(device().remaining_checks(kernel, Range{4, 4}, out, Vec{5, 4}).empty());
    CHECK(device().remaining_checks(kernel, Range{4, 4}, out, Vec{5, 5}).size() == 1);
}

TEST_CASE("a graph proves again when a scalar changes") {
    const Kernel kernel{"k(out, shift)",
                        [](Span<int> out, Var<int> shift) { out[global_id() + shift] += 1; }};
    Buffer<int> whole{device(), 6};
    GraphScalar<int> shift{0};
    Graph graph{device()};
    graph.launch(kernel, Range{4}, whole.subspan(0, 5), shift);
    graph.replay();
    shift = 1;
    graph.replay();
    CHECK(whole.to_vector() == std::vector{1, 2, 2, 2, 1, 0});
    shift = 2;
    graph.replay();
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("index 5 "));
    CHECK(whole.to_vector().back() == 0);
}

TEST_CASE("a kernel with many different proofs stays right") {
    constexpr int count = 5;
    const Kernel kernel{"k(out, limits)", [](Span<int> out, Var<std::array<int, count>> limits) {
        for (int n = 0; n < count; ++n)
            if_(global_id() < limits[n], [&] { atomic_add(out[global_id() + n], 1); });
    }};
    Buffer<int> out{device(), 8};
    for (int failing = 0; failing < 1 << count; ++failing) {
        std::array<int, count> limits{};
        for (int n = 0; n < count; ++n) limits[n] = 8 - n + (failing >> n & 1);
        device().launch(kernel, Range{9}, out, limits);
        if (failing == 0)
            CHECK_NOTHROW(device().synchronize());
        else
            CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("index 8 "));
    }
}

TEST_CASE("kernels that differ only in their options do not share proofs", "[subgroups]") {
    const auto with_subgroups_of = [](int size) {
        return Kernel{"k(out)", Options{.subgroup_size = size}, [](Span<int> out) { out[lane_id()] = 7; }};
    };
    Buffer<int> all{device(), 32};
    try {
        device().launch(with_subgroups_of(16), Grid{1, 32}, all.subspan(0, 16));
    } catch (const CompileError&) { // NOLINT(bugprone-empty-catch): NVIDIA has only 32.
    }
    device().launch(with_subgroups_of(32), Grid{1, 32}, all.subspan(0, 16));
    CHECK_THROWS_AS(device().synchronize(), KernelError);
    CHECK(all.to_vector()[16] == 0);
}

TEST_CASE("a float that is cast and clamped is a safe index, however large") {
    const Kernel kernel{"k(out, in, at)", [](Span<int> out, Span<const int> in, Span<const float> at) {
        out[global_id()] = in[clamp(cast<Index>(at[global_id()]), 1, in.size() - 1)];
    }};
    const Buffer in = upload(std::vector{10, 11, 12, 13});
    const Buffer at = upload(std::vector{-0x1p40f, -0x1p32f, 2.5f, 0x1p31f, 0x1p32f, INFINITY, NAN});
    Buffer<int> out{device(), 7};
    CHECK(device().remaining_checks(kernel, Range{7}, out, in, at).empty());
    device().launch(kernel, Range{7}, out, in, at);
    CHECK(out.to_vector() == std::vector{11, 11, 12, 13, 13, 13, 11});
}

TEMPLATE_TEST_CASE("a proof ends exactly where its index wraps", "", std::int16_t, int) {
    const Kernel kernel{"k(out, first)", [](Span<int> out, Var<Index> first) {
        out[cast<Index>(cast<TestType>(first + global_id())) - first] = 1;
    }};
    constexpr Index lowest = std::numeric_limits<TestType>::min();
    constexpr Index highest = std::numeric_limits<TestType>::max();
    Buffer<int> out{device(), 4};
    for (const Index first : {lowest, highest - 3})
        CHECK(device().remaining_checks(kernel, Range{4}, out, first).empty());
    for (const Index first : {lowest - 1, highest - 2}) {
        device().launch(kernel, Range{4}, out, first);
        CHECK_THROWS_AS(device().synchronize(), KernelError);
    }
}
