// The column-major product: a block takes a strip of rows, and its groups of lanes share out the columns.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/finish.cuh>
#include <preflight/matvec/dense/load.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// One sum for each place in a pack.
template <class T>
using pack_sums = sum_run<sum_type<T>, pack_size<T>>;

/// Adds one pack from each of `turns` columns, times its element of x, with Depth of them in flight.
template <int Depth, bool Ragged, class T, class Result>
__device__ void add_columns(pack_sums<T>& sums, const dense_geometry& geometry, const T* a, const T* x,
                            int turns, const Result& result) {
  const unsigned x_step = result.splits() * geometry.groups;
  bool is_first = true;
#pragma unroll 1
  do {
    uint4 packs[Depth] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d, a += geometry.step_elements) {
      if (d < turns) packs[d] = load_entries<Ragged>(a);
    }
    if (is_first) result.begin();
    is_first = false;
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d < turns) factors[d] = x[d * x_step];
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int e = 0; e < pack_size<T>; ++e) sums.of[e] += element<T>(packs[d], e) * widen(factors[d]);
    }
    turns -= Depth;
    x += Depth * x_step;
  } while (turns > 0);
}

/// The same where the first and last packs may stick out of the matrix. `start` counts from its beginning.
template <int Depth, class T, class Result>
__device__ void add_ragged_columns(pack_sums<T>& sums, const dense_geometry& geometry, const T* a,
                                   std::int64_t start, const T* x, int turns, const Result& result) {
  const auto start_of = [&](int turn) { return start + turn * geometry.step_elements; };
  const auto factor_of = [&](int turn) { return x + std::int64_t{turn} * result.splits() * geometry.groups; };
  const int begin = turns > 0 && start < 0 ? 1 : 0;
  const int end = turns > begin && start_of(turns - 1) + pack_size<T> > geometry.a_size ? turns - 1 : turns;
  add_columns<Depth, true>(sums, geometry, a + start_of(begin), factor_of(begin), end - begin, result);

#pragma unroll 1
  for (int turn = begin > 0 ? 0 : end; turn < turns; turn = larger(turn + 1, end)) {
#pragma unroll
    for (int e = 0; e < pack_size<T>; ++e) {
      const std::int64_t index = start_of(turn) + e;
      if (index >= 0 && index < geometry.a_size) sums.of[e] += widen(a[index]) * widen(*factor_of(turn));
    }
  }
}

/// A thread loads aligned packs even from a misaligned column: its sums then belong to rows a little higher
/// up, which is put right once, at the end. Whatever a pack holds from outside the column goes into sums that
/// are never used.
template <class T, int Depth, bool Ragged, meeting_place Meeting>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_columns(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                     dense_geometry geometry) {
  constexpr unsigned pack = pack_size<T>;
  const tile_result<T, Meeting> result(alpha, beta, y, geometry.shape.length, geometry);
  sum_type<T>* const table = result.table();  // [group or warp][lane][place in the pack]
  const dense_shape shape = geometry.shape;
  const unsigned lanes = geometry.lanes.value;
  // A strip starts at a multiple of the pack, and the groups in a block are a multiple of the period.
  const auto shift_of = [&](unsigned group) -> int {
    return Ragged ? (misalignment(a) + group * static_cast<unsigned>(shape.pitch)) % pack : 0;
  };

  if (result.multiplies()) {
    const int group = geometry.lanes.quotient(threadIdx.x);
    const unsigned lane = threadIdx.x - group * lanes;
    const int place = static_cast<int>(lane * pack) - shift_of(group);
    const std::int64_t row = result.first_output() + place;
    const unsigned column = blockIdx.y * geometry.groups + group;
    const std::int64_t start = column * shape.pitch + row;
    const bool idle =
        row >= shape.length || (Ragged && (group >= geometry.groups || place >= geometry.outputs));
    const int turns =
        idle ? 0 : geometry.full_turns + (static_cast<int>(column) < geometry.columns_left_over);

    pack_sums<T> sums{};
    if constexpr (Ragged) {
      add_ragged_columns<Depth>(sums, geometry, a, start, x + column, turns, result);
      reinterpret_cast<pack_sums<T>*>(table)[threadIdx.x] = sums;
    } else {
      add_columns<Depth, false>(sums, geometry, a + start, x + column, turns, result);
      const unsigned entry = lanes < warp_lanes ? threadIdx.x / warp_lanes * lanes + lane : threadIdx.x;
      fold_lanes(sums, lanes, warp_lanes, [&](int first, auto run) {
        *reinterpret_cast<decltype(run)*>(table + (entry * pack + first)) = run;
      });
    }
  }
  // Shifts repeat every `pack` groups, which divides the sums that are added at once.
  result.template finish<Ragged>([&](int output, int first, int count) {
    return sum_in_shared(table + (first * lanes * pack + output), count, lanes * pack,
                         [&](int i) { return shift_of(first + i); });
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
