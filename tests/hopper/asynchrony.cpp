// What a card punishes, or gets wrong only now and then, is always a fault. Each is a recorded case, edited.
#include "hopper/recorded.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

using namespace lathe::test;

namespace {

constexpr const char* fence = "fence.proxy.async.shared::cta;";
constexpr const char* wgmma_wait = "wgmma.wait_group.sync.aligned 0;";
constexpr const char* store_wait = "cp.async.bulk.wait_group.read 0;";
constexpr const char* poll = "mbarrier.test_wait.parity.shared::cta.b64 %p2, [%r2], 0;";

Recorded load() { return Recorded("tma_load_128"); }
Recorded store() { return Recorded("tma_store_128"); }
Recorded product() { return Recorded("wgmma_k_major_steps"); }

/// For PTX that ptxas would repair, with a remark that stops the test.
std::string fault_without_ptxas(const Recorded& launch) {
    const Setting assembler("LATHE_JUDGE_PTXAS", "true");
    return launch.fault();
}

} // namespace

TEST_CASE("wgmma and TMA see a thread's writes only after its own fence", "[hopper]") {
    const auto unfenced = contains("no fence.proxy.async");
    CHECK_THAT(product().edit(fence, "").fault(), unfenced && contains("a wgmma reads"));
    CHECK_THAT(store().edit(fence, "").fault(), unfenced && contains("a TMA store reads"));
    CHECK_THAT(store().edit(fence, "fence.proxy.async.global;").fault(), unfenced);
    CHECK_THAT(store().edit(fence, std::string("setp.ne.u32 %p0, %r0, 7; @%p0 ") + fence).fault(),
               unfenced && contains("thread 7 "));
    CHECK(store().edit(fence, "fence.proxy.async;").reproduces());
}

TEST_CASE("cp.async needs its wait, and then the fence", "[hopper]") {
    const auto copying = [](const std::string& after) {
        const std::string copy = "ld.param.u64 %rd0, [out]; cp.async.cg.shared.global [%r1], [%rd0], 16;";
        return product().edit(fence, copy + after).fault();
    };
    const std::string wait = "cp.async.wait_all;";
    CHECK_THAT(copying(fence), contains("a copy into it is in flight"));
    CHECK_THAT(copying(fence + wait), contains("no fence.proxy.async"));
    CHECK(copying(wait + fence).empty());
}

TEST_CASE("an mbarrier must expect just the bytes that come", "[hopper]") {
    CHECK_THAT(load().set("bytes", 2064).fault(), contains("can never end") && contains("too many bytes"));
    CHECK_THAT(load().set("bytes", 2064).edit("test_wait", "try_wait").edit("@%p0 trap;", "").fault(),
               contains("too many bytes"));
    CHECK_THAT(load().set("bytes", 2032).fault(), contains("too few bytes"));
    CHECK_THAT(load().set("bytes", 0).fault(), contains("too few bytes"));
}

TEST_CASE("an mbarrier must be initialised, whole and arrived at", "[hopper]") {
    CHECK_THAT(load().edit("[%r2], 1;", "[%r2], 2;").fault(), contains("lacks 1 of 2 arrivals"));
    CHECK_THAT(load().edit("bar.sync 0;", "@%p1 mbarrier.inval.shared.b64 [%r2]; bar.sync 0;").fault(),
               contains("not initialised"));
    CHECK_THAT(load().edit("issued:", "issued: st.shared.u32 [%r2], 0;").fault(), contains("overwritten"));
    CHECK_THAT(load().edit("issued:", "mbarrier.arrive.shared.b64 _, [%r2]; issued:").fault(),
               contains("more arrivals"));
}

TEST_CASE("a box must be aligned, and a store must stay in its tensor", "[hopper]") {
    CHECK_THAT(load().set("offset", 64).fault(), contains("not a multiple of 128"));
    CHECK_THAT(load().set("offset", 3072).fault(), contains("in shared memory"));
    CHECK_THAT(load().set("column", 4).fault(), contains("not a multiple of 16 bytes"));
    CHECK_THAT(store().set("row", -1).fault(), contains("negative coordinate"));
    CHECK_THAT(store().set("column", -8).fault(), contains("negative coordinate"));
    CHECK_THAT(Recorded("tma_store_128_ragged").fault(), contains("past its map's inner extent"));
}

TEST_CASE("a tensor map must be the driver's, where the driver put it", "[hopper]") {
    const std::string address = "cvta.param.u64 %rd0, %rd0;";
    CHECK_THAT(load().edit(address, "").fault(), contains("not the generic one"));
    CHECK_THAT(load().edit(address, ".local .align 64 .b8 own[128]; cvta.local.u64 %rd0, own;").fault(),
               contains("not the generic one"));
    CHECK_THAT(load().edit(address, "ld.param.u64 %rd0, [out];").fault(), contains("did not encode"));
    CHECK_THAT(load().edit(".2d", ".3d").edit("%r6}", "%r6, %r6}").fault(), contains("rank"));
    CHECK(load().edit(address, address + "prefetch.tensormap [%rd0];").reproduces());
}

