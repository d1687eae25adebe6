// Deterministic reductions within a warp or a block. Loops are unrolled by hand, because the compiler's
// unrolling starts with a division, and a small product takes only 3 microseconds.
#pragma once

#include <preflight/matvec/barriers.cuh>
#include <preflight/matvec/dense/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Adjacent sums, aligned for vector loads and stores.
template <class Sum, int Count>
struct alignas(min_of<int>(Count * sizeof(Sum), pack_bytes)) sum_vector {
  static constexpr int count = Count;
  Sum values[Count];
};

// A pairwise sum. Count is a power of two.
template <int Count, class Sum>
__device__ Sum pairwise_sum(const Sum* parts) {
  if constexpr (Count == 1) {
    return *parts;
  } else {
    return pairwise_sum<Count / 2>(parts) + pairwise_sum<Count / 2>(parts + Count / 2);
  }
}

// A butterfly reduction over the lanes whose indices differ only in the bits from `low` to below `high`.
// Each step also scatters the sums between the two lanes, which halves the remaining shuffles. Calls
// write(first, vector) so that each total is written once.
template <int Steps = 0, class Sum, int Count, class Write>
__device__ void warp_reduce(sum_vector<Sum, Count> sums, unsigned low, unsigned high, Write write,
                            int first = 0) {
  if constexpr (Count > 1) {
    if (low >= high) return write(first, sums);
    constexpr int half = Count / 2;
    const bool upper = (threadIdx.x & low) != 0;
    sum_vector<Sum, half> kept;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const Sum given = upper ? sums.values[i] : sums.values[half + i];
      kept.values[i] =
          (upper ? sums.values[half + i] : sums.values[i]) + __shfl_xor_sync(all_lanes, given, low);
    }
    warp_reduce<Steps + 1>(kept, 2 * low, high, write, upper ? first + half : first);
  } else {
    // An unneeded shuffle costs less than a branch around it.
#pragma unroll
    for (unsigned distance = 1 << Steps; distance < warp_lanes; distance *= 2) {
      const Sum other = __shfl_xor_sync(all_lanes, sums.values[0], distance);
      if (distance >= low && distance < high) sums.values[0] += other;
    }
    if ((threadIdx.x & (high - 1) & -low) == 0) write(first, sums);
  }
}

// Adds up `count` sums in shared memory. Sum i is at i * stride + shift_of(i).
template <class Sum, class Offset>
__device__ Sum sum_in_shared(const Sum* first, int count, int stride, Offset shift_of) {
  shared_address at = address_in_shared(first);
  asm("" : "+r"(at));  // stops the compiler from recomputing each address from the base
  Sum total = 0;
#pragma unroll 1
  do {
    Sum parts[sums_at_once];
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) {
      const shared_address from = at + (i * stride + shift_of(i)) * sizeof(Sum);
      parts[i] = i < count ? *static_cast<const Sum*>(__cvta_shared_to_generic(from)) : 0;
    }
    total += pairwise_sum<sums_at_once>(parts);
    at += sums_at_once * stride * sizeof(Sum);
    count -= sums_at_once;
  } while (count > 0);
  return total;
}

template <class Sum>
__device__ Sum sum_in_shared(const Sum* first, int count, int stride) {
  return sum_in_shared(first, count, stride, [](int /*i*/) { return 0; });
}

// The whole block sums each column of a table, and calls write(column, sum). sum_rows(column, first, count)
// adds up some rows of one column. `scratch` holds one sum for each thread.
template <bool MayBeTall, class Sum, class SumRows, class Write>
__device__ void sum_columns(const column_sum_plan& plan, int columns, Sum* scratch, SumRows sum_rows,
                            Write write) {
  const int thread = threadIdx.x;
  if (!MayBeTall || plan.share == plan.rows) {
#pragma unroll 1
    for (int column = thread; column < columns; column += blockDim.x)
      write(column, sum_rows(column, 0, plan.rows));
    return;
  }

  const int first = (thread >> plan.column_bits) * plan.share;
  int stride = 1 << plan.column_bits;
  const int column = thread & (stride - 1);
  Sum sum = column < columns ? sum_rows(column, first, min_of<int>(plan.rows - first, plan.share)) : 0;
#pragma unroll 1
  for (; stride < warp_lanes; stride *= 2) sum += __shfl_xor_sync(all_lanes, sum, stride);
  scratch[thread] = sum;
  __syncthreads();
  if (thread < columns) write(thread, sum_in_shared(scratch + thread, plan.parts, stride));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
