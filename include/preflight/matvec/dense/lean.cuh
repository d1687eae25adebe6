// The row-major product for its commonest case: rows that need no split. A block's shape is known to the
// compiler, which shortens the time before the first load and after the last.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/rows.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Adds up each of Rows sums over a group of Lanes threads, whose thread r gets total r. `table` has room for
/// Rows sums from each of the block's Warps.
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
    total = sum_in_pairs<warps>(reinterpret_cast<const sum_run<Sum, warps>*>(table)[threadIdx.x / Lanes].of);
  }
  return total;
}

/// Each row has Lanes threads, which are whole warps. A warp reads Depth packs in a row for each of its
/// lanes.
template <class T, int Lanes, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_lean_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                       dense_geometry geometry) {
  using sum = sum_type<T>;
  constexpr int threads = lean_threads(false, Lanes);
  const lean_shape shape = geometry.lean;
  const unsigned row = blockIdx.x * (threads / Lanes) + threadIdx.x / Lanes;
  const unsigned first = threadIdx.x % Lanes / warp_lanes * (warp_lanes * Depth) + threadIdx.x % warp_lanes;
  // A row past the last repeats it, and its sum is thrown away.
  const uint4* entries = reinterpret_cast<const uint4*>(a) +
                         (std::uint64_t{smaller(row, shape.lines - 1)} * shape.pitch + first);
  const uint4* factors = reinterpret_cast<const uint4*>(x) + first;

  sum sums[Depth] = {};
  int left = shape.length - static_cast<int>(first);
#pragma unroll 1
  do {
    uint4 a_packs[Depth] = {};
    uint4 x_packs[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d * warp_lanes < left) a_packs[d] = load_entries<false>(entries + d * warp_lanes);
    }
    await_previous_kernel();
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d * warp_lanes < left) x_packs[d] = load_pack(factors + d * warp_lanes);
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
  const sum old_part = writes ? old_part_of(beta, y + row) : 0;
  sum own[] = {sum_in_pairs<Depth>(sums)};
  const sum total = sum_over_group<Lanes, threads / warp_lanes>(own, tile_result<T>::table());
  if (writes) y[row] = round_to<T>(alpha * total + old_part);
}

/// The lean product for rows and x at any address. A group of Lanes threads takes Rows rows, pack_size<T>
/// apart: those are aligned alike, and so share each spliced pack of x.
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
  // A row past the last repeats another, and its sum is thrown away.
  const T* starts[Rows] = {a + std::uint64_t{smaller(row, shape.lines - 1)} * shape.pitch};
#pragma unroll
  for (int r = 1; r < Rows; ++r)
    starts[r] = starts[r - 1] + (row + r * pack < shape.lines ? pack * shape.pitch : 0);
  const row_body<int> body = find_body<true>(starts[0], x, int{shape.length});

  // Fewer than three packs' elements lie around the body, so a lane has at most one.
  const int loose_column = lane < body.head ? lane : lane + body.packs * pack;
  bool has_loose = loose_column < shape.length;
  T loose_entries[Rows] = {};
  T loose_factor{};
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    if (has_loose) loose_entries[r] = starts[r][loose_column];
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
          a_packs[d][r] = load_entries<false>(starts[r] + column, d * warp_lanes);
      }
    }
    await_previous_kernel();
    if (has_loose) loose_factor = x[loose_column];
    has_loose = false;
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d * warp_lanes >= body.packs - at) continue;
      x_packs[d][0] = load_pack(factors, d * warp_lanes);
      x_packs[d][1] = load_pack(factors, d * warp_lanes + 1);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const uint4 x_pack = splice<T>(x_packs[d][0], x_packs[d][1], body.x_shift);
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
  const sum old_part = writes ? old_part_of(beta, y + output) : 0;
  sum own[Rows];
#pragma unroll
  for (int r = 0; r < Rows; ++r)
    own[r] = sum_in_pairs<Depth>(sums[r]) + widen(loose_entries[r]) * widen(loose_factor);
  const sum total = sum_over_group<Lanes, threads / warp_lanes>(own, tile_result<T>::table());
  if (writes) y[output] = round_to<T>(alpha * total + old_part);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
