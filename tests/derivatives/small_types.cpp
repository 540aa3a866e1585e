// Complex against the standard library, and Mat against its laws, on the host and in kernels.
#include "derivatives/differences.hpp"

#include <complex>

using namespace lathe;
using namespace lathe::test;

namespace {

using Z = Complex<double>;
using Standard = std::complex<double>;

/// Overloads are found by the argument's type, so the one text serves Lathe and the standard library.
auto complex_results(const auto& z, const auto& w) {
    auto updated = z;
    updated *= w;
    updated -= 2.0;
    const auto one = 0.0 * w + 1.0;
    return std::array{z + w,  z - w,   z * w,   z / w,         2.0 / w,       -conj(z),    exp(z / abs(z)),
                      log(z), sqrt(z), updated, one * real(z), one * imag(z), one * arg(z)};
}

template <int Side>
void check_inverse() {
    using M = Mat<double, Side>;
    M m{};
    const Numbers entries = noise(Index{Side} * Side, Side);
    std::memcpy(&m, entries.data(), sizeof m);
    const auto flat = [](const M& each) {
        return tabulate(Index{Side} * Side, [&](int i) { return each(i / Side, i % Side); });
    };
    check_close(flat(m * inverse(m)), flat(M::identity()));
    check_close(flat(test::map<M>([](const Var<M>& x) { return inverse(x) * x; }, std::vector{m})[0]),
                flat(M::identity()));
    check_close<double>({determinant(m * transpose(m))}, {determinant(m) * determinant(m)});
}

} // namespace

TEST_CASE("Complex agrees with std::complex") {
    const std::vector<Standard> left{{1, 2},          {-3, 0.5},        {-4, 0.0}, {-4, -0.0},
                                     {1e200, -1e200}, {1e-200, 3e-200}, {9, 0}};
    const std::vector<Standard> right{{0.5, -1},         {2, 7},        {0, 1}, {3, 0}, {1e100, 1e99},
                                      {-1e-100, 1e-100}, {1e300, 1e300}};
    using Results = decltype(complex_results(Z{}, Z{}));
    const Kernel kernel{"results(z, w, out)", [](Span<const Z> z, Span<const Z> w, Span<Results> out) {
        for (int n = 0; const Var<Z>& result : complex_results(z[global_id()], w[global_id()]))
            out[global_id()][n++] = result;
    }};
    Buffer<Results> out{device(), left.size()};
    device().launch(kernel, Range{out}, Buffer{device(), left}, Buffer<Z>{device(), right}, out);
    for (std::size_t i = 0; const Results& in_kernel : out.to_vector()) {
        const auto expected = complex_results(left[i], right[i]);
        const Results on_host =
            complex_results(Z{left[i].real(), left[i].imag()}, Z{right[i].real(), right[i].imag()});
        for (std::size_t n = 0; n < expected.size(); ++n) {
            CAPTURE(i, n, expected[n]);
            for (const Standard got : {in_kernel[n], on_host[n]})
                CHECK(abs(got - expected[n]) <= 1e-14 * abs(expected[n]));
        }
        ++i;
    }
}

TEST_CASE("buffers of Complex take expressions, and sums") {
    const Buffer z{device(), std::vector<std::complex<float>>{{3, 4}, {0, -2}}};
    const Buffer w = z * conj(z) + polar(abs(z), 0.f) * Complex<float>{0, 1};
    std::vector<std::complex<float>> back(2);
    w.copy_to(back);
    CHECK(back == std::vector<std::complex<float>>{{25, 5}, {4, 2}});
    CHECK(sum(z) == Complex<float>{3, 2});
    CHECK(Buffer{z == conj(-z)}.to_vector() == std::vector{false, true});
}

TEST_CASE("Mat multiplies matrices and vectors") {
    using Wide = Mat<float, 2, 3>;
    using Square = Mat<float, 2>;
    const auto compute = [](const auto& m) {
        auto square = m * transpose(m) - outer(m * Vec{1.f, 0.f, -1.f}, Vec{1.f, 2.f}) / 2;
        square += trace(square) * Square::identity();
        square(0, 1) = (Vec{1.f, 1.f} * m).z;
        return -square;
    };
    constexpr Wide m{1, 2, 3, 4, 5, 6};
    constexpr Square expected{-109, -9, -33, -173};
    CHECK(compute(m) == expected);
    CHECK(test::map<Square>(compute, std::vector{m}) == std::vector{expected});
    CHECK(run_one<Square>(1, [](Span<Square> out) {
        const auto [sine, cosine] = sincos(out[0](global_id(), 1));
        out[0] = {cosine, -sine, 3, 4};
    }) == std::vector{Square{1, 0, 3, 4}});

    Square halved = expected;
    halved *= 0.5;
    CHECK(test::map<int>([&](const Var<Square>& x) { return (x == expected) + 2 * (x != 2 * halved); },
                         std::vector{expected, halved}) == std::vector{1, 2});

    const Buffer squares{device(), std::vector{Square{1, 2, 3, 4}}};
    CHECK(Buffer{determinant(squares * squares) + trace(inverse(squares))}.to_vector() == std::vector{1.5f});
    CHECK(Buffer{squares * Vec{1.f, 1.f}}.to_vector() == std::vector{Vec{3.f, 7.f}});
}

TEST_CASE("a Mat times its inverse is the identity") {
    check_inverse<1>();
    check_inverse<2>();
    check_inverse<3>();
    check_inverse<4>();
}

TEMPLATE_TEST_CASE("a Mat has an inverse though its determinant is past the range", "[fp16]", float, Half) {
    using M = Mat<TestType, 4>;
    const float large = std::same_as<TestType, float> ? 0x1p40f : 0x1p7f;
    for (const float scale : {large, 1 / large}) {
        const M m = cast<TestType>(M::identity() * scale);
        const M expected = cast<TestType>(M::identity() / scale);
        CHECK(cast<TestType>(inverse(m)) == expected);
        CHECK(test::map<M>([](const Var<M>& x) { return inverse(x); }, std::vector{m})[0] == expected);
    }
}

TEST_CASE("Complex has no NaN where std::complex has none") {
    using F = Complex<float>;
    CHECK(test::map<F>([](const Var<F>& z) { return exp(z); }, std::vector{F{100, 0}})[0] == F{INFINITY, 0});
    const F root = test::map<F>([](const Var<F>& z) { return sqrt(z); }, std::vector{F{3e38f, 3e38f}})[0];
    check_close<double>({root.re, root.im}, {1.902976e19, 7.882387e18}, 1e-5);
}
