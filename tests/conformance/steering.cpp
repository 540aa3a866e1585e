// What a failed work-item never gave the others cannot keep them running.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

TEST_CASE("a launch ends, whichever way a failed work-item would have shared a loop's step", "[subgroups]") {
    using Share = Value<int> (*)(Value<int>);
    // Each gives 1 if work-item 0 has 1 and the others 0.
    const std::pair<const char*, Share> ways[] = {
        {"ballot", [](Value<int> own) -> Value<int> { return cast<int>(ballot(own == 1)); }},
        {"group_sum", [](Value<int> own) -> Value<int> { return group_sum(own); }},
        {"an atomic, and then a private array", [](Value<int> own) -> Value<int> {
        const SharedArray<int> total{1};
        if_(local_id() == 1, [&] { total[0] = 0; });
        subgroup_barrier();
        atomic_add(total[0], own);
        subgroup_barrier();
        PrivateArray<int> kept{32};
        kept[local_id()] = total[0];
        return kept[lane_id()];
    }}};
    for (const auto& way : ways) {
        INFO(way.first);
        const Kernel kernel{"k(out, in)", [&](Span<int> out, Span<const int> in) {
            const Var<int> step = way.second(in[in[32] + local_id()]);
            Var at = 1;
            while_([&] { return at < 64; }, [&] { at += at * step; });
            out[local_id()] = at;
        }};
        std::vector<int> in(33);
        in[0] = 1;
        Buffer<int> out{device(), 32};
        device().launch(kernel, Grid{1, 32}, out, upload(in));
        CHECK(out.to_vector() == std::vector(32, 64));
        in[0] = 0;
        in[32] = -1;
        device().launch(kernel, Grid{1, 32}, out, upload(in));
        CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("index -1 "));
    }
}
