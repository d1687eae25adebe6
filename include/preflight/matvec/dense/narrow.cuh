// Kernels that load single elements, for ragged matrices with only a few columns. There, putting packs right
// costs more than the packs save. A warp still reads whole cache lines, through L1.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/rows.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Row-major: each group of at most a warp's lanes takes Rows rows.
template <class T, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_narrow_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                         dense_geometry geometry) {
  const tile_result<T> result(alpha, beta, y, geometry.shape.lines, geometry);
  const row_bundle<T, Rows> rows(a, geometry, result.first_output());
  const unsigned length = geometry.shape.length;

  sum_run<sum_type<T>, Rows> sums{};
#pragma unroll 1
  for (unsigned first = rows.lane; first < length; first += rows.lanes * Depth) {
    T entries[Depth][Rows] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const unsigned column = first + d * rows.lanes;
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (column < length) entries[d][r] = load_entry(rows.starts[r] + column);
      }
    }
    await_previous_kernel();
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (first + d * rows.lanes < length) factors[d] = x[first + d * rows.lanes];
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) sums.of[r] += widen(entries[d][r]) * widen(factors[d]);
    }
  }
  await_previous_kernel();
  rows.fold(sums, [&](int output, sum_type<T> total) { result.store(output, total); });
}

/// Column-major: each thread takes Rows whole rows, a warp's width apart.
template <class T, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_narrow_columns(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                            dense_geometry geometry) {
  const tile_result<T> result(alpha, beta, y, geometry.shape.length, geometry);
  const dense_shape shape = geometry.shape;
  const int output = threadIdx.x / warp_lanes * warp_lanes * Rows + threadIdx.x % warp_lanes;
  const std::int64_t first_row = result.first_output() + output;
  const int rows_left = static_cast<int>(smaller<std::int64_t>(shape.length - first_row, warp_lanes * Rows));

  sum_type<T> sums[Rows] = {};
  a += first_row;
#pragma unroll 1
  for (int left = static_cast<int>(shape.lines); left > 0; left -= Depth, x += Depth) {
    T entries[Depth][Rows] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d, a += shape.pitch) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (d < left && r * warp_lanes < rows_left) entries[d][r] = load_entry(a + r * warp_lanes);
      }
    }
    await_previous_kernel();
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d < left) factors[d] = x[d];
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) sums[r] += widen(entries[d][r]) * widen(factors[d]);
    }
  }

  await_previous_kernel();
#pragma unroll
  for (int r = 0; r < Rows; ++r) result.store(output + r * warp_lanes, sums[r]);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
