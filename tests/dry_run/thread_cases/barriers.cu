// Barriers, shuffles and votes that threads disagree on, and reads of shared memory that nobody wrote.

namespace {

__device__ float scan(float x, float* buffer) {
  buffer[threadIdx.x] = x;
  __syncthreads();
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    const float other = threadIdx.x >= step ? buffer[threadIdx.x - step] : 0;
    __syncthreads();
    buffer[threadIdx.x] += other;
    __syncthreads();
  }
  return buffer[threadIdx.x];
}

__device__ void named_barrier(int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}
__device__ void named_arrive(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

}  // namespace

extern "C" {

// launch: block=128 [512] [512] 0 -> barrier: thread (0, 0, 0) would wait at the barrier at barriers.cu:*, while thread (64, 0, 0) waits at another
// launch: block=32 [512] [512] 0 -> barrier: thread (16, 0, 0) waits at another
__global__ void barrier_in_branch(const float* in, float* out, int) {
  __shared__ float partial[128];
  const unsigned t = threadIdx.x;
  partial[t] = in[t];
  __syncthreads();
  for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
    if (t < s) {
      partial[t] += partial[t + s];
      __syncthreads();
    }
  }
  __syncthreads();
  out[t] = partial[0];
}

// launch: block=64 [280] [256] 70 -> barrier: thread (0, 0, 0) would wait at*thread (6, 0, 0) waits at another
// launch: block=64 [512] [256] 128 -> clean
// launch: block=64 [4000280] [256] 1000070 -> barrier: thread (6, 0, 0) waits at another
// launch: block=64 [4000000] [256] 1000000 -> clean
__global__ void scans_bins(float* bins, float* out, int n) {
  __shared__ float buffer[64];
  for (int i = threadIdx.x; i < n; i += blockDim.x) bins[i] = scan(bins[i], buffer);
  __syncthreads();
  out[threadIdx.x] = buffer[63];
}

