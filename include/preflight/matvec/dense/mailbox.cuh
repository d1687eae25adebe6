// Passes sums between the blocks of one launch through global memory, whatever else runs on the GPU.
//
// The host cannot give a launch memory of its own, since two instances of one graph have the same arguments.
// So the blocks of a launch find a room by its grid's id, and the first to come takes a free one. A block
// waits only for blocks that have started, so nothing depends on the order in which they do.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <preflight/matvec/dense/tile.hpp>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// CUDA's limit on the grids that are resident on a GPU, so every launch finds a room.
inline constexpr int mail_rooms = 128;

/// Holds the complement of a sum's bits, or zero when it is empty, as it is between launches. The value is
/// its own flag, which saves a fence and a counter: each is a round trip to L2 at the very end of a kernel.
template <class Sum>
using mailbox = std::conditional_t<sizeof(Sum) == sizeof(unsigned), unsigned, unsigned long long>;

struct post_office {
  /// A launch's key, above a count of its unfinished tiles. A room is free when that is zero.
  unsigned long long tenants[mail_rooms];
  unsigned lock;  // held while a room is taken

  struct room {
    unsigned started[most_mail_tiles];  // blocks of each tile
    unsigned long long boxes[mail_room_bytes / sizeof(unsigned long long)];
  } rooms[mail_rooms];
};

__device__ inline post_office& the_post_office() {
  static post_office office;
  return office;
}

/// What a block needs to know of its launch's room.
struct mail_pass {
  int room;
  bool collects;  // it started last of its tile's blocks
};

inline constexpr unsigned long long tenant_count_mask = 2 * most_mail_tiles - 1;

/// The last room whose tenant passes `test`, or -1. For a whole warp.
template <class Test>
__device__ int find_room(Test test) {
  const volatile unsigned long long* const tenants = the_post_office().tenants;
  int found = -1;
#pragma unroll
  for (int first = 0; first < mail_rooms; first += warp_lanes) {
    const unsigned passed = __ballot_sync(all_lanes, test(tenants[first + threadIdx.x % warp_lanes]));
    if (passed != 0) found = first + __ffs(static_cast<int>(passed)) - 1;
  }
  return found;
}

/// For a whole warp, while the block's others multiply.
__device__ inline mail_pass enter_room(const void* y) {
  post_office& office = the_post_office();
  const bool leads = threadIdx.x % warp_lanes == 0;
  unsigned long long grid = 0;
#ifdef __CUDA_ARCH__
  asm("mov.u64 %0, %%gridid;" : "=l"(grid));
#endif
  // %gridid is unique only within a context, and green contexts share this memory. So y is in the key too.
  const unsigned long long key =
      (grid * 0x9E3779B97F4A7C15 + reinterpret_cast<std::uintptr_t>(y)) * (tenant_count_mask + 1);
  const auto is_ours = [&](unsigned long long tenant) { return tenant - key - 1 < tenant_count_mask; };

  int room = find_room(is_ours);
  while (room < 0) {
    const bool has_lock = __any_sync(all_lanes, leads && atomicExch(&office.lock, 1) == 0);
    if (has_lock) __threadfence();
    room = find_room(is_ours);
    if (!has_lock) continue;
    if (room < 0) {
      room = find_room([](unsigned long long tenant) { return (tenant & tenant_count_mask) == 0; });
      if (leads && room >= 0) atomicExch(office.tenants + room, key + gridDim.x);
    }
    __threadfence();
    if (leads) atomicExch(&office.lock, 0);
  }
  // The last block's atomicInc leaves the count at zero for the next tenant.
  return {room, leads && atomicInc(office.rooms[room].started + blockIdx.x, gridDim.y - 1) == gridDim.y - 1};
}

/// For one thread of the block that has emptied a tile's boxes.
__device__ inline void leave_room(int room) {
  // The next tenant must find them empty. This is cheaper than __threadfence.
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
  atomicAdd(the_post_office().tenants + room, ~0ULL);
}

template <class Sum>
__device__ mailbox<Sum>* boxes_in(int room) {
  return reinterpret_cast<mailbox<Sum>*>(the_post_office().rooms[room].boxes);
}

template <class Sum>
__device__ void post(volatile mailbox<Sum>* box, Sum sum) {
  mailbox<Sum> bits = 0;
  memcpy(&bits, &sum, sizeof(sum));
  // The one value that would look empty is a NaN, and so is its neighbour.
  *box = ~bits == 0 ? 1 : ~bits;
}

/// Waits for `count` boxes that lie `stride` apart, empties them, and adds them up in that order.
template <class Sum>
__device__ Sum collect(volatile mailbox<Sum>* boxes, int count, int stride) {
  Sum total = 0;
#pragma unroll 1
  for (; count > 0; count -= sums_at_once, boxes += sums_at_once * stride) {
    mailbox<Sum> held[sums_at_once];
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) held[i] = i < count ? 0 : ~mailbox<Sum>{0};
#pragma unroll 1
    for (bool complete = false; !complete;) {
#pragma unroll
      for (int i = 0; i < sums_at_once; ++i) {
        if (held[i] == 0) held[i] = boxes[i * stride];
      }
      complete = true;
#pragma unroll
      for (int i = 0; i < sums_at_once; ++i) complete &= held[i] != 0;
    }
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) {
      if (i < count) boxes[i * stride] = 0;
      const mailbox<Sum> bits = ~held[i];
      Sum sum = 0;
      memcpy(&sum, &bits, sizeof(sum));
      total += sum;
    }
  }
  return total;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
