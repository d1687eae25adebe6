// y = A x for a row-major float matrix, with the tile's shape as template parameters.
#pragma once

#include <cstddef>
#include <preflight/preflight.cuh>

namespace bench {

/// A block of Warps warps takes Warps * Rows rows and walks along them Cols columns at a time, with that part
/// of x in shared memory. Every load is 16 bytes, so `cols` must be a multiple of 4.
template <int Warps, int Rows, int Cols>
__global__ void __launch_bounds__(Warps * 32, 32 / Warps)
    tiled_matvec(const float* a, const float* x, float* y, int rows, int cols,
                 preflight::shared_span<float4> x_tile) {
  constexpr int tile_packs = Cols / 4;
  constexpr int depth = 4 / Rows;  // loads that a lane has in flight for each of its rows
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
#pragma unroll 1
  for (int start = 0; start < row_packs; start += 32 * depth) {
    float4 loaded[depth][Rows] = {};
#pragma unroll
    for (int d = 0; d < depth; ++d) {
      const int i = start + 32 * d + lane;
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (i < row_packs) loaded[d][r] = __ldg(row[r] + i);
      }
    }

    // The next part of x is staged while the matrix's loads are in flight.
    if (start % tile_packs == 0) {
      __syncthreads();
#pragma unroll 4
      for (int i = threadIdx.x; i < tile_packs; i += Warps * 32) {
        x_tile[i] = start + i < row_packs ? reinterpret_cast<const float4*>(x)[start + i] : float4{};
      }
      __syncthreads();
    }

#pragma unroll
    for (int d = 0; d < depth; ++d) {
      const float4 factor = x_tile[start % tile_packs + 32 * d + lane];
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        const float4 entry = loaded[d][r];
        sums[r] += entry.x * factor.x + entry.y * factor.y + entry.z * factor.z + entry.w * factor.w;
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
