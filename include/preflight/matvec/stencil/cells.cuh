// The engine for a small b: each lane computes whole cells, and each weight is broadcast to all lanes.
#pragma once

#include <preflight/matvec/stencil/stage.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

template <class T, int Slots, int B>
class cell_engine {
  static constexpr int cells = Slots / warp_lanes;
  static constexpr int pack = pack_size<T>;
  static constexpr int block_pitch = round_up(B * B, pack);
  static constexpr int taps_at_once = B <= 2 ? 4 : B <= 5 ? 2 : 1;
  static constexpr int vector_size = B % pack == 0 ? pack : B % 2 == 0 ? 2 : 1;  // a cell's alignment

  template <int Count>
  struct alignas(Count * sizeof(T)) vector_of {
    T values[Count];
  };

 public:
  __device__ cell_engine(const stencil_geometry& geometry, const T* blocks, T* weights, int* /*sources*/)
      : geometry_(geometry), blocks_(blocks), weights_(weights) {}

  // All weights fit in shared memory, so there is nothing to stream.
  __device__ void stream_weights(warp_range /*producers*/) const {}

  __device__ void load_weights(warp_range warps) const {
#pragma unroll 1
    for (int i = warps.thread(); i < geometry_.tap_count * B * B; i += warps.threads())
      start_copy<sizeof(T)>(address_in_shared(weights_ + i + i / (B * B) * (block_pitch - B * B)),
                            blocks_ + i);
  }

  __device__ void run_task(const staged_tile<T>& tile, int task) const {
    const int slot = task * warp_lanes + threadIdx.x % warp_lanes;
    const T* const corner = tile.address_of(slot);
    const cell top = tile.cell_of(slot);
    if (!tile.wait_for_slots(task * warp_lanes, warp_lanes)) return;

    T sums[cells][B] = {};
#pragma unroll taps_at_once
    for (int tap = 0; tap < geometry_.tap_count; ++tap) add_tap(sums, corner + geometry_.shifts[tap], tap);

    const bool is_aligned = misalignment(tile.y()) % vector_size == 0;
#pragma unroll
    for (int c = 0; c < cells; ++c) {
      if (c >= tile.rows_from(top)) continue;
      T* const to = tile.y() + tile.output_of({top.row + c, top.col});
      is_aligned ? write<vector_size>(sums[c], to) : write<1>(sums[c], to);
    }
  }

 private:
  __device__ void add_tap(T (&sums)[cells][B], const T* top, int tap) const {
    // Cells of two packs would have bank conflicts, so alternate groups of four lanes swap the packs' order.
    const int swap = B == 2 * pack ? threadIdx.x / 4 % 2 * pack : 0;
    const auto load = [&](T* to, const T* from, int i, auto part) {
      part = *reinterpret_cast<const decltype(part)*>(from + (i % B == 0 ? swap : -swap) + i);
      memcpy(to + i, &part, sizeof(part));
    };
    T inputs[cells][B];
    T weights[block_pitch];
#pragma unroll
    for (int c = 0; c < cells; ++c) {
#pragma unroll
      for (int i = 0; i < B; i += vector_size)
        load(inputs[c], top + c * geometry_.row_pitch, i, vector_of<vector_size>{});
    }
#pragma unroll
    for (int i = 0; i < B * B; i += pack) load(weights, weights_ + tap * block_pitch, i, vector_of<pack>{});
#pragma unroll
    for (int i = 0; i < B * B; ++i) {
#pragma unroll
      for (int c = 0; c < cells; ++c) sums[c][i / B] += weights[i] * inputs[c][i % B];
    }
  }

  template <int VectorSize>
  __device__ static void write(const T (&sums)[B], T* to) {
#pragma unroll
    for (int i = 0; i < B; i += VectorSize) {
      vector_of<VectorSize> part;
      memcpy(&part, sums + i, sizeof(part));
      *reinterpret_cast<vector_of<VectorSize>*>(to + i) = part;
    }
  }

  const stencil_geometry& geometry_;
  const T* blocks_;
  T* weights_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
