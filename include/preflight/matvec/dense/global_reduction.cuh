// Reduces partial sums between the blocks of one launch through global memory, whatever else runs on the GPU.
//
// The host cannot give a launch its own workspace, since two instances of one graph have the same arguments.
// So the blocks look up a slot of a shared workspace by their grid's id, and the first to arrive claims a
// free one. A block waits only for blocks that have started, so no scheduling order can deadlock.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <preflight/matvec/dense/tile.hpp>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// CUDA's limit on resident grids, so every launch finds a free slot.
inline constexpr int workspace_slots = 128;

// The complement of a partial sum's bits, or zero until it is written. So the value is its own ready flag,
// which saves a fence and a counter: each would be a round trip to L2 at the end of a kernel.
template <class Sum>
using encoded_sum = std::conditional_t<sizeof(Sum) == sizeof(unsigned), unsigned, unsigned long long>;

struct reduction_workspace {
  // The high bits are a launch's key, and the low bits count its unfinished tiles. At zero the slot is free.
  unsigned long long slot_owners[workspace_slots];
  unsigned lock;  // held while a launch claims a slot

  struct slot {
    unsigned started[max_workspace_tiles];  // for each tile, the blocks that have started
    unsigned long long partials[workspace_slot_bytes / sizeof(unsigned long long)];
  } slots[workspace_slots];
};

__device__ inline reduction_workspace& the_workspace() {
  static reduction_workspace workspace;
  return workspace;
}

// What a block learns from acquire_slot.
struct slot_claim {
  int slot;
  bool is_reducer;  // it started last of its tile's blocks, and so adds up their sums
};

inline constexpr unsigned long long tile_count_mask = 2 * max_workspace_tiles - 1;

// Returns a slot whose owner passes `test`, or -1. The whole warp must call it.
template <class Test>
__device__ int find_slot(Test test) {
  const volatile unsigned long long* const slot_owners = the_workspace().slot_owners;
  int found = -1;
#pragma unroll
  for (int first = 0; first < workspace_slots; first += warp_lanes) {
    const unsigned matches = __ballot_sync(all_lanes, test(slot_owners[first + threadIdx.x % warp_lanes]));
    if (matches != 0) found = first + __ffs(static_cast<int>(matches)) - 1;
  }
  return found;
}

// Finds or claims this launch's slot. One whole warp calls it, while the block's other warps compute.
__device__ inline slot_claim acquire_slot(const void* y) {
  reduction_workspace& workspace = the_workspace();
  const bool is_lane_0 = threadIdx.x % warp_lanes == 0;
  unsigned long long grid = 0;
#ifdef __CUDA_ARCH__
  asm("mov.u64 %0, %%gridid;" : "=l"(grid));
#endif
  // %gridid is unique only within a context, and green contexts share this memory. So y is in the key too.
  const unsigned long long key =
      (grid * 0x9E3779B97F4A7C15 + reinterpret_cast<std::uintptr_t>(y)) * (tile_count_mask + 1);
  const auto is_ours = [&](unsigned long long owner) { return owner - key - 1 < tile_count_mask; };

  int slot = find_slot(is_ours);
  while (slot < 0) {
    const bool has_lock = __any_sync(all_lanes, is_lane_0 && atomicExch(&workspace.lock, 1) == 0);
    if (has_lock) __threadfence();
    slot = find_slot(is_ours);
    if (!has_lock) continue;
    if (slot < 0) {
      slot = find_slot([](unsigned long long owner) { return (owner & tile_count_mask) == 0; });
      if (is_lane_0 && slot >= 0) atomicExch(workspace.slot_owners + slot, key + gridDim.x);
    }
    __threadfence();
    if (is_lane_0) atomicExch(&workspace.lock, 0);
  }
  // The last block's atomicInc wraps the count to zero for the next owner.
  return {slot,
          is_lane_0 && atomicInc(workspace.slots[slot].started + blockIdx.x, gridDim.y - 1) == gridDim.y - 1};
}

// One thread of the reducing block calls this, once the tile's partial sums are cleared.
__device__ inline void release_slot(int slot) {
  // The next owner must see them cleared. This fence is cheaper than __threadfence.
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
  atomicAdd(the_workspace().slot_owners + slot, ~0ULL);
}

template <class Sum>
__device__ encoded_sum<Sum>* partials_in(int slot) {
  return reinterpret_cast<encoded_sum<Sum>*>(the_workspace().slots[slot].partials);
}

template <class Sum>
__device__ void publish_partial(volatile encoded_sum<Sum>* partial, Sum sum) {
  encoded_sum<Sum> bits = 0;
  memcpy(&bits, &sum, sizeof(sum));
  // The one value that would encode as zero is a NaN, so it is stored as a neighbouring NaN.
  *partial = ~bits == 0 ? 1 : ~bits;
}

// Spins on `count` partial sums that lie `stride` apart, clears them, and adds them up in that order.
template <class Sum>
__device__ Sum sum_partials(volatile encoded_sum<Sum>* partials, int count, int stride) {
  Sum total = 0;
#pragma unroll 1
  for (; count > 0; count -= sums_at_once, partials += sums_at_once * stride) {
    encoded_sum<Sum> loaded[sums_at_once];
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) loaded[i] = i < count ? 0 : ~encoded_sum<Sum>{0};
#pragma unroll 1
    for (bool complete = false; !complete;) {
#pragma unroll
      for (int i = 0; i < sums_at_once; ++i) {
        if (loaded[i] == 0) loaded[i] = partials[i * stride];
      }
      complete = true;
#pragma unroll
      for (int i = 0; i < sums_at_once; ++i) complete &= loaded[i] != 0;
    }
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) {
      if (i < count) partials[i * stride] = 0;
      const encoded_sum<Sum> bits = ~loaded[i];
      Sum sum = 0;
      memcpy(&sum, &bits, sizeof(sum));
      total += sum;
    }
  }
  return total;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
