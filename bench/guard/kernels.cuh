// Usual kernels whose addresses depend on their data.
#pragma once

#include <cuda_runtime.h>

__device__ inline int thread_number() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

__device__ inline float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

__global__ void sparse_by_thread(const int* starts, const int* columns, const float* values, const float* x,
                                 float* y, int rows) {
  const int row = thread_number();
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
  y[row] = sum;
}

__global__ void sparse_by_warp(const int* starts, const int* columns, const float* values, const float* x,
                               float* y, int rows) {
  const int row = thread_number() / 32;
  const int lane = thread_number() % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row] + lane; i < starts[row + 1]; i += 32) sum += values[i] * x[columns[i]];
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

// The dense matrix has 32 columns.
__global__ void sparse_times_dense(const int* __restrict__ starts, const int* __restrict__ columns,
                                   const float* __restrict__ values, const float* __restrict__ x, float* y,
                                   int rows) {
  const int row = thread_number() / 32;
  const int lane = thread_number() % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i] * 32 + lane];
  y[row * 32 + lane] = sum;
}

__global__ void embedding(const float4* table, const int* tokens, float4* out, int width) {
  const float4* const row = table + static_cast<long long>(tokens[blockIdx.x]) * width;
  for (int i = static_cast<int>(threadIdx.x); i < width; i += static_cast<int>(blockDim.x))
    out[blockIdx.x * width + i] = row[i];
}

__global__ void gather(const float* x, const int* indices, float* y, int count) {
  if (const int i = thread_number(); i < count) y[i] = x[indices[i]];
}

__global__ void scatter(const int* indices, int* sums, int count) {
  if (const int i = thread_number(); i < count) atomicAdd(&sums[indices[i]], i);
}

__global__ void histogram(const int* values, int* counts, int count) {
  __shared__ int bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_number(); i < count; i += static_cast<int>(gridDim.x * blockDim.x))
    atomicAdd(&bins[values[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

// One level of a breadth-first search.
__global__ void expand_frontier(const int* starts, const int* neighbours, const int* frontier, int* levels,
                                int count, int level) {
  if (thread_number() >= count) return;
  const int node = frontier[thread_number()];
  for (int i = starts[node]; i < starts[node + 1]; ++i) {
    if (levels[neighbours[i]] < level) atomicMax(&levels[neighbours[i]], level);
  }
}

inline constexpr int page_tokens = 16;
inline constexpr int head_width = 128;

// A warp decodes one token of one sequence, with an online softmax.
__global__ void paged_attention(const float4* queries, const float4* keys, const float4* values,
                                const int* pages, const int* lengths, float4* out, int pages_each) {
  const int sequence = thread_number() / 32;
  const int lane = thread_number() % 32;
  const float4 q = queries[thread_number()];
  float4 sum{};
  float largest = -1e30F;
  float total = 0;
  for (int token = 0; token < lengths[sequence]; ++token) {
    const long long page = pages[sequence * pages_each + token / page_tokens];
    const long long at = (page * page_tokens + token % page_tokens) * (head_width / 4) + lane;
    const float4 k = keys[at];
    const float4 v = values[at];
    const float score = warp_sum(q.x * k.x + q.y * k.y + q.z * k.z + q.w * k.w);
    const float kept = __expf(largest - fmaxf(largest, score));
    largest = fmaxf(largest, score);
    const float weight = __expf(score - largest);
    total = total * kept + weight;
    sum = {sum.x * kept + weight * v.x, sum.y * kept + weight * v.y, sum.z * kept + weight * v.z,
           sum.w * kept + weight * v.w};
  }
  out[thread_number()] = {sum.x / total, sum.y / total, sum.z / total, sum.w / total};
}

struct alignas(16) tree_node {
  float low, high;
  int left, right;  // -1 in a leaf
};

// Counts the leaves that overlap an interval.
__global__ void tree_walk(const tree_node* nodes, const float* queries, int* counts, float length) {
  const float low = queries[thread_number()];
  int stack[32];
  int depth = 0;
  int count = 0;
  for (stack[depth++] = 0; depth > 0;) {
    const tree_node node = nodes[stack[--depth]];
    if (node.high < low || node.low > low + length) continue;
    count += node.left < 0 ? 1 : 0;
    if (node.left >= 0) stack[depth++] = node.left;
    if (node.left >= 0) stack[depth++] = node.right;
  }
  counts[thread_number()] = count;
}

__global__ void binary_search(const int* sorted, int length, const int* wanted, int* places) {
  int low = 0;
  for (int high = length; low < high;) {
    const int middle = (low + high) / 2;
    sorted[middle] < wanted[thread_number()] ? low = middle + 1 : high = middle;
  }
  places[thread_number()] = low;
}

struct list_node {
  const list_node* next;
  long long value;
};

__global__ void pointer_chase(const list_node* nodes, int* sums, int steps) {
  const list_node* at = nodes + thread_number();
  long long sum = 0;
  for (int i = 0; i < steps; ++i, at = at->next) sum += at->value;
  sums[thread_number()] = static_cast<int>(sum);
}
