// The instructions that NVIDIA has for 16-bit floats, subgroups and atomics.
#include "support/kernels.hpp"
#include "targets/launched.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

/// `body` on two buffers of 256 elements, in groups of `group_size`, for a device of this capability.
template <Element Out, Element In, std::invocable<Span<Out>, Span<const In>> Body>
Compiled launched(Body body, const std::string& capability = "90", int group_size = 128,
                  const Options& options = {}) {
    const auto launch = [&](const Device& gpu) {
        const Kernel kernel{"k(out, in)", options, [&](Span<Out> out, Span<const In> in) { body(out, in); }};
        gpu.launch(kernel, Grid{2, group_size}, Buffer<Out>{gpu, 256}, Buffer<In>{gpu, 256});
    };
    return code_of(launch, capability);
}

constexpr auto convert = []<class Out>(Span<Out> out, auto in) {
    out[global_id()] = cast<Out>(in[global_id()]);
};
constexpr auto square_and_add = [](auto out, auto in) {
    const Var x = in[global_id()];
    out[global_id()] = x * x + x;
};
constexpr auto add_up = [](auto out, auto in) { out[global_id()] = subgroup_sum(in[global_id()]); };
constexpr auto deposit = [](auto out, auto in) { atomic_add(out[global_id() / 3], in[global_id()]); };

} // namespace

TEST_CASE("BFloat16 rounds in one instruction from sm_80, two at a time in a Vec", "[.native]") {
    CHECK(count(launched<BFloat16, float>(convert, "80").ptx, "cvt.rn.bf16.f32") == 1);
    CHECK(count(launched<Vec<BFloat16, 8>, Vec<float, 8>>(convert).ptx, "cvt.rn.bf16x2.f32") == 4);
    CHECK(count(launched<Vec<Half, 8>, Vec<float, 8>>(convert).ptx, "cvt.rn.f16x2.f32") == 4);
    CHECK_THAT((launched<BFloat16, float>(convert, "75").ptx), !contains("bf16"));
}

TEST_CASE("16-bit arithmetic on a Vec is paired, and still rounds each operation", "[.native]") {
    const Compiled half = launched<Vec<Half, 8>, Vec<Half, 8>>(square_and_add, "75");
    CHECK(count(half.ptx, "mul.rn.f16x2") == 4);
    CHECK(count(half.ptx, "add.rn.f16x2") == 4);
    const Compiled brain = launched<Vec<BFloat16, 8>, Vec<BFloat16, 8>>(square_and_add);
    CHECK(count(brain.sass, "BF16_V2") == 8);
    CHECK_THAT(brain.sass, !contains("PRMT") && !contains("F2F"));
}

TEST_CASE("a Vec that a loop carries stays paired", "[.native]") {
    using V = Vec<BFloat16, 4>;
    CHECK_THAT((launched<V, V>([](auto out, auto in) {
        Var<V> total;
        for (auto i : range(in.size())) total = total + in[i];
        out[global_id()] = total;
    }).ptx),
               contains("add.rn.bf16x2") && !contains("add.rn.bf16 "));
}

TEST_CASE("an integer reduction is redux from sm_80", "[.native]") {
    for (const int group_size : {128, 100}) {
        const Compiled sum = launched<int, int>(add_up, "80", group_size);
        CHECK_THAT(sum.sass, contains("REDUX.SUM"));
        CHECK_THAT(sum.ptx, !contains("shfl"));
    }
    CHECK_THAT((launched<unsigned, unsigned>([](auto out, auto in) {
        out[global_id()] = subgroup_max(in[global_id()]);
    }).ptx),
               contains("redux.sync.max.u32"));
    CHECK(count(launched<int, int>(add_up, "75").ptx, "shfl.sync.bfly") == 5);
}

TEST_CASE("whole subgroups have no path for absent lanes", "[.native]") {
    const auto row_sums = [](auto out, auto in) {
        const Value row = global_id() / 32;
        if_(row >= out.size(), [] { return_(); });
        Var<float> total;
        for (auto k : range(lane_id(), in.size(), 32)) total += in[k];
        out[row] = subgroup_sum(total) + subgroup_exclusive_max(total);
    };
    const std::string whole = launched<float, float>(row_sums).ptx;
    CHECK(count(whole, "shfl.sync.bfly") == 10);
    CHECK_THAT(whole, !contains("vote") && !contains("shfl.sync.idx"));
    CHECK_THAT((launched<float, float>(row_sums, "90", 100).ptx),
               contains("vote") && contains("shfl.sync.idx"));
}

TEST_CASE("shuffles by a constant compute their own source", "[.native]") {
    CHECK_THAT((launched<int, int>([](auto out, auto in) {
        out[global_id()] = shuffle_up(shuffle_down(shuffle_xor(in[global_id()], 5), 2), 1);
    }).ptx),
               contains("shfl.sync.up") && contains("shfl.sync.down") && contains("shfl.sync.bfly") &&
                   !contains("shfl.sync.idx"));
}

TEST_CASE("tanh is approximate only under fast_math", "[.native]") {
    const auto body = [](auto out, auto in) { out[global_id()] = tanh(in[global_id()]); };
    CHECK_THAT((launched<float, float>(body, "75", 128, {.fast_math = true}).sass), contains("MUFU.TANH"));
    CHECK_THAT((launched<float, float>(body).sass), !contains("MUFU.TANH"));
    const Kernel fast{"k(a)", Options{.fast_math = true}, [&](Span<float> a) { body(a, a); }};
    CHECK_THAT(compile(fast, Target::nvptx("sm_70")).code(), !contains("tanh.approx"));
}

TEMPLATE_TEST_CASE("an atomic whose result is unused is one RED", "[.native]", int, std::uint64_t, float,
                   double, (Vec<float, 2>), (Vec<float, 4>), (Vec<Half, 2>), (Vec<Half, 8>),
                   (Vec<BFloat16, 2>), (Vec<BFloat16, 4>)) {
    const Compiled code = launched<TestType, TestType>(deposit, "90", 128, {.checked = false});
    CHECK(in_sass(code, " REDG.") == 1);
    CHECK(in_sass(code, "ATOM") == 0);
}

TEST_CASE("older chips add a Vec in the pieces that they have", "[.native]") {
    CHECK(count(launched<Vec<float, 4>, Vec<float, 4>>(deposit, "80").sass, "RED.E.ADD.F32") == 4);
    CHECK(count(launched<Vec<Half, 4>, Vec<Half, 4>>(deposit, "75").ptx, "add.noftz.f16x2") == 2);
    CHECK_THAT((launched<BFloat16, BFloat16>(deposit).ptx), contains("add.noftz.bf16"));
    CHECK_THAT((launched<BFloat16, BFloat16>(deposit, "80").ptx), contains(".cas."));
    const Setting old_driver("LATHE_SIM_DRIVER", "12000");
    CHECK_THAT((launched<Vec<float, 4>, Vec<float, 4>>(deposit).ptx), !contains("add.v4.f32"));
}

TEST_CASE("SPIR-V reduces integers with the device's own instruction") {
    const Kernel kernel{"k(a)", [](Span<int> a) { a[global_id()] = subgroup_min(a[global_id()]); }};
    CHECK_THAT(compile(kernel, Target::spirv()).llvm_ir(),
               contains("sub_group_reduce_mini") && !contains("shuffle"));
}
