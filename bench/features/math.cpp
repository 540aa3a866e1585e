// Math, bit functions and random numbers.
#include "race.hpp"

namespace lathe::bench {
namespace {

/// `f(x)`, where x is from 0 to `limit`.
template <ScalarElement T, std::invocable<Value<T>> F>
Entry function_entry(const std::string& name, const std::string& expression, F f, bool fast = false,
                     double limit = 10) {
    return {name, {1 << 12, 1 << 19}, [=](int n) {
        const auto kernel = [=](Span<T> out, Span<const T> in) { out[global_id()] = f(in[global_id()]); };
        const std::string type = detail::ElementTraits<T>::info.name;
        return race(kernel, Range{n},
                    {.text = "typedef " + type + R"( T;
            kernel void k(global T* restrict out, global const T* restrict in) {
                T x = in[get_global_id(0)];
                out[get_global_id(0)] = )" +
                             expression + "; }",
                     .options = fast ? "-cl-fast-relaxed-math" : "",
                     .tolerance = 1e-3,
                     .fast_math = fast},
                    zeros<T>(n), noise<T>(limit, n));
    }, 0, {}, Bound::compute, std::same_as<T, double> ? Need::fp64 : Need::nothing};
}

Race random_numbers(int n) {
    const auto kernel = [=](Span<float> out) {
        const auto u = Philox{7, global_id()}.uniform4();
        out[global_id()] = u.x + u.y + u.z + u.w;
    };
    return race(kernel, Range{n}, {R"(
        kernel void k(global float* out) {
            uint a = 0, b = 0, c = get_global_id(0), d = 0, key0 = 7, key1 = 0;
            #pragma unroll
            for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9u, key1 += 0xBB67AE85u) {
                uint next_a = mul_hi(c, 0xCD9E8D57u) ^ b ^ key0, next_c = mul_hi(a, 0xD2511F53u) ^ d ^ key1;
                b = c * 0xCD9E8D57u; d = a * 0xD2511F53u; a = next_a; c = next_c;
            }
            out[get_global_id(0)] = (a >> 8) * 0x1p-24f + (b >> 8) * 0x1p-24f + (c >> 8) * 0x1p-24f + (d >> 8) * 0x1p-24f;
        })"},
                zeros<float>(n));
}

} // namespace

#define ADD(type, name, expression, ...)                                                                     \
    all.push_back(function_entry<type>(name, #expression,                                                    \
                                       [](Value<type> x) { return expression; } __VA_OPT__(, ) __VA_ARGS__))

Entries math_features() {
    Entries all;
    ADD(float, "sin and cos", sin(x) + cos(2 * x));
    ADD(float, "exp and log", exp(x) + log(x + 1));
    ADD(float, "pow", pow(x, 1.7f));
    ADD(float, "tanh and erf", tanh(x) + erf(x));
    ADD(float, "atan2 and hypot", atan2(x, 2.f) + hypot(x, 2.f));
    ADD(float, "fmod", fmod(x, 0.7f));
    ADD(float, "gamma", tgamma(x + 1) + lgamma(x + 1));
    ADD(double, "double math", sin(x) + exp(x) + log(x + 1));
    ADD(float, "fast_math", sin(x) * exp(x) / sqrt(x + 1), true);
    all.push_back(function_entry<unsigned>(
        "bit functions", "popcount(x) + clz(x) + rotate(x, 7u) + mul_hi(x, x)", [](Value<unsigned> x) {
        return popcount(x) + countl_zero(x) + rotl(x, 7) + mul_hi(x, x);
    }, false, 4e9));
    all.push_back({"Philox", {1 << 12, 1 << 19}, random_numbers});
    return all;
}

} // namespace lathe::bench
