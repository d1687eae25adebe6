// The block-stencil kernel.
#pragma once

#include <preflight/matvec/overlap.cuh>
#include <preflight/matvec/stencil/cells.cuh>
#include <preflight/matvec/stencil/fragments.cuh>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Only speed depends on this guess at which blocks share an SM.
__device__ inline void wait_for_turn(const stencil_stagger& stagger) {
  if (stagger.cycles == 0) return;
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  if (block >= stagger.blocks) return;
  const auto now = [] { return static_cast<unsigned>(clock64()); };
  const unsigned delay = stagger.sms.quotient(block) * stagger.cycles;
  for (const unsigned start = now(); now() - start < delay;) {
  }
}

template <class T, stencil_engine Engine, int Slots, int Outputs>
__global__ void __launch_bounds__((kernel_constants<Engine, Slots, Outputs>::most_threads), 1)
    apply_stencil(const T* blocks, const T* x, T* y, const __grid_constant__ stencil_geometry geometry,
                  shared_span<T> field, shared_span<T> weights, shared_span<int> sources,
                  shared_span<arrival> arrivals) {
  using engine_type = std::conditional_t<
      Engine == stencil_engine::cells, cell_engine<T, Slots, Outputs>,
      fragment_engine<T, Slots, Outputs, has_double_fragments && Engine == stencil_engine::tensor_fragments>>;
  wait_for_turn(geometry.stagger);
  const engine_type engine(geometry, blocks, weights.data(), sources.data());
  const int warp = threadIdx.x / warp_lanes;
  // The weights go first, or they would wait behind the field, which comes from further away.
  if (warp < geometry.warps) engine.fetch_weights({warp, geometry.warps});
  const staged_tile<T> tile(geometry, x, y, field.data(), arrivals.data());
  await_previous_kernel();
  if (warp >= geometry.warps) {
    const crew fetchers{warp - geometry.warps, static_cast<int>(blockDim.x) / warp_lanes - geometry.warps};
    tile.fetch_in_bulk(fetchers);
    engine.stream_weights(fetchers);
    return;
  }
  if (!tile.is_in_bulk()) tile.fetch_in_pieces();
  tile.zero_the_outside();
  await_copies();
  wait_at<checkpoint::staged>(blockDim.x);

#pragma unroll 1
  for (int task = warp; task < geometry.tasks; task += geometry.warps) engine.run_task(tile, task);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
