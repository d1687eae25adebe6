// A kernel for each thing that can limit occupancy. They are only queried, never launched.
#include "verify/gpu/kernels.hpp"

#if !defined(KERNEL_NAMESPACE)
#define KERNEL_NAMESPACE whole
#endif

namespace KERNEL_NAMESPACE {

template <int Live>
__device__ __forceinline__ void reverse(volatile float* data) {
  float values[Live];
#pragma unroll
  for (int i = 0; i < Live; ++i) values[i] = data[i];
#pragma unroll
  for (int i = 0; i < Live; ++i) data[i] = values[Live - 1 - i];
}

template <int Live>
__global__ void holds(float* data) {
  reverse<Live>(data);
}

__global__ void __launch_bounds__(100) bounded(float* data) { reverse<4>(data); }
__global__ void __launch_bounds__(1024, 1) spills(float* data) { reverse<90>(data); }

template <int Bytes>
__global__ void stages(char* data) {
  __shared__ char tile[Bytes];
  tile[threadIdx.x % Bytes] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[blockIdx.x % Bytes];
}

__global__ void stages_both(float* data) {
  __shared__ char flags[10];
  extern __shared__ float tile[];
  flags[threadIdx.x % 10] = 1;
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = flags[blockIdx.x % 10] != 0 ? tile[blockIdx.x] : 0;
}

__global__ void many_barriers(float* data) {
  asm volatile("bar.sync 11, 32;");
  data[0] = 1;
}

__device__ __forceinline__ int look_up(const int* data) {
  int table[200];
  for (int i = 0; i < data[0]; ++i) table[i % 200] = data[i];
  return table[data[1]];
}

__device__ __noinline__ int look_up_in_callee(const int* data) { return look_up(data); }

__global__ void has_frame(int* data) { data[0] = look_up(data); }
__global__ void calls(int* data) { data[0] = look_up_in_callee(data); }

template <class... Kernels>
std::vector<const void*> addresses(Kernels... each) {
  return {reinterpret_cast<const void*>(each)...};
}

std::vector<const void*> kernels() {
  return addresses(holds<2>, holds<33>, holds<50>, holds<75>, holds<150>, holds<230>, bounded, spills,
                   stages<132>, stages<9000>, stages<49152>, stages_both, many_barriers, has_frame, calls);
}

}  // namespace KERNEL_NAMESPACE
