// The column-major kernel: a block takes a strip of rows, and its groups of lanes divide the columns.
#pragma once

#include <preflight/matvec/dense/epilogue.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// One sum for each element of a pack.
template <class T>
using pack_sums = sum_vector<sum_type<T>, pack_size<T>>;

// Accumulates one pack from each of `steps` columns, times its element of x, with Depth loads in flight.
template <int Depth, bool Ragged, class T, class Epilogue>
__device__ void add_columns(pack_sums<T>& sums, const dense_geometry& geometry, const T* a, const T* x,
                            int steps, const Epilogue& epilogue) {
  const unsigned x_step = epilogue.splits() * geometry.groups;
  bool is_first = true;
#pragma unroll 1
  do {
    uint4 packs[Depth] = {};
    T factors[Depth] = {};
#pragma unroll
    for (int d = 0; d < Depth; ++d, a += geometry.step_elements) {
      if (d < steps) packs[d] = load_matrix_pack<Ragged>(a);
    }
    if (is_first) epilogue.begin();
    is_first = false;
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      if (d < steps) factors[d] = x[d * x_step];
    }
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
#pragma unroll
      for (int e = 0; e < pack_size<T>; ++e) sums.values[e] += element<T>(packs[d], e) * widen(factors[d]);
    }
    steps -= Depth;
    x += Depth * x_step;
  } while (steps > 0);
}

// Like add_columns, but the first and last packs may lie partly outside the matrix. `start` indexes `a`.
template <int Depth, class T, class Epilogue>
__device__ void add_ragged_columns(pack_sums<T>& sums, const dense_geometry& geometry, const T* a,
                                   std::int64_t start, const T* x, int steps, const Epilogue& epilogue) {
  const auto start_of = [&](int step) { return start + step * geometry.step_elements; };
  const auto factor_of = [&](int step) {
    return x + std::int64_t{step} * epilogue.splits() * geometry.groups;
  };
  const int begin = steps > 0 && start < 0 ? 1 : 0;
  const int end = steps > begin && start_of(steps - 1) + pack_size<T> > geometry.a_size ? steps - 1 : steps;
  add_columns<Depth, true>(sums, geometry, a + start_of(begin), factor_of(begin), end - begin, epilogue);

#pragma unroll 1
  for (int step = begin > 0 ? 0 : end; step < steps; step = max_of(step + 1, end)) {
#pragma unroll
    for (int e = 0; e < pack_size<T>; ++e) {
      const std::int64_t index = start_of(step) + e;
      if (index >= 0 && index < geometry.a_size) sums.values[e] += widen(a[index]) * widen(*factor_of(step));
    }
  }
}

// A thread loads aligned packs even from a misaligned column. Its sums then belong to slightly earlier rows,
// and are shifted once, at the end. Elements from outside the column go into sums that are never used.
template <class T, int Depth, bool Ragged, split_reduction Reduction>
__global__ void __launch_bounds__(dense_kernel_threads, 1)
    multiply_columns(sum_type<T> alpha, const T* a, const T* x, sum_type<T> beta, T* y,
                     dense_geometry geometry) {
  constexpr unsigned pack = pack_size<T>;
  const tile_epilogue<T, Reduction> epilogue(alpha, beta, y, geometry.shape.length, geometry);
  sum_type<T>* const table = epilogue.table();  // [group or warp][lane][element of the pack]
  const dense_shape shape = geometry.shape;
  const unsigned lanes = geometry.lanes.value;
  // A strip starts at a multiple of the pack, and the groups in a block are a multiple of the period.
  const auto shift_of = [&](unsigned group) -> int {
    return Ragged ? (misalignment(a) + group * static_cast<unsigned>(shape.pitch)) % pack : 0;
  };

  if (epilogue.is_compute_thread()) {
    const int group = geometry.lanes.quotient(threadIdx.x);
    const unsigned lane = threadIdx.x - group * lanes;
    const int row_in_strip = static_cast<int>(lane * pack) - shift_of(group);
    const std::int64_t row = epilogue.first_output() + row_in_strip;
    const unsigned column = blockIdx.y * geometry.groups + group;
    const std::int64_t start = column * shape.pitch + row;
    const bool idle =
        row >= shape.length || (Ragged && (group >= geometry.groups || row_in_strip >= geometry.outputs));
    const int steps =
        idle ? 0 : geometry.full_steps + (static_cast<int>(column) < geometry.columns_left_over);

    pack_sums<T> sums{};
    if constexpr (Ragged) {
      add_ragged_columns<Depth>(sums, geometry, a, start, x + column, steps, epilogue);
      reinterpret_cast<pack_sums<T>*>(table)[threadIdx.x] = sums;
    } else {
      add_columns<Depth, false>(sums, geometry, a + start, x + column, steps, epilogue);
      const unsigned entry = lanes < warp_lanes ? threadIdx.x / warp_lanes * lanes + lane : threadIdx.x;
      warp_reduce(sums, lanes, warp_lanes, [&](int first, auto totals) {
        *reinterpret_cast<decltype(totals)*>(table + (entry * pack + first)) = totals;
      });
    }
  }
  // Shifts repeat every `pack` groups, and `pack` divides sums_at_once.
  epilogue.template finish<Ragged>([&](int output, int first, int count) {
    return sum_in_shared(table + (first * lanes * pack + output), count, lanes * pack,
                         [&](int i) { return shift_of(first + i); });
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
