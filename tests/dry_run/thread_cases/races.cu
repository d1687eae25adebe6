// Races in shared and in global memory. The last argument often chooses between a mistake and its right twin.
#include <cuda_fp16.h>

#include <cstdio>

extern "C" {

// launch: grid=2,2 block=32,32 [16384] [16384] 0 -> race: would read bytes * of the shared array tile at races.cu:15, which thread (*) writes at races.cu:13, with no barrier between them. Add __syncthreads().
// launch: grid=2,2 block=32,32 [16384] [16384] 1 -> clean
__global__ void transpose(const float* in, float* out, int syncs) {
  __shared__ float tile[32][33];
  const unsigned x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[(blockIdx.y * 32 + y) * 64 + blockIdx.x * 32 + x];
  if (syncs) __syncthreads();
  out[(blockIdx.x * 32 + y) * 64 + blockIdx.y * 32 + x] = tile[x][y];
}

// launch: grid=4 block=256 [4000] [4] 1000 -> race: of argument 2 *use an atomic, such as atomicAdd
// launch: block=32 [4000] [4] 2 -> race: use an atomic
// launch: grid=4 block=1 [4000] [4] 4 -> race: of block (1, 0, 0)*use an atomic
// launch: grid=4 block=256 [4000] [4] 1 -> clean
__global__ void total(const float* x, float* sum, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[0] += x[i];
}

// launch: grid=4 block=256 [4000] [4] 1000 -> clean
__global__ void atomic_total(const float* x, float* sum, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(sum, x[i]);
}

// launch: grid=4 block=256 [4000] [4] 1000 -> race: would update bytes 0 to 3
__global__ void zeroes_total_itself(const float* x, float* sum, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 0) *sum = 0;
  __syncthreads();
  if (i < n) atomicAdd(sum, x[i]);
}

// launch: grid=8,8 block=16,16 [65536] [65536] 0 -> race: nothing orders those blocks. Write to a second array
// launch: grid=8,8 block=16,16 [65536] [65536] 1 -> clean
__global__ void blur(float* image, float* other, int is_apart) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x < 1 || y < 1 || x > 126 || y > 126) return;
  const float* const at = image + y * 128 + x;
  const float mean = (at[-1] + at[1] + at[-128] + at[128]) / 4;
  __syncthreads();
  (is_apart ? other : image)[y * 128 + x] = mean;
}

// Only a block far from the first, and from the last, meets it.
// launch: grid=4000 block=256 [8192000] null 300001 -> race: of block (1171, 0, 0)
// launch: grid=4000 block=256 [8192000] null 1024000 -> clean
__global__ void shifts_in_place(float* x, float*, int distance) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = x[i + distance];
}

// launch: grid=8 block=128 [4000000] [4000000] 0 -> race: different values
// launch: grid=8 block=128 [4000000] [4000000] 1 -> clean
__global__ void strides(const float* in, float* out, int by_grid) {
  const int step = by_grid ? gridDim.x * blockDim.x : blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < 1000000; i += step) out[i] = in[i] + blockIdx.x;
}

// The barrier after the product is missing on 1, and the one before it on 2.
// launch: grid=64,64 block=16,16 [4194304] [4194304] 0 -> clean
// launch: grid=64,64 block=16,16 [4194304] [4194304] 1 -> race: Add __syncthreads()
// launch: grid=64,64 block=16,16 [4194304] [4194304] 2 -> race: Add __syncthreads()
__global__ void tiled_product(const float* a, float* c, int missing) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int k = 0; k < 1024; k += 16) {
    left[y][x] = a[row * 1024 + k + x];
    right[y][x] = a[(k + y) * 1024 + column];
    if (missing != 2) __syncthreads();
    for (int i = 0; i < 16; ++i) sum += left[y][i] * right[i][x];
    if (missing != 1) __syncthreads();
  }
  c[row * 1024 + column] = sum;
}

// Two buffers that take turns need one barrier, and one buffer needs two.
// launch: block=128 [5120000] [512] 2 -> clean
// launch: block=128 [5120000] [512] 1 -> race: shared array stages
__global__ void takes_turns(const float* in, float* out, int buffers) {
  __shared__ float stages[2][128];
  float sum = 0;
  for (int k = 0, stage = 0; k < 10000; ++k, stage = stage + 1 == buffers ? 0 : stage + 1) {
    stages[stage][threadIdx.x] = in[k * 128 + threadIdx.x];
    __syncthreads();
    sum += stages[stage][127 - threadIdx.x];
  }
  out[threadIdx.x] = sum;
}

