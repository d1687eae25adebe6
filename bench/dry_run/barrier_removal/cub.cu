// Runs one of CUB's algorithms, which Thrust's are made of. A macro chooses it, so that the PTX stays small.
#if defined(SCAN)
#include <cub/device/device_scan.cuh>
#define ALGORITHM cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n)
#elif defined(SELECT)
#include <cub/device/device_select.cuh>
#define ALGORITHM cub::DeviceSelect::Unique(scratch, bytes, in, out, out + n, n)
#elif defined(RADIX_SORT)
#include <cub/device/device_radix_sort.cuh>
#define ALGORITHM cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n)
#elif defined(MERGE_SORT)
#include <cub/device/device_merge_sort.cuh>
#define ALGORITHM cub::DeviceMergeSort::SortKeys(scratch, bytes, in, n, cuda::std::less<int>())
#elif defined(HISTOGRAM)
#include <cub/device/device_histogram.cuh>
#define ALGORITHM cub::DeviceHistogram::HistogramEven(scratch, bytes, in, out, 17, 0, 1024, n)
#else
#include <cub/device/device_reduce.cuh>
#define ALGORITHM cub::DeviceReduce::Sum(scratch, bytes, in, out, n)
#endif

#include <vector>

int main() {
  constexpr int most = 40003;
  int* in = nullptr;
  if (cudaMalloc(&in, (2 * most + 1) * sizeof(int)) != cudaSuccess) return 2;
  [[maybe_unused]] int* const out = in + most;
  for (const int n : {1000, most}) {
    std::vector<int> data(n);
    for (int i = 0; i < n; ++i) data[i] = i / 2 * 7919 % 1009;
    cudaMemcpy(in, data.data(), n * sizeof(int), cudaMemcpyHostToDevice);
    void* scratch = nullptr;
    std::size_t bytes = 0;
    ALGORITHM;
    cudaMalloc(&scratch, bytes);
    ALGORITHM;
    if (cudaDeviceSynchronize() != cudaSuccess) return 3;
  }
  return 0;
}
