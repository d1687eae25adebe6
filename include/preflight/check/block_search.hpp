// How auto_block chooses.
#pragma once

#include <preflight/check/settle.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// 0 if the block's shared memory does not fit.
inline int resident_threads(const launch_case& c, int threads) {
  unsigned bytes = 0;
  if (lay_out_shared(c.described, c.asked.shared_counts, threads, c.kernel.static_shared, c.device, nullptr,
                     bytes))
    return 0;
  return compute_occupancy(c.kernel, c.device, threads, static_cast<int>(bytes), c.asked.carveout)
             .blocks_per_sm *
         threads;
}

// The largest allowed block that has a warp fewer; 0 if there is none.
inline int next_smaller_block(const launch_case& c, int threads) {
  return largest_allowed_threads(c.described.bounds, (threads - 1) / warp_size * warp_size);
}

// The allowed block that keeps the most threads resident, and the largest of those.
inline int block_with_best_occupancy(const launch_case& c) {
  int best = 0;
  int best_resident = 0;
  int threads = largest_allowed_threads(c.described.bounds, c.kernel.max_threads);
  while (threads > 0 && best_resident < c.device.threads_per_sm) {
    const int resident = resident_threads(c, threads);
    if (resident > best_resident) {
      best = threads;
      best_resident = resident;
    }
    // Shared memory for each thread may fit only a block that is no whole number of warps.
    threads = resident > 0 ? next_smaller_block(c, threads)
                           : largest_allowed_threads(c.described.bounds, threads - 1);
  }
  return best;
}

// The largest block that gives every SM work, and the busiest SM little more than it must have. If no block
// reaches every SM, the one that spreads furthest.
inline int block_with_best_balance(const launch_case& c) {
  const int largest = block_with_best_occupancy(c);
  const extent& covered = c.asked.grid;
  const wide most = c.device.max_grid[0];
  if (largest == 0 || c.asked.grid_counts != grid_kind::threads) return largest;
  for (int axis = 0; axis < 3; ++axis) {
    if (covered[axis] < 1 || covered[axis] > most) return largest;
  }

  const auto across = static_cast<long long>(covered.x);
  const long long sms = c.device.sm_count;
  // So many rows fill any GPU evenly, and no product below can then overflow.
  constexpr long long most_rows = 1 << 20;
  const long long all_rows = static_cast<long long>(covered.y * covered.z);
  const long long rows = all_rows < most_rows ? all_rows : most_rows;
  const auto blocks_of = [&](int threads) { return (across + threads - 1) / threads * rows; };
  // The threads that the busiest SM runs in all.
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

  int lightest = largest;
  for (int threads = largest; threads > 0; threads = next_smaller_block(c, threads)) {
    if (load_of(threads) <= load_of(lightest) && stays_resident(threads)) lightest = threads;
  }
  for (int threads = largest; threads > lightest; threads = next_smaller_block(c, threads)) {
    if (is_even(threads, load_of(lightest)) && stays_resident(threads)) return threads;
  }
  return lightest;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
