// A warp's task as fragments of 16 slots by 8 outputs: on the FP64 tensor cores, or else in plain arithmetic.
// Lane 4 s + p holds columns 2 p and 2 p + 1 of each fragment, for its rows s and s + 8.
#pragma once

#include <preflight/matvec/stencil/handover.cuh>
#include <preflight/matvec/stencil/stage.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool has_double_fragments = false;
#else
inline constexpr bool has_double_fragments = true;
#endif

/// sums[16 x 8] += inputs[16 x 4] * weights[4 x 8], spread over the warp. A lane has two
/// sums in each half.
__device__ inline void multiply_fragment([[maybe_unused]] double* upper, [[maybe_unused]] double* lower,
                                         [[maybe_unused]] double upper_input,
                                         [[maybe_unused]] double lower_input,
                                         [[maybe_unused]] double weight) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
      : "d"(upper_input), "d"(lower_input), "d"(weight));
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(upper[0]), "+d"(upper[1])
      : "d"(upper_input), "d"(weight));
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(lower[0]), "+d"(lower[1])
      : "d"(lower_input), "d"(weight));
#endif
}

/// On the tensor cores a float is multiplied and summed as a double, which is as fast there, and rounded
/// once.
template <class T, int Slots, int Outputs, bool OnTensorCores>
class fragment_engine {
  using sum = std::conditional_t<OnTensorCores, double, T>;
  static constexpr int halves = 2 * Slots / fragment_slots;
  static constexpr int across = Outputs / fragment_outputs;
  static constexpr int extras = Outputs % fragment_outputs;
  static constexpr bool skips =
      kernel_constants<stencil_engine::tensor_fragments, Slots, Outputs>::skips_fragment;
  static constexpr int plain_inputs_at_once = across <= 4 ? 4 : 1;  // more would spill
  using lane_sums = sum[halves][2 * across + extras];

 public:
  __device__ fragment_engine(const stencil_geometry& geometry, const T* blocks, T* weights, int* sources)
      : geometry_(geometry), blocks_(blocks), weights_(weights), sources_(sources) {}

  /// Starts to copy the chunk from input `first` on: weights[output][k] multiplies the element that lies
  /// sources[k] bytes past a slot's place.
  __device__ void fetch_weights(crew team, int first = 0, int buffer = 0) const {
    const int b = geometry_.b.value;
    const int depth = smaller(geometry_.chunk, geometry_.depth - first);
    T* const weights = weights_ + buffer * geometry_.weight_buffer;
    if (b % pack_size<T> == 0 && misalignment(blocks_) == 0) {
      fetch_in_pieces<pack_size<T>>(team, first, depth, weights);
    } else {
      fetch_in_pieces<1>(team, first, depth, weights);
    }
#pragma unroll 1
    for (int k = team.thread(); k < depth; k += team.threads()) {
      const int tap = geometry_.b.quotient(first + k);
      sources_[buffer * geometry_.weight_pitch + k] =
          (geometry_.shifts[tap] + first + k - tap * b) * sizeof(T);
    }
  }

  /// For the warps that do not compute: each later chunk, while the one before it is used.
  __device__ void stream_weights(crew fetchers) const {
    const chunk_handover handover(geometry_);
#pragma unroll 1
    for (int first = geometry_.chunk, buffer = 1; first < geometry_.depth;
         first += geometry_.chunk, buffer ^= 1) {
      handover.await_room(first);
      fetch_weights(fetchers, first, buffer);
      await_copies();
      handover.announce();
    }
  }

