// Derivatives within a kernel, and the rule of each function.
#include "derivatives/differences.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

struct Body {
    Vec<float, 2> position;
    int id;
    float mass;
};
LATHE_STRUCT(Body, position, id, mass);

using Real = Var<double>;
using Rule = std::function<Value<double>(const Real&)>;

#define LATHE_RULE(...) {#__VA_ARGS__, [](const Real& x) -> Value<double> { return __VA_ARGS__; }}

/// Each is smooth from 0.1 to 0.9, but for a few steps.
const std::vector<std::pair<const char*, Rule>>& rules() {
    static const std::vector<std::pair<const char*, Rule>> all{
        LATHE_RULE(-x / (2 - x)),
        LATHE_RULE(sqrt(x)),
        LATHE_RULE(rsqrt(x)),
        LATHE_RULE(cbrt(-x)),
        LATHE_RULE(exp(x)),
        LATHE_RULE(exp2(x)),
        LATHE_RULE(expm1(x)),
        LATHE_RULE(log(x)),
        LATHE_RULE(log2(x)),
        LATHE_RULE(log10(x)),
        LATHE_RULE(log1p(x)),
        LATHE_RULE(sin(x)),
        LATHE_RULE(cos(x)),
        LATHE_RULE(tan(x)),
        LATHE_RULE(asin(x)),
        LATHE_RULE(acos(x)),
        LATHE_RULE(atan(x)),
        LATHE_RULE(sinh(x)),
        LATHE_RULE(cosh(x)),
        LATHE_RULE(tanh(x)),
        LATHE_RULE(asinh(x)),
        LATHE_RULE(acosh(1 + x)),
        LATHE_RULE(atanh(x)),
        LATHE_RULE(erf(x)),
        LATHE_RULE(erfc(x)),
        LATHE_RULE(tgamma(x)),
        LATHE_RULE(lgamma(x - 3)),
        LATHE_RULE(lgamma(40 * x)),
        LATHE_RULE(x * floor(3 * x)),
        LATHE_RULE(fabs(x - 0.5)),
        LATHE_RULE(pow(x, x * x)),
        LATHE_RULE(pow(-x, 7)),
        LATHE_RULE(pow(-x, global_id() + 2)),
        LATHE_RULE(atan2(x, 0.5 - x)),
        LATHE_RULE(hypot(x, x * x, 1.0)),
        LATHE_RULE(fmod(5 * x, 1 + x)),
        LATHE_RULE(remainder(5 * x, 1 + x)),
        LATHE_RULE(nextafter(x, 2.0)),
        LATHE_RULE(copysign(x * x, 0.5 - x)),
        LATHE_RULE(fdim(x, 1 - x)),
        LATHE_RULE(fmin(x, 1 - x)),
        LATHE_RULE(fmaximum(x, 1 - x)),
        LATHE_RULE(clamp(x, 0.3, 1 - x / 2)),
        LATHE_RULE(fma(x, x, x)),
        LATHE_RULE(lerp(x, x * x, 1.0)),
        LATHE_RULE(lerp(x, 2 * x, x)),
        LATHE_RULE(ldexp(x, 3)),
        LATHE_RULE(x * logb(x)),
        LATHE_RULE(frexp(x, std::make_unique<Var<int>>().get())),
        LATHE_RULE(modf(3 * x, std::make_unique<Real>().get())),
        LATHE_RULE(select(signbit(x - 0.5), x * x, x))};
    return all;
}
#undef LATHE_RULE

template <std::invocable<Var<float>&> F>
std::vector<float> slopes_at(const std::vector<float>& points, F f) {
    return test::map<float>([&](const Var<float>& x) { return gradient(f, x); }, points);
}

} // namespace

