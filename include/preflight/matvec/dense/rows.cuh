// The row-major product: each group of lanes takes the dot products of a few rows with x.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/finish.cuh>
#include <preflight/matvec/dense/load.cuh>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// The Rows rows of one group of lanes, which lie geometry.row_stride apart.
template <class T, int Rows>
struct row_bundle {
  __device__ row_bundle(const T* a, const dense_geometry& geometry, std::int64_t first_row)
      : lanes(geometry.lanes.value),
        lane(threadIdx.x & (lanes - 1)),
        stride(Rows > 1 ? geometry.row_stride : 1) {
    const unsigned group = geometry.lanes.quotient(threadIdx.x);
    output = (group & -stride) * Rows + (group & (stride - 1));
    // A row past the last repeats one that is aligned like the bundle's first, and its sum is thrown away.
    const std::int64_t first = first_row + output;
    const std::int64_t rows_left = geometry.shape.lines - first;
    starts[0] = a + (rows_left > 0 ? first : 0) * geometry.shape.pitch;
#pragma unroll
    for (int r = 1; r < Rows; ++r)
      starts[r] = starts[r - 1] + (r * stride < rows_left ? geometry.step_elements : 0);
  }

  /// Calls write(output, total) for each row, in one lane of each warp that has a part of it.
  template <class Write>
  __device__ void fold(const sum_run<sum_type<T>, Rows>& sums, Write write) const {
    fold_lanes(sums, 1, smaller<unsigned>(lanes, warp_lanes), [&](int first, const auto& run) {
#pragma unroll
      for (int i = 0; i < run.count; ++i) write(output + (first + i) * stride, run.of[i]);
    });
  }

  unsigned lanes;
  unsigned lane;
  unsigned stride;
  unsigned output;  // of the first row, in the tile
  const T* starts[Rows];
};

/// The part of a row that is read in aligned packs. The few elements around it are read one by one.
template <class Count>
struct row_body {
  int head = 0;     // elements before it
  int x_shift = 0;  // misalignment of the part of x that goes with it
  Count packs = 0;
};

template <bool Ragged, class T, class Count>
__device__ row_body<Count> find_body(const T* row, const T* x, Count length) {
  using natural = std::make_unsigned_t<Count>;
  constexpr unsigned pack = pack_size<T>;
  if constexpr (Ragged) {
    // Each pack of x is spliced from two aligned ones, and both must lie inside x.
    int head = (pack - misalignment(row)) % pack;
    const int x_shift = misalignment(x + head);
    if (head < x_shift) head += pack;
    const natural room = larger<Count>(length - head + x_shift - pack_size<T>, 0);
    return {head, x_shift, static_cast<Count>(room / pack)};
  } else {
    return {0, 0, static_cast<Count>(static_cast<natural>(length) / pack)};
  }
}

/// Each thread keeps Rows x Depth packs of the matrix in flight.
template <int Depth, bool Ragged, class T, int Rows, class Result>
__device__ sum_run<sum_type<T>, Rows> dot_rows(const row_bundle<T, Rows>& rows, const T* x,
                                               const dense_geometry& geometry, const Result& result) {
  constexpr int pack = pack_size<T>;
  const unsigned lanes = rows.lanes;
  const row_body<std::int64_t> body = find_body<Ragged>(rows.starts[0], x, geometry.shape.length);

  // A lane's first loose element is fetched now and used last, so that it costs no wait of its own.
  const int loose =
      Ragged && result.split() == 0 ? static_cast<int>(geometry.shape.length - body.packs * pack) : 0;
  const auto loose_column = [&](int i) { return i < body.head ? i : geometry.shape.length - (loose - i); };
  const bool has_loose = Ragged && static_cast<int>(rows.lane) < loose;
  T loose_entries[Rows] = {};
  T loose_factor{};
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    if (has_loose) loose_entries[r] = rows.starts[r][loose_column(rows.lane)];
  }

  sum_run<sum_type<T>, Rows> sums{};
  const unsigned batch = lanes * Depth;
  std::int64_t at = result.split() * batch + rows.lane;
  bool is_first = true;
#pragma unroll 1
  do {
    const int packs_left = static_cast<int>(smaller<std::int64_t>(body.packs - at, batch));
    const std::int64_t column = body.head + at * pack;
    uint4 a_packs[Depth][Rows] = {};
    uint4 x_packs[Depth][2] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (static_cast<int>(d * lanes) >= packs_left) continue;
#pragma unroll
      for (int r = 0; r < Rows; ++r) a_packs[d][r] = load_entries<Ragged>(rows.starts[r] + column, d * lanes);
    }
    if (is_first) result.begin();
    if (is_first && has_loose) loose_factor = x[loose_column(rows.lane)];
    is_first = false;
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (static_cast<int>(d * lanes) >= packs_left) continue;
      x_packs[d][0] = load_pack(x + column - body.x_shift, d * lanes);
      if (Ragged) x_packs[d][1] = load_pack(x + column - body.x_shift + pack, d * lanes);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const uint4 x_pack = Ragged ? splice<T>(x_packs[d][0], x_packs[d][1], body.x_shift) : x_packs[d][0];
#pragma unroll
      for (int e = 0; e < pack; ++e) {
#pragma unroll
        for (int r = 0; r < Rows; ++r) sums.of[r] += element<T>(a_packs[d][r], e) * element<T>(x_pack, e);
      }
    }
    at += result.splits() * batch;
  } while (at < body.packs);

  if constexpr (Ragged) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) sums.of[r] += widen(loose_entries[r]) * widen(loose_factor);
#pragma unroll 1
    for (int i = rows.lane + lanes; i < loose; i += lanes) {
#pragma unroll
      for (int r = 0; r < Rows; ++r)
        sums.of[r] += widen(rows.starts[r][loose_column(i)]) * widen(x[loose_column(i)]);
    }
  }
  return sums;
}

/// Ragged allows rows and x at any address.
template <class T, int Rows, int Depth, bool Ragged, meeting_place Meeting>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                  dense_geometry geometry) {
  const tile_result<T, Meeting> result(alpha, beta, y, geometry.shape.lines, geometry);
  sum_type<T>* const table = result.table();  // [warp of the group][output]
  const bool has_table = Meeting != meeting_place::none || geometry.table_size > 0;
  if (result.multiplies()) {
    const row_bundle<T, Rows> rows(a, geometry, result.first_output());
    rows.fold(dot_rows<Depth, Ragged>(rows, x, geometry, result), [&](int output, sum_type<T> total) {
      if (!has_table) return result.store(output, total);
      table[rows.lane / warp_lanes * geometry.outputs + output] = total;
    });
  }
  if (!has_table) return;
  result.template finish<false>([&](int output, int /*first*/, int warps) {
    return sum_in_shared(table + output, warps, geometry.outputs);
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