// launch: grid=3 block=256 shared=1024 [3072] [12] 1 -> clean
// launch: grid=3 block=256 shared=1024 [3072] [12] 0 -> race: extern shared memory*Add __syncthreads()
__global__ void tree(const float* in, float* out, int syncs) {
  extern __shared__ float partial[];
  const unsigned t = threadIdx.x;
  partial[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
    if (t < s) partial[t] += partial[t + s];
    if (syncs) __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = partial[0];
}

// launch: block=64 [256] [4] 0 -> remark: relies on lockstep
// launch: block=128 [512] [4] 0 -> race: shared array partial
__global__ void volatile_tree(const float* in, float* out, int) {
  __shared__ volatile float partial[128];
  const unsigned t = threadIdx.x;
  partial[t] = in[t];
  __syncthreads();
  for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
    if (t < s) partial[t] = partial[t] + partial[t + s];
  }
  if (t == 0) *out = partial[0];
}

// launch: block=64 [256] [256] 0 -> race: thread (1, 0, 0)
// launch: block=64 [256] [256] 1 -> clean
// launch: block=64 [256] [256] 2 -> race: shared array row
__global__ void within_warp(const float* in, float* out, int how) {
  __shared__ float row[64];
  row[threadIdx.x] = in[threadIdx.x];
  if (how == 1) __syncwarp();
  if (how == 2) __syncwarp(threadIdx.x % 2 == 0 ? 0x55555555 : 0xAAAAAAAA);
  out[threadIdx.x] = row[threadIdx.x ^ 1];
}

// launch: grid=5 block=96 [1920] [2000] 7 -> clean
__global__ void stores_the_same(const float* in, float* out, int n) {
  __shared__ float scale;
  __shared__ int count;
  scale = __expf(in[3]) * 2 + n;
  count = n;
  out[0] = scale;
  out[1] = count;
  out[2 + blockIdx.x] = in[blockIdx.x] / 3;
  out[10 + blockIdx.x * 96 + threadIdx.x] = scale * count;
}

// After a butterfly every lane has the sum. After a shift down only the first has.
// launch: grid=9 block=32 [11520000] [36] 1 -> clean
// launch: grid=9 block=32 [11520000] [36] 0 -> race: different values
// launch: grid=9 block=32 [11520000] [36] 2 -> race: different values
__global__ void all_lanes_store(const float* in, float* out, int how) {
  float sum = 0;
  for (int i = threadIdx.x; i < 320000; i += 32) sum += in[blockIdx.x * 320000 + i];
  for (int step = 16; step > 0 && how != 2; step /= 2)
    sum += how == 1 ? __shfl_xor_sync(~0U, sum, step) : __shfl_down_sync(~0U, sum, step);
  out[blockIdx.x] = sum;
}

// launch: block=32 [128] [4] 0 -> passes
__global__ void all_lanes_store_maximum(const __half* in, __half* out, int) {
  __half most = in[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) {
    const __half other = __shfl_xor_sync(~0U, most, step);
    most = other > most ? other : most;
  }
  *out = most;
}

// Every thread loads the counter, and only the first uses it, or on 1 the second too.
// launch: block=128 [4] [4] 0 -> clean
// launch: block=128 [4] [4] 1 -> race: thread (70, 0, 0) would read
__global__ void drops_racing_load(int* counter, int* out, int uses) {
  int seen = 0;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter));
  if (threadIdx.x == 0) *counter = seen + 1;
  if (uses && threadIdx.x == 70) *out = seen;
}

// Means that are merged in another order differ in their rounding alone.
// launch: block=32 [128] [4] 0 -> unknown: races
__global__ void all_lanes_store_mean(const float* in, float* out, int) {
  float mean = in[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) mean += (__shfl_xor_sync(~0U, mean, step) - mean) / 2;
  *out = mean;
}

// launch: block=64 [256] [256] 0 -> race: shared array row
// launch: block=64 [256] [256] 1 -> clean
__global__ void feeds_unmodelled(const unsigned* in, unsigned* out, int syncs) {
  __shared__ unsigned row[64];
  row[threadIdx.x] = in[threadIdx.x];
  if (syncs) __syncthreads();
  out[threadIdx.x] = __reduce_add_sync(~0U, row[63 - threadIdx.x]);
}

// launch: grid=2 block=64 [128] [128] 1 -> clean
// launch: grid=2 block=64 [128] [128] 2 -> race: would write byte
__global__ void bytes(const char* in, char* out, int share) {
  const unsigned i = blockIdx.x * 64 + threadIdx.x;
  out[i / share] = in[i];
}

// launch: grid=2 block=64 [512] [1024] 0 -> unknown: races, since an access of argument 2 at * depends on data
__global__ void scatters(const int* index, int* out, int) {
  const unsigned i = blockIdx.x * 64 + threadIdx.x;
  out[index[i] & 255] = i;
}

