// The row-major kernel: each group of lanes computes the dot products of a few rows with x.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/epilogue.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The Rows rows of one group of lanes, which lie geometry.row_stride apart.
template <class T, int Rows>
struct row_group {
  __device__ row_group(const T* a, const dense_geometry& geometry, std::int64_t first_row)
      : lanes(geometry.lanes.value),
        lane(threadIdx.x & (lanes - 1)),
        stride(Rows > 1 ? geometry.row_stride : 1) {
    const unsigned group = geometry.lanes.quotient(threadIdx.x);
    output = (group & -stride) * Rows + (group & (stride - 1));
    // Out-of-range rows repeat one with the group's alignment, and their sums are discarded.
    const std::int64_t first = first_row + output;
    const std::int64_t rows_left = geometry.shape.lines - first;
    starts[0] = a + (rows_left > 0 ? first : 0) * geometry.shape.pitch;
#pragma unroll
    for (int r = 1; r < Rows; ++r)
      starts[r] = starts[r - 1] + (r * stride < rows_left ? geometry.step_elements : 0);
  }

  // Reduces within each warp, and calls write(output, total) for each row in one lane of that warp.
  template <class Write>
  __device__ void reduce(const sum_vector<sum_type<T>, Rows>& sums, Write write) const {
    warp_reduce(sums, 1, min_of<unsigned>(lanes, warp_lanes), [&](int first, const auto& totals) {
#pragma unroll
      for (int i = 0; i < totals.count; ++i) write(output + (first + i) * stride, totals.values[i]);
    });
  }

  unsigned lanes;
  unsigned lane;
  unsigned stride;
  unsigned output;  // the first row's index in the tile
  const T* starts[Rows];
};

// The part of a row that is read in aligned packs. The few elements around it are peeled, and read singly.
template <class Count>
struct row_body {
  int head = 0;     // peeled elements before it
  int x_shift = 0;  // misalignment of the matching part of x
  Count packs = 0;
};

template <bool Ragged, class T, class Count>
__device__ row_body<Count> find_body(const T* row, const T* x, Count length) {
  using unsigned_count = std::make_unsigned_t<Count>;
  constexpr unsigned pack = pack_size<T>;
  if constexpr (Ragged) {
    // Each pack of x is shifted out of two aligned ones, and both must lie inside x.
    int head = (pack - misalignment(row)) % pack;
    const int x_shift = misalignment(x + head);
    if (head < x_shift) head += pack;
    const unsigned_count usable = max_of<Count>(length - head + x_shift - pack_size<T>, 0);
    return {head, x_shift, static_cast<Count>(usable / pack)};
  } else {
    return {0, 0, static_cast<Count>(static_cast<unsigned_count>(length) / pack)};
  }
}

// Each thread keeps Rows x Depth packs of the matrix in flight.
template <int Depth, bool Ragged, class T, int Rows, class Epilogue>
__device__ sum_vector<sum_type<T>, Rows> dot_rows(const row_group<T, Rows>& rows, const T* x,
                                                  const dense_geometry& geometry, const Epilogue& epilogue) {
  constexpr int pack = pack_size<T>;
  const unsigned lanes = rows.lanes;
  const row_body<std::int64_t> body = find_body<Ragged>(rows.starts[0], x, geometry.shape.length);

  // A lane's first peeled element is loaded now and used last, which hides its latency.
  const int peeled =
      Ragged && epilogue.split() == 0 ? static_cast<int>(geometry.shape.length - body.packs * pack) : 0;
  const auto peeled_column = [&](int i) { return i < body.head ? i : geometry.shape.length - (peeled - i); };
  const bool has_peeled = Ragged && static_cast<int>(rows.lane) < peeled;
  T peeled_entries[Rows] = {};
  T peeled_factor{};
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    if (has_peeled) peeled_entries[r] = rows.starts[r][peeled_column(rows.lane)];
  }

  sum_vector<sum_type<T>, Rows> sums{};
  const unsigned batch = lanes * Depth;
  std::int64_t at = epilogue.split() * batch + rows.lane;
  bool is_first = true;
#pragma unroll 1
  do {
    const int packs_left = static_cast<int>(min_of<std::int64_t>(body.packs - at, batch));
    const std::int64_t column = body.head + at * pack;
    uint4 a_packs[Depth][Rows] = {};
    uint4 x_packs[Depth][2] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (static_cast<int>(d * lanes) >= packs_left) continue;
#pragma unroll
      for (int r = 0; r < Rows; ++r)
        a_packs[d][r] = load_matrix_pack<Ragged>(rows.starts[r] + column, d * lanes);
    }
    if (is_first) epilogue.begin();
    if (is_first && has_peeled) peeled_factor = x[peeled_column(rows.lane)];
    is_first = false;
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (static_cast<int>(d * lanes) >= packs_left) continue;
      x_packs[d][0] = load_x_pack(x + column - body.x_shift, d * lanes);
      if (Ragged) x_packs[d][1] = load_x_pack(x + column - body.x_shift + pack, d * lanes);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const uint4 x_pack =
          Ragged ? funnel_shift<T>(x_packs[d][0], x_packs[d][1], body.x_shift) : x_packs[d][0];
#pragma unroll
      for (int e = 0; e < pack; ++e) {
#pragma unroll
        for (int r = 0; r < Rows; ++r) sums.values[r] += element<T>(a_packs[d][r], e) * element<T>(x_pack, e);
      }
    }
    at += epilogue.splits() * batch;
  } while (at < body.packs);

  if constexpr (Ragged) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) sums.values[r] += widen(peeled_entries[r]) * widen(peeled_factor);
#pragma unroll 1
    for (int i = rows.lane + lanes; i < peeled; i += lanes) {
#pragma unroll
      for (int r = 0; r < Rows; ++r)
        sums.values[r] += widen(rows.starts[r][peeled_column(i)]) * widen(x[peeled_column(i)]);
    }
  }
  return sums;
}

// With Ragged, the rows and x may have any alignment.
template <class T, int Rows, int Depth, bool Ragged, split_reduction Reduction>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                  dense_geometry geometry) {
  const tile_epilogue<T, Reduction> epilogue(alpha, beta, y, geometry.shape.lines, geometry);
  sum_type<T>* const table = epilogue.table();  // [warp of the group][output]
  const bool has_table = Reduction != split_reduction::none || geometry.table_size > 0;
  if (epilogue.is_compute_thread()) {
    const row_group<T, Rows> rows(a, geometry, epilogue.first_output());
    rows.reduce(dot_rows<Depth, Ragged>(rows, x, geometry, epilogue), [&](int output, sum_type<T> total) {
      if (!has_table) return epilogue.store(output, total);
      table[rows.lane / warp_lanes * geometry.outputs + output] = total;
    });
  }
  if (!has_table) return;
  epilogue.template finish<false>([&](int output, int /*first*/, int warps) {
    return sum_in_shared(table + output, warps, geometry.outputs);
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
