// The narrow kernels load single elements. They are for ragged matrices with few columns, where realigning
// packs costs more than vector loads save. A warp still reads whole cache lines, through L1.
#pragma once

#include <preflight/matvec/dense/rows.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Row-major: each group of at most a warp's lanes takes Rows rows.
template <class T, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_narrow_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                         dense_geometry geometry) {
  const tile_epilogue<T> epilogue(alpha, beta, y, geometry.shape.lines, geometry);
  const row_group<T, Rows> rows(a, geometry, epilogue.first_output());
  const unsigned length = geometry.shape.length;

  sum_vector<sum_type<T>, Rows> sums{};
#pragma unroll 1
  for (unsigned first = rows.lane; first < length; first += rows.lanes * Depth) {
    T entries[Depth][Rows] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const unsigned column = first + d * rows.lanes;
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (column < length) entries[d][r] = load_matrix_element(rows.starts[r] + column);
      }
    }
    wait_for_previous_kernel();
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (first + d * rows.lanes < length) factors[d] = x[first + d * rows.lanes];
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) sums.values[r] += widen(entries[d][r]) * widen(factors[d]);
    }
  }
  wait_for_previous_kernel();
  rows.reduce(sums, [&](int output, sum_type<T> total) { epilogue.store(output, total); });
}

// Column-major: each thread takes Rows whole rows, a warp's width apart.
template <class T, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_narrow_columns(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                            dense_geometry geometry) {
  const tile_epilogue<T> epilogue(alpha, beta, y, geometry.shape.length, geometry);
  const dense_shape shape = geometry.shape;
  const int output = threadIdx.x / warp_lanes * warp_lanes * Rows + threadIdx.x % warp_lanes;
  const std::int64_t first_row = epilogue.first_output() + output;
  const int rows_left = static_cast<int>(min_of<std::int64_t>(shape.length - first_row, warp_lanes * Rows));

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
        if (d < left && r * warp_lanes < rows_left) entries[d][r] = load_matrix_element(a + r * warp_lanes);
      }
    }
    wait_for_previous_kernel();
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

  wait_for_previous_kernel();
#pragma unroll
  for (int r = 0; r < Rows; ++r) epilogue.store(output + r * warp_lanes, sums[r]);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
