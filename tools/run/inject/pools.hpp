// The memory pools of frameworks, and the live blocks in them. CUDA knows only the pools.
#pragma once

#include <preflight/dry_run/check/framework.hpp>

namespace preflight::detail::run {

// After CUDA has allocated or reserved this range. It is a pool if a framework's allocator asked for it.
void record_allocation(address_range range);

// Before CUDA frees the range that begins there.
void forget_allocation(unsigned long long begin);

void add_pool(address_range pool);

// It replaces any block that it overlaps.
void add_block(address_range block);
void remove_block(unsigned long long begin);

bool has_pools();
analysis::pooled_address find_in_pools(unsigned long long address);

}  // namespace preflight::detail::run
