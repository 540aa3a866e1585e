// `attention`, against softmax in double.
#include "tiles/matrices.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

struct Case {
    int queries;
    int keys;
    int channels;
    int value_channels;
    bool is_causal;
    int sharing = 1; ///< Heads of queries for each of keys.
    Held held = Held::densely;
};

template <FloatingElement T>
double worst_error(const Case& c) {
    constexpr int heads = 2;
    constexpr double scale = 0.05;
    const Matrices<T> q{heads, c.queries, c.channels, c.held};
    const Matrices<T> k{heads / c.sharing, c.keys, c.channels, c.held};
    const Matrices<T> v{heads / c.sharing, c.keys, c.value_channels, c.held};
    Matrices<T> out{heads, c.queries, c.value_channels, c.held};
    attention(q.view.with_axis(0), k.view.with_axis(0), v.view.with_axis(0), out.view.with_axis(0),
              {c.is_causal, scale});
    const std::vector<T> got = out.view.to_vector();
    CHECK(out.has_its_surroundings());
    double worst = 0;
    for (int line = 0; line < heads * c.queries; ++line) {
        const int head = line / c.queries;
        const int query = line % c.queries;
        std::vector<double> weights =
            tabulate(std::max(c.is_causal ? query + 1 + c.keys - c.queries : c.keys, 0), [&](int key) {
            double score = 0;
            for (int n = 0; n < c.channels; ++n)
                score += q.at(head, query, n) * k.at(head / c.sharing, key, n);
            return std::exp(score * scale);
        });
        const double total = std::reduce(weights.begin(), weights.end());
        for (int n = 0; n < c.value_channels; ++n) {
            double error = static_cast<double>(got[line * c.value_channels + n]);
            for (int key = 0; key < std::ssize(weights); ++key)
                error -= weights[key] / total * v.at(head / c.sharing, key, n);
            worst = std::isnan(error) ? INFINITY : std::max(worst, std::abs(error));
        }
    }
    return worst;
}

} // namespace

TEST_CASE("attention in float") {
    CHECK(worst_error<float>({70, 150, 24, 40, true, 2, Held::off_alignment}) < 1e-5);
    CHECK(worst_error<float>({1, 77, 64, 64, false}) < 1e-5);
}

TEST_CASE("a query that sees no key gives zeros") {
    CHECK(worst_error<float>({40, 7, 8, 8, true}) < 1e-5);
    CHECK(worst_error<float>({40, 0, 8, 8, true}) == 0);
}

TEST_CASE("attention in 16 bits", "[fp16][launches]") {
    CHECK(worst_error<BFloat16>({140, 300, 64, 64, true}) < 0.03);
    CHECK(worst_error<Half>({60, 70, 40, 24, false, 2, Held::turned_in_wider_rows}) < 0.004);
}

TEST_CASE("attention with the most channels", "[fp16]") {
    CHECK(worst_error<Half>({20, 40, 256, 256, true}) < 0.004);
}

TEST_CASE("attention takes scores of any size") {
    Buffer<float, 4> q{device(), {1, 1, 8, 64}};
    Buffer<float, 4> ones{device(), {1, 1, 8, 64}};
    Buffer<float, 4> out{device(), {1, 1, 8, 64}};
    q = 20'000.f + 37.7f * element_index;
    fill(ones, 1);
    attention(q, q, ones, out);
    CHECK(out.to_vector() == ones.to_vector());
}

TEST_CASE("attention names what it cannot take") {
    Buffer<float, 4> x{device(), {1, 3, 4, 8}};
    const Buffer<float, 4> two_heads{device(), {1, 2, 4, 8}};
    Buffer<float, 4> wide{device(), {1, 1, 1, 300}};
    CHECK_THAT(message_of<Error>([&] { attention(x, two_heads, two_heads, x); }),
               contains("keys of 1 x 2 x 4 x 8"));
    CHECK_THAT(message_of<Error>([&] { attention(wide, wide, wide, wide); }),
               contains("256 channels, not 300"));
    CHECK_THAT(message_of<Error>([&] { attention(x, x, x, x, {.scale = -1}); }), contains("positive"));
}
