// The stand-in on Triton's PTX, which is known to be right on a card.
#include "hopper/gpu.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

#include <bit>
#include <random>

using namespace lathe::test;

namespace {

/// The values are integers that bf16 holds exactly.
std::vector<std::uint16_t> as_bf16(const std::vector<int>& values) {
    std::vector<std::uint16_t> bits(values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
        bits[i] =
            static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(static_cast<float>(values[i])) >> 16);
    return bits;
}

std::vector<int> small_integers(std::size_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<int> values(count);
    for (int& value : values) value = static_cast<int>(random() % 3) - 1;
    return values;
}

} // namespace

TEST_CASE("Triton's product with tensor descriptors is right", "[triton]") {
    const auto [status, ptx] =
        run_program({judge("TRITON"), LATHE_HOPPER_FOLDER "/triton_product.py", "ptx"});
    INFO(ptx.substr(0, 2000));
    REQUIRE(status == 0);
    REQUIRE_THAT(ptx, contains("wgmma.mma_async") && contains("cp.async.bulk.tensor"));
    Gpu::Shape shape{.blocks_x = 2, .blocks_y = 2};
    std::istringstream(ptx.substr(2)) >> shape.threads >> shape.shared_bytes;

    // No extent is a whole number of tiles, and the ring of three stages is used more than once.
    constexpr std::size_t m = 130;
    constexpr std::size_t n = 264;
    std::size_t k = 296;
    const std::vector<int> a = small_integers(m * k, 1);
    const std::vector<int> b = small_integers(k * n, 2);
    std::vector<int> c(m * n);
    for (std::size_t i = 0; i < c.size(); ++i)
        for (std::size_t term = 0; term < k; ++term) c[i] += a[i / n * k + term] * b[term * n + i % n];

    Gpu gpu;
    const CUdeviceptr out = gpu.upload(std::vector<std::uint16_t>(m * n, 0xFFFF));
    CUtensorMap maps[] = {gpu.map(gpu.upload(as_bf16(a)), {k, m, 2 * k, 64, 128}),
                          gpu.map(gpu.upload(as_bf16(b)), {n, k, 2 * n, 64, 64}),
                          gpu.map(out, {n, m, 2 * n, 64, 128})};
    // Each map is followed by two extents and two strides, and the last argument by two scratch buffers.
    std::uint64_t unused = 0;
    std::vector<void*> arguments;
    for (CUtensorMap& map : maps)
        arguments.insert(arguments.end(), {&map, &unused, &unused, &unused, &unused});
    arguments.insert(arguments.end(), {&k, &unused, &unused});
    CHECK_THAT(gpu.run(gpu.load(ptx, "product"), shape, arguments), Catch::Matchers::Equals(""));
    CHECK((gpu.download<std::uint16_t>(out, m * n) == as_bf16(c)));
}
