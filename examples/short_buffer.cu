// The mistake: an array is one element short. With <<<>>>, the kernel silently overwrites what follows it.
// With PREFLIGHT_CHECK=1 and the argument "short", the dry run refuses the launch:
//
//   thread (0, 0, 0) of block (999, 0, 0) would write bytes 3996 to 3999 of argument 2, which has 3996 B (999
//   float) left in its allocation. The launch needs at least 1000 float, or 4000 B.
#include <preflight/dry_run.hpp>  // in any one file of the program

#include "example.hpp"

__global__ void row_sums(const float* a, float* sums, int cols) {
  float sum = 0;
  for (int col = threadIdx.x; col < cols; col += 32) sum += a[blockIdx.x * cols + col];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

inline constexpr pf::kernel<row_sums, pf::exact_block<32>> row_sums_kernel{};

int main(int argc, char** /*argv*/) try {
  constexpr int rows = 1000;
  constexpr int cols = 77;
  const float* const a = filled(rows * cols, 1.0F);
  float* const sums = filled(argc > 1 ? rows - 1 : rows, 0.0F);
  row_sums_kernel.configure(pf::grid(rows))(a, sums, cols);
  pf::synchronize();
  return expect(sums[rows - 2], cols);
} catch (const pf::error& error) {
  return report(error);
}