  /// Where chunks take turns, each warp has exactly one task, and comes to the barriers.
  __device__ void run_task(const staged_tile<T>& tile, int task) const {
    const int group = geometry_.panels.quotient(task);
    const int first_slot = group * Slots;
    const int first_output = panel_of(task, group) * Outputs;
    const T* places[halves];
#pragma unroll
    for (int h = 0; h < halves; ++h) places[h] = tile.place_of(first_slot + slot_in(h));
    const bool is_in_field = tile.await_slots(first_slot, Slots);

    lane_sums sums = {};
#pragma unroll 1
    for (int first = 0, buffer = 0; first < geometry_.depth; first += geometry_.chunk, buffer ^= 1) {
      if (first > 0) chunk_handover(geometry_).await_chunk(first);
      if (!is_in_field) continue;
      accumulate(sums, places,
                 {weights_ + buffer * geometry_.weight_buffer, sources_ + buffer * geometry_.weight_pitch,
                  first_output, smaller(geometry_.chunk, geometry_.depth - first)});
    }
    store(sums, tile, first_slot, first_output);
  }

 private:
  struct resident_chunk {
    const T* weights;
    const int* sources;
    int first_output;
    int depth;
  };

  /// The last panel may be less work. Of two, each warp scheduler gets both in turn.
  __device__ int panel_of(int task, int group) const {
    const int panels = geometry_.panels.value;
    return (task - group * panels) ^ (skips && panels == 2 ? task / warp_schedulers % 2 : 0);
  }

  /// The slot of this lane's row in one half of a fragment. Four rows are read together, so they go to slots
  /// that lie an odd multiple of 4 elements apart, in different banks.
  __device__ int slot_in(int half) const {
    const int apart = geometry_.slots_apart;
    const int first = threadIdx.x / 4 % 4 * apart + threadIdx.x / 16 % 2 * (apart == 1 ? 4 : 1);
    return half / 2 * fragment_slots + half % 2 * (apart == 4 ? 2 : 8) + first;
  }

  /// The output of a fragment's column. An odd b is stored one element at a time, so there each store gets
  /// four neighbours, in an order that keeps their weights in different banks.
  __device__ int output_in(int column) const {
    if (geometry_.b.value % 2 == 0) return column;
    return column % 2 == 0 ? column / 2 : 4 + (column / 2 ^ 2);
  }

  /// A thread keeps its input and walks down the outputs, so a copy costs little more than two adds. The
  /// whole block waits for the first chunk, so the warps share out its outputs to fetch it sooner. Later
  /// chunks come with fewer copies at once, which disturbs the computing warps less.
  template <int Piece>
  __device__ void fetch_in_pieces(crew team, int first, int depth, T* weights) const {
    const int b = geometry_.b.value;
    const int pitch = geometry_.weight_pitch;
    const bool by_outputs = first == 0 && extras == 0;  // with extra outputs, registers would spill
    const crew along = by_outputs ? crew{0, 1} : team;
    const crew down = by_outputs ? team : crew{0, 1};
#pragma unroll 1
    for (int k = along.thread() * Piece; k < depth; k += along.threads() * Piece) {
      const T* source = blocks_ + (first + k + geometry_.b.quotient(first + k) * (b * b - b) + down.warp * b);
      shared_address target = address_in_shared(weights + k + down.warp * pitch);
#pragma unroll 4
      for (int output = down.warp; output < b; output += down.warps) {
        start_copy<Piece * sizeof(T)>(target, source);
        source += down.warps * b;
        target += down.warps * pitch * sizeof(T);
      }
    }
  }

