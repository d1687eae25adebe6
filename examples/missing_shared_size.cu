// The mistake: a kernel fills extern shared memory, and its launch gives no size. <<<>>> compiles that, and
// some later call reports "an illegal memory access". With -DMISTAKE, this file does not compile:
//
//   preflight: this kernel uses extern shared memory, and the launch gives no size.
//
// Passing an array of doubles is a compile error as well, and leaving out the trait fails preflight_verify.
#include "example.hpp"

__global__ void reverse(float* values) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

inline constexpr pf::kernel<reverse, pf::extern_shared<float>> reverse_kernel{};

int main() try {
  float* values = filled(1024, 0.0F);
  values[0] = 1;
#ifdef MISTAKE
  reverse_kernel.configure(pf::grid<1>(), pf::block<1024>())(values);
#else
  reverse_kernel.configure(pf::grid<1>(), pf::block<1024>(), pf::shared<float>(1024))(values);
#endif
  pf::synchronize();
  return expect(values[1023], 1);
} catch (const pf::error& error) {
  return report(error);
}
