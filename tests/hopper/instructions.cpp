// The instructions that no recorded case has, against the layouts in the PTX ISA.
#include "hopper/gpu.hpp"
#include "support/catch.hpp"

#include <algorithm>
#include <numeric>
#include <random>

using namespace lathe::test;

namespace {

/// In `body`, %t is the thread's index, %in is the input, %out is the output, and %tile is shared memory.
std::string kernel_with(const std::string& body, int alignment = 1024) {
    return ".version 8.0\n.target sm_90a\n.address_size 64\n.extern .shared .align " +
           std::to_string(alignment) + R"( .b8 tile[];
        .visible .entry k(.param .u64 in, .param .u64 out) {
            .reg .pred %p;
            .reg .b32 %t, %tile, %r<12>;
            .reg .b64 %in, %out, %x<6>;
            mov.u32 %t, %tid.x;
            mov.u32 %tile, tile;
            ld.param.u64 %in, [in];
            ld.param.u64 %out, [out];
        )" +
           body + "}";
}

constexpr unsigned tile_bytes = 4096;

template <std::regular Out, std::regular In>
std::vector<Out> output_of(const std::string& ptx, unsigned threads, const std::vector<In>& input,
                           std::size_t count) {
    Gpu gpu;
    CUdeviceptr in = gpu.upload(input);
    CUdeviceptr out = gpu.upload(std::vector<Out>(count));
    REQUIRE_THAT(gpu.run(gpu.load(ptx, "k"), {threads, tile_bytes}, {&in, &out}),
                 Catch::Matchers::Equals(""));
    return gpu.download<Out>(out, count);
}

std::string fault_of(const std::string& body, unsigned threads = 1) {
    Gpu gpu;
    CUdeviceptr buffer = gpu.upload(std::vector<int>(64));
    return gpu.run(gpu.load(kernel_with(body), "k"), {threads, tile_bytes}, {&buffer, &buffer});
}

std::vector<std::int8_t> random_bytes(std::size_t count) {
    std::mt19937 random(static_cast<unsigned>(count));
    std::vector<std::int8_t> bytes(count);
    for (std::int8_t& byte : bytes) byte = static_cast<std::int8_t>(random());
    return bytes;
}

/// The input is A and then B, in lines of 32 bytes. These are the sums of m16n8 tiles, which start at 5.
std::vector<int> integer_sums(const std::vector<std::int8_t>& input, std::ptrdiff_t rows) {
    std::vector<int> sums;
    for (std::ptrdiff_t t = 0; t < 2 * rows; ++t)
        for (std::ptrdiff_t i = 0; i < 4; ++i) {
            const auto row = input.begin() + 32 * (t / 32 * 16 + t % 32 / 4 + i / 2 * 8);
            const auto column = input.begin() + 32 * (rows + t % 4 * 2 + i % 2);
            sums.push_back(std::inner_product(row, row + 32, column, 5));
        }
    return sums;
}

/// Points %x0 at the thread's first word of A, and loads its fragment.
constexpr const char* load_a = R"(
    shr.u32 %r0, %t, 5;
    shl.b32 %r0, %r0, 7;
    bfe.u32 %r1, %t, 2, 3;
    mad.lo.u32 %r0, %r1, 8, %r0;
    and.b32 %r1, %t, 3;
    add.u32 %r0, %r0, %r1;
    mad.wide.u32 %x0, %r0, 4, %in;
    ld.global.b32 %r4, [%x0];
    ld.global.b32 %r5, [%x0+256];
    ld.global.b32 %r6, [%x0+16];
    ld.global.b32 %r7, [%x0+272];
    mov.b32 %r8, 5; mov.b32 %r9, 5; mov.b32 %r10, 5; mov.b32 %r11, 5;)";

constexpr const char* store_sums = R"(
    mad.wide.u32 %x0, %t, 16, %out;
    st.global.v4.b32 [%x0], {%r8, %r9, %r10, %r11};)";

} // namespace

TEST_CASE("mma.sync multiplies 8-bit integers", "[hopper]") {
    const auto input = random_bytes(768);
    const std::string multiply = R"(
        ld.global.b32 %r2, [%x0+512];
        ld.global.b32 %r3, [%x0+528];
        mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32
            {%r8, %r9, %r10, %r11}, {%r4, %r5, %r6, %r7}, {%r2, %r3}, {%r8, %r9, %r10, %r11};)";
    CHECK(output_of<int>(kernel_with(load_a + multiply + store_sums), 32, input, 128) ==
          integer_sums(input, 16));
}