// launch: grid=2 block=64 [512] [4] 0 -> unknown: races*depends on data
__global__ void stores_if_found(const int* in, int* out, int) {
  const unsigned i = blockIdx.x * 64 + threadIdx.x;
  if (in[i] == 7) *out = i;
}

// A branch on data hides no race in the code after it.
// launch: block=64 [256] [256] 0 -> race: shared array row
__global__ void after_data_branch(const int* in, int* out, int) {
  __shared__ int row[64];
  int steps = 0;
  for (int x = in [threadIdx.x]; x > 1; ++steps) x = x % 2 != 0 ? 3 * x + 1 : x / 2;
  row[threadIdx.x] = steps;
  out[threadIdx.x] = row[63 - threadIdx.x];
}

// An index that goes through shared memory is known.
// launch: block=64 [256] [256] 1 -> clean
// launch: block=64 [256] [256] 2 -> race: argument 2
__global__ void index_from_shared(const int* in, int* out, int share) {
  __shared__ int places[64];
  places[threadIdx.x] = (63 - threadIdx.x) / share;
  __syncthreads();
  out[places[threadIdx.x ^ 33]] = in[threadIdx.x];
}

// launch: grid=2 block=64 [1024] [8] 0 -> passes
__global__ void adds_by_compare_and_swap(const double* in, unsigned long long* sum, int) {
  unsigned long long seen = *sum, expected = 0;
  do {
    expected = seen;
    seen =
        atomicCAS(sum, expected,
                  __double_as_longlong(in[blockIdx.x * 64 + threadIdx.x] + __longlong_as_double(expected)));
  } while (seen != expected);
}

// launch: grid=4 block=64 [1024] [40] 0 -> unknown: races
__global__ void last_block_sums(const float* in, float* out, int) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    out[2 + blockIdx.x] = in[blockIdx.x];
    __threadfence();
    is_last = atomicAdd(reinterpret_cast<unsigned*>(out), 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x == 0) out[1] = out[2] + out[3] + out[4] + out[5];
}

// launch: grid=2 block=32 [4] [256] 0 -> unknown: It may come from a flag
// launch: block=64 [4] [256] 0 -> unknown: It may come from a flag
__global__ void hands_over(int* flag, int* out, int) {
  __shared__ int in_block;
  int* const passed = gridDim.x == 1 ? &in_block : out;
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 32) {
    *passed = 5;
    __threadfence();
    atomicExch(flag, 1);
  }
  if (i == 0) {
    while (*static_cast<volatile int*>(flag) == 0) __nanosleep(20);
    __threadfence();
    out[1] = *passed;
  }
}

// launch: grid=4 block=32 [4] [4] 0 -> unknown: a lock
__global__ void locks(int* lock, int* count, int) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) __nanosleep(20);
  __threadfence();
  *count += 1;
  __threadfence();
  atomicExch(lock, 0);
}

// A warp that has waited for a flag is ordered only after threads that have signalled.
// launch: block=64 [4] [256] 0 -> race: shared array row
// launch: block=64 [4] [256] 1 -> passes
__global__ void polls_before_race(int* flag, int* out, int syncs) {
  __shared__ int row[64];
  while (threadIdx.x == 0 && *static_cast<volatile int*>(flag) == 0) __nanosleep(20);
  row[threadIdx.x] = threadIdx.x;
  if (syncs) __syncthreads();
  if (threadIdx.x < 32) out[threadIdx.x] = row[threadIdx.x + 32];
}

// Only one trip in 16 stages a tile.
// launch: block=64 [4096000] [256] 0 -> race: shared array tile
// launch: block=64 [4096000] [256] 1 -> clean
__global__ void stages_now_and_then(const float* in, float* out, int syncs_before) {
  __shared__ float tile[64];
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < 16000; ++k) {
    if (k % 16 == 0) {
      if (syncs_before) __syncthreads();
      tile[threadIdx.x] = in[k * 64 + threadIdx.x];
      __syncthreads();
    }
    sum += tile[k % 16 * 4] * k;
  }
  out[threadIdx.x] = sum;
}

// The ring's last stage is known after the loop, where the first stage is used again.
// launch: block=64 [4096000] [256] 9001 -> race: shared array stages
// launch: block=64 [4096000] [256] 9002 -> clean
__global__ void after_ring(const float* in, float* out, int tiles) {
  __shared__ float stages[3][64];
  float sum = 0;
#pragma unroll 1
  for (int k = 0, stage = 0; k < tiles; ++k, stage = (stage + 1) % 3) {
    stages[stage][threadIdx.x] = in[k * 64 + threadIdx.x];
    __syncthreads();
    sum += stages[stage][63 - threadIdx.x];
  }
  stages[0][threadIdx.x] = sum;
  __syncthreads();
  out[threadIdx.x] = stages[0][threadIdx.x ^ 33];
}

