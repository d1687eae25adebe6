// Right uses of Thrust, CUB and cuBLAS, which must draw no finding.
#include <cublas_v2.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/unique.h>

#include <cstdio>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_segmented_reduce.cuh>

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

struct scrambled {
  __host__ __device__ int operator()(int index) const { return static_cast<int>(index * 2654435761U >> 24); }
};
struct descending {
  __host__ __device__ bool operator()(int a, int b) const { return a > b; }
};

template <class Algorithm>
void with_scratch(Algorithm algorithm) {
  std::size_t bytes = 0;
  algorithm(nullptr, bytes);
  thrust::device_vector<char> scratch(bytes);
  algorithm(scratch.data().get(), bytes);
}

long long use_cub(int count) {
  thrust::device_vector<int> values(count);
  thrust::device_vector<int> results(4 * 257);
  thrust::tabulate(values.begin(), values.end(), scrambled{});
  int* const keys = values.data().get();
  int* const bins = results.data().get();
  int* const lengths = bins + 257;
  int* const sums = lengths + 257;
  with_scratch([&](void* s, std::size_t& n) {
    cub::DeviceHistogram::HistogramEven(s, n, keys, bins, 257, 0, 256, count);
  });
  with_scratch(
      [&](void* s, std::size_t& n) { cub::DeviceMergeSort::SortKeys(s, n, keys, count, descending{}); });
  with_scratch([&](void* s, std::size_t& n) {
    cub::DeviceRunLengthEncode::Encode(s, n, keys, sums + 257, lengths, sums + 256, count);
  });
  thrust::exclusive_scan(results.begin(), results.begin() + 257, results.begin());
  with_scratch([&](void* s, std::size_t& n) {
    cub::DeviceSegmentedReduce::Sum(s, n, keys, sums, 256, bins, bins + 1);
  });
  return thrust::reduce(results.begin(), results.end(), 0LL);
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
  for (const int count : {1, 1000, 3000001}) std::printf("%lld %lld\n", use_thrust(count), use_cub(count));
  for (const int rows : {1, 33, 1024})
    std::printf("%g %g\n", use_cublas(handle, rows, 7), use_cublas(handle, rows, 8192));
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
