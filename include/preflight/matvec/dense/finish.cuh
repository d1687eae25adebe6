// The end of every dense kernel: from a block's partial sums to y.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/cluster.cuh>
#include <preflight/matvec/dense/fold.cuh>
#include <preflight/matvec/dense/load.cuh>
#include <preflight/matvec/dense/mailbox.cuh>
#include <preflight/matvec/dense/tile.hpp>
#include <preflight/matvec/overlap.cuh>
#include <preflight/matvec/pack.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Not a shared_span, whose offset would cost a small product one more miss in the constant cache.
extern __shared__ __align__(16) unsigned char dense_scratch[];

/// With beta = 0, y may hold anything.
template <class T>
__device__ sum_type<T> old_part_of(sum_type<T> beta, const T* output) {
  return beta != 0 ? beta * widen(*output) : 0;
}

/// The part of y that a block computes, alone or with the others of its column of the grid.
template <class T, meeting_place Meeting = meeting_place::none>
class tile_result {
  using sum = sum_type<T>;

 public:
  __device__ tile_result(sum alpha, sum beta, T* y, std::int64_t size, const dense_geometry& geometry)
      : alpha_(alpha), beta_(beta), y_(y), size_(size), geometry_(geometry) {}

  __device__ static unsigned split() { return Meeting == meeting_place::none ? 0 : blockIdx.y; }
  __device__ static unsigned splits() { return Meeting == meeting_place::none ? 1 : gridDim.y; }

  __device__ std::int64_t first_output() const {
    return std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry_.outputs);
  }

  /// Room for the block's partial sums.
  __device__ static sum* table() { return reinterpret_cast<sum*>(dense_scratch) + scratch_header; }

  /// For every thread, first of all. False for the extra warp of a tile with mailboxes, which only finds
  /// their room.
  __device__ bool multiplies() const {
    if constexpr (Meeting == meeting_place::mailboxes) {
      if (threadIdx.x + warp_lanes >= blockDim.x) {
        const mail_pass found = enter_room(y_);
        if (threadIdx.x % warp_lanes == 0) *pass() = found;
        return false;
      }
    }
    return true;
  }

  /// For every thread that multiplies, once: after its first loads of the matrix, and before any of x.
  __device__ void begin() const {
    if constexpr (Meeting == meeting_place::cluster)
      join_cluster(barrier(), splits() * geometry_.outputs * sizeof(sum));
    await_previous_kernel();
  }

  __device__ void store(int output, sum total) const {
    const std::int64_t index = first_output() + output;
    if (index < size_)
      store_kept(y_ + index, round_to<T>(alpha_ * total + old_part_of(beta_, y_ + index)), size_);
  }

  /// For every thread. Adds up the block's table, with sum_own(output, first, count) for some of its rows,
  /// and then the blocks' sums by their index.
  template <bool MayBeTall, class SumOwn>
  __device__ void finish(SumOwn sum_own) const {
    const int outputs = geometry_.outputs;
    sum* const spare = table() + geometry_.table_size;
    const auto write = [&](int output, sum total) { store(output, total); };
    __syncthreads();
    if constexpr (Meeting == meeting_place::none) {
      sum_columns<MayBeTall>(geometry_.own, outputs, spare, sum_own, write);
    } else if constexpr (Meeting == meeting_place::cluster) {
      sum* const inbox = spare + blockDim.x;
      await_cluster();
      sum_columns<MayBeTall>(geometry_.own, outputs, spare, sum_own, [&](int output, sum total) {
        send_to_first(inbox + (split() * outputs + output), total, barrier());
      });
      if (split() != 0) return;
#pragma unroll 1
      for (int output = threadIdx.x; output < outputs; output += blockDim.x) {
        await_bytes(barrier());
        store(output, sum_in_shared(inbox + output, smaller<int>(splits(), most_cluster_blocks), outputs));
      }
    } else {
      const mail_pass found = *pass();
      mailbox<sum>* const boxes = boxes_in<sum>(found.room) + blockIdx.x * splits() * outputs;
      sum_columns<MayBeTall>(geometry_.own, outputs, spare, sum_own, [&](int output, sum total) {
        post(boxes + (split() * outputs + output), total);
      });
      if (!found.collects) return;
      const auto sum_posted = [&](int output, int first, int count) {
        return collect<sum>(boxes + (first * outputs + output), count, outputs);
      };
      __syncthreads();
      sum_columns<true>(geometry_.posted, outputs, spare, sum_posted, write);
      __syncthreads();
      if (threadIdx.x + 1 == blockDim.x) leave_room(found.room);
    }
  }

 private:
  // A tile has one of these two, in front of its table.
  __device__ static arrival* barrier() { return reinterpret_cast<arrival*>(dense_scratch); }
  __device__ static mail_pass* pass() { return reinterpret_cast<mail_pass*>(dense_scratch); }

  sum alpha_;
  sum beta_;
  T* y_;
  std::int64_t size_;
  const dense_geometry& geometry_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
