// Matrix products, and a subgroup's matrices. The elements are small whole numbers, so results are exact.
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

template <FloatingElement T>
void check_product(int rows, int terms, int columns, Precision precision = Precision::full) {
    INFO(rows << " x " << terms << " x " << columns);
    const std::vector<T> a = random<T>(Index{rows} * terms, -4, 4);
    const std::vector<T> b = random<T>(Index{terms} * columns, -4, 4);
    Buffer<float, 2> c{device(), {rows, columns}};
    fill(c, 99.f);
    matmul(precision, Buffer<T, 2>{device(), {rows, terms}, a}, Buffer<T, 2>{device(), {terms, columns}, b},
           c);
    CHECK(c.to_vector() == product(a, b, rows, terms, columns));
}

} // namespace

TEST_CASE("matmul takes any shape") {
    for (const auto [rows, terms, columns] : {std::array{0, 3, 2}, {3, 0, 2}, {1, 1, 1}, {70, 33, 67}})
        check_product<float>(rows, terms, columns);
    check_product<float>(20, 40, 24, Precision::tf32);
    CHECK_THAT(message_of<Error>([] {
        Buffer<float, 2> m{device(), {2, 3}};
        matmul(m, m, m);
    }),
               contains("2 x 3 by 2 x 3"));
}

TEST_CASE("matmul takes large squares", "[long]") { check_product<float>(513, 40, 520); }

TEST_CASE("matmul takes double", "[fp64]") { check_product<double>(13, 19, 35); }

TEST_CASE("matmul takes 16-bit types", "[fp16][matrix]") {
    check_product<Half>(130, 72, 136);
    check_product<BFloat16>(17, 35, 9);
}

TEST_CASE("float keeps all its digits, and an epilogue may read the output") {
    const float fine = 1 + 0x1p-20f;
    Buffer<float, 2> a{device(), {2, 2}, {fine, 0.f, 0.f, -1.f}};
    const Buffer<float, 2> identity{device(), {2, 2}, {1.f, 0.f, 0.f, 1.f}};
    const Buffer bias{device(), std::vector{0.f, 5.f}};
    matmul(a, identity, a, [](auto sum, auto row, auto column, auto old, auto shift, auto scale) {
        return max(sum + scale * old(row, column) + shift[column], 0.f);
    }, a, bias, 1.f);
    CHECK(a.to_vector() == std::vector{2 * fine, 5.f, 0.f, 3.f});

    const Buffer<float, 2> zero{device(), {40, 40}};
    Buffer<float, 2> c{device(), {40, 40}};
    iota(c);
    matmul(zero, zero, c, [](auto sum, auto row, auto column, auto old) { return sum + old(column, row); },
           c);
    CHECK(c.to_vector() == tabulate(1600, [](int i) { return static_cast<float>(i % 40 * 40 + i / 40); }));
}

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
