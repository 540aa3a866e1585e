// Functions against their namesakes in the standard library, at the arguments where they are likeliest to
// part.
#include "support/kernels.hpp"

#include <cfenv>
#include <sstream>

using namespace lathe;
using namespace lathe::test;

namespace {

/// What the host computes a `T` in.
template <FloatingElement T>
using Host = std::conditional_t<sizeof(T) == 8, double, float>;

/// A zero's sign counts, and a NaN's does not.
bool is_same_number(double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <FloatingElement T>
std::vector<T> edges() {
    using Limits = std::numeric_limits<Host<T>>;
    const bool is_half = std::same_as<T, Half>;
    const double largest = is_half ? 65504 : sizeof(T) == 2 ? 0x1.FEp127 : Limits::max();
    const double least = is_half ? 0x1p-24 : sizeof(T) == 2 ? 0x1p-133 : Limits::denorm_min();
    std::vector<T> values;
    for (const double x :
         {0., -0., 1., -1., 0.1, -0.5, 2.5, 1e4, largest, -largest, least, HUGE_VAL, -HUGE_VAL})
        values.push_back(static_cast<T>(x));
    values.push_back(static_cast<T>(-Limits::quiet_NaN()));
    return values;
}

/// Gives the same expressions to a kernel and to the host, where their names are the standard library's.
/// Those that the standard leaves open at these operands are skipped.
template <FloatingElement T>
void compare_exact_functions() {
    const auto evaluate = [](const auto& x, const auto& y, const auto& z, auto keep) {
        const auto constant = [](float value) { return static_cast<Host<T>>(value); };
        const auto is_open = [&]<class F>([[maybe_unused]] F test) {
            if constexpr (KernelScalar<decltype(x)>)
                return false;
            else
                return test(x, y, z);
        };
#define KEEP(...) keep(#__VA_ARGS__, cast<T>(__VA_ARGS__), false)
        const bool crossed = is_open([](auto, auto low, auto high) { return high < low; });
        keep("clamp(x, y, z)", cast<T>(clamp(x, y, z)), crossed);
        keep("clamp of a Vec", cast<T>(clamp(Vec{x, x}, Vec{y, y}, Vec{z, z}).y), crossed);
        const bool infinite = is_open([](auto... v) { return !(std::isfinite(v) && ...); });
        keep("lerp(x, y, z)", cast<T>(lerp(x, y, z)), infinite);
        KEEP(clamp(x, constant(-1), constant(1)));
        KEEP(clamp(x, constant(0), constant(1)));
        KEEP(fdim(x, y));
        KEEP(copysign(x, y));
        KEEP(signbit(x));
        KEEP(abs(x));
        KEEP(round(x));
        KEEP(nearbyint(x));
        KEEP(ceil(x));
        KEEP(sqrt(x));
        KEEP(logb(x));
        KEEP(ldexp(x, -3));
        KEEP(isfinite(x));
#undef KEEP
    };
    constexpr int functions = 16;
    using Results = std::array<T, functions>;
    std::vector<T> xs, ys, zs;
    for (const T x : edges<T>())
        for (const T y : edges<T>())
            for (const T z : edges<T>()) {
                xs.push_back(x);
                ys.push_back(y);
                zs.push_back(z);
            }
    const auto on_device = [&](Value<T> x, Value<T> y, Value<T> z) {
        Var<Results> results;
        int n = 0;
        evaluate(x, y, z, [&](const char*, Value<T> result, bool) { results[n++] = result; });
        return results;
    };
    const std::vector<Results> got = map<Results>(on_device, xs, ys, zs);
    std::ostringstream wrong;
    for (std::size_t i = 0; i < got.size() && wrong.str().size() < 1000; ++i) {
        std::size_t n = 0;
        evaluate(Host<T>{xs[i]}, Host<T>{ys[i]}, Host<T>{zs[i]}, [&](const char* name, T want, bool is_open) {
            const T result = got[i].at(n++);
            if (!is_open && !is_same_number(result, want))
                wrong << name << " of " << xs[i] << ", " << ys[i] << ", " << zs[i] << " is " << result
                      << '\n';
        });
    }
    INFO(wrong.str());
    CHECK(wrong.str().empty());
}

/// The exact result, rounded once. A sum that `long double` cannot hold has its small term made a little
/// larger, which keeps it on the same side of any tie.
template <FloatingElement T>
T exact_fma(T a, T b, T c) {
    const long double product = static_cast<long double>(a) * b;
    const long double slight = std::abs(product) * 0x1p-40L;
    const bool is_slight = c != 0 && std::abs(c) < slight && std::isfinite(product);
    return T{product + (is_slight ? std::copysign(slight, static_cast<long double>(c)) : c)};
}

/// Products that lie half way between two numbers, with addends of every size, and then the edges.
template <FloatingElement T>
void check_16_bit_fma() {
    using Pair = Vec<T, 2>;
    const int digits = std::same_as<T, Half> ? 11 : 8;
    std::vector<Pair> as, bs, cs;
    const auto add = [&](T a, T b, T c) {
        as.push_back({a, a});
        bs.push_back({b, b});
        cs.push_back({c, T{-c}});
    };
    add(T{3}, T{683}, T{0x1p-14});
    for (int odd = (1 << digits) / 3 | 1, exponent = -130; exponent < 14; odd += 2, ++exponent)
        add(T{3}, T{((1 << digits) / 3 + 1 + odd % 64) | 1}, T{std::ldexp(1., exponent)});
    for (const T a : edges<T>())
        for (const T c : edges<T>()) {
            add(a, T{1.5}, c);
            add(a, a, c);
        }
    const auto got = map<Pair>([](auto& a, auto& b, auto& c) { return fma(a, b, c); }, as, bs, cs);
    int wrong = 0;
    for (std::size_t i = 0; i < got.size(); ++i)
        for (int k = 0; k < 2; ++k)
            wrong += !is_same_number(got[i][k], exact_fma(as[i][k], bs[i][k], cs[i][k]));
    CHECK(wrong == 0);
}

/// Sets the host's rounding and traps for as long as it lives.
struct Environment {
    Environment(int rounding, int traps) {
        std::fesetround(rounding);
        std::feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(traps);
    }
    Environment(const Environment&) = delete;
    Environment& operator=(const Environment&) = delete;
    ~Environment() { std::fesetenv(FE_DFL_ENV); }
};

} // namespace

TEST_CASE("exact functions of a float agree with the standard library", "[edges]") {
    compare_exact_functions<float>();
}
TEST_CASE("exact functions of a double agree with the standard library", "[edges][fp64]") {
    compare_exact_functions<double>();
}
TEST_CASE("exact functions of a Half agree with the standard library", "[edges][fp16]") {
    compare_exact_functions<Half>();
}

TEST_CASE("lerp stays between equal ends, and keeps a NaN", "[edges]") {
    const auto got = map<float>([](auto a, auto b, auto t) {
        return lerp(a, b, t);
    }, std::vector{0.1f, NAN, 1.f}, std::vector{0.1f, 1.f, 2.f}, std::vector{1e8f, 0.5f, NAN});
    CHECK(got[0] == 0.1f);
    CHECK(std::isnan(got[1]));
    CHECK(std::isnan(got[2]));
}

TEST_CASE("pow takes every digit of an integer exponent", "[edges]") {
    std::vector<float> xs;
    std::vector<int> ns;
    for (const float x : {-1.f, 1.0000001f, -0.99999994f, -2.f, -0.f, -INFINITY, NAN})
        for (const int n : {0, 3, -3, 16777217, -16777217, 500000015, 600000030, INT_MAX, INT_MIN}) {
            xs.push_back(x);
            ns.push_back(n);
        }
    const auto got =
        map<Vec<float, 2>>([](auto x, auto n) { return Vec{pow(x, n), pow(x, 16777217)}; }, xs, ns);
    for (std::size_t i = 0; i < got.size(); ++i)
        for (int k = 0; k < 2; ++k) {
            const int n = k == 0 ? ns[i] : 16777217;
            const auto want = static_cast<float>(std::pow(xs[i], n));
            INFO(xs[i] << " to the " << n << " gives " << got[i][k] << " for " << want);
            CHECK((is_same_number(got[i][k], want) || std::abs(got[i][k] / want - 1) < 16 * 0x1p-24f));
        }
}

TEST_CASE("exact functions take every digit of an integer", "[edges][fp64]") {
    const auto functions = [](auto x, auto n) {
        return Vec{fmod(x, n), remainder(x, n), fdim(x, n), fma(1.f, -x, n)};
    };
    const float x = 16777218.f;
    CHECK(map<Vec<float, 4>>(functions, std::vector{x}, std::vector{16777217})[0] ==
          Vec{1.f, 1.f, 1.f, -1.f});
    CHECK(map<double>([](auto b, auto n) { return pow(b, n); }, std::vector{-1.},
                      std::vector{(1L << 53) + 1})[0] == -1);
}

TEST_CASE("fma of a Half rounds once", "[edges][fp16]") {
    check_16_bit_fma<Half>();
    CHECK(map<Half>([](auto x) { return pow(x, 2049); }, std::vector{Half{-1}})[0] == -1);
}
TEST_CASE("fma of a BFloat16 rounds once", "[edges]") { check_16_bit_fma<BFloat16>(); }

TEST_CASE("a group's extremes keep a NaN, and its 16-bit sums round once", "[edges][subgroups]") {
    const auto collectives = [](Value<int> i) {
        const Value<float> x = select(i == 37, NAN, cast<float>(i));
        const Value<BFloat16> term = cast<BFloat16>(select(i == 0, 512, 1));
        return Vec{subgroup_max(x), group_inclusive_min(x), cast<float>(group_sum(term)),
                   cast<float>(subgroup_inclusive_sum(term))};
    };
    const auto got = each_in_groups<Vec<float, 4>>(1, 64, collectives);
    for (int i = 0; i < 64; ++i) {
        INFO(i);
        CHECK(is_same_number(got[i].x, i < 32 ? 31 : NAN));
        CHECK(is_same_number(got[i].y, i < 37 ? 0 : NAN));
        CHECK(got[i].z == BFloat16{512 + 63});
        CHECK(got[i].w == BFloat16{i < 32 ? 512 + i : i - 31});
    }
}

TEST_CASE("the host's rounding mode and traps do not reach a kernel's constants", "[edges]") {
    const auto compute = [](int rounding, int traps) {
        Buffer<float> out{device(), 5};
        const Environment environment(rounding, traps);
        // The mode is part of the name, so that each is compiled afresh.
        const Kernel folds{"folds" + std::to_string(rounding),
                           [](Constant<float> c, Var<float> v, Span<float> a) {
            a[0] = sqrt(c);
            a[1] = sqrt(Value<float>{5.f});
            a[2] = cast<float>(isnan(sqrt(-c))) + Half{0.f};
            a[3] = 0.1;
            a[4] = v;
        }};
        device().launch(folds, Range{1}, 2.f, 16777219, out);
        std::vector<float> results = out.to_vector();
        CHECK(std::fegetround() == rounding);
        return results;
    };
    const std::vector<float> expected{0x1.6a09e6p0f, 0x1.1e377ap1f, 1, 0.1f, 16777220.f};
    CHECK(compute(FE_UPWARD, 0) == expected);
    CHECK(compute(FE_DOWNWARD, FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) == expected);
}
