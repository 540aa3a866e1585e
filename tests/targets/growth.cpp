// What keeps compiling cheap: short functions, tables in words, and target machines that are used again.
#include "../../src/support/lender.hpp"
#include "support/kernels.hpp"

#include <sstream>

using namespace lathe;
using namespace lathe::test;

namespace {

/// In lines of IR.
int longest_function(const std::string& module) {
    std::istringstream lines(module);
    int longest = 0;
    int length = 0;
    for (std::string line; std::getline(lines, line);) {
        length = line.starts_with("define") ? 0 : length + 1;
        if (line == "}") longest = std::max(longest, length);
    }
    return longest;
}

} // namespace

TEST_CASE("the CPU's back end is given a long kernel in pieces") {
    const Kernel branches{"branches(a)", [](Span<float> a) {
        Var x = a[global_id()];
        for (int n = 0; n < 400; ++n) if_(x > n, [&] { x += a[global_id() + n]; });
        a[global_id()] = x;
    }};
    const std::string module = compile(branches, Target::cpu(greatest_level)).llvm_ir();
    CHECK(std::ranges::count(module, '\n') > 6000);
    CHECK(longest_function(module) < 2500);
}

TEST_CASE("a large table is written to PTX in words") {
    const auto values = tabulate(40'000, [](int i) { return static_cast<float>(i); });
    const Kernel look_up{"look_up(a)", [&](Span<float> a) { a[global_id()] = table(values)[global_id()]; }};
    CHECK(std::ranges::count(compile(look_up, Target::nvptx("sm_90")).code(), ',') < 21'000);
}

TEST_CASE("what is lent is used again, unless an exception ends the loan") {
    detail::Lender<int> lender;
    int made = 0;
    const auto borrow = [&] { return lender.borrow([&] { return std::make_unique<int>(++made); }); };
    CHECK(*borrow() == 1);
    CHECK(*borrow() == 1);
    const auto fail = [&] {
        const auto loan = borrow();
        throw CompileError("a fatal error");
    };
    CHECK_THROWS_AS(fail(), CompileError);
    CHECK(*borrow() == 2);
}
