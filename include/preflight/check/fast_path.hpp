// The fast path of configure, for a block that has been validated before.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/check/rules.hpp>
#include <preflight/check/validated_block_cache.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Resolves a plain request whose block is in the cache. Every rule about the kernel, its descriptor and the
// block then holds, which leaves the shared size and the grid. Returning false is not a refusal: the caller
// falls back to the slow path. A new rule about either size must be added here too.
PREFLIGHT_INLINE inline bool try_fast_path(const description& d, const request& requested,
                                           const validated_block_cache& passed, const kernel_facts& kernel,
                                           const device_facts& device, launch_shape& shape,
                                           span_slot* slots) noexcept {
  const extent& block = requested.automatic_block ? d.bounds.exact : requested.block;
  wide all = requested.grid.x | requested.grid.y | requested.grid.z | block.x | block.y | block.z;
  for (int i = 0; i < requested.shared_given; ++i) all |= requested.shared_counts[i];
  // After this test, every size is non-negative and fits in 31 bits.
  if (PREFLIGHT_UNLIKELY(all >> 31 != 0 || !requested.is_plain ||
                         (requested.automatic_block && !d.bounds.has_exact)))
    return false;
  const auto x = static_cast<unsigned>(block.x);
  const auto y = static_cast<unsigned>(block.y);
  const auto z = static_cast<unsigned>(block.z);
  if (PREFLIGHT_UNLIKELY(!passed.has(validated_block_cache::key_of(d, x, y, z, requested.overlap_previous))))
    return false;

  auto across = static_cast<unsigned>(requested.grid.x);
  auto down = static_cast<unsigned>(requested.grid.y);
  auto deep = static_cast<unsigned>(requested.grid.z);
  if (requested.grid_counts == grid_kind::threads) {
    across = (across + x - 1) / x;
    down = (down + y - 1) / y;
    deep = (deep + z - 1) / z;
  }
  const auto threads = static_cast<int>(x * y * z);
  // Only spans need a layout. extern_shared has a single array.
  wide bytes = 0;
  if (PREFLIGHT_UNLIKELY(d.span_count > 0)) {
    bytes = extern_shared_bytes(d, requested.shared_counts, threads, kernel.static_shared, slots);
  } else if (d.array_count > 0) {
    bytes = shared_count(d, requested.shared_counts, 0, threads) * d.arrays[0].element_bytes;
  }
  // A size of 0 wraps around, and so fails too.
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
  shape.overlap_previous = requested.overlap_previous;
  return true;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