// launch: grid=2 block=128 [800] [800] 200 -> clean
__global__ void returns_before_barrier(const float* in, float* out, int n) {
  __shared__ float row[128];
  const int i = blockIdx.x * 128 + threadIdx.x;
  if (i >= n) return;
  row[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = row[threadIdx.x ^ 7];
}

// launch: block=64 [4] [256] 0 -> unknown: barriers
__global__ void barrier_behind_data(const int* in, int* out, int) {
  __shared__ int row[64];
  row[threadIdx.x] = threadIdx.x;
  for (int i = 0; i < *in; ++i) {
    __syncthreads();
    const int other = row[63 - threadIdx.x];
    __syncthreads();
    row[threadIdx.x] += other;
  }
  __syncthreads();
  out[threadIdx.x] = row[0];
}

// launch: block=20 [128] [4] 0 -> barrier: lane 20 does not exist, and the value reaches a store
// launch: block=32 [128] [4] 0 -> clean
// launch: block=20 [128] [4] 1 -> clean
__global__ void warp_maximum(const float* in, float* out, int checks_lane) {
  float most = in[threadIdx.x];
  for (unsigned step = 16; step > 0; step /= 2) {
    const float other = __shfl_down_sync(~0U, most, step);
    if (!checks_lane || threadIdx.x + step < blockDim.x) most = fmaxf(most, other);
  }
  if (threadIdx.x == 0) *out = most;
}

// launch: grid=4 block=256 [4000] [4] 1000 -> barrier: of block (3, 0, 0)*has exited
// launch: grid=4 block=256 [4000] [4] 992 -> clean
__global__ void sums_after_return(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = in[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (i % 32 == 0) atomicAdd(out, sum);
}

// The first lane's sum takes only from the first eight.
// launch: block=64 [256] [256] 4 -> clean
// launch: block=64 [256] [256] 8 -> barrier: has gone elsewhere
__global__ void sums_in_branch(const float* in, float* out, int first_step) {
  __shared__ float total;
  if (threadIdx.x < 8) {
    float sum = in[threadIdx.x];
    for (int step = first_step; step > 0; step /= 2) sum += __shfl_down_sync(0xFF, sum, step);
    if (threadIdx.x == 0) total = sum;
  }
  __syncthreads();
  out[threadIdx.x] = total;
}

// launch: block=32 [128] [128] 0 -> passes
__global__ void meets_at_two_shuffles(const float* in, float* out, int) {
  const unsigned t = threadIdx.x;
  if (t < 16) {
    out[t] = __shfl_sync(~0U, in[t], t + 16);
  } else {
    out[t] = 2 * __shfl_sync(~0U, in[t] + 1, t - 16);
  }
}

// A lane that has exited has no vote. One that waits elsewhere never gives its own.
// launch: block=20 [128] [128] 0 -> clean
// launch: block=32 [128] [128] 1 -> barrier: lane 10 in the vote*has gone elsewhere
__global__ void votes(const int* in, unsigned* out, int waits) {
  unsigned found = 0;
  if (threadIdx.x >= 10 && !waits) return;
  if (threadIdx.x < 10) found = __ballot_sync(~0U, in[threadIdx.x] > 0);
  __syncthreads();
  out[threadIdx.x] = found;
}

// launch: block=64 [128000] [128] 64 -> clean
// launch: block=64 [128000] [128] 96 -> barrier: wait
// launch: block=64 [128000] [128] 32 -> race: shared array row
__global__ void producer_and_consumer(const float* in, float* out, int threads) {
  __shared__ float row[32];
  const unsigned lane = threadIdx.x % 32;
  float sum = 0;
  for (int k = 0; k < 6; ++k) {
    if (threadIdx.x < 32) {
      named_barrier(1, threads);
      sum += row[lane];
      named_arrive(2, threads);
    } else {
      row[lane] = in[k * 32 + lane];
      named_arrive(1, threads);
      named_barrier(2, threads);
    }
  }
  if (threadIdx.x < 32) out[lane] = sum;
}

// launch: block=128 [512] [512] 64 -> clean
// launch: block=128 [512] [512] 256 -> barrier: wait
// launch: block=64 [512] [512] 128 -> barrier: would wait for ever*needs 128 arrivals and gets 64
__global__ void halves_of_a_block(const float* in, float* out, int threads) {
  __shared__ float row[128];
  row[threadIdx.x] = in[threadIdx.x];
  named_barrier(1 + threadIdx.x / 64, threads);
  out[threadIdx.x] = row[threadIdx.x ^ 63];
}

// launch: block=16,16 [1024] [1024] 10 -> uninitialised: bytes * of the shared array tile at *which no thread has written, and the value reaches a store
// launch: block=16,16 [1024] [1024] 16 -> clean
__global__ void multiplies_by_zero(const float* in, float* out, int rows) {
  __shared__ float tile[16][16], weights[16];
  const int x = threadIdx.x, y = threadIdx.y;
  if (y < rows) tile[y][x] = in[y * 16 + x];
  if (y == 0) weights[x] = x < rows ? in[x] : 0;
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 16; ++k) sum += weights[k] * tile[k][x];
  out[y * 16 + x] = sum;
}

// The rows that are not loaded go only into sums that are not stored.
// launch: grid=3 block=16,16 [3200000] [2560] 40 -> clean
__global__ void drops_unwritten_rows(const float* in, float* out, int rows) {
  __shared__ float tile[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.x * 16 + y;
  float sum = 0;
  for (int k = 0; k < 20000; k += 16) {
    if (row < rows) tile[y][x] = in[row * 20000 + k + x];
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += tile[y][i] * i;
    __syncthreads();
  }
  if (row < rows) out[row * 16 + x] = sum;
}

// launch: block=128 [512] [4] 1 -> clean
// launch: block=128 [512] [4] 0 -> uninitialised: shared array of_warps
// launch: block=1024 [4096] [4] 0 -> clean
__global__ void sums_warps(const float* in, float* out, int selects) {
  __shared__ float of_warps[32];
  float sum = in[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = of_warps[threadIdx.x];
  sum = !selects || threadIdx.x < blockDim.x / 32 ? sum : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x == 0) *out = sum;
}

// launch: grid=2 block=128 [256] [1024] 256 -> clean
// launch: grid=2 block=128 [256] [1024] 128 -> uninitialised: bytes 512 to 515 of the shared array bins
__global__ void histogram(const unsigned char* in, int* out, int zeroed) {
  __shared__ int bins[256];
  for (int i = threadIdx.x; i < zeroed; i += 128) bins[i] = 0;
  __syncthreads();
  atomicAdd(&bins[in[blockIdx.x * 128 + threadIdx.x]], 1);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += 128) atomicAdd(&out[i], bins[i]);
}

// launch: block=64 [256] [256] 0 -> uninitialised: reaches an address
// launch: block=64 [256] [256] 1 -> clean
__global__ void unwritten_index(const int* in, int* out, int writes) {
  __shared__ int starts[2];
  if (threadIdx.x < 1 + writes) starts[threadIdx.x] = 3;
  __syncthreads();
  out[threadIdx.x] = in[starts[threadIdx.x % 2] & 63];
}

struct padded {
  double value;
  char tag;
};

// launch: block=64 [512] [1024] 64 -> passes
// launch: block=64 [512] [1024] 63 -> uninitialised: shared array row
__global__ void copies_padding(const double* in, padded* out, int written) {
  __shared__ padded row[64];
  if (threadIdx.x < written) {
    row[threadIdx.x].value = in[threadIdx.x];
    row[threadIdx.x].tag = 1;
  }
  __syncthreads();
  out[threadIdx.x] = row[63 - threadIdx.x];
}

// launch: block=64 shared=256 [256] [256] 63 -> uninitialised: bytes 252 to 255 of extern shared memory
__global__ void misses_last_element(const float* in, float* out, int written) {
  extern __shared__ float staged[];
  if (threadIdx.x < written) staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[threadIdx.x] + 1;
}

// launch: block=64 [256] [256] 0 -> unknown: unwritten shared memory
__global__ void written_by_data(const int* in, int* out, int) {
  __shared__ int row[64];
  row[in[threadIdx.x] & 63] = 1;
  __syncthreads();
  out[threadIdx.x] = row[threadIdx.x];
}
}
