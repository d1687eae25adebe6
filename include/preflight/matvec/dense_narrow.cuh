// Two kernels that load single elements, for ragged matrices with only a few columns. There, putting packs
// right costs more than the packs save. A warp still reads whole cache lines, through L1.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense_finish.cuh>
#include <preflight/matvec/dense_tile.hpp>
#include <preflight/matvec/pack.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Row-major: each group of at most a warp's lanes takes Rows rows.
template <class T, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_narrow_rows(dense_operands<T> operands, dense_geometry geometry) {
  const dense_shape shape = geometry.shape;
  const unsigned lanes = geometry.lanes.value;
  const unsigned lane = threadIdx.x & (lanes - 1);
  const unsigned length = shape.length;
  const std::int64_t first_row = std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry.outputs) +
                                 static_cast<unsigned>(geometry.lanes.quotient(threadIdx.x));
  const int rows_left = static_cast<int>(smaller<std::int64_t>(shape.lines - first_row, geometry.outputs));
  const std::int64_t row_step = geometry.groups * shape.pitch;

  sum_type<T> sums[Rows] = {};
#pragma unroll 1
  for (unsigned column = lane; column < length; column += lanes * Depth) {
    T entries[Rows][Depth] = {};
    T factors[Depth] = {};
    const T* a = operands.a + first_row * shape.pitch + column;
#pragma unroll
    for (int r = 0; r < Rows; ++r, a += row_step) {
#pragma unroll
      for (int d = 0; d < Depth; ++d) {
        if (r * geometry.groups < rows_left && column + d * lanes < length)
          entries[r][d] = __ldg(a + d * lanes);
      }
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (column + d * lanes < length) factors[d] = __ldg(operands.x + (column + d * lanes));
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) sums[r] += widen(entries[r][d]) * widen(factors[d]);
    }
  }

  sum_across_lanes(sums, 1, lanes);
  if (lane != 0) return;
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    if (r * geometry.groups < rows_left) operands.store(first_row + r * geometry.groups, sums[r]);
  }
}

/// Column-major: each thread takes Rows whole rows, a warp's width apart.
template <class T, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_narrow_columns(dense_operands<T> operands, dense_geometry geometry) {
  const dense_shape shape = geometry.shape;
  const std::int64_t first_row = std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry.outputs) +
                                 (threadIdx.x / warp_lanes * warp_lanes * Rows + threadIdx.x % warp_lanes);
  const int rows_left = static_cast<int>(smaller<std::int64_t>(shape.length - first_row, warp_lanes * Rows));

  sum_type<T> sums[Rows] = {};
  const T* a = operands.a + first_row;
  const T* x = operands.x;
#pragma unroll 1
  for (int left = static_cast<int>(shape.lines); left > 0; left -= Depth, x += Depth) {
    T entries[Depth][Rows] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d, a += shape.pitch) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (d < left && r * warp_lanes < rows_left) entries[d][r] = __ldg(a + r * warp_lanes);
      }
      if (d < left) factors[d] = __ldg(x + d);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) sums[r] += widen(entries[d][r]) * widen(factors[d]);
    }
  }

#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    if (r * warp_lanes < rows_left) operands.store(first_row + r * warp_lanes, sums[r]);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