TEST_CASE("wgmma multiplies 8-bit integers, with A in either place", "[hopper]") {
    const auto input = random_bytes(2304);
    // Lines of 32 bytes with the 32-byte swizzle, which swaps the halves of lines 4 to 7 of each 8.
    const std::string stage = R"(
        mov.u32 %r0, %t;
    more:
        mad.wide.u32 %x1, %r0, 16, %in;
        bfe.u32 %r1, %r0, 3, 1;
        xor.b32 %r1, %r1, %r0;
        mad.lo.u32 %r1, %r1, 16, %tile;
        cp.async.cg.shared.global [%r1], [%x1], 16;
        add.u32 %r0, %r0, 128;
        setp.lt.u32 %p, %r0, 144;
        @%p bra more;
        cp.async.wait_all;
        fence.proxy.async;
        bar.sync 0;
        shr.u32 %r0, %tile, 4;
        cvt.u64.u32 %x1, %r0;
        or.b64 %x1, %x1, 0xC000001000000000;
        add.u64 %x2, %x1, 128;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%r8, %r9, %r10, %r11}, )";
    const std::string a = GENERATE("%x1", "{%r4, %r5, %r6, %r7}");
    const std::string rest = ", %x2, 1; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
    CHECK(output_of<int>(kernel_with(load_a + stage + a + rest + store_sums), 128, input, 512) ==
          integer_sums(input, 64));
}

TEST_CASE("mma.sync multiplies doubles", "[hopper]") {
    const auto bytes = random_bytes(64);
    const std::vector<double> input(bytes.begin(), bytes.end());
    std::vector<double> expected(64, 0.5);
    for (std::size_t i = 0; i < 64; ++i)
        for (std::size_t k = 0; k < 4; ++k) expected[i] += input[i / 8 * 4 + k] * input[32 + i % 8 * 4 + k];
    const std::string body = R"(
        .reg .f64 %a, %b, %c<2>;
        mad.wide.u32 %x0, %t, 8, %in;
        ld.global.f64 %a, [%x0];
        ld.global.f64 %b, [%x0+256];
        mov.f64 %c0, 0d3FE0000000000000;
        mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%c0, %c1}, {%a}, {%b}, {%c0, %c0};
        mad.wide.u32 %x0, %t, 16, %out;
        st.global.v2.f64 [%x0], {%c0, %c1};)";
    CHECK(output_of<double>(kernel_with(body), 32, input, 64) == expected);
}

TEST_CASE("ldmatrix and stmatrix move one or two matrices", "[hopper]") {
    std::vector<std::uint16_t> input(128);
    std::iota(input.begin(), input.end(), 0);
    // Lanes whose addresses are not needed have them outside shared memory.
    const std::string body = R"(
        mad.wide.u32 %x0, %t, 4, %in;
        ld.global.b32 %r0, [%x0];
        ld.global.b32 %r1, [%x0+128];
        mad.lo.u32 %r2, %t, 16, %tile;
        setp.ge.u32 %p, %t, 16;
        @%p mov.u32 %r2, 0;
        stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%r2], {%r0, %r1};
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r3, %r4}, [%r2];
        ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r5}, [%r2];
        mad.wide.u32 %x0, %t, 4, %out;
        st.global.b32 [%x0], %r3;
        st.global.b32 [%x0+128], %r4;
        st.global.b32 [%x0+256], %r5;)";
    std::vector<std::uint16_t> expected(192);
    for (std::size_t i = 0; i < 192; ++i)
        expected[i] = i < 128 ? input[i / 64 * 64 + i % 8 * 8 + i % 64 / 8] : input[i - 128];
    CHECK(output_of<std::uint16_t>(kernel_with(body), 32, input, 192) == expected);
}

TEST_CASE("cp.async reads only its source's size, and fills the rest with zeros", "[hopper]") {
    // Thread t copies t bytes. Thread 0 has a null source.
    const std::string body = R"(
        setp.eq.u32 %p, %t, 0;
        selp.b64 %x0, 0, %in, %p;
        mad.lo.u32 %r0, %t, 16, %tile;
        cp.async.cg.shared.global [%r0], [%x0], 16, %t;
        cp.async.wait_all;
        ld.shared.v4.b32 {%r8, %r9, %r10, %r11}, [%r0];)";
    const auto input = random_bytes(15);
    std::vector<std::int8_t> expected(256);
    for (std::size_t t = 0; t < 16; ++t) std::copy_n(input.begin(), t, &expected[16 * t]);
    CHECK(output_of<std::int8_t>(kernel_with(body + store_sums), 16, input, 256) == expected);
    CHECK_THAT(fault_of("mov.u32 %r0, 17; cp.async.cg.shared.global [%tile], [%in], 16, %r0;"),
               contains("larger"));
    CHECK_THAT(fault_of("cp.async.cg.shared.global [%tile], [%in+4], 16, 0;"), contains("misaligned"));
}

