#include <cuda_bf16.h>

#include <algorithm>
#include <cmath>
#include <preflight/preflight.cuh>
#include <stdexcept>
#include <type_traits>

#include "matvec/support/reference.hpp"

namespace pf = preflight;

namespace bench {
namespace {

constexpr int columns_per_thread = 1024;

template <class T>
__global__ void add_products(matrix_shape shape, const T* a, const T* x, double* y) {
  const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row >= shape.rows) return;
  const std::int64_t first = std::int64_t{blockIdx.y} * columns_per_thread;
  double sum = 0;
  for (std::int64_t col = first; col < first + columns_per_thread && col < shape.cols; ++col) {
    const T entry = a[shape.row_major ? row * shape.cols + col : col * shape.rows + row];
    sum += static_cast<double>(entry) * static_cast<double>(x[col]);
  }
  atomicAdd(y + row, sum);
}

template <class T>
std::vector<T> download(const T* data, std::size_t size) {
  std::vector<T> values(size);
  check(cudaMemcpyAsync(values.data(), data, size * sizeof(T), cudaMemcpyDeviceToHost, stream()), "download");
  check(cudaStreamSynchronize(stream()), "a kernel under test");
  return values;
}

}  // namespace

template <class T>
device_array<double> reference_product(matrix_shape shape, const T* a, const T* x) {
  device_array<double> y(shape.rows);
  check(cudaMemsetAsync(y.data(), 0, y.size() * sizeof(double), stream()), "cudaMemsetAsync");
  const std::int64_t slices = (shape.cols + columns_per_thread - 1) / columns_per_thread;
  pf::kernel<add_products<T>>{}.configure(pf::cover(shape.rows, slices), pf::block<128>(), stream())(
      shape, a, x, y.data());
  return y;
}

template <class T>
void require_match(const char* who, const T* y, const device_array<double>& expected) {
  constexpr double precision = std::is_same_v<T, double> ? 1e-12 : std::is_same_v<T, float> ? 2e-5 : 1e-2;
  const std::vector<T> got = download(y, expected.size());
  const std::vector<double> wanted = download(expected.data(), expected.size());
  double largest = 0;
  for (const double value : wanted) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < got.size(); ++i) {
    const auto value = static_cast<double>(got[i]);
    if (std::abs(value - wanted[i]) <= precision * largest) continue;
    throw std::runtime_error(std::string(who) + " is wrong: y[" + std::to_string(i) + "] is " +
                             std::to_string(value) + ", not " + std::to_string(wanted[i]));
  }
}

template device_array<double> reference_product(matrix_shape, const float*, const float*);
template device_array<double> reference_product(matrix_shape, const double*, const double*);
template device_array<double> reference_product(matrix_shape, const __nv_bfloat16*, const __nv_bfloat16*);
template void require_match(const char*, const float*, const device_array<double>&);
template void require_match(const char*, const double*, const device_array<double>&);
template void require_match(const char*, const __nv_bfloat16*, const device_array<double>&);

}  // namespace bench
