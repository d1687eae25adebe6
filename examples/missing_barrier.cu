// A tiled matrix-vector product with a missing barrier, caught with no GPU. Build it with -arch=sm_90
// -lineinfo.
#include <preflight/dry_run.hpp>

#include "example.hpp"

constexpr int tile = 128;

// A thread for each row. The block stages each tile of x once.
template <bool WaitsBeforeNextTile>
__global__ void matvec(const float* a, const float* x, float* y, int rows, int cols) {
  __shared__ float staged[tile];
  const int row = blockIdx.x * tile + threadIdx.x;
  float sum = 0;
  for (int first = 0; first < cols; first += tile) {
    const int column = first + threadIdx.x;
    staged[threadIdx.x] = column < cols ? x[column] : 0;
    __syncthreads();
    for (int i = 0; i < tile && first + i < cols && row < rows; ++i)
      sum += a[row * cols + first + i] * staged[i];
    if (WaitsBeforeNextTile) __syncthreads();
  }
  if (row < rows) y[row] = sum;
}

void fills_y(pf::needs& need, pf::buffer<const float> /*a*/, pf::buffer<const float> /*x*/,
             pf::buffer<float> y, int /*rows*/, int /*cols*/) {
  need.filled(y);
}

template <bool WaitsBeforeNextTile>
pf::dry_report on_h100(int rows, int cols) {
  return pf::dry_run(pf::kernel<matvec<WaitsBeforeNextTile>, pf::contract<fills_y>>{},
                     pf::options(pf::cover(rows), pf::block<tile>(), pf::profile(90)),
                     pf::pretend<float>(rows * cols), pf::pretend<float>(cols), pf::pretend<float>(rows),
                     rows, cols);
}

int main() {
  const pf::dry_report right = on_h100<true>(1000, 3000);
  std::printf("With both barriers, races: %s, in %d blocks\n", to_string(right.races().result),
              right.blocks_sampled());

  // The mistake: a fast warp stages the next tile while a slow one still reads the last.
  const pf::dry_report wrong = on_h100<false>(1000, 3000);
  std::printf("%s\n", wrong.status().message());
  return right && right.complete() && wrong.status().code() == pf::errc::race ? 0 : 1;
}
