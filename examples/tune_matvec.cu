// Finds the fastest tile for a matrix-vector kernel, stores the choice, and benchmarks it. It takes Google
// Benchmark's flags. In CMake, link preflight::tune and preflight::benchmark.
#include <preflight/benchmark.hpp>
#include <preflight/tune.hpp>

#include <iostream>

#include "example.hpp"

// Each warp takes a row, and the block shares a tile of x.
__global__ void matvec(const float* a, const float* x, float* y, int rows, int cols,
                       pf::shared_span<float> tile) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const int width = static_cast<int>(tile.size());
  float sum = 0;
  for (int start = 0; start < cols; start += width) {
    const int count = min(width, cols - start);
    __syncthreads();
    for (int i = threadIdx.y * 32 + threadIdx.x; i < count; i += blockDim.y * 32) tile[i] = x[start + i];
    __syncthreads();
    for (int i = threadIdx.x; i < count && row < rows; i += 32)
      sum += a[size_t(row) * cols + start + i] * tile[i];
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x == 0 && row < rows) y[row] = sum;
}

int main(int argc, char** argv) try {
  pf::tuner<void(const float*, const float*, float*, int, int)> gemv("gemv");
  for (const int warps : {2, 8, 32}) {
    for (const int width : {256, 1024, 4096}) {
      gemv.add(std::to_string(warps) + " x " + std::to_string(width), pf::kernel<matvec>{},
               [=](auto, auto, auto, int rows, int) {
                 return pf::options(pf::grid((rows + warps - 1) / warps), pf::block(32, warps),
                                    pf::shared<float>(width));
               });
    }
  }

  constexpr int n = 4096;
  const pf::buffer a(filled(n * n, 0.5F), n * n);
  const pf::buffer x(filled(n, 2.0F), n);
  const pf::buffer y(filled(n, 0.0F), n);
  std::cout << gemv.tune(a, x, y, n, n);
  gemv.save("gemv.json");

  benchmark::Initialize(&argc, argv);
  benchmark::RegisterBenchmark("gemv", [&](benchmark::State& state) {
    pf::run_benchmark(state, gemv, a, x, y, n, n);
  })->UseManualTime();
  benchmark::RunSpecifiedBenchmarks();

  gemv(a, x, y, n, n);
  pf::synchronize();
  return expect(y.data()[n - 1], n);
} catch (const pf::error& error) {
  return report(error);
}
