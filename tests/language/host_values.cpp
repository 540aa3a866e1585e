// The types of expressions, and what Lathe's names mean on the host.
#include "support/catch.hpp"
#include "support/native_half.hpp"

#include <lathe/lathe.hpp>

#include <climits>

using namespace lathe;

#define HAS_TYPE(type, ...) static_assert(std::same_as<decltype(__VA_ARGS__)::Type, type>)

HAS_TYPE(int, std::declval<Value<std::uint8_t>>() + std::declval<Value<short>>());
HAS_TYPE(unsigned, std::declval<Value<int>>() * 2U);
HAS_TYPE(float, std::declval<Value<Index>>() * 2.f);
HAS_TYPE(float, pow(std::declval<Value<float>>(), 2));
HAS_TYPE(Half, std::declval<Value<Half>>() * 2);
HAS_TYPE(float, std::declval<Value<Half>>() + std::declval<Value<BFloat16>>());
HAS_TYPE(int, std::declval<Value<short>>() << Index{1});
HAS_TYPE(Index, global_id());
static_assert(!std::copy_constructible<Buffer<int>> && std::move_constructible<Buffer<int>>);

TEST_CASE("on host values, math is the standard library's") {
    CHECK(abs(-1.5f) == 1.5f);
    CHECK(min(2, 3) == 2);
    CHECK(sqrt(2.f) == std::sqrt(2.f));
    CHECK(cast<int>(1e30f) == INT_MAX);
    CHECK(cast<int>(NAN) == 0);
}

TEST_CASE("Half agrees with the compiler's _Float16") {
    int wrong = 0;
    for (unsigned bits = 0; bits < 0x10000; ++bits) {
        const auto exact = static_cast<float>(std::bit_cast<NativeHalf>(static_cast<std::uint16_t>(bits)));
        if (std::isnan(exact)) continue;
        wrong += std::bit_cast<Half>(static_cast<std::uint16_t>(bits)) != exact;
        for (const double nudge : {1 + 0x1p-11, 1 + 0x1p-12, 1 + 0x1.00001p-11, 0.75})
            wrong += Half{exact * nudge}.bits !=
                     std::bit_cast<std::uint16_t>(static_cast<NativeHalf>(exact * nudge));
    }
    CHECK(wrong == 0);
}

TEST_CASE("BFloat16 rounds to even") {
    CHECK(BFloat16{1 + 0x1p-8} == 1.f);
    CHECK(BFloat16{1 + 0x3p-8} == 1 + 0x1p-6f);
    CHECK(BFloat16{0x1p-133} == 0x1p-133f);
    CHECK(BFloat16{3.4e38} == INFINITY);
}

TEST_CASE("a lambda uses a constant without capturing it") {
    constexpr int n = 4;
    const Kernel kernel{"k(a)", [](Span<int> a) {
        SharedArray<int, 2> tile{n, n};
        Var x = n;
        x += n;
        for (auto i : range(n)) a[n] = min(i * n, n) + x / n + tile(i, n - 1);
    }};
    CHECK(kernel.name() == "k");
}
