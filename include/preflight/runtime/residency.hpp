// Raises a kernel's opt-ins, and asks the driver how much of a launch is resident. Both need the context
// current.
#pragma once

#include <preflight/runtime/prepared.hpp>

namespace preflight::detail {

// The attribute is read each time, because the user can lower it behind any cache. It is set to its maximum,
// so threads that want different amounts cannot undo each other.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult raise_attribute(const driver& calls, const binding& bound,
                                                               CUfunction_attribute attribute, int needed,
                                                               int maximum) noexcept {
  int value = 0;
  CUresult result = calls.function_attribute(&value, attribute, bound.function);
  if (result != CUDA_SUCCESS || value >= needed) return result;
  result = calls.set_kernel_attribute(attribute, maximum, bound.handle, bound.device.ordinal);
  if (result == CUDA_SUCCESS) result = calls.function_attribute(&value, attribute, bound.function);
  if (result != CUDA_SUCCESS || value >= needed) return result;
  // The user has set it on the function, which masks the kernel's.
  return calls.set_function_attribute(bound.function, attribute, maximum);
}

inline bool needs_shared_opt_in(const binding& bound, const launch_shape& shape) noexcept {
  return static_cast<int>(shape.shared_bytes) + bound.kernel.static_shared >
         bound.device.shared_without_opt_in;
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult opt_in(const driver& calls, const binding& bound,
                                                      const launch_shape& shape) noexcept {
  const CUresult result = raise_attribute(calls, bound, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                          static_cast<int>(shape.shared_bytes),
                                          bound.device.shared_per_block - bound.kernel.static_shared);
  if (result != CUDA_SUCCESS || shape.cluster_blocks() <= portable_cluster_size) return result;
  return raise_attribute(calls, bound, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, 1);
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
  probe.cluster = {0, 0, 0};
  probe.cooperative = probe.overlap_previous = false;
  result = calls.largest_cluster(&resident.largest_cluster, bound.function,
                                 launch_config(probe, nullptr, extra).get());
  if (result != CUDA_SUCCESS || shape.cluster_blocks() > resident.largest_cluster) return result;

  probe.cluster = shape.cluster;
  int clusters = 0;
  result = calls.active_clusters(&clusters, bound.function, launch_config(probe, nullptr, extra).get());
  resident.blocks = clusters * shape.cluster_blocks();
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

}  // namespace preflight::detail
