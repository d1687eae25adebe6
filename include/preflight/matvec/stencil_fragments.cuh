// One warp's share of a stencil tile: on the FP64 tensor cores where there are any, else in plain arithmetic.
#pragma once

#include <preflight/matvec/stencil_tile.hpp>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// A warp's operands in shared memory. Places in the field count bytes, which saves a shift at every load.
template <class T>
struct staged_operands {
  const T* field;
  const T* weights;  // the warp's first row
  const int* sources;
  int weight_pitch;
  int last_output;  // later outputs repeat this one's weights and are thrown away
  int depth;

  __device__ T input(int place, int source) const {
    return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(field) + source + place);
  }
  __device__ const T* weights_of(int output) const {
    return weights + smaller(output, last_output) * weight_pitch;
  }
};

/// Which sums of a warp's Slots x Outputs a lane holds. Lane 4 s + p has columns 2 p and 2 p + 1 of each
/// fragment, for rows s and s + 8: the tensor cores' layout, which the plain path shares. With one output
/// there are no fragments, and every lane has slots of its own.
template <int Slots, int Outputs>
struct lane_share {
  static constexpr bool in_fragments = Outputs > 1;
  static constexpr int stack = cells_per_slot(Outputs);
  static constexpr int slots = in_fragments ? 2 * Slots / fragment_slots : Slots / warp_lanes;
  static constexpr int outputs = in_fragments ? 2 * stack * Outputs / fragment_outputs : 1;

  /// Counts on through a slot's second cell.
  __device__ static int output(int index) {
    return in_fragments ? index / 2 * fragment_outputs + index % 2 + threadIdx.x % 4 * 2 : 0;
  }

  __device__ static int cell_in_slot() { return stack > 1 ? output(0) / Outputs : 0; }

  __device__ static int slot(int index, int cell_pitch) {
    const int lane = threadIdx.x % warp_lanes;
    if (!in_fragments) return index * warp_lanes + lane;

    // Four rows are read together, so they go to slots that lie an odd multiple of 4 elements apart, in
    // different banks.
    const int together = lane / 4 % 4;
    const int turn = index % 2 * 2 + lane / 16;
    const int first = index / 2 * fragment_slots;
    if (cell_pitch % 2 != 0) return first + 4 * together + turn;
    if (cell_pitch % 4 != 0) return first + 2 * together + turn % 2 + turn / 2 * 8;
    return first + together + 4 * turn;
  }
};

template <class Share, class T>
__device__ void accumulate_one(T (&sums)[Share::slots][Share::outputs], const staged_operands<T>& staged,
                               const int (&places)[Share::slots], int k) {
  const int source = staged.sources[k];
#pragma unroll
  for (int n = 0; n < Share::outputs; ++n) {
    const T weight = staged.weights_of(Share::output(n))[k];
#pragma unroll
    for (int c = 0; c < Share::slots; ++c) sums[c][n] += staged.input(places[c], source) * weight;
  }
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
/// sums[16 x 8] += inputs[16 x 4] * weights[4 x 8], spread over the warp. A lane has two sums in each half.
__device__ inline void multiply_fragment(double* upper, double* lower, double upper_input, double lower_input,
                                         double weight) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
      : "d"(upper_input), "d"(lower_input), "d"(weight));
#else
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(upper[0]), "+d"(upper[1])
      : "d"(upper_input), "d"(weight));
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(lower[0]), "+d"(lower[1])
      : "d"(lower_input), "d"(weight));
#endif
}

/// An SM has too few warps here to hide shared memory's latency, so each step loads the next one's operands.
template <class Share>
__device__ void accumulate_on_tensor_cores(double (&sums)[Share::slots][Share::outputs],
                                           const staged_operands<double>& staged,
                                           const int (&places)[Share::slots]) {
  constexpr int across = Share::outputs / 2;
  const int lane = threadIdx.x % warp_lanes;
  const int* const sources = staged.sources + lane % 4;
  const double* weights[across];
#pragma unroll
  for (int n = 0; n < across; ++n) weights[n] = staged.weights_of(n * fragment_outputs + lane / 4) + lane % 4;

  struct step {
    double inputs[Share::slots];
    double weights[across];
  };
  const auto load = [&](int k, int source) {
    step loaded;
#pragma unroll
    for (int c = 0; c < Share::slots; ++c) loaded.inputs[c] = staged.input(places[c], source);
#pragma unroll
    for (int n = 0; n < across; ++n) loaded.weights[n] = weights[n][k];
    return loaded;
  };
  const auto multiply = [&](const step& loaded) {
#pragma unroll
    for (int n = 0; n < across; ++n) {
#pragma unroll
      for (int c = 0; c < Share::slots; c += 2) {
        multiply_fragment(sums[c] + 2 * n, sums[c + 1] + 2 * n, loaded.inputs[c], loaded.inputs[c + 1],
                          loaded.weights[n]);
      }
    }
  };

  // The last step may be short, so it goes first and the loop needs no mask.
  const int last = (staged.depth - 1) & -fragment_depth;
  step current = last + lane % 4 < staged.depth ? load(last, sources[last]) : step{};
  int source = sources[0];
#ifdef __NVCC__  // Clang cannot unroll around a warp-wide instruction, and warns
#pragma unroll 4
#endif
  for (int k = 0; k < last; k += fragment_depth) {
    const step next = load(k, source);
    source = sources[k + fragment_depth];
    multiply(current);
    current = next;
  }
  multiply(current);
}
#endif

/// `places` says where this lane's slots lie in the staged field.
template <class Share, class T>
__device__ void accumulate(T (&sums)[Share::slots][Share::outputs], const staged_operands<T>& staged,
                           const int (&places)[Share::slots]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, double> && Share::in_fragments) {
    accumulate_on_tensor_cores<Share>(sums, staged, places);
  } else
#endif
  {
#pragma unroll 4
    for (int k = 0; k < staged.depth; ++k) accumulate_one<Share>(sums, staged, places, k);
  }
}

/// A zero weight turns an infinite or NaN input into NaN, in a cell of a pair that should never have read it.
/// So such sums are done again without those weights.
template <class Share, class T>
__device__ void redo_spoilt_pairs(T (&sums)[Share::slots][Share::outputs], const staged_operands<T>& staged,
                                  const int (&places)[Share::slots], const stencil_geometry& geometry) {
  bool spoilt = false;
#pragma unroll
  for (int c = 0; c < Share::slots; ++c) spoilt |= isnan(sums[c][0]);
  if (!spoilt) return;

#pragma unroll
  for (int c = 0; c < Share::slots; ++c) sums[c][0] = sums[c][1] = 0;
#pragma unroll 1
  for (int k = 0; k < staged.depth; ++k) {
    if (geometry.taps[geometry.b.quotient(k)].blocks[Share::cell_in_slot()] == stencil_tap::unused) continue;
    accumulate_one<Share>(sums, staged, places, k);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
