// The rules that depend on the compiled kernel, and so cannot be checked at compile time.
#pragma once

#include <preflight/check/rules.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Registers are allocated per warp, in units of 256, each warp's from one quarter of the register file.
PREFLIGHT_INLINE constexpr int warps_by_registers(int registers_per_thread, int register_file) {
  return register_file / 4 /
         round_up((registers_per_thread > 0 ? registers_per_thread : 1) * warp_size, 256) * 4;
}

PREFLIGHT_COLD constexpr int threads_by_registers(int registers_per_thread, const device_facts& device) {
  const int threads = warps_by_registers(registers_per_thread, device.registers_per_block) * warp_size;
  return threads < device.threads_per_block ? threads : device.threads_per_block;
}

// `kernel.max_threads` decides. The register count only selects which cause the message names.
PREFLIGHT_COLD constexpr violation check_kernel_threads(int threads, const kernel_facts& kernel,
                                                        const device_facts& device) {
  if (threads <= kernel.max_threads) return {};
  const bool by_registers = threads_by_registers(kernel.registers, device) <= kernel.max_threads;
  return {by_registers ? rule::registers : rule::launch_bounds, threads, kernel.max_threads};
}

// The driver reports static shared memory with padding, so only an excess that padding cannot explain fails.
PREFLIGHT_COLD constexpr violation check_static_shared_claim(const description& d, long long padded_bytes) {
  if (d.static_bytes == unspecified || padded_bytes <= d.static_bytes) return {};
  bool explained = d.static_variables > 1 && padded_bytes <= d.static_bytes_padded;
  for (long long alignment = 2; alignment <= max_shared_alignment && !explained; alignment *= 2) {
    explained = padded_bytes == ((d.static_bytes + alignment - 1) & -alignment);
  }
  if (explained) return {};
  return {rule::static_shared_understated, padded_bytes, d.static_bytes};
}

PREFLIGHT_COLD constexpr violation check_local(const description& d, long long bytes) {
  if (bytes > max_local_bytes) return {rule::local_size, bytes, max_local_bytes};
  if (d.max_local != unspecified && bytes > d.max_local) return {rule::local_understated, bytes, d.max_local};
  return {};
}

// The first launch reserves a frame for every thread that the device can hold.
PREFLIGHT_INLINE constexpr long long local_reservation(long long bytes, const device_facts& device) {
  return bytes * device.threads_per_sm * device.sm_count;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
