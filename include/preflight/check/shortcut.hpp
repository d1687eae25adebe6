// The fast path of configure, for a block that has passed before.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/check/passed_blocks.hpp>
#include <preflight/check/rules.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Settles a plain request whose block has passed before. Every rule about the kernel, its descriptor and the
// block is then known to hold, which leaves the sizes of shared memory and of the grid. False says nothing of
// the request: the rules must judge it. A new rule about either size must be added here too.
PREFLIGHT_INLINE inline bool take_shortcut(const description& d, const request& asked,
                                           const passed_blocks& passed, const kernel_facts& kernel,
                                           const device_facts& device, launch_shape& shape,
                                           span_slot* slots) noexcept {
  const extent& block = asked.automatic_block ? d.bounds.exact : asked.block;
  wide all = asked.grid.x | asked.grid.y | asked.grid.z | block.x | block.y | block.z;
  for (int i = 0; i < asked.shared_given; ++i) all |= asked.shared_counts[i];
  // From here on no number is negative, and each fits 31 bits.
  if (PREFLIGHT_UNLIKELY(all >> 31 != 0 || !asked.is_plain || (asked.automatic_block && !d.bounds.has_exact)))
    return false;
  const auto x = static_cast<unsigned>(block.x);
  const auto y = static_cast<unsigned>(block.y);
  const auto z = static_cast<unsigned>(block.z);
  if (PREFLIGHT_UNLIKELY(!passed.has(passed_blocks::key_of(d, x, y, z, asked.overlap_previous))))
    return false;

  auto across = static_cast<unsigned>(asked.grid.x);
  auto down = static_cast<unsigned>(asked.grid.y);
  auto deep = static_cast<unsigned>(asked.grid.z);
  if (asked.grid_counts == grid_kind::threads) {
    across = (across + x - 1) / x;
    down = (down + y - 1) / y;
    deep = (deep + z - 1) / z;
  }
  const auto threads = static_cast<int>(x * y * z);
  // Only spans need a layout. The one array of extern_shared is its count times its element.
  wide bytes = 0;
  if (PREFLIGHT_UNLIKELY(d.span_count > 0)) {
    bytes = extern_shared_bytes(d, asked.shared_counts, threads, kernel.static_shared, slots);
  } else if (d.array_count > 0) {
    bytes = shared_count(d, asked.shared_counts, 0, threads) * d.arrays[0].element_bytes;
  }
  // An axis of 0 wraps around, and fails too.
  if (PREFLIGHT_UNLIKELY(across - 1 >= static_cast<unsigned>(device.max_grid[0]) ||
                         down - 1 >= static_cast<unsigned>(device.max_grid[1]) ||
                         deep - 1 >= static_cast<unsigned>(device.max_grid[2]) ||
                         bytes > device.shared_per_block - kernel.static_shared)) {
    return false;
  }
  shape.grid.x = across;
  shape.grid.y = down;
  shape.grid.z = deep;
  shape.block.x = x;
  shape.block.y = y;
  shape.block.z = z;
  shape.shared_bytes = static_cast<unsigned>(bytes);
  shape.overlap_previous = asked.overlap_previous;
  return true;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
