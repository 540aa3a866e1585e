// What ptxas makes of adjoints. No test here runs a kernel's machine code.
#include "derivatives/problems.hpp"
#include "targets/launched.hpp"

using namespace lathe;
using namespace lathe::test;
using namespace lathe::problems;

namespace {

template <Element T, std::integral... E>
auto both(const Device& device, E... extents) {
    return WithGradient{Buffer<T, sizeof...(E)>{device, {extents...}},
                        Buffer<T, sizeof...(E)>{device, {extents...}}};
}

/// The floating-point atomics in the PTX. A recording compiles, and runs nothing.
template <std::invocable<const Device&, Graph&> Launch>
int atomics_of(Launch launch) {
    const Compiled code = code_of([&](const Device& device) {
        Graph graph{device};
        launch(device, graph);
    });
    CHECK_THAT(code.sass, !contains("STL") && !contains("LDL"));
    return count(code.ptx, ".add.f32") + count(code.ptx, ".add.v2.f32") + count(code.ptx, ".add.v4.f32");
}

} // namespace

TEST_CASE("typical adjoints do not spill, and add shared reads atomically", "[.sass]") {
    CHECK(atomics_of([](const Device& on, Graph& graph) {
        graph.launch(adjoint(gravity()), Range{4096}, both<Point>(on, 4096), both<Point>(on, 4096));
    }) > 0);
    CHECK(atomics_of([](const Device& on, Graph& graph) {
        graph.launch(adjoint(laplacian()), Range{512, 512}, both<float>(on, 514, 514),
                     both<float>(on, 512, 512));
    }) > 0);
    CHECK(atomics_of([](const Device& on, Graph& graph) {
        graph.launch(adjoint(springs()), Range{4096}, both<Point>(on, 1024), Buffer<Pair>{on, 4096},
                     both<Point>(on, 1024));
    }) > 0);
    CHECK(atomics_of([](const Device& on, Graph& graph) {
        graph.launch(adjoint(layer()), Range{256, 512}, both<float>(on, 512, 128), both<float>(on, 128, 256),
                     both<float>(on, 512, 256));
    }) > 0);
}

TEST_CASE("reads that a launch proves private take no atomic", "[.sass]") {
    using In = Span<const float>;
    const Kernel rows{"rows(m, flat, triples, y)",
                      [](Span<const float, 2> m, In flat, In triples, Span<float> y) {
        const auto i = global_id();
        Var total = triples[3 * i] * triples[3 * i + 2];
        for (auto k : range(m.extent(1))) total += m(i, k) * flat[i * m.extent(1) + k];
        y[i] = total;
    }};
    CHECK(atomics_of([&](const Device& on, Graph& graph) {
        graph.launch(adjoint(rows), Range{100}, both<float>(on, 100, 50), both<float>(on, 5000),
                     both<float>(on, 300), both<float>(on, 100));
    }) == 0);

    const Kernel image{"image(x, width, y)", [](In x, Var<int> width, Span<float> y) {
        const auto at = global_id(1) * width + global_id(0);
        y[at] = x[at] * x[at];
    }};
    const auto with_width = [&](int width) {
        return atomics_of([&](const Device& on, Graph& graph) {
            graph.launch(adjoint(image), Range{64, 64}, both<float>(on, 5000), width, both<float>(on, 5000));
        });
    };
    CHECK(with_width(64) == 0);
    CHECK(with_width(63) > 0);
}
