// How many blocks fit on an SM and what stops more, without a device.
#pragma once

#include <preflight/check/architectures.hpp>
#include <preflight/check/rules.hpp>

// nvcc's device passes run no host code, and are quicker without it.
#if !defined(__CUDA_ARCH__)
#include <cuda_occupancy.h>
#endif

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

enum class limit { threads, blocks, registers, shared_memory, barriers };

struct occupancy {
  int blocks_per_sm = 0;
  int warps_per_sm = 0;
  double fraction = 0;  // of the warps that an SM can hold
  limit limited_by = limit::threads;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD constexpr const char* name_of(limit l) {
  constexpr const char* names[] = {"threads", "blocks", "registers", "shared memory", "barriers"};
  return names[static_cast<int>(l)];
}

PREFLIGHT_INLINE constexpr int warps_in(int threads) { return (threads + warp_size - 1) / warp_size; }

PREFLIGHT_COLD constexpr occupancy make_occupancy(int blocks, int threads, limit limited_by,
                                                  const device_facts& device) {
  const int warps = blocks * warps_in(threads);
  return {blocks, warps, static_cast<double>(warps * warp_size) / device.threads_per_sm, limited_by};
}

// The blocks that each resource alone would allow, in the order of pf::limit.
struct blocks_by_limit {
  int blocks[5];
};

// False when the toolkit does not know the architecture.
#if defined(__CUDA_ARCH__)
bool ask_toolkit(const kernel_facts&, const device_facts&, int, int, blocks_by_limit&);
#else
inline bool ask_toolkit(const kernel_facts& kernel, const device_facts& device, int threads, int extern_bytes,
                        blocks_by_limit& allowed) {
  cudaOccDeviceProp properties;
  properties.computeMajor = device.sm / 10;
  properties.computeMinor = device.sm % 10;
  properties.maxThreadsPerBlock = device.threads_per_block;
  properties.maxThreadsPerMultiprocessor = device.threads_per_sm;
  properties.regsPerBlock = device.registers_per_block;
  properties.regsPerMultiprocessor = device.registers_per_sm;
  properties.warpSize = warp_size;
  properties.sharedMemPerBlock = device.shared_without_opt_in;
  properties.sharedMemPerMultiprocessor = device.shared_per_sm;
  properties.numSms = device.sm_count;
  properties.sharedMemPerBlockOptin = device.shared_per_block;
  properties.reservedSharedMemPerBlock = device.reserved_shared;

  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = device.threads_per_block;
  function.numRegs = kernel.registers;
  function.sharedSizeBytes = kernel.static_shared;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = device.shared_per_block - kernel.static_shared;
  function.numBlockBarriers = kernel.barriers;

  cudaOccDeviceState state;
  state.carveoutConfig = kernel.shared_carveout;

  cudaOccResult result{};
  const cudaOccError failed =
      cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state, threads, extern_bytes);
  allowed = {{result.blockLimitWarps, device.blocks_per_sm, result.blockLimitRegs, result.blockLimitSharedMem,
              result.blockLimitBarriers}};
  return failed == CUDA_OCC_SUCCESS;
}
#endif

// For a GPU newer than the toolkit: plain division of the limits that it reports.
PREFLIGHT_INLINE constexpr blocks_by_limit divide_limits(const kernel_facts& kernel,
                                                         const device_facts& device, int threads,
                                                         int extern_bytes) {
  const int shared = kernel.static_shared + extern_bytes + device.reserved_shared;
  return {{device.threads_per_sm / warp_size / warps_in(threads), device.blocks_per_sm,
           warps_by_registers(kernel.registers, device.registers_per_sm) / warps_in(threads),
           shared > 0 ? device.shared_per_sm / shared : device.blocks_per_sm, device.blocks_per_sm}};
}

// Where several resources tie, the first in pf::limit is named.
PREFLIGHT_INLINE constexpr occupancy tightest_of(blocks_by_limit allowed, const kernel_facts& kernel,
                                                 const device_facts& device, int threads) {
  int& by_barriers = allowed.blocks[static_cast<int>(limit::barriers)];
  if (kernel.most_blocks > 0 && kernel.most_blocks < by_barriers) by_barriers = kernel.most_blocks;
  int tightest = 0;
  for (int i = 1; i < 5; ++i) {
    if (allowed.blocks[i] < allowed.blocks[tightest]) tightest = i;
  }
  return make_occupancy(allowed.blocks[tightest], threads, static_cast<limit>(tightest), device);
}

// `threads` must be positive.
inline occupancy compute_occupancy(const kernel_facts& kernel, const device_facts& device, int threads,
                                   int extern_bytes) {
  blocks_by_limit allowed{};
  if (!is_known_architecture(device.sm) || !ask_toolkit(kernel, device, threads, extern_bytes, allowed)) {
    allowed = divide_limits(kernel, device, threads, extern_bytes);
  }
  return tightest_of(allowed, kernel, device, threads);
}

// Names the limit behind a count that the driver gave. What division does not explain is shared memory's: it
// comes in steps, and may have been given a smaller part of the cache.
PREFLIGHT_COLD inline occupancy explain_occupancy(int blocks, const kernel_facts& kernel,
                                                  const device_facts& device, int threads, int extern_bytes) {
  const occupancy divided =
      tightest_of(divide_limits(kernel, device, threads, extern_bytes), kernel, device, threads);
  return make_occupancy(blocks, threads,
                        blocks < divided.blocks_per_sm ? limit::shared_memory : divided.limited_by, device);
}

// The allowed block that keeps the most threads resident, and the largest of those; 0 if none can run.
inline int best_block_threads(const description& d, const wide* shared_counts, const kernel_facts& kernel,
                              const device_facts& device) {
  int best = 0;
  int best_resident = 0;
  int threads = largest_allowed_threads(d.bounds, kernel.max_threads);
  while (threads > 0 && best_resident < device.threads_per_sm) {
    int ceiling = threads - 1;
    if (!check_shared(d, shared_counts, threads, kernel.static_shared, device)) {
      const auto bytes =
          static_cast<int>(extern_shared_bytes(d, shared_counts, threads, kernel.static_shared));
      const int resident = compute_occupancy(kernel, device, threads, bytes).blocks_per_sm * threads;
      if (resident > best_resident) {
        best = threads;
        best_resident = resident;
      }
      ceiling = ceiling / warp_size * warp_size;
    }
    threads = largest_allowed_threads(d.bounds, ceiling);
  }
  return best;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