TEST_CASE("every function has a first and a second derivative", "[forward]") {
    const Index count = std::ssize(rules());
    const Kernel kernel{"rules(x, out)", [&](In x, Span<Vec<double, 3>, 2> out) {
        for (Index n = 0; n < count; ++n) {
            const Rule& f = rules()[n].second;
            const auto [slope, curvature] =
                value_and_derivative([&](const Real& y) { return gradient(f, y); }, x[global_id()]);
            out(n, global_id()) = Vec{f(x[global_id()]), slope, curvature};
        }
    }};
    constexpr double step = 1e-6;
    const Numbers points{0.137, 0.41, 0.823};
    const auto at = [&](double shift) {
        Buffer<Vec<double, 3>, 2> out{device(), {count, 3}};
        device().launch(kernel, Range{3}, upload(tabulate(3, [&](int i) { return points[i] + shift; })), out);
        return out.to_vector();
    };
    const auto below = at(-step);
    const auto middle = at(0);
    const auto above = at(step);
    for (std::size_t i = 0; i < middle.size(); ++i) {
        INFO(rules()[i / 3].first << " at " << points[i % 3]);
        const auto difference = (above[i] - below[i]) / (2 * step);
        check_close<double>({middle[i].y, middle[i].z}, {difference.x, difference.y}, 1e-6);
    }
}

TEST_CASE("reverse mode has the same rules") {
    check_adjoint(Range{3}, Numbers{0.137, 0.41, 0.823}, noise(3 * std::ssize(rules()), 2), [](In x, Out y) {
        for (Index n = 0; const auto& [name, f] : rules()) y[3 * n++ + global_id()] = f(x[global_id()]);
    });
}

TEST_CASE("kinks follow the stated conventions, and give no NaN", "[forward]") {
    using Input = const Var<float>&;
    const std::vector zero{0.f};
    CHECK(slopes_at(zero, [](Input x) { return abs(x) + sqrt(x) + cbrt(x) + pow(x, 0.5f) + pow(x, 0.f); }) ==
          zero);
    CHECK(slopes_at(zero, [](Input x) { return length(Vec{x, x}) + hypot(x, x) + atan2(x, x); }) == zero);
    CHECK(slopes_at(zero, [](Input x) { return max(x, 3 * x) + 10 * min(2 * x, x); }) == std::vector{21.f});
    CHECK(slopes_at({0, 1, 2}, [](Input x) { return clamp(x, 0.f, 1.f); }) == std::vector{1.f, 1.f, 0.f});
    CHECK(slopes_at({0, -1}, [](Input x) { return select(x > 0, x * log(x), 2 * x); }) ==
          std::vector{2.f, 2.f});
    CHECK(slopes_at({1}, [](Input x) { return lerp(x, 1.f, 0.25f) + lerp(2.f, 5.f, x); }) ==
          std::vector{3.75f});
}

TEST_CASE("a function that levels off has no slope where a step of it overflows", "[forward]") {
    const auto f = [](const Var<float>& x) { return 1 / (1 + exp(x)) + tanh(exp(x)) + exp(-exp(x)); };
    CHECK(slopes_at({100}, f) == std::vector{0.f});
}

TEST_CASE("a second derivative is right where the first is zero", "[forward]") {
    const auto f = [](const Var<float>& x) { return sin(x * x); };
    CHECK(slopes_at({0}, [&](const Var<float>& x) { return gradient(f, x); }) == std::vector{2.f});
}

TEST_CASE("what a function captures is a constant, even its own earlier result", "[forward]") {
    CHECK(slopes_at({1}, [](const Var<float>& x) {
        return x * gradient([&](const Var<float>& y) { return x + y; }, x);
    }) == std::vector{1.f});
    CHECK(run_one<float>(3, [](Span<float> out) {
        Var scale = 2.f;
        for (auto i : range(out.extent(0))) {
            const auto [value, slope] =
                value_and_derivative([&](const Var<float>& x) { return scale * x; }, 3.f);
            out[i] = slope;
            scale = value;
        }
    }) == std::vector{2.f, 6.f, 18.f});
}

