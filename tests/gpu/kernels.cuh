// Kernels that several GPU tests launch. Each file gets its own copies, with nothing cached for them.
#pragma once

namespace {

[[maybe_unused]] __global__ void count_threads(unsigned long long* count) { atomicAdd(count, 1ULL); }

// Touches the last of its extern shared bytes, and adds their count to the output.
[[maybe_unused]] __global__ void add_shared_size(unsigned long long* total) {
  extern __shared__ unsigned char reserved[];
  unsigned size = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
  if (threadIdx.x != 0 || size == 0) return;
  volatile unsigned char& last = reserved[size - 1];
  last = 1;
  atomicAdd(total, static_cast<unsigned long long>(size) * last);
}

// Keeps `Values` floats in registers at once.
template <int Values>
__global__ void many_registers(float* data, int rounds) {
  if (rounds == 0) return;
  float values[Values];
#pragma unroll
  for (int i = 0; i < Values; ++i) values[i] = data[i];
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < Values; ++i) values[i] = values[i] * values[(i + 1) % Values] + 1.0F;
  }
#pragma unroll
  for (int i = 0; i < Values; ++i) data[i] = values[i];
}

template <int Ints>
__global__ void local_array(int* data, int index) {
  volatile int values[Ints];
  values[index] = data[0];
  data[0] = values[data[1]];
}

}  // namespace
