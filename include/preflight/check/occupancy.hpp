// Computes occupancy and its limiting resource without a device. A test compares this with the toolkit's
// cuda_occupancy.h, which is not used here because it would slow every file's compilation.
#pragma once

#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>
#include <preflight/check/limit.hpp>
#include <preflight/describe/request.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The limit's name as it appears in messages.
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

// Rounds up to the allocation unit of shared memory.
PREFLIGHT_INLINE constexpr int round_up_shared(int bytes, const device_facts& device) {
  return round_up(bytes, device.sm < 80 ? 256 : 128);
}

// Assumes the largest shared memory carveout.
PREFLIGHT_COLD constexpr blocks_by_limit blocks_per_resource(const kernel_facts& kernel,
                                                             const device_facts& device, int threads,
                                                             int extern_bytes) {
  const int warps = warps_in(threads);
  const int own = kernel.static_shared + extern_bytes;
  const int shared = round_up_shared(own + device.reserved_shared, device);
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
PREFLIGHT_COLD constexpr occupancy limiting_occupancy(blocks_by_limit allowed, const kernel_facts& kernel,
                                                      const device_facts& device, int threads) {
  int& by_barriers = allowed.blocks[static_cast<int>(limit::barriers)];
  if (kernel.max_blocks_per_sm > 0 && kernel.max_blocks_per_sm < by_barriers)
    by_barriers = kernel.max_blocks_per_sm;
  int tightest = 0;
  for (int i = 1; i < blocks_by_limit::count; ++i) {
    if (allowed.blocks[i] < allowed.blocks[tightest]) tightest = i;
  }
  return make_occupancy(allowed.blocks[tightest], threads, static_cast<limit>(tightest), device);
}

// Rounds up to a size that an SM's shared memory can be configured to. The rest is its L1 cache.
constexpr int round_up_to_carveout(int bytes, const device_facts& device) {
  constexpr int kibibytes[] = {8, 16, 32, 64, 100, 132, 164, 196};
  const int least = device.sm == 75 ? 32 * 1024 : 0;
  for (const int each : kibibytes) {
    const int size = each * 1024;
    if (size >= bytes && size >= least && size < device.shared_per_sm) return size;
  }
  return device.shared_per_sm;
}

// The blocks that shared memory allows under the launch's carveout or, if it has none, the kernel's.
constexpr int blocks_under_carveout(int launch_percent, int kernel_percent, int shared_bytes,
                                    const device_facts& device) {
  const int whole = round_up_shared(shared_bytes + device.reserved_shared, device);
  if (whole == 0 || (shared_bytes == 0 && launch_percent != no_carveout)) return device.blocks_per_sm;
  int wanted = (launch_percent != no_carveout ? launch_percent : kernel_percent) * device.shared_per_sm / 100;
  if (launch_percent != no_carveout) {
    // No occupancy query takes this attribute. As measured, the driver counts the blocks that fit the
    // percentage without their reserved memory, and then makes room for that many with it.
    const int with_reserved = wanted / round_up_shared(shared_bytes, device) * whole;
    if (with_reserved > wanted) wanted = with_reserved;
  }
  return round_up_to_carveout(wanted > whole ? wanted : whole, device) / whole;
}

// Computes occupancy. `threads` must be positive. `carveout` is the launch's, which overrides the kernel's.
inline occupancy compute_occupancy(kernel_facts kernel, const device_facts& device, int threads,
                                   int extern_bytes, int carveout = no_carveout) {
  blocks_by_limit allowed = blocks_per_resource(kernel, device, threads, extern_bytes);
  if (carveout != no_carveout || kernel.shared_carveout != no_carveout) {
    int& by_shared = allowed.blocks[static_cast<int>(limit::shared_memory)];
    const int under_carveout =
        blocks_under_carveout(carveout, kernel.shared_carveout, kernel.static_shared + extern_bytes, device);
    if (under_carveout < by_shared) by_shared = under_carveout;
    // That count was queried under the kernel's carveout.
    if (kernel.shared_carveout != no_carveout) kernel.max_blocks_per_sm = 0;
  }
  return limiting_occupancy(allowed, kernel, device, threads);
}

// Finds the limiting resource for a block count from the driver. A count below the computed one is attributed
// to shared memory, since the user may set a carveout at any time.
PREFLIGHT_COLD inline occupancy explain_occupancy(int blocks, const kernel_facts& kernel,
                                                  const device_facts& device, int threads, int extern_bytes) {
  const occupancy computed =
      limiting_occupancy(blocks_per_resource(kernel, device, threads, extern_bytes), kernel, device, threads);
  return make_occupancy(blocks, threads,
                        blocks < computed.blocks_per_sm ? limit::shared_memory : computed.limited_by, device);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
