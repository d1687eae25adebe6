// The epilogue of the dense kernels: reduces partial sums within and between blocks, and writes y.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/cluster.cuh>
#include <preflight/matvec/dense/global_reduction.cuh>
#include <preflight/matvec/dense/load.cuh>
#include <preflight/matvec/dense/reduce.cuh>
#include <preflight/matvec/dense/tile.hpp>
#include <preflight/matvec/pack.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// This is not a shared_span, whose offset would cost a small product one more constant-cache miss.
extern __shared__ __align__(16) unsigned char dense_scratch[];

// Returns beta * y. With beta = 0, y is not read, since it may hold NaN.
template <class T>
__device__ sum_type<T> scaled_y(sum_type<T> beta, const T* output) {
  return beta != 0 ? beta * widen(*output) : 0;
}

// Writes one tile of y. blockIdx.x is the tile, and the blocks along blockIdx.y split its sums.
template <class T, split_reduction Reduction = split_reduction::none>
class tile_epilogue {
  using sum = sum_type<T>;

 public:
  __device__ tile_epilogue(sum alpha, sum beta, T* y, std::int64_t size, const dense_geometry& geometry)
      : alpha_(alpha), beta_(beta), y_(y), size_(size), geometry_(geometry) {}

  __device__ static unsigned split() { return Reduction == split_reduction::none ? 0 : blockIdx.y; }
  __device__ static unsigned splits() { return Reduction == split_reduction::none ? 1 : gridDim.y; }

  __device__ std::int64_t first_output() const {
    return std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry_.outputs);
  }

  // The block's partial sums, in shared memory.
  __device__ static sum* table() { return reinterpret_cast<sum*>(dense_scratch) + scratch_header; }

  // Every thread calls this first. A global reduction has one extra warp, which only acquires the slot.
  __device__ bool is_compute_thread() const {
    if constexpr (Reduction == split_reduction::global) {
      if (threadIdx.x + warp_lanes >= blockDim.x) {
        const slot_claim claim = acquire_slot(y_);
        if (threadIdx.x % warp_lanes == 0) *stored_claim() = claim;
        return false;
      }
    }
    return true;
  }

  // Each compute thread calls this once: after its first loads of the matrix, and before any load of x.
  __device__ void begin() const {
    if constexpr (Reduction == split_reduction::cluster)
      cluster_arrive(barrier(), splits() * geometry_.outputs * sizeof(sum));
    wait_for_previous_kernel();
  }

  __device__ void store(int output, sum total) const {
    const std::int64_t index = first_output() + output;
    if (index < size_) store_y(y_ + index, round_to<T>(alpha_ * total + scaled_y(beta_, y_ + index)), size_);
  }

  // Every thread calls this. It reduces the block's table, where sum_own(output, first, count) adds up some
  // rows of one column, and then the blocks' sums in the order of their indices.
  template <bool MayBeTall, class SumLocal>
  __device__ void finish(SumLocal sum_local) const {
    const int outputs = geometry_.outputs;
    sum* const spare = table() + geometry_.table_size;
    const auto write = [&](int output, sum total) { store(output, total); };
    __syncthreads();
    if constexpr (Reduction == split_reduction::none) {
      sum_columns<MayBeTall>(geometry_.local_plan, outputs, spare, sum_local, write);
    } else if constexpr (Reduction == split_reduction::cluster) {
      sum* const received = spare + blockDim.x;
      cluster_wait();
      sum_columns<MayBeTall>(geometry_.local_plan, outputs, spare, sum_local, [&](int output, sum total) {
        send_to_first(received + (split() * outputs + output), total, barrier());
      });
      if (split() != 0) return;
#pragma unroll 1
      for (int output = threadIdx.x; output < outputs; output += blockDim.x) {
        wait_mbarrier(barrier());
        store(output, sum_in_shared(received + output, min_of<int>(splits(), max_cluster_blocks), outputs));
      }
    } else {
      const slot_claim claim = *stored_claim();
      encoded_sum<sum>* const partials = partials_in<sum>(claim.slot) + blockIdx.x * splits() * outputs;
      sum_columns<MayBeTall>(geometry_.local_plan, outputs, spare, sum_local, [&](int output, sum total) {
        publish_partial(partials + (split() * outputs + output), total);
      });
      if (!claim.is_reducer) return;
      const auto sum_global = [&](int output, int first, int count) {
        return sum_partials<sum>(partials + (first * outputs + output), count, outputs);
      };
      __syncthreads();
      sum_columns<true>(geometry_.global_plan, outputs, spare, sum_global, write);
      __syncthreads();
      if (threadIdx.x + 1 == blockDim.x) release_slot(claim.slot);
    }
  }

 private:
  // The scratch header holds one of these two.
  __device__ static mbarrier* barrier() { return reinterpret_cast<mbarrier*>(dense_scratch); }
  __device__ static slot_claim* stored_claim() { return reinterpret_cast<slot_claim*>(dense_scratch); }

  sum alpha_;
  sum beta_;
  T* y_;
  std::int64_t size_;
  const dense_geometry& geometry_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
