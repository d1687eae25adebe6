// The column-major product: a block takes a strip of rows, and its groups of lanes share out the columns.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense_finish.cuh>
#include <preflight/matvec/dense_tile.hpp>
#include <preflight/matvec/pack.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// One sum for each place in a pack.
template <class T>
struct alignas(pack_bytes) pack_sums {
  sum_type<T> of[pack_size<T>] = {};
};

/// Adds one pack from each of `turns` columns, times its element of x, with Depth of them in flight.
template <int Depth, bool Ragged, class T>
__device__ void add_columns(pack_sums<T>& sums, const dense_geometry& geometry, const T* first_pack,
                            const T* x, int turns) {
  const char* a = reinterpret_cast<const char*>(first_pack);
  const unsigned x_step = geometry.turn_columns;
#pragma unroll 1
  for (; turns > 0; turns -= Depth, x += Depth * x_step) {
    uint4 packs[Depth] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d, a += geometry.turn_bytes) {
      if (d < turns) packs[d] = load_entries<Ragged>(a);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d < turns) factors[d] = __ldg(x + d * x_step);
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int e = 0; e < pack_size<T>; ++e) sums.of[e] += element<T>(packs[d], e) * widen(factors[d]);
    }
  }
}

/// The same where the first and last packs may stick out of the matrix. `start` counts from its beginning.
template <int Depth, class T>
__device__ void add_ragged_columns(pack_sums<T>& sums, const dense_geometry& geometry, const T* a,
                                   std::int64_t start, const T* x, int turns) {
  const std::int64_t turn_elements = static_cast<std::uint64_t>(geometry.turn_bytes) / sizeof(T);
  const auto start_of = [&](int turn) { return start + turn * turn_elements; };
  const auto factor_of = [&](int turn) { return x + std::int64_t{turn} * geometry.turn_columns; };
  const int begin = turns > 0 && start < 0 ? 1 : 0;
  const int end = turns > begin && start_of(turns - 1) + pack_size<T> > geometry.extent ? turns - 1 : turns;
  add_columns<Depth, true>(sums, geometry, a + start_of(begin), factor_of(begin), end - begin);

#pragma unroll 1
  for (int turn = begin > 0 ? 0 : end; turn < turns; turn = larger(turn + 1, end)) {
#pragma unroll
    for (int e = 0; e < pack_size<T>; ++e) {
      const std::int64_t index = start_of(turn) + e;
      if (index >= 0 && index < geometry.extent) sums.of[e] += widen(a[index]) * widen(*factor_of(turn));
    }
  }
}

/// A thread loads aligned packs even from a misaligned column: its sums then belong to rows a little higher
/// up, which is put right once, at the end. Whatever a pack holds from outside the column goes into sums that
/// are never used.
template <class T, int Depth, bool Ragged>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_columns(dense_operands<T> operands, dense_geometry geometry, shared_span<sum_type<T>> scratch) {
  constexpr unsigned pack = pack_size<T>;
  const dense_shape shape = geometry.shape;
  const unsigned lanes = geometry.lanes.value;
  const int group = geometry.lanes.quotient(threadIdx.x);
  const unsigned lane = threadIdx.x - group * lanes;

  // A strip starts at a multiple of the pack, and the groups in a block are a multiple of the period.
  const auto shift_of = [&](unsigned group_in_block) -> int {
    return Ragged ? (misalignment(operands.a) + group_in_block * static_cast<unsigned>(shape.pitch)) % pack
                  : 0;
  };
  const int place = static_cast<int>(lane * pack) - shift_of(group);
  const std::int64_t row = std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry.outputs) + place;
  const unsigned column = blockIdx.y * geometry.groups + group;
  const std::int64_t start = column * shape.pitch + row;
  const bool idle =
      row >= shape.length || (Ragged && (group >= geometry.groups || place >= geometry.outputs));
  const int turns = idle ? 0 : geometry.full_turns + (static_cast<int>(column) < geometry.columns_left_over);

  pack_sums<T> sums;
  sum_type<T>* const table = scratch.data() + blockDim.x;  // [group or warp][lane][place in the pack]
  auto* const entries = reinterpret_cast<pack_sums<T>*>(table);
  if constexpr (Ragged) {
    add_ragged_columns<Depth>(sums, geometry, operands.a, start, operands.x + column, turns);
    entries[threadIdx.x] = sums;
  } else {
    add_columns<Depth, false>(sums, geometry, operands.a + start, operands.x + column, turns);
    sum_across_lanes(sums.of, lanes, warp_lanes);
    const unsigned entry = lanes < warp_lanes ? threadIdx.x / warp_lanes * lanes + lane : threadIdx.x;
    if (threadIdx.x % warp_lanes < lanes) entries[entry] = sums;
  }
  finish_tile<Ragged>(operands, geometry, shape.length, scratch.data(), [&](int from, int output) {
    return table[from * lanes * pack + shift_of(from) + output];
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
