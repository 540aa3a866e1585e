// What the vendors' compilers make of the largest tiles. No test here runs a kernel's machine code.
#include "algorithms/data.hpp"
#include "targets/judges.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

/// A recording compiles, and runs nothing.
template <Factor T, ScalarElement C>
std::string code_of_product(Precision precision, const char* extension) {
    const TemporaryFile dump;
    const Buffer<T, 2> a{device(), {2048, 256}};
    const Buffer<T, 2> b{device(), {sizeof(T) == 1 ? 2048 : 256, sizeof(T) == 1 ? 256 : 2048}};
    Buffer<C, 2> c{device(), {2048, 2048}};
    setenv("LATHE_DUMP", dump.folder().c_str(), 1);
    Graph{device()}.record([&] { matmul(precision, a, sizeof(T) == 1 ? b.transposed() : b, c); });
    unsetenv("LATHE_DUMP");
    for (const auto& file : std::filesystem::directory_iterator(dump.folder()))
        if (file.path().extension() == extension &&
            file.path().filename().string().starts_with("lathe_matmul"))
            return read_file(file.path());
    return {};
}

template <Factor T, ScalarElement C = T>
std::string sass_of_product(Precision precision = Precision::full) {
    const TemporaryFile ptx(code_of_product<T, C>(precision, ".ptx"));
    const bool is_hopper = device().info().capabilities.has(detail::Capability::warpgroups);
    require_success({judge("PTXAS"), "--gpu-name", is_hopper ? "sm_90a" : "sm_80", ptx.path(), "-o",
                     ptx.folder() + "/cubin"});
    std::string sass = run_program({judge("NVDISASM"), "-c", ptx.folder() + "/cubin"}).output;
    CHECK_THAT(sass, !contains("STL") && !contains("LDL") && contains(is_hopper ? "UTMALDG" : "LDGSTS"));
    return sass;
}

} // namespace

TEST_CASE("products use NVIDIA's matrix units, and do not spill", "[.sass]") {
    if (device().info().capabilities.has(detail::Capability::warpgroups)) {
        CHECK_THAT(sass_of_product<BFloat16>(), contains("HGMMA.64x256x16.F32.BF16") && contains("UTMASTG"));
        CHECK_THAT((sass_of_product<std::int8_t, int>()), contains("IGMMA"));
    } else {
        CHECK_THAT(sass_of_product<Half>(), contains("HMMA.16816.F32") && contains("LDSM"));
        CHECK_THAT((sass_of_product<std::int8_t, int>()), contains("IMMA"));
    }
    CHECK_THAT(sass_of_product<double>(), contains("DMMA"));
}

TEST_CASE("the product of floats drops to tf32 only when asked", "[.sass]") {
    CHECK_THAT(sass_of_product<float>(), contains("FFMA") && !contains("HMMA"));
    CHECK_THAT(sass_of_product<float>(Precision::tf32), contains("TF32"));
}

TEMPLATE_TEST_CASE("the product of 16-bit matrices uses Intel's matrix units", "[.dpas]", Half, BFloat16) {
    const TemporaryFile spirv(code_of_product<TestType, TestType>(Precision::full, ".spv"));
    require_success({judge("OCLOC"), "compile", "-spirv_input", "-file", spirv.path(), "-device", "pvc",
                     "--format", "zebin", "-out_dir", spirv.folder(), "-output", "k", "-output_no_suffix"});
    CHECK_THAT(read_file(spirv.folder() + "/k"), contains("has_dpas"));
}
