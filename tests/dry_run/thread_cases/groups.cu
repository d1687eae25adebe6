// Cooperative groups, asynchronous copies, mbarriers and clusters.
#ifdef __clang__
#define _CG_CLUSTER_INTRINSICS_AVAILABLE  // NOLINT: the name is CUDA's
#endif
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

#include <cuda/atomic>
#include <cuda/barrier>

namespace cg = cooperative_groups;
using block_barrier = cuda::barrier<cuda::thread_scope_block>;

// Clang allows no constructor for a shared variable.
__device__ inline block_barrier& shared_barrier() {
  __shared__ alignas(block_barrier) char storage[sizeof(block_barrier)];
  return *reinterpret_cast<block_barrier*>(storage);
}

#pragma nv_diag_suppress static_var_with_dynamic_init

extern "C" {

// launch: block=64 [256] [256] 7 -> clean
// launch: block=64 [256] [256] 15 -> race: shared array row
__global__ void tiles(const float* in, float* out, int partner) {
  __shared__ float row[64];
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  row[threadIdx.x] = in[threadIdx.x];
  tile.sync();
  out[threadIdx.x] = cg::reduce(tile, row[threadIdx.x ^ partner], cg::plus<float>());
}

// launch: block=128 [512] [512] 0 -> passes
__global__ void tiles_of_two_warps(const float* in, float* out, int) {
  __shared__ float row[128];
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  row[threadIdx.x] = in[threadIdx.x];
  tile.sync();
  out[threadIdx.x] = cg::reduce(tile, row[threadIdx.x ^ 63], cg::plus<float>());
}

// An atomic of two bytes is made on the word around them.
// launch: block=64 [256] [256] 0 -> passes
__global__ void narrow_atomic(const int*, unsigned short* out, int) {
  if (threadIdx.x == 0) out[1] = 3;
#if __CUDACC_VER_MAJOR__ >= 13
  cuda::atomic_ref<unsigned short, cuda::thread_scope_block>(out[0]).fetch_max(threadIdx.x);
#else
  atomicCAS(out, 0, threadIdx.x);
#endif
}

// launch: block=64 [256] [260] 0 -> passes
__global__ void coalesced(const int* in, int* out, int) {
  if (in[threadIdx.x] <= 0) return;
  const cg::coalesced_group active = cg::coalesced_threads();
  const int start = active.thread_rank() == 0 ? atomicAdd(out, active.size()) : 0;
  out[1 + ((active.shfl(start, 0) + active.thread_rank()) & 63)] = in[threadIdx.x];
}

// launch: block=128 [512] [512] 0 -> barrier: waits at another
__global__ void group_barrier_in_branch(const float* in, float* out, int) {
  __shared__ float partial[128];
  const cg::thread_block block = cg::this_thread_block();
  const unsigned t = threadIdx.x;
  partial[t] = in[t];
  block.sync();
  for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
    if (t < s) {
      partial[t] += partial[t + s];
      block.sync();
    }
  }
  block.sync();
  out[t] = partial[0];
}

// launch: grid=4 block=64 [1024] [1024] 0 -> passes
__global__ void grid_barrier(float* a, float* b, int) {
  const unsigned i = blockIdx.x * 64 + threadIdx.x;
  for (int step = 0; step < 100; ++step) {
    b[i] = a[255 - i];
    cg::this_grid().sync();
    a[i] = b[i ^ 65] + 1;
    cg::this_grid().sync();
  }
}

// launch: block=64 [256] [256] 0 -> race: which it writes*asynchronous copy that has not been waited for
// launch: block=64 [256] [256] 1 -> clean
// launch: block=64 [256] [256] 2 -> race: with no barrier between them
// launch: block=64 [256] [256] 3 -> clean
// launch: block=64 [256] [256] 4 -> race: has not been waited for
__global__ void copies(const float* in, float* out, int how) {
  __shared__ float row[64];
  __pipeline_memcpy_async(&row[threadIdx.x], &in[threadIdx.x], 4);
  __pipeline_commit();
  if (how >= 1 && how <= 3) __pipeline_wait_prior(0);
  if (how >= 3) __syncthreads();
  out[threadIdx.x] = row[how >= 2 ? 63 - threadIdx.x : threadIdx.x];
}

