// Mistakes whose results would depend on the device, which the sanitizer finds.
#include "algorithms/data.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("the sanitizer finds a lawless operator and a repeated index", "[hazards]") {
    if (device().info().id != "cpu") return;
    const Setting sanitize("LATHE_SANITIZE", "1");
    const auto report_of = [](auto work) {
        return message_of<KernelError>([&] {
            work();
            device().synchronize();
        });
    };
    Buffer x{device(), std::vector{1.f, 2.f, 3.f, 4.f}};
    const auto add_square = [](Var<float> a, Var<float> b) { return a + b * b; };
    const auto keep_second = [](Var<float>, Var<float> b) { return b; };
    CHECK_THAT(report_of([&] { reduce(x, 0.f, add_square); }), contains("not associative"));
    CHECK_THAT(report_of([&] { reduce(x, 0.f, keep_second); }), contains("not commutative"));

    Buffer<float> out{device(), 4};
    const Buffer places{device(), std::vector{0, 1, 1, 2}};
    CHECK_THAT(report_of([&] { scatter(x, places, out); }), contains("race"));
}
