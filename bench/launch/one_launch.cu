// The file that compile_time.sh times: one kernel and one launch, made with or without preflight.
__global__ void __launch_bounds__(256) reverse(const float* in, float* out, int n) {
  extern __shared__ float staged[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = i < n ? in[i] : 0;
  __syncthreads();
  if (i < n) out[i] = staged[blockDim.x - 1 - threadIdx.x];
}

#ifdef CHEVRONS

void run(const float* in, float* out, int n, cudaStream_t stream) {
  reverse<<<(n + 255) / 256, 256, 256 * sizeof(float), stream>>>(in, out, n);
}

#else

#include <preflight/preflight.cuh>

namespace pf = preflight;

inline constexpr pf::kernel<reverse, pf::max_threads<256>, pf::extern_shared<float>> reverse_kernel{};

void run(const float* in, float* out, int n, cudaStream_t stream) {
  reverse_kernel.configure(pf::cover(n), pf::block<256>(), pf::shared<float>(256), stream)(in, out, n);
}

#endif
