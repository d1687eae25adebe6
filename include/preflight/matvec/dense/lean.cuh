// The row-major product for its commonest case: aligned rows that need no split. Its block's shape is known
// to the compiler, which takes 0.1 to 0.3 us off the time before the first load and after the last.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/finish.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Each row has Lanes threads, which are whole warps. A warp reads Depth packs in a row for each of its
/// lanes.
template <class T, int Lanes, int Depth>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_lean_rows(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                       dense_geometry geometry) {
  using sum = sum_type<T>;
  constexpr int warps = Lanes / warp_lanes;
  const lean_shape shape = geometry.lean;
  const unsigned row = blockIdx.x * (lean_threads / Lanes) + threadIdx.x / Lanes;
  const unsigned first = threadIdx.x % Lanes / warp_lanes * (warp_lanes * Depth) + threadIdx.x % warp_lanes;
  // A row past the last repeats it, and its sum is thrown away.
  const uint4* entries = reinterpret_cast<const uint4*>(a) +
                         (std::uint64_t{smaller(row, shape.lines - 1)} * shape.pitch + first);
  const uint4* factors = reinterpret_cast<const uint4*>(x) + first;

  sum sums[Depth] = {};
  int left = shape.packs - static_cast<int>(first);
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
  } while (left > 0);

  const bool writes = threadIdx.x % Lanes == 0 && row < shape.lines;
  const sum old_part = writes ? old_part_of(beta, y + row) : 0;
  sum total = sum_in_pairs<Depth>(sums);
#pragma unroll
  for (int distance = 1; distance < warp_lanes; distance *= 2)
    total += __shfl_xor_sync(all_lanes, total, distance);
  if constexpr (warps > 1) {
    const unsigned warp = threadIdx.x / warp_lanes;
    if (threadIdx.x % warp_lanes == 0) tile_result<T>::table()[warp] = total;
    __syncthreads();
    total = sum_in_pairs<warps>(
        reinterpret_cast<const sum_run<sum, warps>*>(tile_result<T>::table())[warp / warps].of);
  }
  if (writes) y[row] = round_to<T>(alpha * total + old_part);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
