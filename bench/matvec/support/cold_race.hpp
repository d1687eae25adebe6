// Times several ways of doing one job, on data that is never in the cache.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "matvec/support/gpu.hpp"

namespace bench {

/// 4 GiB of device memory, or half of what is free if that is less. Jobs take their data from it in turn.
const device_array<std::byte>& cold_pool();

/// Fills the pool with random values and returns the first of them.
template <class T>
T* fill_cold_pool() {
  T* const values = reinterpret_cast<T*>(cold_pool().data());
  fill_random(values, cold_pool().size() / sizeof(T), 1);
  return values;
}

/// Throws unless the pool holds at least one piece of this size.
void require_room(std::size_t bytes);

/// Queues one call on stream(), working on the given piece of the pool.
using cold_job = std::function<void(void* piece)>;

/// The seconds that one call of each job takes. Each job is captured in a graph that calls it on every piece
/// of the pool, one call after another; the graphs are replayed in turn, between events, and the median
/// counts.
std::vector<double> cold_race(std::size_t piece_bytes, const std::vector<cold_job>& jobs,
                              std::size_t most_calls = 4096);

}  // namespace bench
