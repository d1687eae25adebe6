// Queries the driver for how many blocks and clusters of a launch can be resident at once.
#pragma once

#include <preflight/check/occupancy.hpp>
#include <preflight/driver/launch_config.hpp>
#include <preflight/driver/opt_in.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Calls cuOccupancyMaxActiveClusters or cuOccupancyMaxPotentialClusterSize for the launch `probe`.
PREFLIGHT_COLD inline CUresult run_cluster_query(decltype(driver::active_clusters) query,
                                                 const binding& bound, const launch_shape& probe,
                                                 const attribute_store* extra, int& answer) noexcept {
  return query(&answer, bound.function, launch_config(probe, nullptr, extra).get());
}

// Sets `clusters` to the number that can be resident, or 0 if this size cannot run.
PREFLIGHT_COLD inline CUresult count_clusters(const driver& calls, const binding& bound, launch_shape probe,
                                              const attribute_store* extra, int& clusters) noexcept {
  // cuOccupancyMaxActiveClusters needs a grid that is a multiple of the cluster, so pass one cluster.
  probe.grid = probe.cluster;
  clusters = 0;
  const CUresult result = run_cluster_query(calls.active_clusters, bound, probe, extra, clusters);
  return result == CUDA_ERROR_INVALID_CLUSTER_SIZE ? CUDA_SUCCESS : result;
}

PREFLIGHT_COLD inline CUresult query_cluster_residency(const driver& calls, const binding& bound,
                                                       launch_shape shape, const attribute_store* extra,
                                                       residency& resident) noexcept {
  shape.cooperative = shape.overlap_previous = false;
  // A kernel with __cluster_dims__ accepts no other size, so its query passes none.
  const bool is_fixed = bound.kernel.cluster[0] != 0;
  launch_shape probe = shape;
  probe.grid = shape.cluster;
  probe.cluster.x = probe.cluster.y = probe.cluster.z = is_fixed ? 0 : 1;
  CUresult result = run_cluster_query(calls.largest_cluster, bound, probe, nullptr, resident.largest_cluster);
  if (result != CUDA_SUCCESS || shape.cluster_blocks() > resident.largest_cluster) return result;

  int clusters = 0;
  if (is_fixed && !bound.kernel.needs_cluster) {
    // Under __block_size__ the driver's grid counts clusters, and no attribute reports that. It is detected
    // by cuOccupancyMaxActiveClusters accepting a grid of 1, which in blocks would be a partial cluster.
    probe.grid.x = probe.grid.y = probe.grid.z = 1;
    resident.grid_counts_clusters =
        run_cluster_query(calls.active_clusters, bound, probe, nullptr, clusters) == CUDA_SUCCESS;
  }
  result = count_clusters(calls, bound, shape, extra, clusters);
  resident.blocks = clusters * shape.cluster_blocks();

  // cuOccupancyMaxPotentialClusterSize ignores the cluster bound in __launch_bounds__. So if no cluster of
  // this size fits, try smaller ones to find the real limit for the message.
  for (int size = shape.cluster_blocks() - 1;
       !is_fixed && result == CUDA_SUCCESS && clusters == 0 && size > 0; --size) {
    probe.cluster.x = size;
    result = count_clusters(calls, bound, probe, extra, clusters);
    if (clusters > 0) resident.largest_cluster = size;
  }
  return result;
}

// Fills in `resident`. The binding's context must be current, and `extra` may be null.
PREFLIGHT_COLD inline CUresult query_residency(const driver& calls, const binding& bound, launch_shape shape,
                                               const attribute_store* extra, residency& resident) noexcept {
  const device_facts& device = bound.device;
  CUresult result = opt_in(calls, bound, shape);
  if (result != CUDA_SUCCESS) return result;
  if (shape.carveout == no_carveout) {
    result =
        calls.active_blocks(&resident.blocks_per_sm, bound.function, shape.threads(), shape.shared_bytes);
  } else {
    resident.blocks_per_sm = extra
                                 ->carveout_occupancy(bound.kernel, device, shape.threads(),
                                                      static_cast<int>(shape.shared_bytes), shape.carveout)
                                 .blocks_per_sm;
    if (shape.cluster.x != 0 && resident.blocks_per_sm > 0) {
      // The cluster queries ignore a carveout, so emulate it with a shared size that allows as few blocks.
      const int padded = (device.shared_per_sm / resident.blocks_per_sm & -128) - device.reserved_shared -
                         bound.kernel.static_shared;
      if (padded > static_cast<int>(shape.shared_bytes)) shape.shared_bytes = padded;
      result = opt_in(calls, bound, shape);
    }
  }
  resident.blocks = resident.blocks_per_sm * device.sm_count;
  if (result != CUDA_SUCCESS || shape.cluster.x == 0) return result;
  return query_cluster_residency(calls, bound, shape, extra, resident);
}

// Returns 0 unless the binding's context is current, since any other context may have been destroyed.
PREFLIGHT_COLD inline int query_blocks_per_sm(const binding& bound, const launch_shape& shape) noexcept {
  const driver& calls = the_driver();
  unsigned long long current = 0;
  int blocks = 0;
  const bool succeeded =
      calls.loaded == CUDA_SUCCESS && !is_exiting() && calls.context_id(nullptr, &current) == CUDA_SUCCESS &&
      current == bound.context_id &&
      calls.active_blocks(&blocks, bound.function, shape.threads(), shape.shared_bytes) == CUDA_SUCCESS;
  return succeeded ? blocks : 0;
}

// Prefers the driver's block count to the computed one, except with a carveout, which its query ignores.
PREFLIGHT_LOCAL inline occupancy occupancy_of(const binding& bound, const launch_shape& shape) noexcept {
  const auto bytes = static_cast<int>(shape.shared_bytes);
  const occupancy computed =
      compute_occupancy(bound.kernel, bound.device, shape.threads(), bytes, shape.carveout);
  const int blocks = shape.carveout == no_carveout ? query_blocks_per_sm(bound, shape) : 0;
  if (blocks == 0 || blocks == computed.blocks_per_sm) return computed;
  return explain_occupancy(blocks, bound.kernel, bound.device, shape.threads(), bytes);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
