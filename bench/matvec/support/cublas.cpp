#include "matvec/support/cublas.hpp"

#include <stdexcept>
#include <string>

namespace bench {
namespace {

// cuBLAS knows only column-major, in which a row-major matrix is a transpose.
struct stored_matrix {
  explicit stored_matrix(matrix_shape shape)
      : operation(shape.row_major ? CUBLAS_OP_T : CUBLAS_OP_N),
        rows(static_cast<int>(shape.row_major ? shape.cols : shape.rows)),
        cols(static_cast<int>(shape.row_major ? shape.rows : shape.cols)) {}

  cublasOperation_t operation;
  int rows;
  int cols;
};

template <class T, class Gemv>
void call_gemv(Gemv gemv, cudaStream_t on, matrix_shape shape, const T* a, const T* x, T* y) {
  const stored_matrix stored(shape);
  const T one = 1;
  const T zero = 0;
  check(gemv(cublas(on), stored.operation, stored.rows, stored.cols, &one, a, stored.rows, x, 1, &zero, y, 1),
        "gemv");
}

}  // namespace

void check(cublasStatus_t result, const char* what) {
  if (result == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string(what) + ": " + cublasGetStatusString(result));
}

cublasHandle_t cublas(cudaStream_t on) {
  static const device_array<std::byte> workspace(std::size_t{32} << 20);
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) check(cublasCreate(&handle), "cublasCreate");
  check(cublasSetStream(handle, on), "cublasSetStream");
  // cublasSetStream drops the workspace.
  check(cublasSetWorkspace(handle, workspace.data(), workspace.size()), "cublasSetWorkspace");
  return handle;
}

void cublas_product(cudaStream_t on, matrix_shape shape, const float* a, const float* x, float* y) {
  call_gemv(cublasSgemv, on, shape, a, x, y);
}

void cublas_product(cudaStream_t on, matrix_shape shape, const double* a, const double* x, double* y) {
  call_gemv(cublasDgemv, on, shape, a, x, y);
}

void cublas_product(cudaStream_t on, matrix_shape shape, const __nv_bfloat16* a, const __nv_bfloat16* x,
                    __nv_bfloat16* y) {
  const stored_matrix stored(shape);
  const auto rows = static_cast<int>(shape.rows);
  const auto cols = static_cast<int>(shape.cols);
  const float one = 1;
  const float zero = 0;
  check(cublasGemmEx(cublas(on), stored.operation, CUBLAS_OP_N, rows, 1, cols, &one, a, CUDA_R_16BF,
                     stored.rows, x, CUDA_R_16BF, cols, &zero, y, CUDA_R_16BF, rows, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
}

}  // namespace bench