TEST_CASE("derivatives go through structs, Mat, Complex and a Function", "[forward]") {
    const Function energy{
        "energy", [](Var<Body> body) { return body.mass * dot(body.position, body.position) + body.id; }};
    const Body slopes =
        run_one<Body>(1, [&](Span<Body> out) { out[0] = gradient(energy, Body{{1, 2}, 7, 3}); })[0];
    CHECK((slopes.position == Vec{6.f, 12.f} && slopes.id == 0 && slopes.mass == 5));

    using M = Mat<float, 2>;
    CHECK(run_one<M>(2, [](Span<M> out) {
        out[0] = gradient([](const Var<M>& m) { return determinant(m); }, M{1, 2, 3, 4});
        out[1] = jacobian([](const auto& v) { return Vec{v.x * v.y, v.x - v.y}; }, Vec{2.f, 5.f});
    }) == std::vector{M{4, -3, -2, 1}, M{5, 2, 1, -1}});

    using Z = Complex<float>;
    CHECK(run_one<Z>(2, [](Span<Z> out) {
        out[0] = value_and_derivative([](const Var<Z>& z) { return z * z; }, Z{1, 2}, Z{0, 1}).second;
        out[1] = value_and_derivative([](const Var<Z>& z) { return sqrt(z); }, Z{0, 2}, Z{1, 0}).second;
    }) == std::vector{Z{-4, 2}, Z{0.25, -0.25}});
}

TEMPLATE_TEST_CASE("16-bit numbers have derivatives", "[forward]", Half, BFloat16) {
    const auto f = [](const Var<TestType>& x) {
        PrivateArray<TestType> kept{2};
        kept[global_id() % 2] = fma(x, x, copysign(x, -x));
        return cast<TestType>(cast<double>(kept[global_id() % 2]) * 2.0);
    };
    const auto slopes = test::map<float>([&](const auto& x) { return gradient(f, x); },
                                         std::vector{TestType{3.f}, TestType{-1.f}});
    CHECK(slopes == std::vector{10.f, -6.f});
}

TEST_CASE("derivatives go through a group's sum", "[forward]") {
    CHECK(each_in_groups<float>(2, 64, [](Value<int> i) {
        return gradient([&](const Var<float>& x) { return group_sum(x * (i % 64)); }, 1.f);
    }) == std::vector(128, 2016.f));
}

TEST_CASE("a user can state a derivative, or stop one", "[forward]") {
    using Input = const Var<float>&;
    CHECK(slopes_at({3}, [](Input x) { return x * stop_gradient(x); }) == std::vector{3.f});
    CHECK(slopes_at({2.2f}, [](Input x) { return 5 * with_derivative(round(x), x, 1.f); }) ==
          std::vector{5.f});
    const auto doubled = [](Input x) {
        return with_derivative(bit_cast<float>(bit_cast<int>(x) + (1 << 23)), x, x * x);
    };
    CHECK(slopes_at({3}, doubled) == std::vector{9.f});
    CHECK(slopes_at({3}, [&](Input x) { return gradient(doubled, x); }) == std::vector{6.f});
}

TEST_CASE("forward mode refuses what it would get wrong", "[cpu]") {
    const auto refusal = [](const std::function<Value<float>(Var<float>&, Span<float>)>& f) {
        return message_of<TraceError>([&] {
            run_one<float>(2, [&](Span<float> out) {
                out[0] = gradient([&](Var<float>& x) { return f(x, out); }, out[1]);
            });
        });
    };
    CHECK_THAT(refusal([](Var<float>& x, Span<float>) { return bit_cast<float>(bit_cast<int>(x) >> 1); }),
               contains("forward.cpp:") && contains("bits") && contains("with_derivative"));
    CHECK_THAT(refusal([](Var<float>& x, Span<float> out) -> Value<float> {
        out[global_id()] = x;
        return out[0];
    }),
               contains("may read that again"));
    CHECK_THAT(refusal([](Var<float>& x, Span<float>) -> Value<float> {
        if_(x > 0, [] { return_(); });
        return x;
    }),
               contains("cannot leave the function that is differentiated"));
}

TEST_CASE("a second derivative goes through an index that is computed", "[forward]") {
    const auto f = [](const Var<float>& x) {
        const Var<Vec<float, 3>> powers{x, x * x, x * x * x};
        return +powers[global_id()];
    };
    CHECK(slopes_at({2, 2, 2}, [&](const Var<float>& x) { return gradient(f, x); }) ==
          std::vector{0.f, 2.f, 12.f});
}
