// Finds the fastest stencil tile that this GPU has room for, by asking for a plan of each.
#pragma once

#include <cstdint>
#include <iterator>
#include <preflight/matvec/stencil_kernel.cuh>
#include <preflight/matvec/stencil_tuning.hpp>
#include <preflight/preflight.cuh>
#include <utility>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

template <class T, std::size_t Shape>
using stencil_kernel = kernel<apply_stencil<T, warp_shapes[Shape].slots, warp_shapes[Shape].outputs>,
                              max_threads<stencil_kernel_threads>, threads_multiple_of<warp_lanes>>;

/// The plan for the kernel of warp_shapes[shape]. All of them take the same parameters.
template <class T, std::size_t Shape = 0>
auto configure_stencil(std::size_t shape, const stencil_tile& tile, const stencil_geometry& geometry,
                       std::int64_t blocks) {
  if constexpr (Shape + 1 < std::size(warp_shapes)) {
    if (shape != Shape) return configure_stencil<T, Shape + 1>(shape, tile, geometry, blocks);
  }
  return stencil_kernel<T, Shape>{}.configure(
      grid(blocks, count_slices(geometry)), block(tile.threads()), cudaStreamLegacy,
      shared<T>(tile.buffers() * geometry.buffer_size), shared<T>(geometry.outputs * geometry.weight_pitch),
      shared<int>(geometry.weight_pitch));
}

template <class T>
struct stencil_launch {
  typename stencil_kernel<T, 0>::plan_type plan;
  stencil_tile tile;
  stencil_geometry geometry;

  void run(const T* blocks, const T* x, T* y, cudaStream_t stream) const {
    plan.on(stream)(blocks, x, y, geometry);
  }
};

template <class T>
class stencil_search {
 public:
  /// `shared_limit` lets a test give a large GPU the room of a small one.
  stencil_search(const stencil_problem& problem, int sms, std::size_t shared_limit = INT32_MAX)
      : problem_(problem), sms_(sms), too_many_bytes_(shared_limit + 1) {
    for (std::size_t shape = 0; shape < std::size(warp_shapes); ++shape) {
      if (problem.b >= warp_shapes[shape].least_b && problem.b <= warp_shapes[shape].most_b) try_shape(shape);
    }
    if (!best_.plan) throw error(refusal_);
  }

  const stencil_launch<T>& best() const { return best_; }

 private:
  void try_shape(std::size_t shape) {
    stencil_tile tile{warp_shapes[shape].slots, warp_shapes[shape].outputs};
    for (; tile.panels <= divide_up(problem_.b, tile.warp_outputs); ++tile.panels) {
      const int most_slots = stencil_kernel_threads / warp_lanes / tile.panels * tile.warp_slots;
      const int least_slots = divide_up(2, tile.panels) * tile.warp_slots;
      for (int slots = least_slots; slots <= most_slots; slots += tile.warp_slots) {
        if (!try_size(shape, tile, slots)) break;
      }
    }

    // On a small GPU, a wide halo of large cells can leave no room for two warps' slots.
    tile.panels = 1;
    for (int slots = tile.warp_slots; !best_.plan && slots > 0; slots /= 2) try_size(shape, tile, slots);
  }

  /// Whether any tile of this size fits. The blocks stay on chip if they can, and else take as few turns as
  /// fit.
  bool try_size(std::size_t shape, const stencil_tile& unshaped, int slots) {
    const int most_passes = unshaped.stack() > 1 ? 1 : larger(1, problem_.count);
    bool any_fits = false;
    for (stencil_tile tile : tiles_of_size(problem_, unshaped, slots, sms_)) {
      if (tile.threads() > warp_shapes[shape].most_threads) continue;
      bool fits = try_tile(shape, tile);
      while (!fits && tile.passes < most_passes) {
        tile.passes *= 2;
        fits = try_tile(shape, tile);
      }
      any_fits |= fits;
    }
    return any_fits;
  }

  bool try_tile(std::size_t shape, const stencil_tile& tile) {
    stencil_geometry geometry = lay_out(problem_, tile);
    const std::size_t bytes = shared_bytes_of(tile, geometry, sizeof(T));
    if (bytes >= too_many_bytes_ || geometry.buffer_size > stencil_tap::max_shift) return false;
    const std::int64_t tiles = count_tiles(problem_, tile);
    const auto plan = configure_stencil<T>(shape, tile, geometry, tiles);
    if (!plan) {
      refusal_ = plan.status();
      if (refusal_.code() == errc::shared_memory) too_many_bytes_ = bytes;
      return false;
    }

    const int blocks_per_sm =
        clamped(plan.occupancy().blocks_per_sm, 1, tile.fetchers > 0 ? most_fetching_blocks : INT32_MAX);
    const double cycles = estimate_cycles(problem_, tile, geometry, blocks_per_sm, sms_);
    if (best_.plan && cycles >= best_cycles_) return true;

    const std::int64_t resident = larger(1, blocks_per_sm * sms_ / count_slices(geometry));
    const auto blocks = static_cast<unsigned>(tile.fetchers > 0 ? smaller(tiles, resident) : tiles);
    geometry.stride_down = blocks / geometry.tiles_across;
    geometry.stride_across = blocks % geometry.tiles_across;
    geometry.sms = divisor(sms_);
    if (blocks < tiles) geometry.stagger = stagger_cycles(geometry, sizeof(T));
    best_ = {configure_stencil<T>(shape, tile, geometry, blocks), tile, geometry};
    best_cycles_ = cycles;
    return true;
  }

  stencil_problem problem_;
  int sms_;
  std::size_t too_many_bytes_;  // remembered, because a refusal takes far longer than a plan
  stencil_launch<T> best_;
  double best_cycles_ = 0;
  status refusal_{errc::shared_memory, "block_stencil: not even one cell's tile fits in shared memory."};
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
