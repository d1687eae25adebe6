// cuBLAS as the baseline.
#pragma once

#include <cublas_v2.h>
#include <cuda_bf16.h>

#include "matvec/support/reference.hpp"

namespace bench {

void check(cublasStatus_t result, const char* what);

/// A handle on that stream, with the workspace that NVIDIA recommends for Hopper.
cublasHandle_t cublas(cudaStream_t on);

/// y = A x, by gemv, or by cublasGemmEx for the type that has none.
void cublas_product(cudaStream_t on, matrix_shape shape, const float* a, const float* x, float* y);
void cublas_product(cudaStream_t on, matrix_shape shape, const double* a, const double* x, double* y);
void cublas_product(cudaStream_t on, matrix_shape shape, const __nv_bfloat16* a, const __nv_bfloat16* x,
                    __nv_bfloat16* y);

}  // namespace bench
