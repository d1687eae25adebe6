// The lean kernels, for the commonest row-major case: rows that need no split. The block's shape is a
// compile-time constant, which shortens the prologue and the epilogue.
#pragma once

#include <preflight/matvec/dense/rows.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Reduces each of Rows sums over a group of Lanes threads, and returns total r to its thread r. `table`
// holds Rows sums for each of the block's Warps.
template <int Lanes, int Warps, int Rows, class Sum>
__device__ Sum sum_over_group(Sum (&sums)[Rows], Sum* table) {
  const unsigned lane = threadIdx.x % warp_lanes;
  Sum total = 0;
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
#pragma unroll
    for (int distance = 1; distance < warp_lanes; distance *= 2)
      sums[r] += __shfl_xor_sync(all_lanes, sums[r], distance);
    if (r == 0 || static_cast<int>(lane) == r) total = sums[r];
  }
  if constexpr (constexpr int warps = Lanes / warp_lanes; warps > 1) {
    table += lane % Rows * Warps;
    if (lane < Rows) table[threadIdx.x / warp_lanes] = total;
    __syncthreads();
    total = pairwise_sum<warps>(
        reinterpret_cast<const sum_vector<Sum, warps>*>(table)[threadIdx.x / Lanes].values);
  }
  return total;
}

// Each row has Lanes threads, which are whole warps. A warp reads Depth x 32 consecutive packs at a time.
template <class T, int Lanes, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_lean_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                       dense_geometry geometry) {
  using sum = sum_type<T>;
  constexpr int threads = lean_threads(false, Lanes);
  const lean_shape shape = geometry.lean;
  const unsigned row = blockIdx.x * (threads / Lanes) + threadIdx.x / Lanes;
  const unsigned first = threadIdx.x % Lanes / warp_lanes * (warp_lanes * Depth) + threadIdx.x % warp_lanes;
  // Out-of-range rows are clamped to the last, and their sums are discarded.
  const uint4* entries =
      reinterpret_cast<const uint4*>(a) + (std::uint64_t{min_of(row, shape.lines - 1)} * shape.pitch + first);
  const uint4* factors = reinterpret_cast<const uint4*>(x) + first;

  sum sums[Depth] = {};
  int left = shape.length - static_cast<int>(first);
#pragma unroll 1
  do {
    uint4 a_packs[Depth] = {};
    uint4 x_packs[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d * warp_lanes < left) a_packs[d] = load_matrix_pack<false>(entries + d * warp_lanes);
    }
    wait_for_previous_kernel();
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d * warp_lanes < left) x_packs[d] = load_x_pack(factors + d * warp_lanes);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int e = 0; e < pack_size<T>; ++e) sums[d] += element<T>(a_packs[d], e) * element<T>(x_packs[d], e);
    }
    entries += Lanes * Depth;
    factors += Lanes * Depth;
    left -= Lanes * Depth;
  } while (Depth != one_round_depth && left > 0);

  const bool writes = threadIdx.x % Lanes == 0 && row < shape.lines;
  const sum beta_y = writes ? scaled_y(beta, y + row) : 0;
  sum own[] = {pairwise_sum<Depth>(sums)};
  const sum total = sum_over_group<Lanes, threads / warp_lanes>(own, tile_epilogue<T>::table());
  if (writes) y[row] = round_to<T>(alpha * total + beta_y);
}

// The lean kernel for rows and x at any alignment. A group of Lanes threads takes Rows rows that are
// pack_size<T> apart. Those have the same misalignment, and so share each realigned pack of x.
template <class T, int Lanes, int Rows, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_lean_ragged_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                              dense_geometry geometry) {
  using sum = sum_type<T>;
  constexpr int pack = pack_size<T>;
  constexpr int threads = lean_threads(true, Lanes);
  const lean_shape shape = geometry.lean;
  const int lane = threadIdx.x % Lanes;
  const unsigned group = blockIdx.x * (threads / Lanes) + threadIdx.x / Lanes;
  const unsigned row = group / pack * (pack * Rows) + group % pack;
  // Out-of-range rows repeat a valid one, and their sums are discarded.
  const T* starts[Rows] = {a + std::uint64_t{min_of(row, shape.lines - 1)} * shape.pitch};
#pragma unroll
  for (int r = 1; r < Rows; ++r)
    starts[r] = starts[r - 1] + (row + r * pack < shape.lines ? pack * shape.pitch : 0);
  const row_body<int> body = find_body<true>(starts[0], x, int{shape.length});

  // Fewer than three packs' worth of elements are peeled, so a lane has at most one.
  const int peeled_column = lane < body.head ? lane : lane + body.packs * pack;
  bool has_peeled = peeled_column < shape.length;
  T peeled_entries[Rows] = {};
  T peeled_factor{};
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    if (has_peeled) peeled_entries[r] = starts[r][peeled_column];
  }

  sum sums[Rows][Depth] = {};
  int at = lane / warp_lanes * (warp_lanes * Depth) + lane % warp_lanes;
#pragma unroll 1
  do {
    const int column = body.head + at * pack;
    const auto* const factors = reinterpret_cast<const uint4*>(x + (column - body.x_shift));
    uint4 a_packs[Depth][Rows] = {};
    uint4 x_packs[Depth][2] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (d * warp_lanes < body.packs - at)
          a_packs[d][r] = load_matrix_pack<false>(starts[r] + column, d * warp_lanes);
      }
    }
    wait_for_previous_kernel();
    if (has_peeled) peeled_factor = x[peeled_column];
    has_peeled = false;
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d * warp_lanes >= body.packs - at) continue;
      x_packs[d][0] = load_x_pack(factors, d * warp_lanes);
      x_packs[d][1] = load_x_pack(factors, d * warp_lanes + 1);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const uint4 x_pack = funnel_shift<T>(x_packs[d][0], x_packs[d][1], body.x_shift);
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
#pragma unroll
        for (int e = 0; e < pack; ++e) sums[r][d] += element<T>(a_packs[d][r], e) * element<T>(x_pack, e);
      }
    }
    at += Lanes * Depth;
  } while (at < body.packs);

  const unsigned output = row + lane * pack;
  const bool writes = lane < Rows && output < shape.lines;
  const sum beta_y = writes ? scaled_y(beta, y + output) : 0;
  sum own[Rows];
#pragma unroll
  for (int r = 0; r < Rows; ++r)
    own[r] = pairwise_sum<Depth>(sums[r]) + widen(peeled_entries[r]) * widen(peeled_factor);
  const sum total = sum_over_group<Lanes, threads / warp_lanes>(own, tile_epilogue<T>::table());
  if (writes) y[output] = round_to<T>(alpha * total + beta_y);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
