#include "run/inject/pools.hpp"

#include <pthread.h>

#include <atomic>
#include <map>
#include <mutex>

#include "run/inject/call_stacks.hpp"
#include "run/inject/pytorch_allocator.hpp"
#include "run/inject/short_grids.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {
namespace {

class disjoint_ranges {
 public:
  address_range around(unsigned long long address) const {
    const auto after = ends_.upper_bound(address);
    if (after == ends_.begin() || std::prev(after)->second <= address) return {};
    return {std::prev(after)->first, std::prev(after)->second};
  }

  void erase_overlapping(const address_range& range) {
    const address_range first = around(range.begin);
    ends_.erase(ends_.lower_bound(first.end != 0 ? first.begin : range.begin), ends_.lower_bound(range.end));
  }

  void replace(const address_range& range) {
    erase_overlapping(range);
    ends_[range.begin] = range.end;
  }

  void erase(unsigned long long begin) { ends_.erase(begin); }

 private:
  std::map<unsigned long long, unsigned long long> ends_;  // by their begins
};

struct pool_registry {
  std::mutex mutex;
  disjoint_ranges pools;
  disjoint_ranges blocks;
  std::atomic<bool> has_pools{false};
};

pool_registry& registry = *new pool_registry;

// A forked child, such as a data loader's worker, may free its parent's arrays.
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { registry.mutex.lock(); }, [] { registry.mutex.unlock(); }, [] { registry.mutex.unlock(); });

}  // namespace

void record_allocation(address_range range) {
  {
    // A context's end frees its memory with no call.
    const std::lock_guard<std::mutex> lock(registry.mutex);
    registry.pools.erase_overlapping(range);
    registry.blocks.erase_overlapping(range);
  }
  const loaded_file caller = file_that_called_cuda();
  if (!caller.path) return;
  if (is_pytorch_allocator(caller.path)) {
    if (pytorch_caches_memory()) {
      add_pool(range);
      follow_pytorch_allocator(caller);
    }
  } else if (allocates_pools(caller.path)) {
    add_pool(range);
  }
}

void forget_allocation(unsigned long long begin) {
  follow_free(begin);
  if (!has_pools()) return;
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const address_range pool = registry.pools.around(begin);
  if (pool.begin != begin) return;
  registry.pools.erase(begin);
  registry.blocks.erase_overlapping(pool);
}

void add_pool(address_range pool) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.pools.replace(pool);
  registry.has_pools = true;
}

void add_block(address_range block) {
  if (block.begin == block.end) return;
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.blocks.replace(block);
}

void remove_block(unsigned long long begin) {
  follow_free(begin);
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.blocks.erase(begin);
}

bool has_pools() { return registry.has_pools.load(std::memory_order_relaxed); }

analysis::pooled_address find_in_pools(unsigned long long address) {
  if (!has_pools()) return {};
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const address_range pool = registry.pools.around(address);
  return {pool, pool.end != 0 ? registry.blocks.around(address) : address_range{}};
}

}  // namespace preflight::detail::run
