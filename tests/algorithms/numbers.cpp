// NaNs, long sums, narrow types and the edges of bins.
#include "algorithms/data.hpp"

#include <source_location>

using namespace lathe;
using namespace lathe::test;

namespace {

template <FloatingElement T>
std::vector<float> widened(const std::vector<T>& values) {
    return {values.begin(), values.end()};
}

/// How far a total is from the sum of the products, and how far a loop in `float` is.
std::pair<double, double> errors_of(float total, const std::vector<Half>& a, const std::vector<Half>& b) {
    double exact = 0;
    float looped = 0;
    for (std::size_t k = 0; k < a.size(); ++k) {
        exact += a[k] * b[k];
        looped += a[k] * b[k];
    }
    return {std::abs(total / exact - 1), std::abs(looped / exact - 1)};
}

void check_long_product(int terms) {
    const auto fractions = [&] {
        const std::vector<int> numerators = random<int>(terms, 0, 2047);
        return tabulate(terms, [&](int k) { return Half{numerators[k] / 2048.}; });
    };
    const std::vector<Half> a = fractions();
    const std::vector<Half> b = fractions();
    Buffer<float, 2> c{device(), {1, 1}};
    matmul(Buffer<Half, 2>{device(), {1, terms}, a}, Buffer<Half, 2>{device(), {terms, 1}, b}, c);
    const auto [error, loop_error] = errors_of(c.to_vector()[0], a, b);
    CHECK(error <= std::max(loop_error, 5e-7));
}

template <int Steps, Elements E>
auto horner(const E& sum, const Buffer<int>& x) {
    if constexpr (Steps == 0)
        return sum;
    else
        return horner<Steps - 1>(sum * x + 1, x);
}

/// Compilers spell out the type in this name, as they do in each one that Lathe's errors keep.
template <Elements E>
std::size_t name_length(const E&) {
    return std::string_view(std::source_location::current().function_name()).size();
}

} // namespace