// Two copies are ahead of the one that is read, and one more may stay pending if `lags`.
// launch: block=64 [2560512] [256] 0 -> clean
// launch: block=64 [2560512] [256] 1 -> race: has not been waited for
__global__ void pipeline(const float* in, float* out, int lags) {
  __shared__ float stages[3][64];
  const auto fetch = [&](int k) {
    __pipeline_memcpy_async(&stages[k % 3][threadIdx.x], &in[k * 64 + threadIdx.x], 4);
    __pipeline_commit();
  };
  fetch(0);
  fetch(1);
  float sum = 0;
  for (int k = 0; k < 10000; ++k) {
    lags ? __pipeline_wait_prior(2) : __pipeline_wait_prior(1);
    __syncthreads();
    fetch(k + 2);
    sum += stages[k % 3][63 - threadIdx.x];
  }
  __pipeline_wait_prior(0);
  out[threadIdx.x] = sum;
}

// launch: block=64 [1024] [256] 1 -> passes
// launch: block=64 [1024] [256] 0 -> race: has not been waited for
__global__ void group_copies(const float* in, float* out, int waits) {
  __shared__ alignas(16) float row[256];
  const cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, row, in, sizeof(row));
  waits ? cg::wait(block) : block.sync();
  out[threadIdx.x] = row[255 - threadIdx.x];
}

// launch: block=64 [2560] [256] 64 -> passes
// launch: block=64 [2560] [256] 128 -> barrier: would wait for ever*needs 128 arrivals and gets 64
__global__ void arrives_and_waits(const float* in, float* out, int count) {
  __shared__ float row[64];
  block_barrier& barrier = shared_barrier();
  if (threadIdx.x == 0) init(&barrier, count);
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 10; ++k) {
    row[threadIdx.x] = in[k * 64 + threadIdx.x];
    barrier.arrive_and_wait();
    sum += row[63 - threadIdx.x];
    barrier.arrive_and_wait();
  }
  out[threadIdx.x] = sum;
}

// launch: block=64 [1024] [256] 1 -> passes
// launch: block=64 [1024] [256] 0 -> race: has not been waited for
__global__ void bulk_copies(const float* in, float* out, int waits) {
  __shared__ alignas(16) float row[256];
  block_barrier& barrier = shared_barrier();
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  if (threadIdx.x == 0) {
    cuda::device::barrier_expect_tx(barrier, sizeof(row));
    cuda::device::experimental::cp_async_bulk_global_to_shared(row, in, sizeof(row), barrier);
  }
  waits ? barrier.arrive_and_wait() : __syncthreads();
  out[threadIdx.x] = row[255 - threadIdx.x];
}

// launch: grid=4 block=64 cluster=2 [1024] [1024] 1 -> passes
// launch: grid=4 block=64 cluster=2 [1024] [1024] 0 -> race: shared array row*nothing orders those blocks
__global__ void reads_other_block(const float* in, float* out, int syncs_cluster) {
  __shared__ float row[64];
  const cg::cluster_group cluster = cg::this_cluster();
  row[threadIdx.x] = in[blockIdx.x * 64 + threadIdx.x];
  syncs_cluster ? cluster.sync() : __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = cluster.map_shared_rank(row, cluster.block_rank() ^ 1)[threadIdx.x];
  cluster.sync();
}

// launch: grid=4 block=64 cluster=2 null [1024] 0 -> clean
// launch: grid=4 block=64 cluster=2 null [1024] 1 -> race: shared array row*no barrier between them
__global__ void split_cluster_barrier(const float* /*in*/, float* out, int arrives_early) {
  __shared__ float row[64];
  if (arrives_early) asm volatile("barrier.cluster.arrive;" ::: "memory");
  row[threadIdx.x] = static_cast<float>(threadIdx.x);
  if (!arrives_early) asm volatile("barrier.cluster.arrive;" ::: "memory");
  out[blockIdx.x * 64 + threadIdx.x] = 0;
  asm volatile("barrier.cluster.wait;" ::: "memory");
  out[blockIdx.x * 64 + threadIdx.x] = row[threadIdx.x ^ 32];
}

// launch: grid=4 block=64 cluster=2 null null 0 -> passes
__global__ void waits_for_cluster_in_any_order(const float* /*in*/, float* /*out*/, int /*n*/) {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  if (threadIdx.x < 32) asm volatile("barrier.cluster.wait;" ::: "memory");
  __syncthreads();
  if (threadIdx.x >= 32) asm volatile("barrier.cluster.wait;" ::: "memory");
}

// launch: grid=4 block=64 cluster=2 [1024] [1024] 1 -> clean
// launch: grid=4 block=64 cluster=2 [1024] [1024] 2 -> race: nothing orders those blocks
__global__ void cluster_barrier(float* a, float* b, int partner) {
  a[blockIdx.x * 64 + threadIdx.x] = threadIdx.x;
  cg::this_cluster().sync();
  b[blockIdx.x * 64 + threadIdx.x] = a[(blockIdx.x ^ partner) * 64 + threadIdx.x];
}
}
