// The calls to the driver that every test here makes.
#include "hopper/gpu.hpp"

#include "support/catch.hpp"
#include "support/process.hpp"

#include <bit>

namespace lathe::test {

Gpu::Gpu() {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context_, 0);
    cuCtxPushCurrent(context_);
}

Gpu::~Gpu() {
    for (const CUdeviceptr buffer : buffers_) cuMemFree(buffer);
    for (CUmodule module : modules_) cuModuleUnload(module);
    cuCtxPopCurrent(&context_);
    cuDevicePrimaryCtxRelease(0);
}

CUresult Gpu::try_load(const std::string& ptx) {
    char log[2000] = {};
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
    CUmodule module = nullptr;
    const CUresult result = cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values);
    UNSCOPED_INFO(log);
    if (result == CUDA_SUCCESS) modules_.push_back(module);
    return result;
}

CUfunction Gpu::load(const std::string& ptx, const char* name) {
    REQUIRE(try_load(ptx) == CUDA_SUCCESS);
    CUfunction kernel = nullptr;
    REQUIRE(cuModuleGetFunction(&kernel, modules_.back(), name) == CUDA_SUCCESS);
    return kernel;
}

CUdeviceptr Gpu::upload_bytes(const void* data, std::size_t bytes) {
    CUdeviceptr buffer = 0;
    REQUIRE(cuMemAlloc(&buffer, bytes) == CUDA_SUCCESS);
    REQUIRE(cuMemcpyHtoD(buffer, data, bytes) == CUDA_SUCCESS);
    return buffers_.emplace_back(buffer);
}

CUtensorMap Gpu::map(CUdeviceptr data, const Matrix& matrix) const {
    const cuuint64_t extents[] = {matrix.columns, matrix.rows};
    const cuuint32_t box[] = {matrix.box_columns, matrix.box_rows};
    const cuuint32_t steps[] = {1, 1};
    const auto swizzle = static_cast<CUtensorMapSwizzle>(std::bit_width(matrix.swizzle / 32));
    CUtensorMap encoded;
    REQUIRE(cuTensorMapEncodeTiled(&encoded, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2,
                                   reinterpret_cast<void*>(data), extents, &matrix.row_bytes, box, steps,
                                   CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS);
    return encoded;
}

std::string Gpu::run(CUfunction kernel, Shape shape, std::vector<void*> arguments) const {
    REQUIRE(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape.shared_bytes) ==
            CUDA_SUCCESS);
    REQUIRE(cuLaunchKernel(kernel, shape.blocks_x, shape.blocks_y, 1, shape.threads, 1, 1, shape.shared_bytes,
                           nullptr, arguments.data(), nullptr) == CUDA_SUCCESS);
    // The stand-in tells of a fault on standard error.
    const TemporaryFile messages;
    const int usual = dup(STDERR_FILENO);
    const int file = open(messages.path().c_str(), O_WRONLY);
    if (usual < 0 || file < 0) throw std::runtime_error("cannot redirect standard error");
    dup2(file, STDERR_FILENO);
    const CUresult result = cuCtxSynchronize();
    dup2(usual, STDERR_FILENO);
    close(file);
    close(usual);
    std::string fault = read_file(messages.path());
    REQUIRE(fault.empty() == (result == CUDA_SUCCESS));
    return fault;
}

} // namespace lathe::test
