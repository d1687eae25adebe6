// Turns a request into a launch shape, or finds the rule that it breaks. There are two steps, because the
// grid can depend on what is resident, and that on the block.
#pragma once

#include <preflight/check/occupancy.hpp>
#include <preflight/check/rules.hpp>
#include <preflight/describe/request.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct launch_shape {
  dim3 grid{0, 0, 0};  // has a zero when there is nothing to launch
  dim3 block{0, 0, 0};
  dim3 cluster{0, 0, 0};  // zero when the launch has none
  unsigned shared_bytes = 0;
  bool cooperative = false;
  bool overlap_previous = false;
  bool driver_counts_clusters = false;  // `grid` still counts blocks

  PREFLIGHT_INLINE int threads() const { return static_cast<int>(block.x * block.y * block.z); }
  PREFLIGHT_INLINE int cluster_blocks() const { return static_cast<int>(cluster.x * cluster.y * cluster.z); }
  PREFLIGHT_INLINE bool empty() const { return grid.x == 0 || grid.y == 0 || grid.z == 0; }
};

using block_search = int (*)(const description&, const wide*, const kernel_facts&, const device_facts&);

// Everything that one check reads.
struct launch_case {
  const description& described;
  const request& asked;
  const kernel_facts& kernel;
  const device_facts& device;
  // Null when the request has no auto_block, so that most files never compile the search.
  block_search best_block = best_block_threads;
};

inline dim3 to_dim3(const extent& e) {
  return {static_cast<unsigned>(e.x), static_cast<unsigned>(e.y), static_cast<unsigned>(e.z)};
}

inline extent to_extent(dim3 d) { return {d.x, d.y, d.z}; }

PREFLIGHT_COLD inline extent search_block(const launch_case& c) {
  const int best = c.best_block(c.described, c.asked.shared_counts, c.kernel, c.device);
  // When nothing runs, the smallest block shows why.
  return {best > 0 ? best : smallest_allowed_threads(c.described.bounds, c.device)};
}

PREFLIGHT_COLD inline violation settle_cluster(const launch_case& c, launch_shape& shape) {
  const extent compiled{c.kernel.cluster[0], c.kernel.cluster[1], c.kernel.cluster[2]};
  if (!c.asked.has_cluster && compiled.x == 0) return {rule::cluster_missing};
  const extent& cluster = c.asked.has_cluster ? c.asked.cluster : compiled;
  for (int axis = 0; axis < 3; ++axis) {
    if (cluster[axis] < 1) return {rule::cluster_not_positive, cluster[axis], 1, axis};
    if (compiled.x != 0 && cluster[axis] != compiled[axis]) {
      return {rule::cluster_conflict, cluster[axis], compiled[axis], axis};
    }
  }
  // Far past any real limit, so that the true one is still asked for and named.
  constexpr int ceiling = 1024;
  const auto clamped = [](wide blocks) { return blocks < ceiling ? blocks : ceiling; };
  if (!c.device.has_clusters) {
    const bool single = cluster.x == 1 && cluster.y == 1 && cluster.z == 1;
    return single ? violation{} : violation{rule::cluster_unsupported};
  }
  shape.cluster = to_dim3({clamped(cluster.x), clamped(cluster.y), clamped(cluster.z)});
  return {};
}

PREFLIGHT_INLINE inline bool has_cluster(const launch_case& c) {
  return c.asked.has_cluster || c.kernel.cluster[0] != 0 || c.kernel.needs_cluster != 0;
}

// Step one: the kernel itself, the block, shared memory and the cluster.
PREFLIGHT_INLINE inline violation settle_block(const launch_case& c, launch_shape& shape, span_slot* slots) {
  if (const violation v = check_local(c.described, c.kernel.local_bytes)) return v;
  if (const violation v = check_static_shared_claim(c.described, c.kernel.static_shared)) return v;

  const extent block = !c.asked.automatic_block       ? c.asked.block
                       : c.described.bounds.has_exact ? c.described.bounds.exact
                                                      : search_block(c);
  if (const violation v = check_block(block, c.described.bounds, c.device)) return v;
  shape.block = to_dim3(block);
  const int threads = shape.threads();
  if (const violation v = check_kernel_threads(threads, c.kernel, c.device)) return v;

  if (const violation v = lay_out_shared(c.described, c.asked.shared_counts, threads, c.kernel.static_shared,
                                         c.device, slots, shape.shared_bytes))
    return v;

  if (!(c.asked.min_occupancy >= 0 && c.asked.min_occupancy <= 1)) return {rule::occupancy_range};
  shape.cooperative = c.described.cooperative || c.asked.cooperative;
  if (shape.cooperative && !c.device.has_cooperative) return {rule::cooperative_unsupported};
  shape.overlap_previous = c.asked.overlap_previous;
  if (shape.overlap_previous && c.kernel.compiled_for < first_sm_with_overlap) {
    return {rule::overlap_unsupported, c.kernel.compiled_for, first_sm_with_overlap};
  }
  return has_cluster(c) ? settle_cluster(c, shape) : violation{};
}

