// Opts a kernel in to more than 48 KiB of shared memory, and to clusters of more than 8 blocks.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/driver/cache.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The attribute is read on every call, because the user can lower it at any time. It is raised to its
// maximum, so that threads which need different amounts cannot undo each other's setting.
PREFLIGHT_COLD inline CUresult raise_attribute(const driver& calls, const binding& bound,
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
  // cuFuncSetAttribute is the last resort, since its value overrides every later cudaFuncSetAttribute by the
  // user. It is needed when there is no CUkernel, or when the user has already called it.
  return calls.set_function_attribute(bound.function, attribute, maximum);
}

// Raises the limits that `shape` needs. The binding's context must be current.
PREFLIGHT_COLD inline CUresult opt_in(const driver& calls, const binding& bound,
                                      const launch_shape& shape) noexcept {
  const CUresult result = raise_attribute(calls, bound, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                          static_cast<int>(shape.shared_bytes),
                                          bound.device.shared_per_block - bound.kernel.static_shared);
  if (result != CUDA_SUCCESS || shape.cluster_blocks() <= portable_cluster_size) return result;
  return raise_attribute(calls, bound, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, 1);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
