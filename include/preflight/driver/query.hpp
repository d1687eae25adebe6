// Queries the driver for the properties of a device and of a kernel, in the current context.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/driver/entry_points.hpp>

#include <cstddef>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Maps a driver attribute to an int field. With offsets a table is static data, whereas pointers would
// generate code in every file.
template <class Attribute>
struct attribute_field {
  std::size_t offset;
  Attribute attribute;

  PREFLIGHT_INLINE int* in(void* facts) const {
    return reinterpret_cast<int*>(static_cast<char*>(facts) + offset);
  }
};

PREFLIGHT_COLD inline CUresult query_device(const driver& calls, device_facts& device) noexcept {
  CUdevice ordinal = 0;
  CUresult result = calls.context_device(&ordinal);
  if (result != CUDA_SUCCESS) return result;
  device.ordinal = ordinal;

  static constexpr attribute_field<CUdevice_attribute> wanted[] = {
      {offsetof(device_facts, shared_per_block), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
      {offsetof(device_facts, shared_per_sm), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
      {offsetof(device_facts, reserved_shared), CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
      {offsetof(device_facts, threads_per_sm), CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
      {offsetof(device_facts, blocks_per_sm), CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
      {offsetof(device_facts, threads_per_block), CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {offsetof(device_facts, max_block[0]), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X},
      {offsetof(device_facts, max_block[1]), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y},
      {offsetof(device_facts, max_block[2]), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z},
      {offsetof(device_facts, max_grid[0]), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X},
      {offsetof(device_facts, max_grid[1]), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y},
      {offsetof(device_facts, max_grid[2]), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z},
      {offsetof(device_facts, registers_per_block), CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
      {offsetof(device_facts, registers_per_sm), CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
      {offsetof(device_facts, shared_without_opt_in), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
      {offsetof(device_facts, sm_count), CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {offsetof(device_facts, has_cooperative), CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH},
      {offsetof(device_facts, has_clusters), CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH},
      {offsetof(device_facts, can_access_pageable), CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS},
  };
  for (const auto& item : wanted) {
    result = calls.device_attribute(item.in(&device), item.attribute, ordinal);
    if (result != CUDA_SUCCESS) return result;
  }
  int major = 0;
  int minor = 0;
  calls.device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal);
  calls.device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal);
  device.sm = major * 10 + minor;

  // A green context has only some of the SMs that its device reports.
  CUcontext context = nullptr;
  union {
    CUdevResource value;
    char padding_for_later_versions[1024];
  } resource = {};
  if (calls.context_resource && calls.current_context(&context) == CUDA_SUCCESS &&
      calls.context_resource(context, &resource.value, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
      resource.value.sm.smCount > 0) {
    device.sm_count = static_cast<int>(resource.value.sm.smCount);
  }
  return calls.device_name(device.name, sizeof(device.name) - 1, ordinal);
}

PREFLIGHT_COLD inline CUresult query_kernel(const driver& calls, CUfunction function,
                                            kernel_facts& kernel) noexcept {
  static constexpr attribute_field<CUfunction_attribute> wanted[] = {
      {offsetof(kernel_facts, registers), CU_FUNC_ATTRIBUTE_NUM_REGS},
      {offsetof(kernel_facts, static_shared), CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
      {offsetof(kernel_facts, local_bytes), CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
      {offsetof(kernel_facts, max_threads), CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {offsetof(kernel_facts, shared_carveout), CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
      {offsetof(kernel_facts, compiled_for), CU_FUNC_ATTRIBUTE_PTX_VERSION},
      {offsetof(kernel_facts, cluster[0]), CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
      {offsetof(kernel_facts, cluster[1]), CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT},
      {offsetof(kernel_facts, cluster[2]), CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH},
      {offsetof(kernel_facts, needs_cluster), CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET},
  };
  for (const auto& item : wanted) {
    const CUresult result = calls.function_attribute(item.in(&kernel), item.attribute, function);
    if (result != CUDA_SUCCESS) return result;
  }
  if (calls.active_blocks(&kernel.max_blocks_per_sm, function, 1, 0) != CUDA_SUCCESS)
    kernel.max_blocks_per_sm = 0;
  return CUDA_SUCCESS;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
