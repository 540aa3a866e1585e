// What a device says that it can do is what it does.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

// The other tests of these features are left out where a device denies them.
TEST_CASE("a device has Half and subgroups exactly when it says so") {
    const DeviceInfo& info = device().info();
    if (info.id == "cpu" || info.id.starts_with("cuda")) REQUIRE((info.fp16 && info.subgroups));
    const auto halves = [] { return map<float>([](auto x) { return cast<Half>(x); }, std::vector{2049.f}); };
    const auto sums = [] { return each_in_groups<int>(1, 2, [](auto i) { return subgroup_sum(i + 1); }); };
    if (info.fp16)
        CHECK(halves() == std::vector{2048.f});
    else
        CHECK_THAT(message_of<CompileError>(halves), contains("fp16"));
    if (info.subgroups)
        CHECK(sums() == std::vector{3, 3});
    else
        CHECK_THAT(message_of<CompileError>(sums), contains("subgroups"));
}
