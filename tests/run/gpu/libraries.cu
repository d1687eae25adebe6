// Right uses of Thrust and cuBLAS, which must draw no finding.
#include <cublas_v2.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <cstdio>

namespace {

struct is_odd {
  __host__ __device__ bool operator()(int value) const { return value % 2 != 0; }
};

long long use_thrust(int count) {
  thrust::device_vector<int> keys(count);
  thrust::device_vector<float> values(count, 1.0F);
  thrust::device_vector<int> picked(count);
  thrust::sequence(keys.rbegin(), keys.rend());
  thrust::sort_by_key(keys.begin(), keys.end(), values.begin());
  thrust::inclusive_scan(values.begin(), values.end(), values.begin());
  const auto end = thrust::copy_if(keys.begin(), keys.end(), picked.begin(), is_odd{});
  return thrust::reduce(picked.begin(), thrust::unique(picked.begin(), end), 0LL);
}

float use_cublas(cublasHandle_t handle, int rows, int inner) {
  const thrust::device_vector<float> ones(static_cast<std::size_t>(rows) * inner, 1.0F);
  thrust::device_vector<float> product(static_cast<std::size_t>(rows) * rows);
  const float* const a = ones.data().get();
  float* const c = product.data().get();
  const float one = 1;
  const float zero = 0;
  float dot = 0;
  cublasSgemv(handle, CUBLAS_OP_N, rows, inner, &one, a, rows, a, 1, &zero, c, 1);
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, rows, rows, inner, &one, a, rows, a, rows, &zero, c, rows);
  cublasSaxpy(handle, rows, &one, a, 1, c, 1);
  cublasSdot(handle, rows, c, 1, a, 1, &dot);
  return dot;
}

}  // namespace

int main() {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  for (const int count : {1, 1000, 3000001}) std::printf("%lld\n", use_thrust(count));
  for (const int rows : {1, 33, 1024})
    std::printf("%g %g\n", use_cublas(handle, rows, 7), use_cublas(handle, rows, 8192));
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