TEST_CASE("a load lands only at the wait for its mbarrier", "[hopper]") {
    const std::string read_first = "issued: ld.shared.u32 %r5, [%r1];";
    const auto output = load().edit("issued:", read_first).edit("[%rd3], %r11;", "[%rd3], %r5;").output();
    CHECK(output == std::vector<std::uint8_t>(output.size(), 0xCD));
}

TEST_CASE("a wait may name a phase by the state that an arrival gave", "[hopper]") {
    CHECK(load()
              .edit("[%r2], 1;", "[%r2], 33;")
              .edit("issued:", "issued: mbarrier.arrive.release.cta.shared.b64 %rd0, [%r2];")
              .edit(poll, "mbarrier.try_wait.acquire.cta.shared.b64 %p2, [%r2], %rd0;")
              .reproduces());
}

TEST_CASE("shared memory is in use until the wait for its reader", "[hopper]") {
    const std::string overwrite = std::string("st.shared.u32 [%r1], 0x12345678;") + fence;
    CHECK_THAT(product().edit(wgmma_wait, overwrite + wgmma_wait).fault(),
               contains("before the wait for a wgmma"));
    CHECK_THAT(store().edit(store_wait, overwrite + store_wait).fault(),
               contains("before the wait for a TMA store"));
    CHECK(store().edit(store_wait, store_wait + overwrite).reproduces());
}

TEST_CASE("a store reaches global memory only at a wait without .read", "[hopper]") {
    // The box starts at byte 176, whose first value is copied to the start of the buffer.
    const std::string look =
        "ld.param.u64 %rd0, [out]; ld.global.u16 %h0, [%rd0+176]; st.global.u16 [%rd0], %h0;";
    CHECK(store().edit(store_wait, store_wait + look).output().at(0) == 0xFF);
    CHECK(store().edit(store_wait, "cp.async.bulk.wait_group 0;" + look).output().at(0) == 0);
}

TEST_CASE("before their wait, accumulators may only be chained or renamed", "[hopper]") {
    const std::string after_loop = "ld.param.u64 %rd5, [out];";
    const std::string wait_for_older = "wgmma.wait_group.sync.aligned 1;";
    CHECK(product().edit(wgmma_wait, wait_for_older).edit(after_loop, wgmma_wait + after_loop).reproduces());
    CHECK(product()
              .edit(wgmma_wait, std::string("mov.f32 %f0, %d0;") + wgmma_wait + "mov.f32 %d0, %f0;")
              .reproduces());
    const auto too_early = contains("accumulator is used before the wait");
    CHECK_THAT(fault_without_ptxas(product().edit(wgmma_wait, wait_for_older)), too_early);
    CHECK_THAT(fault_without_ptxas(product().edit("wgmma.commit_group.sync.aligned;", "")), too_early);
    const std::string use_copy = "mov.f32 %f0, %d0; add.f32 %d1, %f0, %f0;";
    CHECK_THAT(fault_without_ptxas(product().edit(wgmma_wait, use_copy + wgmma_wait)), too_early);
}

TEST_CASE("a block may not exit with work outstanding", "[hopper]") {
    CHECK_THAT(load().edit("issued:", "issued: ret;").fault(),
               contains("exited with a TMA load outstanding"));
    CHECK_THAT(load().edit(poll, "mbarrier.test_wait.parity.shared.b64 %p2, [%r2], 1;").fault(),
               contains("exited with a TMA load outstanding"));
    CHECK_THAT(store().edit(store_wait, "").fault(), contains("exited with a TMA store outstanding"));
    CHECK_THAT(store().edit("cp.async.bulk.commit_group;", "").fault(), contains("TMA store outstanding"));
    CHECK_THAT(fault_without_ptxas(product().edit(wgmma_wait, "ret;")),
               contains("exited with a wgmma outstanding"));
}

// The next test runs this one, in a process of its own.
TEST_CASE("a wgmma that ptxas must wait for", "[.remark]") {
    const std::string leave = "setp.eq.u32 %p0, %r6, 77; @%p0 exit;";
    CHECK(product().edit(wgmma_wait, leave + wgmma_wait).reproduces());
}

TEST_CASE("a remark of ptxas about wgmma stops the test", "[hopper]") {
    const Outcome outcome = run_program({std::filesystem::read_symlink("/proc/self/exe"), "[remark]"});
    CHECK(outcome.status != 0);
    CHECK_THAT(outcome.output, contains("(C75"));
}
