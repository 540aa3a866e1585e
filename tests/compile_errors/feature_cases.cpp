// Likely mistakes with views, algorithms, tiles and derivatives. The format is that of cases.cpp.
#include <lathe/lathe.hpp>

using namespace lathe;

void in_a_kernel([[maybe_unused]] Var<float> f, [[maybe_unused]] Var<int> i,
                 [[maybe_unused]] Span<const float, 2> in, [[maybe_unused]] Var<Mat<float, 2, 3>> wide,
                 [[maybe_unused]] Span<BFloat16> shorts) {
#if CASE == 300 // likely: write cast<float>(x)
    gradient([](auto x) { return x * x; }, i);
#elif CASE == 301 // likely: write jacobian
    gradient([](auto v) { return v * v; }, Vec{f, f});
#elif CASE == 302 // likely: a slope after each input
    with_derivative(round(f), f);
#elif CASE == 303 // likely: a column for each row
    wide* wide;
#elif CASE == 304 // likely: a square Mat
    inverse(wide);
#elif CASE == 305 // likely: the matrix and the vector differ
    wide* Vec{f, f};
#elif CASE == 306 // likely: take Span<T, 2>
    TileWindow{in, {0, 0}, {16, 16}}.store(Tile<float>{16, 16});
#elif CASE == 307 // likely: narrower type needs cast
    shorts[0] = f;
#endif
}

void on_the_host([[maybe_unused]] Buffer<float>& x, [[maybe_unused]] Buffer<int>& counts,
                 [[maybe_unused]] Buffer<float, 2>& m, [[maybe_unused]] Buffer<double, 2>& doubles,
                 [[maybe_unused]] Tape& tape) {
#if CASE == 320 // likely: pass this buffer bare
    WithGradient{counts, counts};
#elif CASE == 321 // likely: the element type and the rank of its value
    WithGradient{x, m};
#elif CASE == 322 // likely: write sum(x, all_axes)
    tape.backward(x);
#elif CASE == 323 // likely: two operands of one type
    matmul(m, doubles, m);
#elif CASE == 324 // likely: write to_vector()
    static_cast<void>(x.value());
#elif CASE == 325 // likely: higher rank than its output
    x = m * 2.f;
#endif
}
