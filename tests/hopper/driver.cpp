// What the stand-in's driver accepts, and the limits and layouts that it reports.
#include "hopper/gpu.hpp"
#include "hopper/recorded.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

#include <array>

using namespace lathe::test;

namespace {

/// A valid map of floats, until a test changes it.
struct Encoding {
    unsigned rank = 3;
    std::uintptr_t address = 4096;
    std::array<cuuint64_t, 6> extents = {100, 10, 10, 1, 1, 1};
    std::array<cuuint64_t, 5> strides = {400, 4000};
    std::array<cuuint32_t, 6> box = {32, 8, 1, 1, 1, 1};
    std::array<cuuint32_t, 6> steps = {1, 1, 1, 1, 1, 1};
    CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
    std::size_t map_offset = 0;
};

CUresult encode(const Encoding& given) {
    alignas(CUtensorMap) std::byte room[2 * sizeof(CUtensorMap)];
    return cuTensorMapEncodeTiled(
        reinterpret_cast<CUtensorMap*>(room + given.map_offset), CU_TENSOR_MAP_DATA_TYPE_FLOAT32, given.rank,
        reinterpret_cast<void*>(given.address), given.extents.data(), given.strides.data(), given.box.data(),
        given.steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, given.swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

} // namespace

TEST_CASE("a tensor map is held to the documented limits", "[hopper]") {
    const Gpu gpu;
    constexpr cuuint64_t one = 1;
    const Encoding valid[] = {{},
                              {.rank = 5},
                              {.address = 16},
                              {.extents = {one << 32, 1, 1}},
                              {.strides = {4000, 400}},
                              {.strides = {16, (one << 40) - 16}},
                              {.box = {256, 256, 1}, .swizzle = CU_TENSOR_MAP_SWIZZLE_NONE},
                              {.map_offset = 64}};
    for (const Encoding& encoding : valid) {
        CAPTURE(&encoding - valid);
        CHECK(encode(encoding) == CUDA_SUCCESS);
    }
    const Encoding invalid[] = {{.rank = 0},
                                {.rank = 6},
                                {.address = 8},
                                {.extents = {100, 0, 1}},
                                {.extents = {(one << 32) + 1, 1, 1}},
                                {.strides = {408, 4000}},
                                {.strides = {400, one << 40}},
                                {.box = {32, 0, 1}},
                                {.box = {32, 257, 1}},
                                {.box = {6, 8, 1}},
                                {.box = {36, 8, 1}},
                                {.steps = {1, 0, 1}},
                                {.steps = {9, 1, 1}},
                                {.swizzle = CU_TENSOR_MAP_SWIZZLE_64B},
                                {.map_offset = 32}};
    for (const Encoding& encoding : invalid) {
        CAPTURE(&encoding - invalid);
        CHECK(encode(encoding) == CUDA_ERROR_INVALID_VALUE);
    }
    const Setting older("LATHE_SIM_SM", "86");
    CHECK(encode({}) == CUDA_ERROR_NOT_SUPPORTED);
}

TEST_CASE("each device has its own limit on shared memory, and only sm_90 takes sm_90a", "[hopper]") {
    for (const auto& [capability, kibibytes] :
         {std::pair{75, 64}, {80, 163}, {86, 99}, {90, 227}, {120, 99}}) {
        CAPTURE(capability);
        const Setting device("LATHE_SIM_SM", std::to_string(capability));
        Gpu gpu;
        int bytes = 0;
        cuDeviceGetAttribute(&bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0);
        CHECK(bytes == 1024 * kibibytes);
        CHECK(gpu.try_load(Recorded("mbarrier").ptx()) ==
              (capability == 90 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX));
    }
}

TEST_CASE("parameters and static shared memory are padded as in a cubin from ptxas", "[hopper]") {
    const std::string ptx = R"(.version 8.0
        .target sm_75
        .address_size 64
        .extern .shared .align 1024 .b8 dynamic[];
        .visible .entry k(.param .u64 out, .param .align 64 .b8 map[128]) {
            .shared .b64 fixed;
            st.shared.u64 [fixed], 0;
            st.shared.u64 [dynamic], 0;
        })";
    for (const auto& [capability, expected] : {std::pair{"80", 32U}, {"90", 48U}, {"120", 64U}}) {
        const Setting device("LATHE_SIM_SM", capability);
        Gpu gpu;
        CUfunction kernel = gpu.load(ptx, "k");
        std::size_t offset = 0;
        std::size_t size = 0;
        cuFuncGetParamInfo(kernel, 1, &offset, &size);
        CHECK(offset == expected);
        int bytes = 0;
        cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel);
        CHECK(bytes == 1024);
    }
}
