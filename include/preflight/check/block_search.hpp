// Chooses the block size for auto_block.
#pragma once

#include <preflight/check/resolve.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The threads resident on one SM with this block size, or 0 if its shared memory does not fit.
inline int resident_threads(const resolve_inputs& c, int threads) {
  unsigned bytes = 0;
  if (lay_out_shared(c.described, c.requested.shared_counts, threads, c.kernel.static_shared, c.device,
                     nullptr, bytes))
    return 0;
  return compute_occupancy(c.kernel, c.device, threads, static_cast<int>(bytes), c.requested.carveout)
             .blocks_per_sm *
         threads;
}

// The largest allowed block with at least one warp fewer, or 0 if there is none.
inline int next_smaller_block(const resolve_inputs& c, int threads) {
  return largest_allowed_threads(c.described.bounds, (threads - 1) / warp_size * warp_size);
}

// The largest of the allowed blocks that keep the most threads resident.
inline int block_with_best_occupancy(const resolve_inputs& c) {
  int best = 0;
  int best_resident = 0;
  int threads = largest_allowed_threads(c.described.bounds, c.kernel.max_threads);
  while (threads > 0 && best_resident < c.device.threads_per_sm) {
    const int resident = resident_threads(c, threads);
    if (resident > best_resident) {
      best = threads;
      best_resident = resident;
    }
    // With per-thread shared memory, the only block that fits may not be a multiple of the warp size.
    threads = resident > 0 ? next_smaller_block(c, threads)
                           : largest_allowed_threads(c.described.bounds, threads - 1);
  }
  return best;
}

// The largest block that gives every SM work, and loads the busiest SM at most a seventh over the minimum. If
// no block reaches every SM, returns the one that reaches the most.
inline int block_with_best_balance(const resolve_inputs& c) {
  const int largest = block_with_best_occupancy(c);
  const extent& covered = c.requested.grid;
  const wide maximum = c.device.max_grid[0];
  if (largest == 0 || c.requested.grid_counts != grid_kind::threads) return largest;
  for (int axis = 0; axis < 3; ++axis) {
    if (covered[axis] < 1 || covered[axis] > maximum) return largest;
  }

  const auto across = static_cast<long long>(covered.x);
  const long long sms = c.device.sm_count;
  // This many rows fill any GPU evenly, and the cap keeps the products below from overflowing.
  constexpr long long max_rows = 1 << 20;
  const long long all_rows = static_cast<long long>(covered.y * covered.z);
  const long long rows = all_rows < max_rows ? all_rows : max_rows;
  const auto blocks_of = [&](int threads) { return (across + threads - 1) / threads * rows; };
  // The total number of threads that the busiest SM runs.
  const auto load_of = [&](int threads) { return (blocks_of(threads) + sms - 1) / sms * threads; };
  const auto is_even = [&](int threads, long long least_load) {
    return blocks_of(threads) >= sms && load_of(threads) <= least_load + least_load / 7;
  };
  if (is_even(largest, across * rows / sms)) return largest;

  // A smaller block must not cost much occupancy, unless all its work is resident anyway.
  const int enough_resident = resident_threads(c, largest) * 3 / 4;
  const auto stays_resident = [&](int threads) {
    const int resident = resident_threads(c, threads);
    return resident >= enough_resident || resident >= load_of(threads);
  };

  int least_loaded = largest;
  for (int threads = largest; threads > 0; threads = next_smaller_block(c, threads)) {
    if (load_of(threads) <= load_of(least_loaded) && stays_resident(threads)) least_loaded = threads;
  }
  for (int threads = largest; threads > least_loaded; threads = next_smaller_block(c, threads)) {
    if (is_even(threads, load_of(least_loaded)) && stays_resident(threads)) return threads;
  }
  return least_loaded;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
