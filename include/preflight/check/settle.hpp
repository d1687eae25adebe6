// Turns a request into a launch shape, or finds the rule that it breaks. The grid comes last,
// because it can depend on what is resident, and that on the block and the cluster.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/check/occupancy.hpp>
#include <preflight/check/rules.hpp>
#include <preflight/support/floating_point.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Everything that one check reads.
struct launch_case {
  const description& described;
  const request& asked;
  const kernel_facts& kernel;
  const device_facts& device;
  // Null when the request names its block, so that most files never compile a search.
  block_search search = nullptr;
};

PREFLIGHT_INLINE inline dim3 to_dim3(const extent& e) {
  return {static_cast<unsigned>(e.x), static_cast<unsigned>(e.y), static_cast<unsigned>(e.z)};
}

PREFLIGHT_COLD inline extent to_extent(const dim3& d) { return {d.x, d.y, d.z}; }

// The block of a request that leaves it open, or of a kernel that requires one. False if it is not that one.
PREFLIGHT_COLD inline bool choose_block(const launch_case& c, extent& block) {
  const int* const required = c.kernel.required_block;
  if (required[0] == 0) {
    const int best = c.search(c);
    // When nothing runs, the smallest block shows why.
    block.x = best > 0 ? best : smallest_allowed_threads(c.described.bounds, c.device);
    return true;
  }
  // CUDA takes a block of one thread to mean the required one, and runs that.
  bool is_one = true;
  bool is_required = true;
  for (int axis = 0; axis < 3; ++axis) {
    const wide length = c.asked.block[axis];
    is_one = is_one && length == 1;
    is_required = is_required && length == required[axis];
  }
  block = {required[0], required[1], required[2]};
  return c.asked.automatic_block || is_one || is_required;
}

// Step one: the kernel itself, the block and shared memory.
PREFLIGHT_COLD inline violation settle_block(const launch_case& c, launch_shape& shape, span_slot* slots) {
  if (const violation v = check_local(c.described, c.kernel.local_bytes)) return v;
  if (const violation v = check_static_shared_claim(c.described, c.kernel.static_shared)) return v;

  extent chosen;
  const extent* block = c.asked.automatic_block ? &c.described.bounds.exact : &c.asked.block;
  if (c.kernel.required_block[0] != 0 || (c.asked.automatic_block && !c.described.bounds.has_exact)) {
    if (!choose_block(c, chosen)) return {rule::required_block};
    block = &chosen;
  }
  if (const violation v = check_block(*block, c.described.bounds, c.device)) return v;
  shape.block = to_dim3(*block);
  const int threads = shape.threads();
  if (const violation v = check_kernel_threads(threads, c.kernel, c.device)) return v;

  return lay_out_shared(c.described, c.asked.shared_counts, threads, c.kernel.static_shared, c.device, slots,
                        shape.shared_bytes);
}

PREFLIGHT_COLD inline violation settle_cluster(const launch_case& c, launch_shape& shape) {
  const int* const compiled = c.kernel.cluster;
  if (!c.asked.has_cluster && compiled[0] == 0) return {rule::cluster_missing};
  unsigned blocks[3];
  for (int axis = 0; axis < 3; ++axis) {
    const wide length = c.asked.has_cluster ? c.asked.cluster[axis] : compiled[axis];
    if (length < 1) return {rule::cluster_not_positive, length, 1, axis};
    if (compiled[0] != 0 && length != compiled[axis])
      return {rule::cluster_conflict, length, compiled[axis], axis};
    // A huge size is cut to one that is still too large, so that the driver can be asked for the true limit.
    constexpr unsigned ceiling = 1024;
    blocks[axis] = length < ceiling ? static_cast<unsigned>(length) : ceiling;
  }
  if (c.device.has_clusters) shape.cluster = {blocks[0], blocks[1], blocks[2]};
  return {c.device.has_clusters || blocks[0] * blocks[1] * blocks[2] == 1 ? rule::none
                                                                          : rule::cluster_unsupported};
}

// Step two: the features.
PREFLIGHT_COLD inline violation settle_features(const launch_case& c, launch_shape& shape) {
  const double least = c.asked.min_occupancy;
  if (!is_finite(least) || least < 0 || least > 1) return {rule::occupancy_range};
  shape.carveout = c.asked.carveout;
  shape.cooperative = c.described.cooperative || c.asked.cooperative;
  if (shape.cooperative && !c.device.has_cooperative) return {rule::cooperative_unsupported};
  shape.overlap_previous = c.asked.overlap_previous;
  if (shape.overlap_previous && c.kernel.compiled_for < first_sm_with_overlap) {
    return {rule::overlap_unsupported, c.kernel.compiled_for, first_sm_with_overlap};
  }
  const bool has_cluster = c.asked.has_cluster || c.kernel.cluster[0] != 0 || c.kernel.needs_cluster != 0;
  return has_cluster ? settle_cluster(c, shape) : violation{};
}

