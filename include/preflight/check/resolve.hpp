// Resolves a request to a launch shape, or finds the rule that it breaks. The grid comes last because it can
// depend on residency, which depends on the block and the cluster.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/check/occupancy.hpp>
#include <preflight/check/rules.hpp>
#include <preflight/support/floating_point.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The inputs of the resolve_ functions.
struct resolve_inputs {
  const description& described;
  const request& requested;
  const kernel_facts& kernel;
  const device_facts& device;
  // Null if the request specifies its block, so that most files never compile the search.
  block_search search = nullptr;
};

PREFLIGHT_INLINE inline dim3 to_dim3(const extent& e) {
  return {static_cast<unsigned>(e.x), static_cast<unsigned>(e.y), static_cast<unsigned>(e.z)};
}

PREFLIGHT_COLD inline extent to_extent(const dim3& d) { return {d.x, d.y, d.z}; }

// Picks the block for auto_block or .reqntid. Returns false if the request conflicts with .reqntid.
PREFLIGHT_COLD inline bool choose_block(const resolve_inputs& c, extent& block) {
  const int* const required = c.kernel.required_block;
  if (required[0] == 0) {
    const int best = c.search(c);
    // If no block can run, checking the smallest one gives the reason.
    block.x = best > 0 ? best : smallest_allowed_threads(c.described.bounds, c.device);
    return true;
  }
  // CUDA treats a block of one thread as the required block.
  bool is_one = true;
  bool is_required = true;
  for (int axis = 0; axis < 3; ++axis) {
    const wide length = c.requested.block[axis];
    is_one = is_one && length == 1;
    is_required = is_required && length == required[axis];
  }
  block = {required[0], required[1], required[2]};
  return c.requested.automatic_block || is_one || is_required;
}

// Step 1: checks the kernel against its descriptor, and resolves the block and shared memory.
PREFLIGHT_COLD inline violation resolve_block(const resolve_inputs& c, launch_shape& shape,
                                              span_slot* slots) {
  if (const violation v = check_local(c.described, c.kernel.local_bytes)) return v;
  if (const violation v = check_static_shared_claim(c.described, c.kernel.static_shared)) return v;

  extent chosen;
  const extent* block = c.requested.automatic_block ? &c.described.bounds.exact : &c.requested.block;
  if (c.kernel.required_block[0] != 0 || (c.requested.automatic_block && !c.described.bounds.has_exact)) {
    if (!choose_block(c, chosen)) return {rule::required_block};
    block = &chosen;
  }
  if (const violation v = check_block(*block, c.described.bounds, c.device)) return v;
  shape.block = to_dim3(*block);
  const int threads = shape.threads();
  if (const violation v = check_kernel_threads(threads, c.kernel, c.device)) return v;

  return lay_out_shared(c.described, c.requested.shared_counts, threads, c.kernel.static_shared, c.device,
                        slots, shape.shared_bytes);
}

PREFLIGHT_COLD inline violation resolve_cluster(const resolve_inputs& c, launch_shape& shape) {
  const int* const compiled = c.kernel.cluster;
  if (!c.requested.has_cluster && compiled[0] == 0) return {rule::cluster_missing};
  unsigned blocks[3];
  for (int axis = 0; axis < 3; ++axis) {
    const wide length = c.requested.has_cluster ? c.requested.cluster[axis] : compiled[axis];
    if (length < 1) return {rule::cluster_not_positive, length, 1, axis};
    if (compiled[0] != 0 && length != compiled[axis])
      return {rule::cluster_conflict, length, compiled[axis], axis};
    // Clamp a huge size to one that is still too large, so that the driver can be queried for the real limit.
    constexpr unsigned ceiling = 1024;
    blocks[axis] = length < ceiling ? static_cast<unsigned>(length) : ceiling;
  }
  if (c.device.has_clusters) shape.cluster = {blocks[0], blocks[1], blocks[2]};
  return {c.device.has_clusters || blocks[0] * blocks[1] * blocks[2] == 1 ? rule::none
                                                                          : rule::cluster_unsupported};
}