TEST_CASE("TMA copies boxes of any rank and size of element", "[hopper]") {
    const auto [rank, type, size] =
        GENERATE(table<unsigned, CUtensorMapDataType, unsigned>({{3, CU_TENSOR_MAP_DATA_TYPE_UINT8, 1},
                                                                 {4, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8},
                                                                 {5, CU_TENSOR_MAP_DATA_TYPE_INT32, 4}}));
    // Rows of 32 bytes, and 3 along each other dimension, with the strides in falling order.
    const cuuint64_t extents[] = {32 / size, 3, 3, 3, 3};
    const cuuint64_t strides[] = {864, 288, 96, 32};
    const cuuint32_t box[] = {16 / size, 2, 2, 2, 2};
    const cuuint32_t steps[] = {1, 1, 1, 1, 1};
    const auto input = random_bytes(2592);
    Gpu gpu;
    const CUdeviceptr buffers[] = {gpu.upload(input), gpu.upload(std::vector<std::int8_t>(input.size(), -1))};
    std::vector<CUdeviceptr> maps;
    for (const CUdeviceptr buffer : buffers) {
        CUtensorMap map;
        REQUIRE(cuTensorMapEncodeTiled(&map, type, rank, reinterpret_cast<void*>(buffer), extents, strides,
                                       box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                       CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS);
        maps.push_back(gpu.upload_bytes(&map, sizeof map));
    }
    // The box is loaded from (16 bytes, 2, 1, ...), where it overhangs, and stored at the origin.
    std::string from = std::to_string(16 / size) + ", 2";
    std::string to = "0, 0";
    for (unsigned i = 2; i < rank; ++i) {
        from += ", 1";
        to += ", 0";
    }
    const unsigned rows = 1U << (rank - 1);
    const std::string copy = "cp.async.bulk.tensor." + std::to_string(rank) + "d.";
    const std::string body = "add.u32 %r0, %tile, 2048; mbarrier.init.shared.b64 [%r0], 1;"
                             "mbarrier.arrive.expect_tx.shared.b64 _, [%r0], " +
                             std::to_string(16 * rows) + ";" + copy +
                             "shared::cluster.global.mbarrier::complete_tx::bytes [%tile], [%in, {" + from +
                             "}], [%r0];"
                             "again: mbarrier.try_wait.parity.shared.b64 %p, [%r0], 0; @!%p bra again;" +
                             copy + "global.shared::cta.bulk_group [%out, {" + to +
                             "}], [%tile];"
                             "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    REQUIRE(gpu.run(gpu.load(kernel_with(body), "k"), {1, tile_bytes}, {&maps[0], &maps[1]}).empty());

    const std::size_t corner = std::accumulate(strides, strides + rank - 1, 16 + strides[0]);
    std::vector<std::int8_t> expected(input.size(), -1);
    for (unsigned row = 0; row < rows; ++row) {
        std::size_t offset = 0;
        for (unsigned i = 0; i + 1 < rank; ++i) offset += (row >> i & 1) * strides[i];
        for (std::size_t byte = offset; byte < offset + 16; ++byte)
            expected[byte] = row % 2 == 0 ? input[corner + byte] : std::int8_t{0};
    }
    CHECK(gpu.download<std::int8_t>(buffers[1], input.size()) == expected);
}

TEST_CASE("one lane of each warp is elected, and labels are local to their braces", "[hopper]") {
    const std::string count = R"({
        elect.sync _|%p, -1;
        @!%p bra skip;
        red.global.add.u32 [%out], 1;
    skip: })";
    CHECK(output_of<int>(kernel_with(count + count), 96, random_bytes(1), 1).at(0) == 6);
}

TEST_CASE("a barrier with a count joins only that many threads", "[hopper]") {
    // Warp 1 hands a value to warp 0, while warp 2 waits at another barrier.
    const std::string body = R"(
        setp.eq.u32 %p, %t, 63;
        @%p st.shared.u32 [%tile], 42;
        shr.u32 %r0, %t, 5;
        setp.eq.u32 %p, %r0, 1;
        @%p bar.arrive 1, 64;
        setp.eq.u32 %p, %r0, 0;
        @%p bar.sync 1, 64;
        @%p ld.shared.u32 %r1, [%tile];
        @%p st.global.u32 [%out], %r1;
        bar.sync 0;)";
    CHECK(output_of<int>(kernel_with(body), 96, random_bytes(1), 1).at(0) == 42);
    CHECK_THAT(fault_of("bar.sync 1, 64; bar.sync 0;", 96), contains("more threads"));
    CHECK_THAT(fault_of("setp.lt.u32 %p, %t, 32; @%p bar.sync 1, 64; bar.sync 0;", 64),
               contains("wait at different"));
}

TEST_CASE("dynamic shared memory has bounds, and only the alignment that it declares", "[hopper]") {
    const auto address = [](const std::string& variables, int alignment) {
        return output_of<int>(kernel_with(variables + "st.global.u32 [%out], %tile;", alignment), 1,
                              random_bytes(1), 1)
            .at(0);
    };
    const std::string fixed = ".shared .align 4 .b8 fixed[1024];";
    CHECK(address("", 16) == 1024);
    CHECK(address(fixed, 16) % 32 == 16);
    CHECK(address(fixed, 1024) % 2048 == 1024);
    CHECK(fault_of(fixed + "st.shared.u32 [%tile+4092], 0; st.shared.u32 [fixed+1020], 0;").empty());
    for (const char* place : {"%tile+4096", "%tile+-4", "fixed+1024"})
        CHECK_THAT(fault_of(fixed + "st.shared.u32 [" + place + "], 0;"), contains("in shared memory"));
}
