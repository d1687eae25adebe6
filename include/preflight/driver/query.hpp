// Reads the facts of a device and of a kernel from the driver, in the current context.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/driver/entry_points.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult query_device(const driver& calls,
                                                            device_facts& device) noexcept {
  CUdevice ordinal = 0;
  CUresult result = calls.context_device(&ordinal);
  if (result != CUDA_SUCCESS) return result;
  device.ordinal = ordinal;

  int major = 0;
  int minor = 0;
  const struct {
    int* value;
    CUdevice_attribute attribute;
  } wanted[] = {
      {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {&device.shared_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
      {&device.shared_per_sm, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
      {&device.reserved_shared, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
      {&device.threads_per_sm, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
      {&device.blocks_per_sm, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
      {&device.threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {&device.max_block[0], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X},
      {&device.max_block[1], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y},
      {&device.max_block[2], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z},
      {&device.max_grid[0], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X},
      {&device.max_grid[1], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y},
      {&device.max_grid[2], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z},
      {&device.registers_per_block, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
      {&device.registers_per_sm, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
      {&device.shared_without_opt_in, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
      {&device.sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {&device.has_cooperative, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH},
      {&device.has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH},
      {&device.reaches_pageable, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS},
  };
  for (const auto& item : wanted) {
    result = calls.device_attribute(item.value, item.attribute, ordinal);
    if (result != CUDA_SUCCESS) return result;
  }
  device.sm = major * 10 + minor;

  // A green context has only some of the SMs that its device reports.
  CUcontext context = nullptr;
  union {
    CUdevResource value;
    char room_for_later_versions[1024];
  } resource = {};
  if (calls.current_context(&context) == CUDA_SUCCESS &&
      calls.context_resource(context, &resource.value, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
      resource.value.sm.smCount > 0) {
    device.sm_count = static_cast<int>(resource.value.sm.smCount);
  }
  return calls.device_name(device.name, sizeof(device.name) - 1, ordinal);
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult query_kernel(const driver& calls, CUfunction function,
                                                            kernel_facts& kernel) noexcept {
  const struct {
    int* value;
    CUfunction_attribute attribute;
  } wanted[] = {
      {&kernel.registers, CU_FUNC_ATTRIBUTE_NUM_REGS},
      {&kernel.static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
      {&kernel.local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
      {&kernel.max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {&kernel.shared_carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
      {&kernel.compiled_for, CU_FUNC_ATTRIBUTE_PTX_VERSION},
      {&kernel.cluster[0], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
      {&kernel.cluster[1], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT},
      {&kernel.cluster[2], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH},
      {&kernel.needs_cluster, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET},
  };
  for (const auto& item : wanted) {
    const CUresult result = calls.function_attribute(item.value, item.attribute, function);
    if (result != CUDA_SUCCESS) return result;
  }
  if (calls.active_blocks(&kernel.most_blocks, function, 1, 0) != CUDA_SUCCESS) kernel.most_blocks = 0;
  return CUDA_SUCCESS;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
