// The views, shapes and writes that are refused, and what each refusal says.
#include "chains.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Action = std::function<void()>;

std::string refusal(const Action& action) { return message_of<Error>(action); }

/// The first, last and step of slices that an extent of 4 does not allow.
constexpr Triple bad_slices[] = {{-1, 2, 1}, {3, 2, 1}, {0, 5, 1}, {5, 5, 1}, {0, 4, 0}, {0, 4, -1}};

} // namespace

TEST_CASE("the host refuses a view that is out of bounds") {
    auto m = numbered(3, 4);
    for (const Triple& bad : bad_slices) {
        CAPTURE(bad);
        CHECK_THAT(refusal([&] { (void)m.slice(1, bad[0], bad[1], bad[2]); }), contains("slice"));
    }
    CHECK(m.slice(1, 4, 4).size() == 0);
    CHECK(m.slice(1, 1, 4, std::numeric_limits<Index>::max()).extent(1) == 1);
    CHECK_THAT(refusal([&] { (void)m.pick(1, 7); }), contains("7") && contains("4"));
    CHECK_THAT(refusal([&] { (void)m.column(-1); }), contains("-1"));
    CHECK_THAT(refusal([&] { (void)m.transposed().row(4); }), contains("4"));
}

TEST_CASE("a kernel fails on a view that is out of bounds, or that needs a copy") {
    const Kernel kernel{"cut(m, first, last, step, column, out)",
                        [](Span<const int, 2> m, Var<Index> first, Var<Index> last, Var<Index> step,
                           Var<Index> column, Span<int> out) {
        const auto part = m.slice(1, first, last, step);
        out[0] = part.column(column)[0];
        out[1] = part.reshape(part.size())[1];
    }};
    const auto m = numbered(3, 4);
    Buffer<int> out{device(), 2};
    const auto launch = [&](const Triple& bounds, Index column) {
        device().launch(kernel, Range{1}, m, bounds[0], bounds[1], bounds[2], column, out);
        device().synchronize();
    };
    for (const Triple& bad : bad_slices) {
        CAPTURE(bad);
        CHECK_THAT(message_of<KernelError>([&] { launch(bad, 0); }),
                   contains("slice") && contains("refusals.cpp"));
    }
    // The matrix has this column, and the slice does not.
    CHECK_THAT(message_of<KernelError>([&] { launch({0, 4, 2}, 2); }), contains("refusals.cpp"));
    CHECK_THAT(message_of<KernelError>([&] { launch({0, 3, 1}, 0); }), contains("reshape"));
    launch({1, 4, 2}, 1);
    CHECK(out.to_vector() == std::vector{4, 4});
}

TEST_CASE("a bad axis or permutation is refused, on the host and while tracing") {
    const auto each_mistake = [](auto& m) {
        return std::vector<Action>{[&] { (void)m.slice(2, 0, 1); }, [&] { (void)m.slice(-1, 0, 1); },
                                   [&] { (void)m.pick(2, 0); },     [&] { (void)m.flipped(2); },
                                   [&] { (void)m.with_axis(3); },   [&] { (void)m.stride(2); },
                                   [&] { (void)m.permuted(0, 0); }, [&] { (void)m.permuted(0, 2); }};
    };
    const auto names_the_mistake = [](const std::string& message) {
        CHECK_THAT(message, contains("axis") || contains("axes") || contains("dimension"));
    };
    auto matrix = numbered(3, 4);
    const std::vector<Action> mistakes = each_mistake(matrix);
    for (std::size_t i = 0; i < mistakes.size(); ++i) {
        CAPTURE(i);
        names_the_mistake(refusal(mistakes[i]));
        names_the_mistake(message_of<TraceError>(
            [&] { return Kernel{"k(m)", [&](Span<int, 2> m) { each_mistake(m)[i](); }}; }));
    }
}

TEST_CASE("shapes that do not broadcast are refused with both") {
    auto m = numbered(3, 4);
    auto other = numbered(5, 4);
    auto row = numbered(1, 4);
    CHECK_THAT(refusal([&] { m = m + other; }), contains("3 x 4") && contains("5 x 4"));
    CHECK_THAT(refusal([&] { m = m.transposed(); }), contains("3 x 4") && contains("4 x 3"));
    CHECK_THAT(refusal([&] { (void)m.broadcast_to(5, 4); }), contains("3 x 4") && contains("5 x 4"));
    // What is written never grows.
    CHECK_THAT(refusal([&] { row = row + m; }), contains("3 x 4") && contains("1 x 4"));
    CHECK(m.to_vector() == counting(12));
}

