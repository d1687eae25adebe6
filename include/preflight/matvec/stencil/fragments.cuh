// The engine for a larger b, on MMA fragments of 16 slots by 8 outputs: with the FP64 tensor cores, or with
// ordinary FMAs. Lane 4 s + p holds columns 2 p and 2 p + 1 of each fragment, for its rows s and s + 8.
#pragma once

#include <preflight/matvec/stencil/stage.cuh>
#include <preflight/matvec/stencil/weight_pipeline.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool has_double_fragments = false;
#else
inline constexpr bool has_double_fragments = true;
#endif

// sums[16 x 8] += inputs[16 x 4] * weights[4 x 8], across the warp. A lane has two sums in each half.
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

// On the tensor cores, floats are accumulated as doubles, which is as fast there, and rounded once.
template <class T, int Slots, int Outputs, bool OnTensorCores>
class fragment_engine {
  using sum = std::conditional_t<OnTensorCores, double, T>;
  static constexpr int halves = 2 * Slots / fragment_slots;
  static constexpr int across = Outputs / fragment_outputs;
  static constexpr int extras = Outputs % fragment_outputs;
  static constexpr bool skips =
      kernel_constants<stencil_engine::tensor_fragments, Slots, Outputs>::skips_fragment;
  static constexpr int fma_inputs_at_once = across <= 4 ? 4 : 1;  // more would spill
  using lane_sums = sum[halves][2 * across + extras];

 public:
  __device__ fragment_engine(const stencil_geometry& geometry, const T* blocks, T* weights, int* sources)
      : geometry_(geometry), blocks_(blocks), weights_(weights), sources_(sources) {}

  // Starts to copy the chunk that begins at input `first`. weights[output][k] multiplies the element that
  // lies sources[k] bytes after address_of(slot).
  __device__ void load_weights(warp_range warps, int first = 0, int buffer = 0) const {
    const int b = geometry_.b.value;
    const int depth = min_of(geometry_.chunk, geometry_.depth - first);
    T* const weights = weights_ + buffer * geometry_.weight_buffer;
    if (b % pack_size<T> == 0 && misalignment(blocks_) == 0) {
      copy_weights<pack_size<T>>(warps, first, depth, weights);
    } else {
      copy_weights<1>(warps, first, depth, weights);
    }
#pragma unroll 1
    for (int k = warps.thread(); k < depth; k += warps.threads()) {
      const int tap = geometry_.b.quotient(first + k);
      sources_[buffer * geometry_.weight_pitch + k] =
          (geometry_.shifts[tap] + first + k - tap * b) * sizeof(T);
    }
  }

  // The producer warps call this. It loads each later chunk while the previous one is in use.
  __device__ void stream_weights(warp_range producers) const {
    const weight_pipeline pipeline(geometry_);
#pragma unroll 1
    for (int first = geometry_.chunk, buffer = 1; first < geometry_.depth;
         first += geometry_.chunk, buffer ^= 1) {
      pipeline.producer_acquire(first);
      load_weights(producers, first, buffer);
      wait_for_copies();
      pipeline.producer_commit();
    }
  }

