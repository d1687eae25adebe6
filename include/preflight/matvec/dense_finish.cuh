// The end of every dense kernel: adding up partial sums, always in the same order, and writing y.
// A small product takes 3 microseconds, so loops are unrolled by hand: the compiler would divide first.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense_tile.hpp>
#include <preflight/matvec/mailbox.cuh>
#include <preflight/matvec/pack.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

template <class T>
struct dense_operands {
  const T* a;
  const T* x;
  T* y;
  sum_type<T> alpha;
  sum_type<T> beta;
  mailbox<sum_type<T>>* mailboxes;  // [tile][split][output], when blocks share a sum

  __device__ void store(std::int64_t index, sum_type<T> sum) const {
    sum *= alpha;
    if (beta != 0) sum += beta * widen(y[index]);
    y[index] = round_to<T>(sum);
  }
};

/// read(first) + read(first + step) + ..., below `end`.
template <class Read>
__device__ auto sum_every(int first, int step, int end, Read read) {
  decltype(read(0)) total = 0;
#pragma unroll 1
  for (; first < end; first += sums_at_once * step) {
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) total += first + i * step < end ? read(first + i * step) : 0;
  }
  return total;
}

/// Sums the columns of a table with the whole block, and calls write(column, sum) for each.
/// sum_rows(column, first, step) adds up every step-th row of one. `scratch` holds one sum per thread.
template <bool MayBeTall, class Sum, class SumRows, class Write>
__device__ void sum_columns(int rows, int columns, Sum* scratch, SumRows sum_rows, Write write) {
  // Spare threads help with a tall table, unless it is too short to repay a barrier.
  const int thread = threadIdx.x;
  const int column_bits = 32 - __clz(columns - 1);
  const int helpers = smaller<int>(blockDim.x >> column_bits, rows / 4);
  if (!MayBeTall || rows <= sums_at_once || helpers < 2) {
#pragma unroll 1
    for (int column = thread; column < columns; column += blockDim.x) write(column, sum_rows(column, 0, 1));
    return;
  }

  const int helper = thread >> column_bits;
  const int column = thread - (helper << column_bits);
  Sum sum = helper < helpers && column < columns ? sum_rows(column, helper, helpers) : 0;
  int stride = 1 << column_bits;
#pragma unroll 1
  for (; stride < warp_lanes; stride *= 2) sum += __shfl_xor_sync(0xffffffffU, sum, stride);
  scratch[thread] = sum;
  __syncthreads();
  if (thread >= columns) return;
  write(thread, sum_every(thread, stride, helpers << column_bits, [&](int i) { return scratch[i]; }));
}

/// Sums the table that read(row, output) gives into this tile's part of y, which has `size` elements in all.
/// Where gridDim.y blocks share the sums, the last adds up all of theirs by block index. It waits only for
/// blocks that start before it.
template <bool MayBeTall, class T, class Read>
__device__ void finish_tile(const dense_operands<T>& operands, const dense_geometry& geometry,
                            std::int64_t size, sum_type<T>* scratch, Read read) {
  using sum = sum_type<T>;
  const int outputs = geometry.outputs;
  const int splits = gridDim.y;
  const int split = blockIdx.y;
  const std::int64_t first_output = std::uint64_t{blockIdx.x} * static_cast<unsigned>(outputs);
  mailbox<sum>* const boxes = operands.mailboxes + first_output * gridDim.y;
  const auto store = [&](int output, sum total) {
    if (first_output + output < size) operands.store(first_output + output, total);
  };

  const auto sum_own = [&](int output, int first, int step) {
    return sum_every(first, step, geometry.table_rows, [&](int row) { return read(row, output); });
  };
  __syncthreads();
  sum_columns<MayBeTall>(geometry.table_rows, outputs, scratch, sum_own, [&](int output, sum total) {
    if (splits == 1) {
      store(output, total);
    } else {
      post(boxes + (split * outputs + output), total);
    }
  });
  if (splits == 1 || split != splits - 1) return;

  const auto sum_posted = [&](int output, int first, int step) {
    return collect<sum>(boxes + output, first * outputs, step * outputs, splits * outputs);
  };
  __syncthreads();
  sum_columns<true>(splits, outputs, scratch, sum_posted, store);
}

/// Adds up the threads of a warp whose indices differ only in the bits from `low` to below `high`.
template <class Sum, int Count>
__device__ void sum_across_lanes(Sum (&sums)[Count], int low, int high) {
#pragma unroll
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    if (distance < low || distance >= high) continue;
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] += __shfl_xor_sync(0xffffffffU, sums[i], distance);
  }
}

/// y = beta y: all that is left of a product with no columns or with alpha = 0.
template <class T>
__global__ void scale_vector(T* y, std::int64_t size, sum_type<T> beta) {
  const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < size) y[index] = round_to<T>(beta == 0 ? 0 : beta * widen(y[index]));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
