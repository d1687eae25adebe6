// The kernels in the sweep. To add yours, copy one_warp_per_row and its entry at the end.
#include <cstddef>
#include <preflight/preflight.cuh>
#include <string>
#include <vector>

#include "matvec/sweep/make_variant.cuh"
#include "matvec/sweep/tiled_matvec.cuh"

namespace pf = preflight;

namespace bench {
namespace {

template <int Warps, int Rows, int Cols>
variant tile() {
  constexpr int block_rows = Warps * Rows;
  return make_variant(
      "tile_" + std::to_string(block_rows) + "x" + std::to_string(Cols) + "_" + std::to_string(Warps) +
          "warps",
      pf::kernel<tiled_matvec<Warps, Rows, Cols>, pf::exact_block<Warps * 32>>{}, [](int rows, int /*cols*/) {
        return pf::options(pf::grid((rows + block_rows - 1) / block_rows), pf::shared<float4, Cols / 4>());
      });
}

// No tile and no wide loads, for comparison.
__global__ void one_warp_per_row(const float* a, const float* x, float* y, int /*rows*/, int cols) {
  const float* const row = a + std::size_t{blockIdx.x} * cols;
  float sum = 0;
  for (int col = threadIdx.x; col < cols; col += 32) sum += row[col] * x[col];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffU, sum, distance);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

}  // namespace

std::vector<variant> all_variants() {
  return {
      // Warps in a block, rows for each warp, columns in shared memory.
      tile<4, 1, 1024>(),
      tile<4, 1, 4096>(),
      tile<4, 2, 2048>(),
      tile<8, 1, 1024>(),
      tile<8, 1, 4096>(),
      tile<8, 2, 4096>(),
      tile<8, 4, 4096>(),
      tile<16, 1, 4096>(),
      tile<16, 2, 16384>(),
      tile<32, 1, 4096>(),
      make_variant("one_warp_per_row", pf::kernel<one_warp_per_row, pf::exact_block<32>>{},
                   [](int rows, int /*cols*/) { return pf::options(pf::grid(rows)); }),
  };
}

}  // namespace bench