// Whether step two reads its `residency`, which costs a query that most launches can do without.
PREFLIGHT_INLINE inline bool needs_residency(const request& asked, const launch_shape& shape) {
  return asked.grid_counts == grid_kind::resident || asked.min_occupancy > 0 || shape.cooperative ||
         shape.cluster.x != 0;
}

PREFLIGHT_INLINE inline violation cover_grid(const launch_case& c, const extent& cluster,
                                             launch_shape& shape) {
  const extent block = to_extent(shape.block);
  unsigned blocks[3] = {};
  const bool empty = c.asked.grid.x == 0 || c.asked.grid.y == 0 || c.asked.grid.z == 0;
  for (int axis = 0; axis < 3; ++axis) {
    const wide threads = c.asked.grid[axis];
    if (threads < 0) return {rule::cover_negative, threads, 0, axis};
    if (empty) continue;
    const auto step = static_cast<unsigned>(cluster[axis]);
    const auto per_cluster = static_cast<unsigned long long>(block[axis]) * step;
    // Most axes are unused, and a division is the dearest thing here.
    const unsigned long long clusters =
        threads == 1 ? 1 : static_cast<unsigned long long>(threads - 1) / per_cluster + 1;
    if (wide{clusters} * step > c.device.max_grid[axis]) {
      return {rule::cover_axis, threads, c.device.max_grid[axis] / step * per_cluster, axis};
    }
    blocks[axis] = static_cast<unsigned>(clusters) * step;
  }
  shape.grid = {blocks[0], blocks[1], blocks[2]};
  return {};
}

// Step two: the grid, and all that depends on what is resident.
PREFLIGHT_INLINE inline violation settle_grid(const launch_case& c, const residency& resident,
                                              launch_shape& shape) {
  const bool clustered = shape.cluster.x != 0;
  const extent cluster = clustered ? to_extent(shape.cluster) : extent{};
  if (clustered) {
    if (shape.cluster_blocks() > resident.largest_cluster) {
      return {rule::cluster_size, shape.cluster_blocks(), resident.largest_cluster};
    }
    if (resident.blocks == 0) return {rule::cluster_fit, shape.cluster_blocks()};
    shape.driver_counts_clusters = resident.grid_counts_clusters;
  }

  if (c.asked.grid_counts == grid_kind::threads) {
    if (const violation v = cover_grid(c, cluster, shape)) return v;
  } else {
    extent grid = c.asked.grid;
    if (c.asked.grid_counts == grid_kind::resident) {
      grid = {resident.blocks / static_cast<int>(cluster.y * cluster.z), cluster.y, cluster.z};
    }
    if (const violation v = check_grid(grid, c.device)) return v;
    for (int axis = 0; clustered && axis < 3; ++axis) {
      if (static_cast<unsigned>(grid[axis]) % static_cast<unsigned>(cluster[axis]) != 0) {
        return {rule::cluster_divides, grid[axis], cluster[axis], axis};
      }
    }
    shape.grid = to_dim3(grid);
  }

  if (shape.cooperative && to_extent(shape.grid).volume() > resident.blocks) {
    return {rule::cooperative_grid, to_extent(shape.grid).volume(), resident.blocks};
  }
  if (c.asked.min_occupancy > 0 &&
      make_occupancy(resident.blocks_per_sm, shape.threads(), {}, c.device).fraction <
          c.asked.min_occupancy) {
    return {rule::occupancy_low, resident.blocks_per_sm};
  }
  return {};
}

// Both steps with no device, taking its SMs as one pool from which portable clusters are drawn.
inline violation settle_on_profile(const launch_case& c, launch_shape& shape) {
  if (const violation v = settle_block(c, shape, nullptr)) return v;
  const int per_sm =
      compute_occupancy(c.kernel, c.device, shape.threads(), static_cast<int>(shape.shared_bytes))
          .blocks_per_sm;
  const int step = shape.cluster.x != 0 ? shape.cluster_blocks() : 1;
  return settle_grid(c, {per_sm, per_sm * c.device.sm_count / step * step, portable_cluster_size}, shape);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
