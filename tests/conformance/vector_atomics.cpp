// Atomic additions of a `Vec`, and atomics on `BFloat16`.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr int items = 24;
constexpr int cells = 3;

/// Each work-item adds k + 1 to component k of a cell. All the sums are exact in a `BFloat16`.
template <ScalarElement T, int N>
void check_addition(bool shared) {
    CAPTURE(N, shared);
    using V = Vec<T, N>;
    V step;
    for (int k = 0; k < N; ++k) step[k] = T(k + 1);
    const auto got = run<V>(Grid{1, items}, cells + items, [&](Span<V> out) {
        const auto i = local_id();
        const Span<V> memory = shared ? SharedArray<V>{cells} : out.subspan(0, cells);
        if_(i < cells, [&] { memory[i] = V{}; });
        barrier();
        out[cells + i] = atomic_add(memory[i % cells], step);
        atomic_add(memory[i % cells], Var<V>{V{}}, Scope::group);
        barrier();
        if_(i < cells, [&] { out[i] = memory[i]; });
    });
    // Each cell's values, from zero to its total, are seen once each.
    for (int k = 0; k < N; ++k) {
        auto seen = tabulate(cells + items, [&](int i) { return static_cast<int>(got[i][k]); });
        std::ranges::sort(seen);
        CHECK(seen == tabulate(cells + items, [&](int i) { return i / cells * (k + 1); }));
    }
}

template <ScalarElement T>
void check_lengths() {
    check_addition<T, 2>(false);
    check_addition<T, 3>(false);
    check_addition<T, 4>(true);
    check_addition<T, 16>(false);
}

} // namespace

TEMPLATE_TEST_CASE("atomic_add of a Vec gives each component's old value", "", float, BFloat16, int) {
    check_lengths<TestType>();
}
TEST_CASE("atomic_add of a Vec of Half", "[fp16]") { check_lengths<Half>(); }

TEST_CASE("atomic_add of a Vec is checked") {
    using V = Vec<float, 4>;
    CHECK_THAT(message_of<KernelError>([] {
        run_one<V>(2, [](Span<V> out) { atomic_add(out[cast<int>(out[0].x) + 2], V{1, 2, 3, 4}); });
    }),
               contains("index 2"));
}

TEST_CASE("atomics on a BFloat16 round, and leave its neighbour alone") {
    const auto got = run<BFloat16>(Range{300}, 5, [](Span<BFloat16> out) {
        atomic_add(out[0], 1);
        atomic_max(out[2], cast<BFloat16>(global_id() % 100));
        atomic_sub(out[3], 0.5f, Order::acq_rel);
        Var<BFloat16> own = 3;
        atomic_add(own, 4);
        atomic_store(out[4], own);
    });
    CHECK(std::vector<float>(got.begin(), got.end()) == std::vector<float>{256, 0, 99, -128, 7});
}