  __device__ static T input(const T* place, int source) {
    return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(place) + source);
  }

  /// An output past the last repeats its weights, and is thrown away.
  __device__ const T* weights_of(const resident_chunk& chunk, int output) const {
    return chunk.weights +
           smaller(chunk.first_output + output, geometry_.b.value - 1) * geometry_.weight_pitch;
  }

  __device__ void accumulate(lane_sums& sums, const T* const (&places)[halves],
                             const resident_chunk& chunk) const {
    if constexpr (OnTensorCores) {
      if (skips && chunk.first_output + Outputs - fragment_outputs >= geometry_.b.value) {
        accumulate_on_tensor_cores<across - skips>(sums, places, chunk);
      } else {
        accumulate_on_tensor_cores<across>(sums, places, chunk);
      }
    } else {
#pragma unroll plain_inputs_at_once
      for (int k = 0; k < chunk.depth; ++k) {
#pragma unroll
        for (int n = 0; n < 2 * across; ++n) {
          const T weight =
              weights_of(chunk, n / 2 * fragment_outputs + output_in(threadIdx.x % 4 * 2 + n % 2))[k];
#pragma unroll
          for (int h = 0; h < halves; ++h) sums[h][n] += input(places[h], chunk.sources[k]) * weight;
        }
      }
    }
  }

  /// An SM has too few warps here to hide shared memory's latency, so each step loads the next one's
  /// operands.
  template <int Across>
  __device__ void accumulate_on_tensor_cores(lane_sums& sums, const T* const (&places)[halves],
                                             const resident_chunk& chunk) const {
    const int lane = threadIdx.x % warp_lanes;
    const int* const sources = chunk.sources + lane % 4;
    const T* weights[Across + extras];
#pragma unroll
    for (int n = 0; n < Across + extras; ++n) {
      const int output =
          n < Across ? n * fragment_outputs + output_in(lane / 4) : Outputs - extras + n - Across;
      weights[n] = weights_of(chunk, output) + lane % 4;
    }

    struct step {
      T inputs[halves];
      T weights[Across + extras];
    };
    const auto load = [&](int k, int source) {
      step loaded;
#pragma unroll
      for (int h = 0; h < halves; ++h) loaded.inputs[h] = input(places[h], source);
#pragma unroll
      for (int n = 0; n < Across + extras; ++n) loaded.weights[n] = weights[n][k];
      return loaded;
    };
    const auto multiply = [&](const step& loaded) {
#pragma unroll
      for (int n = 0; n < Across; ++n) {
#pragma unroll
        for (int h = 0; h < halves; h += 2)
          multiply_fragment(sums[h] + 2 * n, sums[h + 1] + 2 * n, loaded.inputs[h], loaded.inputs[h + 1],
                            loaded.weights[n]);
      }
#pragma unroll
      for (int n = Across; n < Across + extras; ++n) {
#pragma unroll
        for (int h = 0; h < halves; ++h) sums[h][Across + n] += sum{loaded.inputs[h]} * loaded.weights[n];
      }
    };

    // The last step may be short, so it goes first and the loop needs no mask.
    const int last = (chunk.depth - 1) & -fragment_depth;
    step current = last + lane % 4 < chunk.depth ? load(last, sources[last]) : step{};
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

  __device__ void store(const lane_sums& sums, const staged_tile<T>& tile, int first_slot,
                        int first_output) const {
    using pair = std::conditional_t<sizeof(T) == sizeof(double), double2, float2>;
    const int place = threadIdx.x % 4;
    const int own[] = {output_in(2 * place), output_in(2 * place + 1)};
    const int width = geometry_.b.value - first_output;
    T* const y = tile.y() + first_output;
    const bool in_pairs = (geometry_.b.value | first_output | misalignment(y)) % 2 == 0;
#pragma unroll
    for (int h = 0; h < halves; ++h) {
      const int index = tile.output_of(tile.cell_of(first_slot + slot_in(h)));
      const int room = index >= 0 ? width : 0;
#pragma unroll
      for (int n = 0; n < across; ++n) {
        const pair both{static_cast<T>(sums[h][2 * n]), static_cast<T>(sums[h][2 * n + 1])};
        const int at = n * fragment_outputs;
        if (in_pairs && at < room - own[0]) *reinterpret_cast<pair*>(y + (index + own[0]) + at) = both;
        if (!in_pairs && at < room - own[0]) (y + (index + own[0]))[at] = both.x;
        if (!in_pairs && at < room - own[1]) (y + (index + own[1]))[at] = both.y;
      }
#pragma unroll
      for (int output = Outputs - extras; output < Outputs; ++output) {
        sum total = sums[h][2 * across + output % fragment_outputs];
        total += __shfl_xor_sync(all_lanes, total, 1);
        total += __shfl_xor_sync(all_lanes, total, 2);
        if (place == 0 && output < room) y[index + output] = static_cast<T>(total);
      }
    }
  }

  const stencil_geometry& geometry_;
  const T* blocks_;
  T* weights_;
  int* sources_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
