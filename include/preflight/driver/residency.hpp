// Raises a kernel's opt-ins, and asks the driver how much of a launch is resident. Both need the context
// current.
#pragma once

#include <preflight/launch/prepared.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The attribute is read each time, because the user can lower it behind any cache. It is set to its maximum,
// so threads that want different amounts cannot undo each other.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult raise_attribute(const driver& calls, const binding& bound,
                                                               CUfunction_attribute attribute, int needed,
                                                               int maximum) noexcept {
  int value = 0;
  CUresult result = calls.function_attribute(&value, attribute, bound.function);
  if (result != CUDA_SUCCESS || value >= needed) return result;
  if (bound.handle) {
    result = calls.set_kernel_attribute(attribute, maximum, bound.handle, bound.device.ordinal);
    if (result == CUDA_SUCCESS) result = calls.function_attribute(&value, attribute, bound.function);
    if (result != CUDA_SUCCESS || value >= needed) return result;
  }
  // The last resort, since it masks the kernel's own from then on, as one that the user set this way does.
  return calls.set_function_attribute(bound.function, attribute, maximum);
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult opt_in(const driver& calls, const binding& bound,
                                                      const launch_shape& shape) noexcept {
  const CUresult result = raise_attribute(calls, bound, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                          static_cast<int>(shape.shared_bytes),
                                          bound.device.shared_per_block - bound.kernel.static_shared);
  if (result != CUDA_SUCCESS || shape.cluster_blocks() <= portable_cluster_size) return result;
  return raise_attribute(calls, bound, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, 1);
}

// `clusters` is 0 for a size that cannot run.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult count_clusters(const driver& calls, const binding& bound,
                                                              launch_shape probe,
                                                              const attribute_store* extra,
                                                              int& clusters) noexcept {
  probe.grid = probe.cluster;
  probe.cooperative = probe.overlap_previous = false;
  clusters = 0;
  const CUresult result =
      calls.active_clusters(&clusters, bound.function, launch_config(probe, nullptr, extra).get());
  return result == CUDA_ERROR_INVALID_CLUSTER_SIZE ? CUDA_SUCCESS : result;
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult ask_residency(const driver& calls, const binding& bound,
                                                             const launch_shape& shape,
                                                             const attribute_store* extra,
                                                             residency& resident) noexcept {
  CUresult result =
      calls.active_blocks(&resident.blocks_per_sm, bound.function, shape.threads(), shape.shared_bytes);
  resident.blocks = resident.blocks_per_sm * bound.device.sm_count;
  if (result != CUDA_SUCCESS || shape.cluster.x == 0) return result;

  launch_shape probe = shape;
  probe.grid = shape.cluster;
  probe.cooperative = probe.overlap_previous = false;
  const bool fixed = bound.kernel.cluster[0] != 0;
  probe.cluster = fixed ? dim3(0, 0, 0) : dim3(1, 1, 1);
  result = calls.largest_cluster(&resident.largest_cluster, bound.function,
                                 launch_config(probe, nullptr, nullptr).get());
  if (result != CUDA_SUCCESS || shape.cluster_blocks() > resident.largest_cluster) return result;

  int clusters = 0;
  if (fixed && !bound.kernel.needs_cluster) {
    // No attribute tells that __block_size__ makes the grid count clusters, but then a grid of 1 is whole.
    probe.grid = {1, 1, 1};
    resident.grid_counts_clusters =
        calls.active_clusters(&clusters, bound.function, launch_config(probe, nullptr, nullptr).get()) ==
        CUDA_SUCCESS;
  }
  result = count_clusters(calls, bound, shape, extra, clusters);
  resident.blocks = clusters * shape.cluster_blocks();

  // The driver's largest size ignores __launch_bounds__.
  for (int size = shape.cluster_blocks() - 1; !fixed && result == CUDA_SUCCESS && clusters == 0 && size > 0;
       --size) {
    probe.cluster = {static_cast<unsigned>(size), 1, 1};
    result = count_clusters(calls, bound, probe, extra, clusters);
    if (clusters > 0) resident.largest_cluster = size;
  }
  return result;
}

// 0 when the driver cannot be asked: outside the plan's own context, that context may be gone.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline int blocks_by_driver(const binding& bound,
                                                           const launch_shape& shape) noexcept {
  const driver& calls = the_driver();
  unsigned long long current = 0;
  int blocks = 0;
  const bool answered =
      calls.loaded == CUDA_SUCCESS && !is_exiting() && calls.context_id(nullptr, &current) == CUDA_SUCCESS &&
      current == bound.context_id &&
      calls.active_blocks(&blocks, bound.function, shape.threads(), shape.shared_bytes) == CUDA_SUCCESS;
  return answered ? blocks : 0;
}

// Where the driver and the toolkit's arithmetic differ, the driver is right.
PREFLIGHT_LOCAL inline occupancy occupancy_of(const binding& bound, const launch_shape& shape) noexcept {
  const auto bytes = static_cast<int>(shape.shared_bytes);
  const occupancy computed = compute_occupancy(bound.kernel, bound.device, shape.threads(), bytes);
  const int blocks = blocks_by_driver(bound, shape);
  if (blocks == 0 || blocks == computed.blocks_per_sm) return computed;
  return explain_occupancy(blocks, bound.kernel, bound.device, shape.threads(), bytes);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
