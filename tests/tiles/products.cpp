// `matmul`, for shapes, strides, types and batches.
#include "tiles/matrices.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

struct Case {
    int rows;
    int terms;
    int columns;
    std::array<Held, 3> held = {};
    std::array<int, 2> batches = {1, 1}; ///< Of the two operands.
    Precision precision = Precision::full;
};

template <Factor T, ScalarElement C = ProductSum<T>>
void check_product(const Case& c) {
    CAPTURE(c.rows, c.terms, c.columns, c.held, c.batches);
    const int batches = std::max(c.batches[0], c.batches[1]);
    const Matrices<T> a{c.batches[0], c.rows, c.terms, c.held[0]};
    const Matrices<T> b{c.batches[1], c.terms, c.columns, c.held[1]};
    Matrices<C> out{batches, c.rows, c.columns, c.held[2]};
    matmul(c.precision, a.view, b.view, out.view);
    const std::vector<C> wanted = tabulate(out.view.size(), [&](int n) {
        const int batch = n / c.columns / c.rows;
        double total = 0;
        for (int k = 0; k < c.terms; ++k)
            total += a.at(batch % c.batches[0], n / c.columns % c.rows, k) *
                     b.at(batch % c.batches[1], k, n % c.columns);
        return static_cast<C>(total);
    });
    CHECK(out.view.to_vector() == wanted);
    CHECK(out.has_its_surroundings());
}

/// Each way to hold a matrix comes up for each of the three, beside random shapes and batches.
template <Factor T, ScalarElement C = ProductSum<T>>
void check_random_products(int count, Precision precision = Precision::full) {
    for (int n = 0; n < count; ++n) {
        const std::vector<int> sizes = random<int>(3, 1, 140);
        const std::vector<int> batches = random<int>(2, 1, 2);
        const auto held = [&](int step) { return static_cast<Held>((n * step + step / 2) % ways_to_hold); };
        check_product<T, C>(
            {sizes[0], sizes[1], sizes[2], {held(1), held(3), held(4)}, {batches[0], batches[1]}, precision});
    }
}

constexpr std::array all_wider{Held::in_wider_rows, Held::in_wider_rows, Held::in_wider_rows};

} // namespace

TEST_CASE("products of floats") {
    check_random_products<float>(ways_to_hold);
    check_random_products<float>(2, Precision::tf32);
    for (const Case& edge :
         {Case{0, 3, 2}, {3, 0, 2}, {1, 1, 1}, {1, 70, 33}, {33, 70, 1, {Held::turned}, {2, 1}}})
        check_product<float>(edge);
}

TEST_CASE("products of 16-bit floats", "[fp16]") {
    check_random_products<BFloat16, BFloat16>(ways_to_hold);
    check_random_products<Half>(3);
    check_product<Half>({1, 70, 40});
}

TEST_CASE("products of doubles", "[fp64]") { check_random_products<double>(4); }

TEST_CASE("products of bytes") { check_random_products<std::int8_t>(4); }

TEST_CASE("products whose rows are aligned, in each orientation", "[fp16][launches]") {
    using enum Held;
    // More steps than there are stages, and an edge of each kind.
    check_product<BFloat16, BFloat16>({136, 328, 264});
    check_product<BFloat16, BFloat16>({130, 75, 35, all_wider, {2, 1}});
    check_product<BFloat16, BFloat16>({72, 136, 80, {turned, turned, densely}, {1, 2}});
    check_product<Half>({70, 130, 72, {turned_in_wider_rows, in_wider_rows, in_wider_rows}});
    check_product<std::int8_t>({128, 160, 64, {densely, turned, densely}});
}

TEST_CASE("operands that are much reused may be packed first", "[fp16]") {
    check_product<BFloat16, BFloat16>({257, 19, 259, {Held::off_alignment, Held::with_gaps}});
}

TEST_CASE("products of many tiles", "[long]") {
    check_product<float>({513, 140, 520});
    check_product<float>({4000, 20, 30, {Held::turned, Held::turned}, {2, 2}});
}

TEST_CASE("a long, thin product gives the same bits on every run", "[launches]") {
    check_product<float>({20, 3000, 24, {}, {2, 1}});
    Buffer<float, 2> a{device(), {20, 3000}};
    a = sin(cast<float>(element_index));
    Buffer<float, 2> first{device(), {20, 20}};
    Buffer<float, 2> again{device(), {20, 20}};
    matmul(a, a.transposed(), first);
    matmul(a, a.transposed(), again);
    CHECK(first.as<unsigned>().to_vector() == again.as<unsigned>().to_vector());
    CHECK(first.to_vector()[0] > 1400);
}

