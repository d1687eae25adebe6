// How chunks of weights pass from the warps that fetch them to the warps that compute, through two buffers.
//
// At one barrier for all, a scheduler's warps would start each chunk together and leave its tensor core idle
// meanwhile. So they are in three squads, each of which waits only for the fetchers.
#pragma once

#include <preflight/matvec/stencil/async_copy.cuh>
#include <preflight/matvec/stencil/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

class chunk_handover {
  static constexpr int squad = warp_schedulers * warp_lanes;  // threads; the last squad has all that are left

 public:
  __device__ explicit chunk_handover(const stencil_geometry& geometry) : geometry_(geometry) {}

  /// For the fetchers, before the chunk from input `first` on replaces an earlier one.
  __device__ void await_room(int first) const {
    if (first > geometry_.chunk) wait_at<checkpoint::chunk_used>(blockDim.x);
  }

  /// For the fetchers, when a later chunk has arrived.
  __device__ void announce() const {
    pass_by<checkpoint::ready_for_first>(with_fetchers(0));
    if (computing() > squad) pass_by<checkpoint::ready_for_second>(with_fetchers(1));
    if (computing() > 2 * squad) pass_by<checkpoint::ready_for_rest>(with_fetchers(2));
  }

  /// For the warps that compute, before each later chunk. The one before is given up only after the wait, so
  /// that no warp comes to a barrier twice before the others have come once.
  __device__ void await_chunk(int first) const {
    if (threadIdx.x < squad) {
      wait_at<checkpoint::ready_for_first>(with_fetchers(0));
    } else if (threadIdx.x < 2 * squad) {
      wait_at<checkpoint::ready_for_second>(with_fetchers(1));
    } else {
      wait_at<checkpoint::ready_for_rest>(with_fetchers(2));
    }
    if (first + geometry_.chunk < geometry_.depth) pass_by<checkpoint::chunk_used>(blockDim.x);
  }

 private:
  __device__ int computing() const { return geometry_.warps * warp_lanes; }

  __device__ unsigned with_fetchers(int squad_index) const {
    const int left = computing() - squad_index * squad;
    return blockDim.x - computing() + (squad_index < 2 && left > squad ? squad : left);
  }

  const stencil_geometry& geometry_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