TEST_CASE("a copy does not broadcast") {
    auto m = numbered(3, 4);
    const auto row = numbered(1, 4);
    CHECK_THROWS_WITH(m.copy_from(row), contains("3 x 4") && contains("1 x 4"));
    CHECK_THROWS_WITH(Stream{device()}.copy(m, row), contains("3 x 4") && contains("1 x 4"));
    CHECK_THROWS_WITH(Graph{device()}.copy(m, row), contains("3 x 4") && contains("1 x 4"));
}

TEST_CASE("outputs, and a graph's copy, refuse strided views that share an element") {
    auto m = numbered(4, 4);
    auto row = m.row(1);
    auto column = m.column(2);
    CHECK_THAT(refusal([&] { outputs(row, column) = std::tuple{row + 1, column + 1}; }), contains("overlap"));
    Graph graph{device()};
    CHECK_THAT(refusal([&] { graph.copy(row, column); }), contains("overlap"));
    graph.copy(m.column(0), column);
    graph.replay();
    CHECK(m.row(3).to_vector() == std::vector{15, 14, 15, 16});
}

TEST_CASE("two views are judged to overlap exactly when they share an element") {
    constexpr Index side = 5;
    Mirrored memory{{side, side, side}};
    for (int seed = 0; seed < rounds(6); ++seed) {
        Dice dice{seed};
        const Triple extents{2, dice.between(2, 3), 3};
        const Chain to = random_chain_to(dice, side, extents);
        const Chain from = random_chain_to(dice, side, extents);
        CAPTURE(text_of(to), text_of(from));
        const std::vector<int> written = memory.whole.after(to).places;
        const Action copy = [&] { Graph{device()}.copy(memory.view(to), memory.view(from)); };
        if (std::ranges::find_first_of(written, memory.whole.after(from).places) == written.end())
            REQUIRE_NOTHROW(copy());
        else
            REQUIRE_THAT(refusal(copy), contains("overlap"));
    }
}

TEST_CASE("wrapped memory may have a pitch, and is not written if it repeats an element") {
    auto memory = numbered(12);
    static_assert(std::same_as<decltype(memory.broadcast_to(2, 12)), BufferView<const int, 2>>);
    auto pitched = wrap<2>(device(), memory.native(), {3, 2}, Strides{4, 1});
    CHECK(pitched.to_vector() == std::vector{1, 2, 5, 6, 9, 10});

    const Kernel store{"store(m)", [](Span<int, 2> m) { m(0, 0) = 0; }};
    // The second has no stride of 0, but its rows share elements.
    for (const int pitch : {0, 1}) {
        CAPTURE(pitch);
        auto repeating = wrap<2>(device(), memory.native(), {3, 2}, Strides{pitch, 1});
        CHECK(repeating.to_vector() == tabulate(6, [&](int i) { return 1 + i / 2 * pitch + i % 2; }));
        for (const Action& write : std::vector<Action>{
                 [&] { fill(repeating, 0); },
                 [&] { repeating.copy_from(counting(6)); },
                 [&] { repeating.copy_from(numbered(3, 2)); },
                 [&] { Graph{device()}.copy(repeating, numbered(3, 2)); },
                 [&] { device().launch(store, Range{1}, repeating); },
             })
            CHECK_THAT(refusal(write), contains("repeat"));
    }
    CHECK(memory.to_vector() == counting(12));

    fill(pitched, 0);
    CHECK(memory.to_vector() == std::vector{0, 0, 3, 4, 0, 0, 7, 8, 0, 0, 11, 12});
}

TEST_CASE("indices and a scan's input are not broadcast") {
    const Buffer values{device(), std::vector{1, 2, 3}};
    const Buffer one{device(), std::vector{2}};
    Buffer<int> out{device(), 3};
    CHECK_THROWS_AS(scatter(values, one, out), Error);
    CHECK_THROWS_AS(gather(values, one, out), Error);
    CHECK_THROWS_AS(inclusive_scan(one, out), Error);
    CHECK(out.to_vector() == std::vector{0, 0, 0});
}

TEST_CASE("a sort whose values repeat leaves its keys") {
    Buffer<int, 2> keys{device(), {2, 2}, {4, 3, 2, 1}};
    Buffer<int> memory{device(), 2};
    CHECK_THROWS_AS(sort(keys, wrap<2>(device(), memory.native(), {2, 2}, Strides{0, 1})), LaunchError);
    CHECK(keys.to_vector() == std::vector{4, 3, 2, 1});
}

TEST_CASE("long views of other columns do not overlap, whatever their steps") {
    Buffer<float, 2> m{device(), {400'000, 4}};
    Graph graph{device()};
    CHECK_NOTHROW(
        graph.copy(m.slice(0, 0, 200'000).slice(1, 2, 4), m.slice(0, 0, 400'000, 2).slice(1, 0, 2)));
}