// launch: grid=120,68 block=16,16 null [1024] 0 -> remark: 120 x 68 blocks*every block does the same work
// launch: block=16,16 null [1024] 0 -> clean
__global__ void ignores_block_index(const int*, int* out, int) { out[threadIdx.y * 16 + threadIdx.x] = 255; }

// launch: grid=4,3 block=64 [1024] [1024] 0 -> remark: blockIdx.y, so every block in such a row
__global__ void ignores_one_axis(const int* in, int* out, int) {
  out[blockIdx.x * 64 + threadIdx.x] = in[blockIdx.x * 64 + threadIdx.x] + 1;
}

// The rare trip that stages a tile has far more instructions than the others.
// launch: block=256 [4096000] [1024] 2 -> race: shared array tile
// launch: block=256 [4096000] [1024] 3 -> clean
__global__ void stages_rarely_in_loops(const float* in, float* out, int side) {
  __shared__ float tile[256];
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < 1000; ++k) {
    if (k % 32 == 0) {
      if (side == 3) __syncthreads();
      float staged = 0;
      for (int i = 0; i < side; ++i)
        for (int j = 0; j < side; ++j) staged += in[((k + i) * side + j) * 256 + threadIdx.x];
      tile[threadIdx.x] = staged;
      __syncthreads();
    }
    sum += tile[k % 32 * 8] * static_cast<float>(k);
  }
  out[threadIdx.x] = sum;
}

// Only the blocks at the end of a row run on into the next, and the very last does not.
// launch: grid=4,300 block=256 [1200] [1200000] 1000 -> race: block (3, 0, 0)
// launch: grid=63,19 block=16,16 [1200] [1200000] 1000 -> race: block (62, 0, 0)
// launch: grid=4,300 block=256 [1200] [1228800] 1024 -> clean
__global__ void guards_flat_index(const float* in, float* out, int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y * width + x < 300 * width) out[y * width + x] = in[y] * static_cast<float>(x);
}

// These functions branch on their argument.
// launch: grid=2 block=64 [512] [256] 1 -> race: of argument 2
// launch: grid=2 block=64 [512] [256] 0 -> passes
__global__ void stores_function_of_data(const float* in, float* out, int step) {
  out[threadIdx.x] = tanhf(sinf(in[blockIdx.x * 64 * step + threadIdx.x]));
}

// launch: block=64 [256] [1024] 0 -> passes
__global__ void stores_same_by_two_ways(const int* in, int* out, int) {
  int stored = threadIdx.x;
  if (in[threadIdx.x] > 5) {
    out[2 + threadIdx.x] = 1;
    stored = in[0];
  } else {
    atomicAdd(out + 1, stored);
    stored = in[0];
  }
  out[0] = stored;
}

// launch: block=64 [4096] [4] 0 -> passes
__global__ void stores_what_all_find(const int* in, int* out, int) {
  unsigned at = threadIdx.x;
  while (in[at % 1024] != 7) ++at;
  *out = in[at % 1024];
}

// Data decides the second read of each element, but not the first.
// launch: block=128 [512] [4] 0 -> race: shared array best
// launch: block=128 [512] [4] 1 -> passes
__global__ void keeps_larger(const float* in, float* out, int syncs) {
  __shared__ float best[128];
  const unsigned t = threadIdx.x;
  best[t] = in[t];
  if (syncs) __syncthreads();
  for (unsigned half = 64; half > 0; half /= 2) {
    if (t < half && best[t + half] > best[t]) best[t] = best[t + half];
    __syncthreads();
  }
  if (t == 0) *out = best[0];
}

// Rows of 1,000 that are 700 apart meet in the middle of a loop.
// launch: block=64 [256000] [256000] 700 -> race: of argument 2
// launch: grid=40 block=1 [256000] [256000] 700 -> race: of argument 2
// launch: block=64 [256000] [256000] 1000 -> clean
__global__ void thread_for_each_row(const float* in, float* out, int pitch) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  for (int j = 0; j < 1000; ++j) out[row * pitch + j] = in[row * 1000 + j];
}

// launch: grid=8 block=128 [3200000] [3200000] 70000 -> race: of argument 2
// launch: grid=8 block=128 [3200000] [3200000] 100000 -> clean
__global__ void block_for_each_row(const float* in, float* out, int pitch) {
  for (int j = threadIdx.x; j < 100000; j += 128) out[blockIdx.x * pitch + j] = in[blockIdx.x * 100000 + j];
}

// launch: block=64 [256] null 0 -> race: shared array row
// launch: block=64 [256] null 1 -> passes
__global__ void prints(const float* in, float*, int syncs) {
  __shared__ float row[64];
  row[threadIdx.x] = in[threadIdx.x];
  if (syncs) __syncthreads();
  printf("%f\n", row[63 - threadIdx.x]);
}
}
