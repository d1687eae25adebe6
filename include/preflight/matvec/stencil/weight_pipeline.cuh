// A double-buffered pipeline that passes chunks of weights from the producer warps to the consumer warps.
//
// With one barrier for all, a scheduler's warps would start each chunk together and leave its tensor core
// idle meanwhile. So the consumers form three warpgroups, each of which waits only for the producers.
#pragma once

#include <preflight/matvec/stencil/async_copy.cuh>
#include <preflight/matvec/stencil/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

class weight_pipeline {
  static constexpr int warpgroup = warp_schedulers * warp_lanes;  // threads; the last group takes the rest

 public:
  __device__ explicit weight_pipeline(const stencil_geometry& geometry) : geometry_(geometry) {}

  // Waits until the buffer for the chunk that begins at input `first` is free.
  __device__ void producer_acquire(int first) const {
    if (first > geometry_.chunk) barrier_sync<named_barrier::chunk_used>(blockDim.x);
  }

  // Signals that a later chunk has arrived.
  __device__ void producer_commit() const {
    barrier_arrive<named_barrier::ready_for_first>(barrier_threads(0));
    if (consumer_threads() > warpgroup) barrier_arrive<named_barrier::ready_for_second>(barrier_threads(1));
    if (consumer_threads() > 2 * warpgroup) barrier_arrive<named_barrier::ready_for_rest>(barrier_threads(2));
  }

  // Waits for a later chunk. The previous one is released only after the wait, so that no warp arrives at a
  // barrier twice before the others have arrived once.
  __device__ void consumer_wait(int first) const {
    if (threadIdx.x < warpgroup) {
      barrier_sync<named_barrier::ready_for_first>(barrier_threads(0));
    } else if (threadIdx.x < 2 * warpgroup) {
      barrier_sync<named_barrier::ready_for_second>(barrier_threads(1));
    } else {
      barrier_sync<named_barrier::ready_for_rest>(barrier_threads(2));
    }
    if (first + geometry_.chunk < geometry_.depth) barrier_arrive<named_barrier::chunk_used>(blockDim.x);
  }

 private:
  __device__ int consumer_threads() const { return geometry_.warps * warp_lanes; }

  __device__ unsigned barrier_threads(int group) const {
    const int left = consumer_threads() - group * warpgroup;
    return blockDim.x - consumer_threads() + (group < 2 && left > warpgroup ? warpgroup : left);
  }

  const stencil_geometry& geometry_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