TEST_CASE("a long sum does not drift on matrix units", "[fp16]") {
    constexpr int terms = 1 << 15;
    const std::vector<int> numerators = random<int>(terms, 0, 2047);
    const std::vector<Half> values = tabulate(terms, [&](int k) { return Half{numerators[k] / 2048.}; });
    const auto a = upload(values).broadcast_to(2, terms);
    Buffer<float, 2> c{device(), {2, 2}};
    matmul(a, a.transposed(), c);
    double exact = 0;
    for (const Half value : values) exact += value * value;
    CHECK(std::abs(c.to_vector()[3] / exact - 1) < 7e-5);
}

TEST_CASE("shapes that do not agree are named") {
    Buffer<float, 2> m{device(), {2, 3}};
    CHECK_THAT(message_of<Error>([&] { matmul(m, m, m); }), contains("2 x 3 by 2 x 3"));
    const Buffer<float, 3> two{device(), {2, 4, 4}};
    Buffer<float, 3> three{device(), {3, 4, 4}};
    CHECK_THAT(message_of<Error>([&] { matmul(two, two, three); }), contains("into 3 x 4 x 4"));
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

TEST_CASE("a graph accumulates in place, into two outputs", "[fp16][launches]") {
    Buffer<Half, 2> a{device(), {72, 80}};
    Buffer<float, 2> total{device(), {72, 72}};
    Buffer<Half, 2> latest{device(), {72, 72}};
    fill(a, Half{1});
    GraphScalar<float> weight{1.f};
    Graph graph{device()};
    graph.record([&] {
        matmul(a, a.transposed(), outputs(total, latest),
               [](auto sum, auto row, auto column, auto old, auto w) {
            return std::tuple{old(row, column) + w * sum, sum};
        }, total, weight);
    });
    graph.replay();
    weight = 10.f;
    fill(a, Half{2});
    graph.replay();
    CHECK(total.to_vector() == std::vector<float>(total.size(), 80 + 3200));
    CHECK(latest.to_vector() == std::vector<Half>(latest.size(), Half{320}));
}

TEST_CASE("an epilogue's failed check is reported, and nothing hangs", "[fp16][launches]") {
    const Buffer<Half, 2> a{device(), {72, 72}};
    Buffer<float, 2> c{device(), {72, 72}};
    const auto message_with = [&](auto epilogue) {
        return message_of<KernelError>([&] {
            matmul(a, a, c, epilogue, Buffer<float>{device(), 71});
            device().synchronize();
        });
    };
    CHECK_THAT(message_with([](auto sum, auto, auto column, auto bias) { return sum + bias[column]; }),
               contains("71"));
    CHECK_THAT(message_with(
                   [](auto sum, auto row, auto column, auto bias) { return sum + bias[row * column / 71]; }),
               contains("71"));
}

TEMPLATE_TEST_CASE("8-bit floats convert exactly, round to even, and multiply", "[fp16]", Float8E4M3,
                   Float8E5M2) {
    using F = TestType;
    const std::vector<F> all = tabulate(256, [](int bits) { return F{static_cast<std::uint8_t>(bits)}; });
    const std::vector<float> values = test::map<float>([](const Var<F>& x) { return to_float(x); }, all);
    std::vector<float> halfway;
    for (unsigned bits = 0; bits <= F::largest_bits; ++bits) {
        const int exponent = static_cast<int>(bits) >> F::fraction_bits;
        const unsigned fraction =
            bits % (1U << F::fraction_bits) + (exponent > 0 ? 1U << F::fraction_bits : 0);
        const float wanted =
            std::ldexp(static_cast<float>(fraction), std::max(exponent, 1) - F::bias - F::fraction_bits);
        CHECK((values[bits] == wanted && values[bits + 128] == -wanted && to_float(all[bits]) == wanted));
        if (bits > 0) halfway.push_back((values[bits - 1] + wanted) / 2);
    }
    const std::vector<F> rounded = test::map<F>([](const auto& x) { return to_float8<F>(x); }, halfway);
    for (unsigned n = 0; n < halfway.size(); ++n)
        CHECK((rounded[n].bits == n + n % 2 && to_float8<F>(halfway[n]).bits == n + n % 2));
    CHECK(to_float8<F>(INFINITY).bits == F::largest_bits);
    CHECK(std::isnan(to_float(to_float8<F>(NAN))));

    const Buffer<F, 2> a{
        device(), {2, 2}, tabulate(4, [](int n) { return to_float8<F>(static_cast<float>(n) - 1.5f); })};
    Buffer<float, 2> c{device(), {2, 2}};
    matmul(a, a, c);
    CHECK(c.to_vector() == std::vector{2.f, 0.f, 0.f, 2.f});
}
