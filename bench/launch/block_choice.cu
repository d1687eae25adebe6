// Measures a kernel with few threads under auto_block, relative to the best fixed block size.
#include <preflight/tune/measure.hpp>

#include <algorithm>
#include <cstdio>

namespace pf = preflight;

namespace {

constexpr int cols = 768;

__global__ void row_sums(const float* matrix, float* sums, int rows) {
  const int row = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (row >= rows) return;
  float sum = 0;
  for (int col = 0; col < cols; ++col) sum += matrix[static_cast<std::size_t>(row) * cols + col];
  sums[row] = sum;
}

void require(cudaError_t code) { pf::diagnose(code).throw_if_failed(); }

template <class Block>
double microseconds(Block block, const float* matrix, float* sums, int rows) {
  return pf::measure(pf::warm, pf::kernel<row_sums>{}.configure(pf::cover(rows), block),
                     pf::buffer(matrix, rows * cols), pf::buffer(sums, rows), rows)
      .microseconds;
}

}  // namespace

int main() try {
  constexpr int max_rows = 300000;
  float* matrix = nullptr;
  float* sums = nullptr;
  require(cudaMalloc(&matrix, sizeof(float) * max_rows * cols));
  require(cudaMemset(matrix, 0, sizeof(float) * max_rows * cols));
  require(cudaMalloc(&sums, sizeof(float) * max_rows));
  for (const int rows : {1000, 8192, 20000, 50000, 140000, max_rows}) {
    double best = microseconds(pf::block(1024), matrix, sums, rows);
    for (int threads = 32; threads < 1024; threads *= 2)
      best = std::min(best, microseconds(pf::block(threads), matrix, sums, rows));
    std::printf("%6d rows: best fixed block %7.1f us; over that, auto_block %5.2f \n", rows, best,
                microseconds(pf::auto_block(), matrix, sums, rows) / best);
  }
  return 0;
} catch (const pf::error& error) {
  std::fprintf(stderr, "Nothing was timed: %s\n", error.what());
  return 1;
}
