// What generic C++ expects of kernel values: one type for results, and structs that build and bind by member.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Floats = std::vector<float>;
using Ints = std::vector<int>;

template <class T>
T square(T x) {
    return x * x;
}

struct Body {
    Vec<float, 3> at;
    std::int8_t charge;
    int counts[2];
};
LATHE_STRUCT(Body, counts, at, charge);

struct Box {
    int get;
};
LATHE_STRUCT(Box, get);

template <class T>
struct Interval {
    T low, high;
};
LATHE_STRUCT(Interval<float>, low, high);

template <class A, class B>
struct Both {
    A first;
    B second;
};
LATHE_TEMPLATE_STRUCT(Both, second, first);

template <Element T, int N>
struct Ring {
    T items[N];
    int next;
};
LATHE_TEMPLATE_STRUCT(Ring, items, next);

static_assert(Element<Interval<float>> && !Element<Interval<int>>);
static_assert(Element<Both<int, Both<Half, Box>>> && !Element<Both<int, std::string>> &&
              Element<Ring<Box, 3>>);
static_assert(!std::convertible_to<Var<int>, Var<Box>>);

} // namespace

TEST_CASE("every result of one scalar type has one C++ type") {
    const Kernel kernel{"k(c, out)", [](Constant<float> c, Span<float> out) {
        auto i = global_id(), j = i + 1;
        Var x = cast<float>(j);
        auto p = x + 1, q = x * 2, r = -x, s = min(x, c), t = sqrt(x), u = x / 2;
        out[0] = p + q + r + s + t + u;
        out[1] = square(x + 1);
        out[2] = square(x * 3);
        out[3] = square(c);
        out[4] = std::vector{x * 2, x + 4}.back();
    }};
    Buffer<float> out{device(), 5};
    device().launch(kernel, Range{1}, 5.f, out);
    CHECK(out.to_vector() == Floats{5.5f, 4, 9, 25, 5});
}

TEST_CASE("a product fuses only while it is a temporary") {
    const auto fusions = [](auto f) {
        const Kernel kernel{"k",
                            [&](Span<float> a, Span<Vec<float, 2>> v) { a[0] = f(a[1], a[2], a[3], v); }};
        const std::string code = compile(kernel, Target::nvptx("sm_80")).code();
        int count = 0;
        for (auto at = code.find("fma."); at != std::string::npos; at = code.find("fma.", at + 1)) ++count;
        return count;
    };
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) { return a * b + c; }) == 1);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) { return c - a * b; }) == 1);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) { return a * b - c * c; }) == 1);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) { return c += a * b; }) == 1);
    CHECK(fusions([](auto&, auto&, auto&, auto v) { return dot(v[0], v[1]); }) == 1);
    CHECK(fusions([](auto&, auto&, auto&, auto v) { return sum(v[0] * v[1] + v[2]); }) == 2);
    CHECK(fusions([](auto&, auto&, auto&, auto v) { return sum(v[2] -= v[0] * v[1]); }) == 2);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) { return cast<float>(a * b) + c; }) == 0);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) {
        auto product = a * b;
        return product + c;
    }) == 0);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto) {
        auto product = a * b;
        return Value{product} + c;
    }) == 0);
    CHECK(fusions([](auto& a, auto& b, auto& c, auto v) {
        const auto noted = [&] {
            auto product = a * b;
            v[0].x = product;
            return product;
        };
        return noted() + c;
    }) == 0);
}

TEST_CASE("a struct is built and bound in the order of its declaration") {
    const auto bodies = run_one<Body>(2, [](Span<Body> out) {
        Var n = cast<int>(global_id()) + 1;
        const Value x = cast<float>(n);
        out[0] = Var<Body>{{x, x + 1, 3.f}, -4, {n, 6}};
        auto [at, charge, counts] = out[0];
        at.x += 10;
        counts[1] += charge;
        out[1] = {at, charge, counts};
        auto& [where, sign, tallies] = out[1];
        auto& [first, second] = tallies;
        const auto [a, b, c] = where;
        first = cast<int>(a + b + c);
        sign = 7;
    });
    CHECK(bodies[0].at == Vec{1.f, 2.f, 3.f});
    CHECK(bodies[1].at == Vec{11.f, 2.f, 3.f});
    CHECK(Ints{bodies[0].charge, bodies[0].counts[0], bodies[0].counts[1]} == Ints{-4, 1, 6});
    CHECK(Ints{bodies[1].charge, bodies[1].counts[0], bodies[1].counts[1]} == Ints{7, 16, 2});

    CHECK(run_one<int>(4, [](Span<int> out) {
        Var n = 1;
        const auto [before, after] = Var<Both<int, int>>{n++, n};
        const auto [inside] = Var<Box>{n + 1};
        out[0] = before;
        out[1] = after;
        out[2] = inside;
        out[3] = Var<Box>{{4}}.get;
    }) == Ints{1, 2, 3, 4});
}

