// The product of matrices in cuBLAS, which takes them by columns.
#include "operands.hpp"

#include <cublas_v2.h>

namespace {

template <class Sum>
int multiply(const Operands& p, cudaDataType type, cudaDataType result, cublasComputeType_t sums) {
    static cublasHandle_t handle = nullptr;
    if (!handle) cublasCreate(&handle);
    const auto rows = static_cast<int>(p.count);
    const Sum one = 1, zero = 0;
    if (const int error = cublasGemmEx(
            handle, p.is_z_turned ? CUBLAS_OP_T : CUBLAS_OP_N, p.is_x_turned ? CUBLAS_OP_T : CUBLAS_OP_N,
            p.columns, rows, p.terms, &one, p.z, type, p.is_z_turned ? p.terms : p.columns, p.x, type,
            p.is_x_turned ? rows : p.terms, &zero, p.out, result, p.columns, sums, CUBLAS_GEMM_DEFAULT))
        return error;
    return cudaStreamSynchronize(nullptr);
}

} // namespace

LATHE_TWIN(matmul_float) { return multiply<float>(*p, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F); }
LATHE_TWIN(matmul_tf32) { return multiply<float>(*p, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32); }
LATHE_TWIN(matmul_bf16) { return multiply<float>(*p, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F); }
LATHE_TWIN(matmul_double) { return multiply<double>(*p, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F); }
LATHE_TWIN(matmul_int8) { return multiply<int>(*p, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I); }
