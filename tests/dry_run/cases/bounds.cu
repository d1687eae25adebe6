// Each access has a verdict of its own. ptx/cases_test.cpp explains the comments.
#include <cassert>
#include <cstdio>

extern "C" {

// launch: grid=2 block=64 [400] [512] 100
// launch: grid=2 block=64 [396] [512] 100 -> thread (35, 0, 0) of block (1, 0, 0) would read bytes 396 to 399
// launch: grid=2 block=64 [400] [508] 100 -> bytes 508 to 511 of argument 2
// launch: grid=2 block=64 null [512] 100 -> argument 1, which is null
// launch: grid=2 block=64 null [512] 0
__global__ void padded_copy(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = 0;
  if (i < n) value = in[i];  // read: proved, violated, proved, violated, proved
  out[i] = value;            // write of argument 2: proved, proved, violated, proved, proved
}

// Each site that leaves an array has a witness, and its neighbours stay proved.
// launch: block=32 null [392] 33
// launch: block=32 null [388] 33 -> at least 392
// launch: block=32 null [256] 33 -> at least 392
// launch: block=32 null [392]-4 33 -> before its start
__global__ void three_rows(const float* /*in*/, volatile float* out, int pitch) {
  out[threadIdx.x] = 1;              // write: proved, proved, proved, violated
  out[pitch + threadIdx.x] = 2;      // write: proved, proved, violated, proved
  out[2 * pitch + threadIdx.x] = 3;  // write: proved, violated, violated, proved
}

// One index from data leaves the other accesses of its array proved.
// launch: block=32 [128] [1024] 256 -> whose reach depends on data
// launch: block=32 [128] [1020] 255
// launch: block=32 [128] [1024] 257
__global__ void histogram(const int* keys, int* bins, int n) {
  const int key = keys[threadIdx.x];
  atomicAdd(&bins[key], 1);                           // atomic: unknown data, unknown data, unknown data
  atomicAdd(&bins[key & 255], 2);                     // atomic: proved, unknown data, proved
  if (key >= 0 && key < n) atomicAdd(&bins[key], 3);  // atomic: proved, proved, unknown data
  atomicAdd(&bins[threadIdx.x], 4);                   // atomic: proved, proved, proved
}

// launch: block=32 [128] [128] 16
// launch: block=32 [128] [124] 16 -> of argument 2
__global__ void either_array(float* first, float* second, int n) {
  float* const chosen = static_cast<int>(threadIdx.x) < n ? first : second;
  chosen[threadIdx.x] = 1;  // write: proved, violated
}

__device__ __noinline__ void put(float* out, int i) { out[i] = 1; }

// launch: null [40] 9
// launch: null [40] 10 -> from bounds.cu:
__global__ void two_calls(const float* /*in*/, float* out, int n) {
  put(out, 0);  // write: proved, proved
  put(out, n);  // write: proved, violated
}

// launch: [16] [128] 0 -> recursive
__device__ __noinline__ void descend(float* out, int depth) {
  out[depth] = 1;                           // write: unknown call
  if (depth < 99) descend(out, depth + 1);  // call: unknown call
  __threadfence();
}
__global__ void recursion(float* mark, float* out, int n) {
  *mark = 1;  // write: proved
  descend(out, n);
}

// The accesses on the way to a trap count, and a test of data for one hides nothing after it.
// launch: block=32 [128] [128] 0
// launch: block=32 [128] [128] 32
// launch: block=32 [128] [124] 0
__global__ void logs_and_traps(const int* in, int* out, int n) {
  if (in[threadIdx.x] < 0) {
    out[n] = 1;  // write: proved, unknown data, proved
    printf("bad %d\n", n);
    __trap();
  }
  assert(in[0] != 7);
  out[threadIdx.x] = 2;  // write: proved, proved, violated
}

// launch: [16] [4] 0
// launch: [12] [4] 0
__global__ void last_element_to_atomic(const float4* in, float* out, int /*n*/) {
  const float4 four = __ldg(in);  // read: proved, violated
  atomicAdd(out, four.w);
}

// launch: block=32 [128] [128] 31
// launch: block=20 [128] [128] 31
__global__ void shuffled_index(const int* in, float* out, int lane) {
  const int index = __shfl_sync(~0U, in[threadIdx.x] & 31, lane);
  out[index] = 1;  // write: proved, unknown data
}

// launch: block=32 [128] [128] 31
__global__ void shuffled_from_exited_lane(const int* in, float* out, int lane) {
  const int loaded = in[threadIdx.x];
  if (loaded < 0) return;
  const int index = __shfl_sync(~0U, loaded & 31, lane);
  out[index] = 1;  // write: unknown data
}

// launch: block=32 [128] [128] 0 -> global memory
__global__ void loaded_pointer(float* const* rows, float* /*out*/, int n) {
  float* const row = rows[n];  // read of argument 1: proved
  row[threadIdx.x] = 1;        // write of global memory: unknown data
}

// launch: block=32 shared=128 null [128] 7
// launch: block=32 shared=124 null [128] 7
// launch: block=33 shared=132 null [132] 7
// launch: block=32 shared=128 null [128] 8
__global__ void every_space(const float* /*in*/, float* out, int n) {
  extern __shared__ float staged[];
  __shared__ float tile[32];
  volatile float own[8];
  staged[threadIdx.x] = 1;  // write of extern shared memory: proved, violated, proved, proved
  tile[threadIdx.x] = 2;    // write of the shared array tile: proved, proved, violated, proved
  own[n] = 3;               // write of a local array: proved, proved, proved, violated
  __syncthreads();
  out[threadIdx.x] = staged[0] + tile[0] + own[0];
}

}  // extern "C"
