// y = A x for a row-major float matrix, with the tile's shape as template parameters.
#pragma once

#include <cstddef>
#include <preflight/preflight.cuh>

namespace bench {

/// A block of Warps warps takes Warps * Rows rows and walks along them Cols columns at a time, with that part
/// of x in shared memory. Every load is 16 bytes, so `cols` must be a multiple of 4.
template <int Warps, int Rows, int Cols>
__global__ void __launch_bounds__(Warps * 32) tiled_matvec(const float* a, const float* x, float* y, int rows,
                                                           int cols, preflight::shared_span<float4> x_tile) {
  constexpr int tile_packs = Cols / 4;
  constexpr int depth = 8 / Rows;  // loads that a lane has in flight for each of its rows
  static_assert(depth > 0 && tile_packs % (32 * depth) == 0);

  const int lane = threadIdx.x % 32;
  const int first_row = (blockIdx.x * Warps + threadIdx.x / 32) * Rows;
  const int row_packs = cols / 4;
  const float4* row[Rows];
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    // A warp past the last row repeats it, since it must still reach the barriers.
    row[r] = reinterpret_cast<const float4*>(a) +
             static_cast<std::size_t>(min(first_row + r, rows - 1)) * row_packs;
  }

  float sums[Rows] = {};
  for (int start = 0; start < row_packs; start += tile_packs) {
    const int packs = min(tile_packs, row_packs - start);
    __syncthreads();
    for (int i = threadIdx.x; i < tile_packs; i += Warps * 32) {
      x_tile[i] = i < packs ? reinterpret_cast<const float4*>(x)[start + i] : float4{};
    }
    __syncthreads();

#pragma unroll 1
    for (int i = lane; i < packs; i += 32 * depth) {
      float4 loaded[depth][Rows] = {};
#pragma unroll
      for (int d = 0; d < depth; ++d) {
#pragma unroll
        for (int r = 0; r < Rows; ++r) {
          if (i + 32 * d < packs) loaded[d][r] = __ldg(row[r] + start + i + 32 * d);
        }
      }
#pragma unroll
      for (int d = 0; d < depth; ++d) {
        const float4 factor = x_tile[i + 32 * d];
#pragma unroll
        for (int r = 0; r < Rows; ++r) {
          const float4 entry = loaded[d][r];
          sums[r] += entry.x * factor.x + entry.y * factor.y + entry.z * factor.z + entry.w * factor.w;
        }
      }
    }
  }

#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    for (int distance = 16; distance > 0; distance /= 2)
      sums[r] += __shfl_xor_sync(0xffffffffU, sums[r], distance);
    if (lane == 0 && first_row + r < rows) y[first_row + r] = sums[r];
  }
}

}  // namespace bench