TEST_CASE("extremes give a NaN and its place, and their nan forms pass over it", "[numbers]") {
    std::vector<float> values = random<float>(9'001, -9, 9);
    values[5'000] = values[8'900] = NAN;
    values[8'800] = 10;
    const Buffer x{device(), values};
    CHECK(std::isnan(max(abs(x))));
    CHECK(argmin(x) == 5'000);
    CHECK(nanmin(x) == -9);
    CHECK(nanargmax(x) == 8'800);
    std::erase_if(values, [](float value) { return std::isnan(value); });
    CHECK(nansum(x) == std::accumulate(values.begin(), values.end(), 0.f));

    const Buffer<float, 2> m{device(), {3, 2}, {1.f, 2.f, 3.f, NAN, NAN, NAN}};
    CHECK(argmax(m, Axis{1}).to_vector() == std::vector<Index>{1, 1, 0});
    const std::vector<float> peaks = nanmax(m, Axis{1}).to_vector();
    CHECK(peaks[1] == 3);
    CHECK(std::isnan(peaks[2]));
}

TEST_CASE("totals of 16-bit floats do not stall", "[numbers]") {
    constexpr int n = 16384;
    const Buffer ones{device(), std::vector(n, BFloat16{1})};
    Buffer<BFloat16> totals{device(), n};
    inclusive_scan(ones, totals);
    CHECK(widened(totals.to_vector()) == tabulate(n, [](int i) -> float { return BFloat16{i + 1}; }));
    CHECK(reduce(ones.reshape(1, n), Axis{1}, BFloat16{}, std::plus<>{}).to_vector()[0] == n);
    CHECK(sum(ones.as<Vec<BFloat16, 2>>()) == Vec{n / 2.f, n / 2.f});

    // This operator asks for 16 bits.
    const auto add = [](Var<BFloat16> a, Var<BFloat16> b) { return a + b; };
    CHECK(reduce(ones, BFloat16{}, add) == n);
    inclusive_scan(ones, totals, add);
    CHECK(totals.to_vector().back() == n);
}

TEST_CASE("totals along a long line keep growing", "[numbers]") {
    constexpr int n = 16'000;
    Buffer ones{device(), std::vector(n, BFloat16{1})};
    inclusive_scan(ones, ones, Axis{0}, [](Var<BFloat16> a, Var<BFloat16> b) { return a + b; });
    CHECK(ones.to_vector().back() == n);

    // Added one by one, these would leave the first row as it is.
    Buffer<float, 2> columns{device(), {1024, 64}};
    fill(columns, 1);
    fill(columns.row(0), 0x1p24f);
    inclusive_scan(columns, columns, Axis{0});
    CHECK(columns.to_vector().back() >= 0x1p24f + 768);
}

TEST_CASE("a host number that does not fit is refused", "[numbers]") {
    Buffer<std::uint8_t> bytes{device(), 200};
    const auto refusal = [](auto algorithm) { return message_of<Error>(algorithm); };
    const int large = 300;
    CHECK_THAT(refusal([&] { fill(bytes, large); }), contains("300 does not fit"));
    CHECK_THAT(refusal([&] { fill(bytes, 2.5); }), contains("2.5 does not fit"));
    CHECK_THAT(refusal([&] { fill(bytes.as<float>(), 1e300); }), contains("does not fit"));
    CHECK_THAT(refusal([&] { exclusive_scan(bytes, bytes, -1); }), contains("-1 does not fit"));
    CHECK_THAT(refusal([&] { iota(bytes, 100); }), contains("299"));
    iota(bytes, 255, -1);
    CHECK(bytes.to_vector().back() == 56);
}

TEST_CASE("a count that does not fit is refused", "[numbers][huge]") {
    Buffer<std::uint8_t> values{device(), (Index{1} << 31) + 7};
    Buffer<int> counts{device(), 2};
    CHECK_THAT(message_of<Error>([&] { histogram(values, counts); }), contains("2147483655"));
    fill(values.subspan(0, 8), 1);
    histogram(values, counts);
    CHECK(counts.to_vector() == std::vector{INT_MAX, 8});
}

TEST_CASE("the numbers on each side of a bin's edge are told apart", "[numbers]") {
    const auto counts_of = [](const std::vector<float>& values, int bins, float low, float high) {
        Buffer<int> counts{device(), bins};
        histogram(Buffer{device(), values}, counts, low, high);
        return counts.to_vector();
    };
    CHECK(counts_of({-1e-8f, -1e-45f, -0.f, 1e-45f, 1e-8f}, 2, -1, 1) == std::vector{2, 3});
    CHECK(counts_of({0.f, 0.5f, 0.50000006f}, 2, 1e-30f, 1) == std::vector{1, 1});
    // With these ends, a `long double` holds each product and sum exactly.
    for (const auto& [low, high] :
         {std::pair{-0.3f, 0.7f}, {0.1f, 1e3f}, {-1e-38f, 2e-38f}, {1e30f, 3e30f}}) {
        constexpr int bins = 210;
        std::vector<float> values;
        for (int k = 1; k < bins; ++k) {
            const long double scaled =
                static_cast<long double>(low) * (bins - k) + static_cast<long double>(high) * k;
            auto edge = static_cast<float>(scaled / bins);
            if (static_cast<long double>(edge) * bins < scaled) edge = std::nextafter(edge, INFINITY);
            values.insert(values.end(), {edge, edge, std::nextafter(edge, -INFINITY)});
        }
        std::vector expected(bins, 3);
        expected.front() = 1;
        expected.back() = 2;
        CHECK(counts_of(values, bins, low, high) == expected);
    }
}

TEST_CASE("there may be more bins than a float can count", "[numbers][long]") {
    constexpr int bins = (1 << 24) + 3;
    Buffer<int> counts{device(), bins};
    histogram(Buffer{device(), std::vector{0.75f}}, counts, 0.f, 1.f);
    CHECK(counts.subspan(Index{bins} * 3 / 4, 1).to_vector()[0] == 1);
}

TEST_CASE("tf32 keeps every NaN, and rounds to nearest", "[numbers][matrix]") {
    const Buffer<unsigned, 2> bits{
        device(), {5, 1}, {0x7F800001U, 0xFF800FFFU, 0xFFFFFFFFU, 0xFF800000U, 0x3F801FFFU}};
    Buffer<float, 2> c{device(), {5, 1}};
    matmul(Precision::tf32, bits.as<float>(), Buffer<float, 2>{device(), {1, 1}, {1.f}}, c);
    const std::vector<float> got = c.to_vector();
    for (int i = 0; i < 3; ++i) CHECK(std::isnan(got[i]));
    CHECK(got[3] == -INFINITY);
    CHECK(std::abs(got[4] - (1 + 0x1p-10f)) <= 0x1p-23f);
}

TEST_CASE("a product's sums are no worse than a loop's", "[numbers][fp16][matrix]") {
    check_long_product(512);
}

TEST_CASE("a product of 2^20 terms is no worse than a loop", "[numbers][fp16][long]") {
    check_long_product(1 << 20);
}

TEST_CASE("an accumulator keeps terms far smaller than itself", "[numbers][fp16][matrix]") {
    const int lanes = device().info().matrix_subgroup_size == 16 ? 16 : 32;
    const Kernel kernel{"k(a, c)", Options{.subgroup_size = lanes},
                        [](Span<const Half, 2> a, Span<float, 2> c) {
        LeftMatrix<Half> left;
        RightMatrix<Half> right;
        Accumulator<float> total;
        left.load(a, 0, 0);
        right.load(a, 0, 0);
        total.load(c, 0, 0);
        for ([[maybe_unused]] auto turn : range(64)) total.multiply_add(left, right);
        total.store(c, 0, 0);
    }};
    // Each product is just under the total's last place, so rounding keeps it, and cutting loses a quarter.
    Buffer<float, 2> c{device(), {16, 16}, std::vector(256, 0x1p23f)};
    device().launch(kernel, Grid{1, lanes},
                    Buffer<Half, 2>{device(), {16, 16}, std::vector(256, Half{0.9995})}, c);
    CHECK(c.to_vector() == std::vector(256, 0x1p23f + 1024));
}

TEST_CASE("an expression's type grows in step with its length", "[numbers]") {
    Buffer x{device(), std::vector{1, -1, 0}};
    const auto start = x + 0;
    CHECK(name_length(horner<4>(start, x)) < 2 * name_length(horner<2>(start, x)));
    x = horner<30>(start, x);
    CHECK(x.to_vector() == std::vector{31, -1, 1});
}
