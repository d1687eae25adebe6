// An unchanged kernel, a one-line descriptor, and a checked launch.
#include "example.hpp"

__global__ void __launch_bounds__(256) sum(const float* in, float* out, int n) {
  extern __shared__ float partial[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? in[i] : 0;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(out, partial[0]);
}

inline constexpr pf::kernel<sum, pf::max_threads<256>, pf::threads_power_of_two, pf::extern_shared<float>>
    sum_kernel{};

int main() try {
  const int n = 100000;
  const float* in = filled(n, 1.0F);
  float* out = filled(1, 0.0F);

  sum_kernel.configure(pf::cover(n), pf::block<256>(), pf::shared<float>(256))(in, out, n);
  pf::synchronize();
  return expect(*out, n);
} catch (const pf::error& error) {
  return report(error);
}
