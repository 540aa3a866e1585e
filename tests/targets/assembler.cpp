// The machine code of the idioms that ptxas gets wrong. The stand-in runs PTX, so it cannot see these.
#include "support/kernels.hpp"
#include "targets/launched.hpp"

#include <regex>

using namespace lathe;
using namespace lathe::test;

namespace {

/// A kernel that stores `f` of three elements.
template <Element Out, Element In, std::invocable<Value<In>, Value<In>, Value<In>> F>
Compiled compiled(const std::string& capability, F f) {
    const auto launch = [&](const Device& gpu) {
        const Kernel kernel{"k(out, in)", Options{.checked = false},
                            [&](Span<Out> out, Span<const In, 2> in) {
            const auto i = global_id();
            out[i] = f(Value<In>{in(0, i)}, Value<In>{in(1, i)}, Value<In>{in(2, i)});
        }};
        gpu.launch(kernel, Grid{1, 32}, Buffer<Out>{gpu, 32}, Buffer<In, 2>{gpu, {3, 32}});
    };
    return code_of(launch, capability);
}

template <Element Out, Element In, std::invocable<Value<In>, Value<In>, Value<In>> F>
std::string sass_of(const std::string& capability, F f) {
    return compiled<Out, In>(capability, f).sass;
}

bool has(const std::string& sass, const char* pattern) {
    return std::regex_search(sass, std::regex(pattern));
}

std::string each_capability() { return GENERATE("80", "90", "100", "120"); }

/// The instruction that gives a 16-bit result its sign.
constexpr const char* extends_sign = "PRMT [^;]*0x9910";

} // namespace

TEST_CASE("a negation reaches a three-way minimum", "[.assembler]") {
    const std::string chip = each_capability();
    const auto keeps_it = [&](auto f) {
        const std::string sass = sass_of<int, int>(chip, f);
        INFO(sass);
        CHECK_FALSE(has(sass, "VIMNMX3"));
    };
    keeps_it([](auto a, auto b, auto c) { return min(a, min(b, -c)); });
    // Here it is the back end that makes the negation.
    keeps_it([](auto a, auto b, auto c) { return max(max(c / -4, b), a); });
    if (chip == "90")
        CHECK(has(sass_of<int, int>(chip, [](auto a, auto b, auto c) { return min(a, min(b, c)); }),
                  "VIMNMX3"));
}

TEST_CASE("the absolute value and the negation of the least number wrap", "[.assembler]") {
    const std::string chip = each_capability();
    using Short = std::int16_t;
    // A remainder has the sign of its dividend, so right code must test that.
    const auto remainder = [](auto x, auto y, auto) { return abs(x) % ((y & 1023) + 1); };
    CHECK(has(sass_of<int, int>(chip, remainder), R"(ISETP\.GE\.AND P\d, PT, R\d+(\.reuse)?, RZ)"));
    // The load of `y` is dropped if the sign is taken to be known.
    const auto sign_of_long = [](auto x, auto y, auto) { return select(abs(x) < 0, y, x + 0x1234); };
    CHECK(count(sass_of<std::int64_t, std::int64_t>(chip, sign_of_long), "LDG.E.64.CONSTANT") == 2);
    CHECK_FALSE(
        has(sass_of<float, Short>(chip, [](auto x, auto, auto) { return cast<float>(abs(x)); }), "I2F.S16"));
    const std::string negated =
        sass_of<int, Short>(chip, [](auto x, auto, auto) { return cast<int>(cast<Short>(-x)); });
    const std::size_t minus = negated.find(", -R");
    REQUIRE(minus != std::string::npos);
    CHECK(has(negated.substr(minus), extends_sign));
}

TEST_CASE("a subtraction from a widened high product makes its own carry", "[.assembler]") {
    const std::string chip = each_capability();
    const auto difference = [](auto x, auto, auto) {
        using Wide = std::int64_t;
        return cast<int>(clamp(cast<Wide>(mul_hi(x, x)) - cast<Wide>(x), Wide{INT_MIN}, Wide{INT_MAX}));
    };
    constexpr const char* carries = R"(IMAD\.HI(\.U32)? R\d+, P\d)";
    CHECK_FALSE(has(sass_of<int, int>(chip, difference), carries));
    CHECK_FALSE(has(sass_of<int, unsigned>(chip, difference), carries));
    const auto of_quotient = [](auto x, auto y, auto) { return cast<std::int64_t>(x / 641U) - cast<int>(y); };
    CHECK_FALSE(has(sass_of<std::int64_t, unsigned>(chip, of_quotient), carries));
}

// These are the loops of the random kernels of seeds 1003184 and 1000152.
TEST_CASE("the assembler unrolls no loop", "[.assembler]") {
    const std::string chip = each_capability();
    const auto keeps_each_copy = [&](auto make_range) {
        const Compiled code = compiled<int, int>(chip, [&](auto x, auto y, auto start) {
            Var hash = x;
            for ([[maybe_unused]] auto k : make_range(y & 7, start)) hash = (hash * 0x1357) ^ 3;
            return hash;
        });
        CHECK(count(code.ptx, ", 4951;") > 0);
        CHECK(count(code.sass, "0x1357") == count(code.ptx, ", 4951;"));
    };
    keeps_each_copy([](auto length, auto) { return range(0, -length, -2); });
    keeps_each_copy(
        [](auto length, auto start) { return range(cast<unsigned>(start), cast<unsigned>(start + length)); });
}
