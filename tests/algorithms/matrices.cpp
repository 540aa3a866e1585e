// A subgroup's matrices. The elements are small whole numbers, so results are exact.
#include "algorithms/data.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

template <FloatingElement T>
std::vector<float> product(const std::vector<T>& a, const std::vector<T>& b, int rows, int terms,
                           int columns) {
    return tabulate(Index{rows} * columns, [&](int n) {
        float total = 0;
        for (int k = 0; k < terms; ++k)
            total += static_cast<float>(a[n / columns * terms + k] * b[k * columns + n % columns]);
        return total;
    });
}

} // namespace

TEST_CASE("a subgroup multiplies tiles from either memory, at each size", "[fp16][subgroups][matrix]") {
    const std::vector<Half> a = random<Half>(256, -4, 4);
    const std::vector<Half> b = random<Half>(256, -4, 4);
    const auto turned = [](const auto& m) {
        return tabulate(256, [&](int n) { return m[n % 16 * 16 + n / 16]; });
    };
    const std::vector<float> straight = product(a, b, 16, 16, 16);
    const std::vector<float> both_turned = product(turned(a), turned(b), 16, 16, 16);
    for (const int lanes : {8, 16, 32}) {
        if (lanes != 32 && device().info().is_gpu && device().info().matrix_subgroup_size != lanes) continue;
        INFO(lanes);
        const Kernel kernel{"k(x, y, out)", Options{.subgroup_size = lanes},
                            [&](Span<const Half, 2> x, Span<const Half, 2> y, Span<float, 2> out) {
            const SharedArray<Half> tiles{512};
            for (auto n : range(local_id(), 128, lanes)) {
                copy_async(tiles.as<unsigned>()[n], x.reshape(256).as<unsigned>()[n]);
                copy_async(tiles.as<unsigned>()[n + 128], y.reshape(256).as<unsigned>()[n]);
            }
            wait_for_copies();
            barrier();
            LeftMatrix<Half> left;
            RightMatrix<Half> right;
            Accumulator sums;
            left.load(x, 0, 0);
            right.load(y, 0, 0);
            sums.multiply_add(left, right);
            left.load_transposed(tiles.reshape(32, 16), 0, 0);
            right.load_transposed(tiles.reshape(32, 16), 16, 0);
            sums.multiply_add(left, right);
            sums.store(out, 0, 0);
        }};
        Buffer<float, 2> out{device(), {16, 16}};
        device().launch(kernel, Grid{1, lanes}, Buffer<Half, 2>{device(), {16, 16}, a},
                        Buffer<Half, 2>{device(), {16, 16}, b}, out);
        CHECK(out.to_vector() == tabulate(256, [&](int n) { return straight[n] + both_turned[n]; }));
    }
}

TEST_CASE("a shared tile's place may come from data, and is checked", "[fp16][matrix]") {
    const int lanes = device().info().matrix_subgroup_size == 16 ? 16 : 32;
    const Kernel kernel{"k(c, first)", Options{.subgroup_size = lanes},
                        [](Span<float, 2> c, Span<const int> first) {
        SharedArray<Half, 2> tiles{32, 16};
        for (auto n : range(local_id(), 512, local_size())) tiles(n / 16, n % 16) = cast<Half>(n / 256 + 1);
        barrier();
        LeftMatrix<Half> left;
        RightMatrix<Half> right;
        Accumulator<float> total;
        right.load(tiles, 0, 0);
        for ([[maybe_unused]] auto turn : range(2)) {
            left.load(tiles, first[0], 0);
            total.multiply_add(left, right);
        }
        total.store(c, 0, 0);
    }};
    Buffer<float, 2> c{device(), {16, 16}};
    const Grid one_subgroup{1, lanes};
    device().launch(kernel, one_subgroup, c, upload(std::vector{16}));
    CHECK(c.to_vector() == std::vector<float>(256, 64));
    device().launch(kernel, one_subgroup, c, upload(std::vector{24}));
    CHECK_THROWS_AS(device().synchronize(), KernelError);
}