// Whether step three needs a `residency`, which costs a query that most launches can do without.
PREFLIGHT_INLINE inline bool needs_residency(const request& asked, const launch_shape& shape) {
  return asked.grid_counts == grid_kind::resident || asked.min_occupancy > 0 || shape.cooperative ||
         shape.cluster.x != 0;
}

// `cluster` has ones for a launch without clusters.
PREFLIGHT_COLD inline violation cover_grid(const launch_case& c, const unsigned* cluster, unsigned* grid,
                                           const dim3& size) {
  const unsigned block[3] = {size.x, size.y, size.z};
  const bool empty = c.asked.grid.x == 0 || c.asked.grid.y == 0 || c.asked.grid.z == 0;
  for (int axis = 0; axis < 3; ++axis) {
    const wide threads = c.asked.grid[axis];
    if (threads < 0) return {rule::cover_negative, threads, 0, axis};
    if (empty) continue;
    const unsigned per_cluster = block[axis] * cluster[axis];
    const long long most = static_cast<long long>(c.device.max_grid[axis] / cluster[axis]) * per_cluster;
    if (threads > most) return {rule::cover_axis, threads, most, axis};
    grid[axis] =
        static_cast<unsigned>((static_cast<long long>(threads) - 1) / per_cluster + 1) * cluster[axis];
  }
  return {};
}

// Step three: the grid, and all that depends on what is resident. `resident` may be left empty unless
// needs_residency says otherwise.
PREFLIGHT_COLD inline violation settle_grid(const launch_case& c, const residency& resident,
                                            launch_shape& shape) {
  const int per_cluster = shape.cluster_blocks();
  if (per_cluster > resident.largest_cluster)
    return {rule::cluster_size, per_cluster, resident.largest_cluster};
  if (per_cluster != 0 && resident.blocks == 0) return {rule::cluster_fit, per_cluster};
  shape.driver_counts_clusters = resident.grid_counts_clusters;
  const unsigned ones = per_cluster == 0 ? 1 : 0;
  const unsigned cluster[3] = {shape.cluster.x + ones, shape.cluster.y + ones, shape.cluster.z + ones};

  unsigned grid[3] = {resident.blocks / (cluster[1] * cluster[2]), cluster[1], cluster[2]};
  if (c.asked.grid_counts == grid_kind::threads) {
    grid[0] = grid[1] = grid[2] = 0;
    if (const violation v = cover_grid(c, cluster, grid, shape.block)) return v;
  } else if (c.asked.grid_counts == grid_kind::blocks) {
    if (const violation v = check_grid(c.asked.grid, c.device)) return v;
    for (int axis = 0; axis < 3; ++axis) grid[axis] = static_cast<unsigned>(c.asked.grid[axis]);
  } else if (resident.blocks == 0) {
    return {rule::grid_not_positive, 0, 1};
  }
  shape.grid = {grid[0], grid[1], grid[2]};
  long long blocks = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (grid[axis] % cluster[axis] != 0) return {rule::cluster_divides, grid[axis], cluster[axis], axis};
    blocks *= grid[axis];
  }
  if (shape.cooperative && blocks > resident.blocks) return {rule::cooperative_grid, blocks, resident.blocks};
  if (make_occupancy(resident.blocks_per_sm, shape.threads(), {}, c.device).fraction < c.asked.min_occupancy)
    return {rule::occupancy_low, resident.blocks_per_sm};
  return {};
}

// All steps with no device, taking its SMs as one pool from which portable clusters are drawn.
inline violation settle_on_profile(const launch_case& c, launch_shape& shape, span_slot* slots = nullptr) {
  if (const violation v = settle_block(c, shape, slots)) return v;
  if (const violation v = settle_features(c, shape)) return v;
  const int per_sm = compute_occupancy(c.kernel, c.device, shape.threads(),
                                       static_cast<int>(shape.shared_bytes), shape.carveout)
                         .blocks_per_sm;
  const int step = shape.cluster.x != 0 ? shape.cluster_blocks() : 1;
  return settle_grid(c, {per_sm, per_sm * c.device.sm_count / step * step, portable_cluster_size}, shape);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
