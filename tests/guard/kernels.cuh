// Kernels whose addresses depend on their data. They know nothing of preflight.
#pragma once

#include <cuda_runtime.h>

// An unnamed namespace would clash with doctest's own in nvcc's stubs.
namespace by_data {

constexpr int width = 32;

__global__ void embed(const float* table, const int* rows, float* out) {
  out[blockIdx.x * width + threadIdx.x] = table[rows[blockIdx.x] * width + static_cast<int>(threadIdx.x)];
}

__global__ void histogram(const int* values, int* counts) {
  __shared__ int bins[256];
  __shared__ int beside[256];
  bins[threadIdx.x] = 0;
  beside[threadIdx.x] = 1;
  __syncthreads();
  atomicAdd(&bins[values[threadIdx.x]], 1);
  __syncthreads();
  counts[threadIdx.x] = bins[threadIdx.x] * beside[255 - threadIdx.x];
}

// Each record starts with its length.
__global__ void count_records(const int* begin, int length, int* count) {
  int records = 0;
  for (const int* at = begin; at != begin + length; at += *at + 1) ++records;
  *count = records;
}

__global__ void clear_row(char* rows, const int* chosen, int pitch) {
  // Under -G, assigning a float4 would make four stores.
  const char* const own = rows + *chosen * pitch + 16 * threadIdx.x;
  asm volatile("st.v4.f32 [%0], {%1, %1, %1, %1};" ::"l"(own), "f"(1.0F) : "memory");
}

struct holder {
  const int* values;
};

__global__ void through_holder(const holder* holders, int* out) {
  out[threadIdx.x] = holders[threadIdx.x].values[1];
}

// `children` has two for each node, or -1.
__global__ void count_nodes(const int* children, int* count) {
  int stack[32];
  int depth = 0;
  int nodes = 0;
  for (stack[depth++] = 0; depth > 0; ++nodes) {
    const int node = stack[--depth];
    for (int side = 0; side < 2; ++side) {
      if (children[2 * node + side] >= 0) stack[depth++] = children[2 * node + side];
    }
  }
  *count = nodes;
}

// A tree on which that stack grows to `depth`.
template <class Vector>
Vector comb(int depth) {
  Vector children(2 * (2 * depth - 1), -1);
  for (int node = 0; node < 2 * depth - 2; node += 2) {
    children[2 * node] = node + 1;
    children[2 * node + 1] = node + 2;
  }
  return children;
}

__device__ __noinline__ int sum_below(const int* children, const int* weights,
                                      int node) {  // NOLINT(misc-no-recursion)
  if (node < 0) return 0;
  return sum_below(children, weights, children[2 * node]) * 3 + weights[node] +
         sum_below(children, weights, children[2 * node + 1]);
}

__global__ void sum_tree(const int* children, const int* weights, int* sum) {
  *sum = sum_below(children, weights, 0);
}

__constant__ int factors[8];
__device__ int totals[8];

__global__ void use_variables(const int* slots) { atomicAdd(&totals[slots[1]], factors[slots[0]]); }

}  // namespace by_data