// Step 2: resolves the carveout, cooperative launch, overlap and the cluster.
PREFLIGHT_COLD inline violation resolve_features(const resolve_inputs& c, launch_shape& shape) {
  const double minimum = c.requested.min_occupancy;
  if (!is_finite(minimum) || minimum < 0 || minimum > 1) return {rule::occupancy_range};
  shape.carveout = c.requested.carveout;
  shape.cooperative = c.described.cooperative || c.requested.cooperative;
  if (shape.cooperative && !c.device.has_cooperative) return {rule::cooperative_unsupported};
  shape.overlap_previous = c.requested.overlap_previous;
  if (shape.overlap_previous && c.kernel.compiled_for < first_sm_with_overlap) {
    return {rule::overlap_unsupported, c.kernel.compiled_for, first_sm_with_overlap};
  }
  const bool has_cluster = c.requested.has_cluster || c.kernel.cluster[0] != 0 || c.kernel.needs_cluster != 0;
  return has_cluster ? resolve_cluster(c, shape) : violation{};
}

// Whether step 3 needs a `residency`. That costs a driver query, which most launches can skip.
PREFLIGHT_INLINE inline bool needs_residency(const request& requested, const launch_shape& shape) {
  return requested.grid_counts == grid_kind::resident || requested.min_occupancy > 0 || shape.cooperative ||
         shape.cluster.x != 0;
}

// Computes the grid for pf::cover. `cluster` is all ones for a launch without clusters.
PREFLIGHT_COLD inline violation cover_grid(const resolve_inputs& c, const unsigned* cluster, unsigned* grid,
                                           const dim3& size) {
  const unsigned block[3] = {size.x, size.y, size.z};
  const bool empty = c.requested.grid.x == 0 || c.requested.grid.y == 0 || c.requested.grid.z == 0;
  for (int axis = 0; axis < 3; ++axis) {
    const wide threads = c.requested.grid[axis];
    if (threads < 0) return {rule::cover_negative, threads, 0, axis};
    if (empty) continue;
    const unsigned per_cluster = block[axis] * cluster[axis];
    const long long maximum = static_cast<long long>(c.device.max_grid[axis] / cluster[axis]) * per_cluster;
    if (threads > maximum) return {rule::cover_axis, threads, maximum, axis};
    grid[axis] =
        static_cast<unsigned>((static_cast<long long>(threads) - 1) / per_cluster + 1) * cluster[axis];
  }
  return {};
}

// Step 3: resolves the grid, and checks residency. `resident` may be empty unless needs_residency is true.
PREFLIGHT_COLD inline violation resolve_grid(const resolve_inputs& c, const residency& resident,
                                             launch_shape& shape) {
  const int per_cluster = shape.cluster_blocks();
  if (per_cluster > resident.largest_cluster)
    return {rule::cluster_size, per_cluster, resident.largest_cluster};
  if (per_cluster != 0 && resident.blocks == 0) return {rule::cluster_fit, per_cluster};
  shape.driver_counts_clusters = resident.grid_counts_clusters;
  const unsigned ones = per_cluster == 0 ? 1 : 0;
  const unsigned cluster[3] = {shape.cluster.x + ones, shape.cluster.y + ones, shape.cluster.z + ones};

  unsigned grid[3] = {resident.blocks / (cluster[1] * cluster[2]), cluster[1], cluster[2]};
  if (c.requested.grid_counts == grid_kind::threads) {
    grid[0] = grid[1] = grid[2] = 0;
    if (const violation v = cover_grid(c, cluster, grid, shape.block)) return v;
  } else if (c.requested.grid_counts == grid_kind::blocks) {
    if (const violation v = check_grid(c.requested.grid, c.device)) return v;
    for (int axis = 0; axis < 3; ++axis) grid[axis] = static_cast<unsigned>(c.requested.grid[axis]);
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
  if (make_occupancy(resident.blocks_per_sm, shape.threads(), {}, c.device).fraction <
      c.requested.min_occupancy)
    return {rule::occupancy_low, resident.blocks_per_sm};
  return {};
}

// Runs all three steps without a device, assuming that clusters of portable size can use any SMs.
inline violation resolve_on_profile(const resolve_inputs& c, launch_shape& shape,
                                    span_slot* slots = nullptr) {
  if (const violation v = resolve_block(c, shape, slots)) return v;
  if (const violation v = resolve_features(c, shape)) return v;
  const int per_sm = compute_occupancy(c.kernel, c.device, shape.threads(),
                                       static_cast<int>(shape.shared_bytes), shape.carveout)
                         .blocks_per_sm;
  const int step = shape.cluster.x != 0 ? shape.cluster_blocks() : 1;
  return resolve_grid(c, {per_sm, per_sm * c.device.sm_count / step * step, portable_cluster_size}, shape);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
