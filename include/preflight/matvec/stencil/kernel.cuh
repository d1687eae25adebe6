// The block-stencil kernel.
#pragma once

#include <preflight/matvec/stencil/cells.cuh>
#include <preflight/matvec/stencil/fragments.cuh>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Staggers the blocks that share an SM. Which blocks those are is a guess that affects only speed.
__device__ inline void stagger_start(const stencil_stagger& stagger) {
  if (stagger.cycles == 0) return;
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  if (block >= stagger.blocks) return;
  const auto now = [] { return static_cast<unsigned>(clock64()); };
  const unsigned delay = stagger.sms.quotient(block) * stagger.cycles;
  for (const unsigned start = now(); now() - start < delay;) {
  }
}

template <class T, stencil_engine Engine, int Slots, int Outputs>
__global__ void __launch_bounds__((kernel_constants<Engine, Slots, Outputs>::max_threads), 1)
    apply_stencil(const T* blocks, const T* x, T* y, const __grid_constant__ stencil_geometry geometry,
                  shared_span<T> field, shared_span<T> weights, shared_span<int> sources,
                  shared_span<mbarrier> barriers) {
  using engine_type = std::conditional_t<
      Engine == stencil_engine::cells, cell_engine<T, Slots, Outputs>,
      fragment_engine<T, Slots, Outputs, has_double_fragments && Engine == stencil_engine::tensor_fragments>>;
  stagger_start(geometry.stagger);
  const engine_type engine(geometry, blocks, weights.data(), sources.data());
  const int warp = threadIdx.x / warp_lanes;
  // The weights are loaded first, or they would queue behind the field, which has the longer latency.
  if (warp < geometry.warps) engine.load_weights({warp, geometry.warps});
  const staged_tile<T> tile(geometry, x, y, field.data(), barriers.data());
  wait_for_previous_kernel();
  if (warp >= geometry.warps) {
    const warp_range producers{warp - geometry.warps,
                               static_cast<int>(blockDim.x) / warp_lanes - geometry.warps};
    tile.load_with_bulk_copies(producers);
    engine.stream_weights(producers);
    return;
  }
  if (!tile.uses_bulk_copies()) tile.load_with_cp_async();
  tile.zero_fill_outside();
  wait_for_copies();
  barrier_sync<named_barrier::staged>(blockDim.x);

#pragma unroll 1
  for (int task = warp; task < geometry.tasks; task += geometry.warps) engine.run_task(tile, task);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