  // With streamed weights, each warp has one task, and must reach the barriers even outside the field.
  __device__ void run_task(const staged_tile<T>& tile, int task) const {
    const int group = geometry_.panels.quotient(task);
    const int first_slot = group * Slots;
    const int first_output = panel_of(task, group) * Outputs;
    const T* corners[halves];
#pragma unroll
    for (int h = 0; h < halves; ++h) corners[h] = tile.address_of(first_slot + slot_in(h));
    const bool is_in_field = tile.wait_for_slots(first_slot, Slots);

    lane_sums sums = {};
#pragma unroll 1
    for (int first = 0, buffer = 0; first < geometry_.depth; first += geometry_.chunk, buffer ^= 1) {
      if (first > 0) weight_pipeline(geometry_).consumer_wait(first);
      if (!is_in_field) continue;
      accumulate(sums, corners,
                 {weights_ + buffer * geometry_.weight_buffer, sources_ + buffer * geometry_.weight_pitch,
                  first_output, min_of(geometry_.chunk, geometry_.depth - first)});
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

  // The last panel may be less work, so with two panels each warp scheduler alternates between them.
  __device__ int panel_of(int task, int group) const {
    const int panels = geometry_.panels.value;
    return (task - group * panels) ^ (skips && panels == 2 ? task / warp_schedulers % 2 : 0);
  }

  // The slot of this lane's row in one half of a fragment. Four rows are read together, so they map to slots
  // an odd multiple of 4 elements apart, which avoids bank conflicts.
  __device__ int slot_in(int half) const {
    const int apart = geometry_.slots_apart;
    const int first = threadIdx.x / 4 % 4 * apart + threadIdx.x / 16 % 2 * (apart == 1 ? 4 : 1);
    return half / 2 * fragment_slots + half % 2 * (apart == 4 ? 2 : 8) + first;
  }

  // The output for a fragment's column. An odd b is stored one element at a time, so its columns are
  // permuted: each store then covers four adjacent outputs, whose weights are in different banks.
  __device__ int output_in(int column) const {
    if (geometry_.b.value % 2 == 0) return column;
    return column % 2 == 0 ? column / 2 : 4 + (column / 2 ^ 2);
  }

  // A thread keeps one input and loops over the outputs, so a copy costs little more than two adds. The
  // whole block waits for the first chunk, so the warps divide its outputs to load it sooner. Later chunks
  // have fewer copies in flight, which slows the consumer warps less.
  template <int VectorSize>
  __device__ void copy_weights(warp_range warps, int first, int depth, T* weights) const {
    const int b = geometry_.b.value;
    const int pitch = geometry_.weight_pitch;
    const bool by_outputs = first == 0 && extras == 0;  // with extra outputs, registers would spill
    const warp_range along = by_outputs ? warp_range{0, 1} : warps;
    const warp_range down = by_outputs ? warps : warp_range{0, 1};
#pragma unroll 1
    for (int k = along.thread() * VectorSize; k < depth; k += along.threads() * VectorSize) {
      const T* source = blocks_ + (first + k + geometry_.b.quotient(first + k) * (b * b - b) + down.warp * b);
      shared_address target = address_in_shared(weights + k + down.warp * pitch);
#pragma unroll 4
      for (int output = down.warp; output < b; output += down.warps) {
        start_copy<VectorSize * sizeof(T)>(target, source);
        source += down.warps * b;
        target += down.warps * pitch * sizeof(T);
      }
    }
  }

  __device__ static T input(const T* corner, int source) {
    return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(corner) + source);
  }

  // Out-of-range outputs are clamped to the last, and their sums are discarded.
  __device__ const T* weights_of(const resident_chunk& chunk, int output) const {
    return chunk.weights +
           min_of(chunk.first_output + output, geometry_.b.value - 1) * geometry_.weight_pitch;
  }

  __device__ void accumulate(lane_sums& sums, const T* const (&corners)[halves],
                             const resident_chunk& chunk) const {
    if constexpr (OnTensorCores) {
      if (skips && chunk.first_output + Outputs - fragment_outputs >= geometry_.b.value) {
        accumulate_on_tensor_cores<across - skips>(sums, corners, chunk);
      } else {
        accumulate_on_tensor_cores<across>(sums, corners, chunk);
      }
    } else {
#pragma unroll fma_inputs_at_once
      for (int k = 0; k < chunk.depth; ++k) {
#pragma unroll
        for (int n = 0; n < 2 * across; ++n) {
          const T weight =
              weights_of(chunk, n / 2 * fragment_outputs + output_in(threadIdx.x % 4 * 2 + n % 2))[k];
#pragma unroll
          for (int h = 0; h < halves; ++h) sums[h][n] += input(corners[h], chunk.sources[k]) * weight;
        }
      }
    }
  }

  // Too few warps run to hide shared memory's latency, so each step prefetches the next one's operands.
  template <int Across>
  __device__ void accumulate_on_tensor_cores(lane_sums& sums, const T* const (&corners)[halves],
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
      for (int h = 0; h < halves; ++h) loaded.inputs[h] = input(corners[h], source);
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
    const int quad_lane = threadIdx.x % 4;
    const int outputs[] = {output_in(2 * quad_lane), output_in(2 * quad_lane + 1)};
    const int width = geometry_.b.value - first_output;
    T* const y = tile.y() + first_output;
    const bool in_pairs = (geometry_.b.value | first_output | misalignment(y)) % 2 == 0;
#pragma unroll
    for (int h = 0; h < halves; ++h) {
      const int index = tile.output_of(tile.cell_of(first_slot + slot_in(h)));
      const int valid = index >= 0 ? width : 0;
#pragma unroll
      for (int n = 0; n < across; ++n) {
        const pair both{static_cast<T>(sums[h][2 * n]), static_cast<T>(sums[h][2 * n + 1])};
        const int at = n * fragment_outputs;
        if (in_pairs && at < valid - outputs[0])
          *reinterpret_cast<pair*>(y + (index + outputs[0]) + at) = both;
        if (!in_pairs && at < valid - outputs[0]) (y + (index + outputs[0]))[at] = both.x;
        if (!in_pairs && at < valid - outputs[1]) (y + (index + outputs[1]))[at] = both.y;
      }
#pragma unroll
      for (int output = Outputs - extras; output < Outputs; ++output) {
        sum total = sums[h][2 * across + output % fragment_outputs];
        total += __shfl_xor_sync(all_lanes, total, 1);
        total += __shfl_xor_sync(all_lanes, total, 2);
        if (quad_lane == 0 && output < valid) y[index + output] = static_cast<T>(total);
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