TEST_CASE("instantiations of a template are elements") {
    using Entry = Both<Interval<float>, Ring<short, 3>>;
    const Kernel kernel{"k(entry, out)", [](Var<Entry> entry, Span<Both<float, Index>> out) {
        const auto& [interval, ring] = entry;
        out[0] = {interval.high - interval.low, ring.items[ring.next]};
    }};
    Buffer<Both<float, Index>> out{device(), 1};
    device().launch(kernel, Range{1}, Entry{{1, 3.5f}, {{7, 8, 9}, 2}}, out);
    CHECK(out.to_vector()[0].first == 2.5f);
    CHECK(out.to_vector()[0].second == 9);

    const AnyKernel& untyped = kernel;
    Buffer<Both<int, Index>> other{device(), 1};
    CHECK_THROWS_AS(device().launch(untyped, Range{1}, Entry{}, other), LaunchError);
}

TEST_CASE("vectors compare by component, and reduce, as on the host") {
    using Float4 = Vec<float, 4>;
    const auto facts = [](const auto& a, const auto& b) {
        const auto bits = [](const auto& mask) { return dot(cast<int>(mask), Vec{1, 2, 4, 8}); };
        return Vec{bits(a < b),
                   bits(a <= b),
                   bits(a > 2.f),
                   bits(2.f >= b),
                   bits(equal(a, b)),
                   bits(not_equal(a, b)),
                   bits(!(a < b)),
                   bits(a < b && a > 1.f),
                   bits(a < b || a > 3.f),
                   cast<int>(a == b),
                   cast<int>(a != b),
                   cast<int>(any(a > b)),
                   cast<int>(all(a <= b)),
                   sum(a < b),
                   max(cast<int>(b)),
                   min(cast<int>(b))};
    };
    const auto numbers = [](const auto& a, const auto& b) {
        const auto chosen = swizzle<3, 0, 0>(select(a < b, a, b * 2));
        return Vec{sum(a),
                   min(a),
                   max(a),
                   chosen.x,
                   chosen.y,
                   chosen.z,
                   sum(select(a > b, 1.f, 0)),
                   max(swizzle<0, 1>(a))};
    };
    const float nan = std::numeric_limits<float>::quiet_NaN();
    const std::vector<Float4> a{{1, 2, 3, 4}, {1, 2, 3, 4}, {1, 2, nan, 4}};
    const std::vector<Float4> b{{2, 2, 5, 0}, {1, 2, 3, 4}, {1, 2, 3, 4}};
    CHECK(facts(a[0], b[0]) == Vec{5, 7, 12, 11, 2, 13, 10, 4, 13, 0, 1, 1, 0, 2, 5, 0});
    CHECK(numbers(a[0], b[0]) == Vec{10.f, 1.f, 4.f, 0.f, 1.f, 1.f, 1.f, 2.f});
    CHECK(map<Vec<int, 16>>(facts, a, b) == tabulate(3, [&](int i) { return facts(a[i], b[i]); }));

    const auto found = map<Vec<float, 8>>(numbers, a, b);
    CHECK(found[0] == numbers(a[0], b[0]));
    CHECK(found[1] == numbers(a[1], b[1]));
    for (const auto& with_nan : {found[2], numbers(a[2], b[2])})
        CHECK((std::isnan(with_nan[0]) && std::isnan(with_nan[1]) && std::isnan(with_nan[2]) &&
               with_nan[7] == 2));
    CHECK(max(Vec{Half{1}, Half{3}}) + sum(Vec{Half{1}, Half{3}}) == 7);
}

TEST_CASE("any and all of == and != go by component") {
    const std::vector<Vec<int, 2>> a{{1, 2}, {1, 2}, {1, 2}};
    const std::vector<Vec<int, 2>> b{{1, 2}, {1, 0}, {0, 0}};
    CHECK(map<int>([](auto& x, auto& y) {
        return 1000 * any(x == y) + 100 * all(x == y) + 10 * any(x != y) + all(x != y);
    }, a, b) == Ints{1100, 1010, 11});
    CHECK(map<Vec<int, 2>>([](Var<Vec<int, 2>> x, auto& y) {
        if_(x != y && x.y > 0, [&] { x = swizzle<1, 0>(x); });
        return x;
    }, a, b) == std::vector<Vec<int, 2>>{{1, 2}, {2, 1}, {2, 1}});
}
