// A user's lambda is traced once for each call of an algorithm, and what it reads from the host is not stale.
#include "chains.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

int global_shift = 0;

/// `result(k)` is an algorithm's, whose lambda reads k and counts its runs. It should be `expected(k)`.
void check_lambda(const int& runs, const std::function<int(int)>& result,
                  const std::function<int(int)>& expected) {
    CHECK(result(5) == expected(5));
    CHECK(result(7) == expected(7));
    const int before = runs;
    CHECK(result(5) == expected(5));
    CHECK(runs == before + 1);
}

} // namespace

TEST_CASE("map's lambda runs once, and sees a changed capture") {
    const auto x = numbered(3);
    Buffer<int> y{device(), 3};
    int runs = 0;
    const auto result = [&](int k) {
        y = lathe::map([&runs, k](Var<int> v) {
            ++runs;
            return v * k;
        }, x);
        return y.to_vector()[2];
    };
    check_lambda(runs, result, [](int k) { return 3 * k; });
}

TEST_CASE("a lambda with no capture sees a changed global, and a changed table") {
    const auto x = numbered(3);
    Buffer<int> y{device(), 3};
    for (const int shift : {1, 2}) {
        global_shift = shift;
        y = lathe::map([](Var<int> v) { return v + global_shift; }, x);
        CHECK(y.to_vector() == counting(3, 1 + shift));
        y = lathe::map([](Var<int> v) -> Var<int> { return table(counting(4, global_shift))[v]; }, x);
        CHECK(y.to_vector() == counting(3, 1 + shift));
    }
}

TEST_CASE("reduce's lambda runs once, and sees a changed capture") {
    const auto x = numbered(3);
    int runs = 0;
    const auto result = [&](int k) {
        return reduce(x, 0, [&runs, k](Var<int> a, Var<int> b) {
            ++runs;
            return (a + b) % k;
        });
    };
    check_lambda(runs, result, [](int k) { return 6 % k; });
}

TEST_CASE("matmul's epilogue runs once, and sees a changed capture") {
    const Buffer<float, 2> a{device(), {1, 1}, {3.f}};
    Buffer<float, 2> c{device(), {1, 1}};
    int runs = 0;
    const auto result = [&](int k) {
        matmul(a, a, c, [&runs, k](auto total, auto, auto) {
            ++runs;
            return total + static_cast<float>(k);
        });
        return static_cast<int>(c.to_vector()[0]);
    };
    check_lambda(runs, result, [](int k) { return 9 + k; });
}

TEST_CASE("tracing shows in the timeline") {
    const TemporaryFile file;
    const Setting profile("LATHE_PROFILE", file.path());
    REQUIRE(run_program({std::filesystem::read_symlink("/proc/self/exe"), "map's lambda runs*"}).status == 0);
    CHECK_THAT(read_file(file.path()), contains(R"("cat":"trace")"));
}

namespace residues {

int modulus = 0;

struct Residue {
    int value;
};
LATHE_STRUCT(Residue, value);

Var<Residue> operator+(const Var<Residue>& a, const Var<Residue>& b) {
    return Var<Residue>{(a.value + b.value) % modulus};
}

} // namespace residues

TEST_CASE("a struct's own operator is traced at each use, as a lambda is") {
    const Buffer fives{device(), std::vector<residues::Residue>{{5}, {5}}};
    Buffer<residues::Residue> out{device(), 2};
    for (const int modulus : {7, 4}) {
        residues::modulus = modulus;
        out = fives + fives;
        CHECK(out.to_vector()[0].value == 10 % modulus);
        inclusive_scan(fives, out);
        CHECK(out.to_vector()[1].value == 10 % modulus);
    }
}
