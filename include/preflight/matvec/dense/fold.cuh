// Adding up partial sums within a warp or a block, always in the same order.
// A small product takes 3 microseconds, so loops are unrolled by hand: the compiler would divide first.
#pragma once

#include <preflight/matvec/arrival.cuh>
#include <preflight/matvec/dense/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Neighbouring sums, which move as one.
template <class Sum, int Count>
struct alignas(smaller<int>(Count * sizeof(Sum), pack_bytes)) sum_run {
  static constexpr int count = Count;
  Sum of[Count];
};

/// Count is a power of two.
template <int Count, class Sum>
__device__ Sum sum_in_pairs(const Sum* parts) {
  if constexpr (Count == 1) {
    return *parts;
  } else {
    return sum_in_pairs<Count / 2>(parts) + sum_in_pairs<Count / 2>(parts + Count / 2);
  }
}

/// Adds up the lanes of a warp whose indices differ only in the bits from `low` to below `high`. Each step
/// also shares the sums out between two lanes, which halves the shuffles that are left. Calls
/// write(first, run) for runs that hold every total once.
template <int Steps = 0, class Sum, int Count, class Write>
__device__ void fold_lanes(sum_run<Sum, Count> sums, unsigned low, unsigned high, Write write,
                           int first = 0) {
  if constexpr (Count > 1) {
    if (low >= high) return write(first, sums);
    constexpr int half = Count / 2;
    const bool upper = (threadIdx.x & low) != 0;
    sum_run<Sum, half> kept;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const Sum given = upper ? sums.of[i] : sums.of[half + i];
      kept.of[i] = (upper ? sums.of[half + i] : sums.of[i]) + __shfl_xor_sync(all_lanes, given, low);
    }
    fold_lanes<Steps + 1>(kept, 2 * low, high, write, upper ? first + half : first);
  } else {
    // A shuffle that is not needed costs less than a branch around it.
#pragma unroll
    for (unsigned distance = 1 << Steps; distance < warp_lanes; distance *= 2) {
      const Sum other = __shfl_xor_sync(all_lanes, sums.of[0], distance);
      if (distance >= low && distance < high) sums.of[0] += other;
    }
    if ((threadIdx.x & (high - 1) & -low) == 0) write(first, sums);
  }
}

/// Adds up `count` sums in shared memory, `stride` apart and each shift_of(i) further on.
template <class Sum, class Offset>
__device__ Sum sum_in_shared(const Sum* first, int count, int stride, Offset shift_of) {
  shared_address at = address_in_shared(first);
  asm("" : "+r"(at));  // or the compiler works each address out from the start
  Sum total = 0;
#pragma unroll 1
  do {
    Sum parts[sums_at_once];
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) {
      const shared_address from = at + (i * stride + shift_of(i)) * sizeof(Sum);
      parts[i] = i < count ? *static_cast<const Sum*>(__cvta_shared_to_generic(from)) : 0;
    }
    total += sum_in_pairs<sums_at_once>(parts);
    at += sums_at_once * stride * sizeof(Sum);
    count -= sums_at_once;
  } while (count > 0);
  return total;
}

template <class Sum>
__device__ Sum sum_in_shared(const Sum* first, int count, int stride) {
  return sum_in_shared(first, count, stride, [](int /*i*/) { return 0; });
}

/// Sums the columns of a table with the whole block, and calls write(column, sum) for each.
/// sum_rows(column, first, count) adds up some rows of one. `scratch` holds one sum per thread.
template <bool MayBeTall, class Sum, class SumRows, class Write>
__device__ void sum_columns(const table_plan& plan, int columns, Sum* scratch, SumRows sum_rows,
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
  Sum sum = column < columns ? sum_rows(column, first, smaller<int>(plan.rows - first, plan.share)) : 0;
#pragma unroll 1
  for (; stride < warp_lanes; stride *= 2) sum += __shfl_xor_sync(all_lanes, sum, stride);
  scratch[thread] = sum;
  __syncthreads();
  if (thread < columns) write(thread, sum_in_shared(scratch + thread, plan.parts, stride));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
