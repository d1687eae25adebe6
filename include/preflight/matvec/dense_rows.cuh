// The row-major product: each group of lanes takes the dot products of a few rows with x.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense_finish.cuh>
#include <preflight/matvec/dense_tile.hpp>
#include <preflight/matvec/pack.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// The part of a row that is read in aligned packs. The few elements around it are read one by one.
struct row_body {
  int head = 0;     // elements before it
  int x_shift = 0;  // misalignment of the part of x that goes with it
  std::int64_t packs = 0;
};

template <bool Ragged, class T>
__device__ row_body find_body(const T* row, const T* x, std::int64_t length) {
  constexpr unsigned pack = pack_size<T>;
  if constexpr (Ragged) {
    // Each pack of x is spliced from two aligned ones, and both must lie inside x.
    int head = (pack - misalignment(row)) % pack;
    const int x_shift = misalignment(x + head);
    if (head < x_shift) head += pack;
    const std::uint64_t room = larger<std::int64_t>(length - head + x_shift - pack, 0);
    return {head, x_shift, static_cast<std::int64_t>(room / pack)};
  } else {
    return {0, 0, static_cast<std::int64_t>(static_cast<std::uint64_t>(length) / pack)};
  }
}

/// Each thread keeps Rows x Depth packs of the matrix in flight. Ragged allows rows and x at any address.
template <class T, int Rows, int Depth, bool Ragged>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_rows(dense_operands<T> operands, dense_geometry geometry, shared_span<sum_type<T>> scratch) {
  static_assert(!Ragged || Rows == 1, "Rows share their packs of x, so they must be aligned alike.");
  constexpr int pack = pack_size<T>;
  const dense_shape shape = geometry.shape;
  const unsigned lanes = geometry.lanes.value;
  const unsigned group = geometry.lanes.quotient(threadIdx.x);
  const unsigned lane = threadIdx.x & (lanes - 1);
  const auto row_index = [&](int r) -> std::int64_t {
    return std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry.outputs) +
           (r * geometry.groups + group);
  };

  // A thread past the last row repeats it, and its sum is thrown away.
  const T* rows[Rows];
#pragma unroll
  for (int r = 0; r < Rows; ++r) rows[r] = operands.a + smaller(row_index(r), shape.lines - 1) * shape.pitch;
  const row_body body = find_body<Ragged>(rows[0], operands.x, shape.length);

  // A lane's first loose element is fetched now and used last, so that it costs no wait of its own.
  const int loose = blockIdx.y == 0 ? static_cast<int>(shape.length - body.packs * pack) : 0;
  const bool has_loose = Ragged && static_cast<int>(lane) < loose;
  const auto loose_column = [&](int i) { return i < body.head ? i : i + body.packs * pack; };
  const T loose_a = has_loose ? rows[0][loose_column(lane)] : T{};
  const T loose_x = has_loose ? operands.x[loose_column(lane)] : T{};

  sum_type<T> sums[Rows] = {};
  const unsigned batch = lanes * Depth;
#pragma unroll 1
  for (std::int64_t at = blockIdx.y * batch + lane; at < body.packs; at += gridDim.y * batch) {
    const unsigned packs_left = smaller<std::int64_t>(body.packs - at, batch);
    const std::int64_t column = body.head + at * pack;
    uint4 a_packs[Depth][Rows] = {};
    uint4 x_packs[Depth][2] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d > 0 && d * lanes >= packs_left) continue;
#pragma unroll
      for (int r = 0; r < Rows; ++r) a_packs[d][r] = load_entries<Ragged>(rows[r] + column, d * lanes);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d > 0 && d * lanes >= packs_left) continue;
      x_packs[d][0] = load_cached(operands.x + column - body.x_shift, d * lanes);
      if (Ragged) x_packs[d][1] = load_cached(operands.x + column - body.x_shift + pack, d * lanes);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const uint4 x_pack = Ragged ? splice<T>(x_packs[d][0], x_packs[d][1], body.x_shift) : x_packs[d][0];
#pragma unroll
      for (int e = 0; e < pack; ++e) {
#pragma unroll
        for (int r = 0; r < Rows; ++r) sums[r] += element<T>(a_packs[d][r], e) * element<T>(x_pack, e);
      }
    }
  }

  if constexpr (Ragged) {
    sums[0] += widen(loose_a) * widen(loose_x);
#pragma unroll 1
    for (int i = lane + lanes; i < loose; i += lanes) {
      sums[0] += widen(rows[0][loose_column(i)]) * widen(operands.x[loose_column(i)]);
    }
  }

  sum_across_lanes(sums, 1, lanes);
  if (geometry.table_rows == 0) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (lane == 0 && row_index(r) < shape.lines) operands.store(row_index(r), sums[r]);
    }
    return;
  }

  sum_type<T>* const table = scratch.data() + blockDim.x;  // [warp of the group][output]
  if (lane % warp_lanes == 0) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      table[lane / warp_lanes * geometry.outputs + r * geometry.groups + group] = sums[r];
    }
  }
  finish_tile<false>(operands, geometry, shape.lines, scratch.data(),
                     [&](int warp, int output) { return table[warp * geometry.outputs + output]; });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
