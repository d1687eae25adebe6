// How many blocks fit on an SM and what stops more, without a device. A test holds this arithmetic against
// the toolkit's cuda_occupancy.h, which is left out here because every file would take longer to compile.
#pragma once

#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>
#include <preflight/check/limit.hpp>
#include <preflight/describe/request.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The limit as a sentence names it.
PREFLIGHT_COLD constexpr const char* name_of(limit resource) {
  return resource == limit::shared_memory ? "shared memory" : to_string<>(resource);
}

PREFLIGHT_INLINE constexpr int warps_in(int threads) { return (threads + warp_size - 1) / warp_size; }

PREFLIGHT_COLD constexpr occupancy make_occupancy(int blocks, int threads, limit limited_by,
                                                  const device_facts& device) {
  const int warps = blocks * warps_in(threads);
  return {blocks, warps, static_cast<double>(warps * warp_size) / device.threads_per_sm, limited_by};
}

// The blocks that each resource alone would allow, in the order of pf::limit.
struct blocks_by_limit {
  static constexpr int count = static_cast<int>(limit::barriers) + 1;
  int blocks[count];
};

// Shared memory is given out in steps.
PREFLIGHT_INLINE constexpr int in_shared_steps(int bytes, const device_facts& device) {
  return round_up(bytes, device.sm < 80 ? 256 : 128);
}

// With all of the SM's shared memory in use as such.
PREFLIGHT_COLD constexpr blocks_by_limit divide_limits(const kernel_facts& kernel, const device_facts& device,
                                                       int threads, int extern_bytes) {
  const int warps = warps_in(threads);
  const int own = kernel.static_shared + extern_bytes;
  const int shared = in_shared_steps(own + device.reserved_shared, device);
  const int unlimited = device.blocks_per_sm;
  const int by_shared = own > device.shared_per_block ? 0
                        : shared > 0                  ? device.shared_per_sm / shared
                                                      : unlimited;
  return {{device.threads_per_sm / warp_size / warps, device.blocks_per_sm,
           warps_by_registers(kernel.registers, device.registers_per_sm) / warps, by_shared,
           device.barriers_per_sm > 0 && kernel.barriers > 0 ? device.barriers_per_sm / kernel.barriers
                                                             : unlimited}};
}

// Where several resources tie, the first in pf::limit is named.
PREFLIGHT_COLD constexpr occupancy tightest_of(blocks_by_limit allowed, const kernel_facts& kernel,
                                               const device_facts& device, int threads) {
  int& by_barriers = allowed.blocks[static_cast<int>(limit::barriers)];
  if (kernel.most_blocks > 0 && kernel.most_blocks < by_barriers) by_barriers = kernel.most_blocks;
  int tightest = 0;
  for (int i = 1; i < blocks_by_limit::count; ++i) {
    if (allowed.blocks[i] < allowed.blocks[tightest]) tightest = i;
  }
  return make_occupancy(allowed.blocks[tightest], threads, static_cast<limit>(tightest), device);
}

// The smallest size, from `bytes` on, that an SM's shared memory can be set to. The rest is its L1 cache.
constexpr int round_up_to_carveout(int bytes, const device_facts& device) {
  constexpr int kibibytes[] = {8, 16, 32, 64, 100, 132, 164, 196};
  const int least = device.sm == 75 ? 32 * 1024 : 0;
  for (const int each : kibibytes) {
    const int size = each * 1024;
    if (size >= bytes && size >= least && size < device.shared_per_sm) return size;
  }
  return device.shared_per_sm;
}

// The blocks that shared memory allows under a carveout of the launch or, without one, of the kernel.
constexpr int blocks_under_carveout(int launch_percent, int kernel_percent, int shared_bytes,
                                    const device_facts& device) {
  const int whole = in_shared_steps(shared_bytes + device.reserved_shared, device);
  if (whole == 0 || (shared_bytes == 0 && launch_percent != no_carveout)) return device.blocks_per_sm;
  int wanted = (launch_percent != no_carveout ? launch_percent : kernel_percent) * device.shared_per_sm / 100;
  if (launch_percent != no_carveout) {
    // No query takes this attribute. The driver was seen to count the blocks that fit the percentage without
    // their reserved memory, and to make room for those with it.
    const int with_reserved = wanted / in_shared_steps(shared_bytes, device) * whole;
    if (with_reserved > wanted) wanted = with_reserved;
  }
  return round_up_to_carveout(wanted > whole ? wanted : whole, device) / whole;
}

// `threads` must be positive. `carveout` is the launch's own, which overrides the kernel's.
inline occupancy compute_occupancy(kernel_facts kernel, const device_facts& device, int threads,
                                   int extern_bytes, int carveout = no_carveout) {
  blocks_by_limit allowed = divide_limits(kernel, device, threads, extern_bytes);
  if (carveout != no_carveout || kernel.shared_carveout != no_carveout) {
    int& by_shared = allowed.blocks[static_cast<int>(limit::shared_memory)];
    const int carved =
        blocks_under_carveout(carveout, kernel.shared_carveout, kernel.static_shared + extern_bytes, device);
    if (carved < by_shared) by_shared = carved;
    if (kernel.shared_carveout != no_carveout)
      kernel.most_blocks = 0;  // it was asked for under that carveout
  }
  return tightest_of(allowed, kernel, device, threads);
}

// Names the limit behind a count that the driver gave. A count below what division gives is put down to
// shared memory, since the user may have set a carveout at any time.
PREFLIGHT_COLD inline occupancy explain_occupancy(int blocks, const kernel_facts& kernel,
                                                  const device_facts& device, int threads, int extern_bytes) {
  const occupancy divided =
      tightest_of(divide_limits(kernel, device, threads, extern_bytes), kernel, device, threads);
  return make_occupancy(blocks, threads,
                        blocks < divided.blocks_per_sm ? limit::shared_memory : divided.limited_by, device);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
