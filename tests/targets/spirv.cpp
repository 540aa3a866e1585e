// What is particular to generating SPIR-V.
#include "targets/judges.hpp"
#include "targets/spirv_words.hpp"

#include <csignal>
#include <future>

using namespace lathe;
using namespace lathe::test;

namespace {

Binary numbered(int n) {
    return compile(Kernel{"k(a)", Options{.launch_bounds = {64}},
                          [&](Span<int> a) {
        SharedArray<int> tile{64};
        tile[local_id()] = atomic_add(a[n], n, Order::relaxed, n % 2 ? Scope::group : Scope::device);
        barrier();
        for (auto i : range(a[1])) a[global_id()] += tile[i] * n;
    }},
                   Target::spirv());
}

/// What the program that generates SPIR-V makes of two loops round a barrier. `check` follows the barrier, a
/// failed work-item goes to the block `after_failure`, and `start` ends the outer loop's header.
Outcome translate(const std::string& check, const std::string& after_failure,
                  const std::string& start = "br label %inner") {
    const std::string source = R"(
        target triple = "spirv64v1.2-unknown-unknown"
        declare spir_func void @_Z7barrierj(i32)
        define spir_kernel void @k(ptr addrspace(1) %status, i32 %n, i32 %m) {
            %c = icmp eq i32 %n, 0
            %d = icmp eq i32 %m, 0
            br label %outer
        outer: )" + start + R"(
        inner:
            call spir_func void @_Z7barrierj(i32 3) )" +
                               check + R"(
        failed:
            %earlier = atomicrmw xchg ptr addrspace(1) %status, i32 1 monotonic, !lathe.claim !0
            br label %)" + after_failure +
                               R"(
        latch:
            br i1 %d, label %inner, label %end
        end:
            ret void
        }
        !0 = !{})";
    const TemporaryFile text(source);
    const TemporaryFile bitcode;
    require_success({judge("CLANG"), "-cc1", "-triple", "spirv64v1.2-unknown-unknown", "-disable-llvm-passes",
                     "-emit-llvm-bc", "-x", "ir", text.path(), "-o", bitcode.path()});
    return run_program({"sh", "-c", R"("$0" < "$1" > /dev/null)", LATHE_SPIRV_HELPER, bitcode.path()});
}

} // namespace

TEST_CASE("200 compiles from 4 threads give 200 valid modules", "[spirv-val]") {
    std::vector<std::future<std::vector<std::string>>> threads(4);
    for (int first = 0; auto& thread : threads) {
        thread = std::async(std::launch::async, [first] {
            std::vector<std::string> modules(50);
            for (int i = 0; i < 50; ++i) modules[i] = numbered(first + i).code();
            return modules;
        });
        first += 50;
    }
    for (auto& thread : threads)
        for (const std::string& module : thread.get()) require_valid_spirv(module);
}

TEST_CASE("launch bounds become the work-group size's hint") {
    CHECK_THAT(numbered(0).llvm_ir(), contains("spir_kernel") && contains("!work_group_size_hint") &&
                                          contains("!{i32 64, i32 1, i32 1}"));
}

TEST_CASE("a host that ignores its children can still generate SPIR-V") {
    const std::string expected = numbered(1).code();
    const auto previous = std::signal(SIGCHLD, SIG_IGN);
    const std::string code = numbered(1).code();
    std::signal(SIGCHLD, previous);
    CHECK(code == expected);
}

TEST_CASE("an atomic load is a load, and a subgroup's barrier an instruction", "[spirv-val]") {
    const Kernel kernel{"k", Options{.checked = false},
                        [](Span<double> out, Span<const int> a, Span<const double> b, Span<const Half> c) {
        out[0] = atomic_load(a[0]) + atomic_load(b[0]) + cast<double>(atomic_load(c[1]));
        subgroup_barrier();
    }};
    const std::string code = compile(kernel, Target::spirv()).code();
    require_valid_spirv(code);
    const SpirvWords module(code);
    CHECK(module.count(SpirvWords::atomic_load) == 3);
    CHECK(module.count(SpirvWords::function_call) == 0);
    REQUIRE(module.count(SpirvWords::control_barrier) == 1);
    constexpr std::uint32_t subgroup = 3;
    for (const auto& [opcode, operands] : module.instructions) {
        CHECK((opcode == SpirvWords::atomic_load || !SpirvWords::is_atomic(opcode)));
        if (opcode == SpirvWords::control_barrier) CHECK(module.constant(operands[0]) == subgroup);
    }
}

TEST_CASE("a barrier orders global memory for an atomic load") {
    const Kernel kernel{"k", Options{.checked = false}, [](Span<int> a) {
        const SharedArray<int> seen{1};
        a[local_id()] = 1;
        barrier();
        atomic_add(seen[0], atomic_load(a[0]));
    }};
    CHECK_THAT(compile(kernel, Target::spirv()).llvm_ir(), contains("@_Z7barrierj(i32 3)"));
}

TEST_CASE("checks before and inside a loop of barriers leave it a safe one", "[spirv-val]") {
    for (const bool data_steers : {false, true}) {
        const Kernel kernel{"k(a, n)", [&](Span<int> a, Var<int> n) {
            const auto i = global_id();
            a[i] = 0;
            for (auto k : range(data_steers ? Var<int>{a[0]} : n)) {
                a[i + k] += 1;
                barrier();
            }
        }};
        const Binary binary = compile(kernel, Target::spirv());
        require_valid_spirv(binary.code());
        // Without its marks, the check of loops would see no failures.
        CHECK_THAT(binary.llvm_ir(), contains("!lathe.claim"));
    }
}

TEST_CASE("a loop in which work-items could miss a barrier is refused", "[clang]") {
    CHECK(translate("br i1 %c, label %latch, label %failed", "latch").status == 0);
    CHECK(translate("br i1 %c, label %latch, label %failed", "end").status == 0);
    CHECK_THAT(translate("br i1 %c, label %latch, label %failed", "outer").output,
               contains("left by a failed work-item"));
    CHECK_THAT(translate("br i1 %c, label %latch, label %failed", "inner").output,
               contains("several latches"));
    CHECK_THAT(translate("br label %latch", "end", "br i1 %c, label %inner, label %latch").output,
               contains("several entries"));
}
