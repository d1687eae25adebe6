// The same kernel with hand-written arrays or with spans, whose shared accesses span_code.cmake compares.
#include <preflight/shared_span.cuh>

template <class Floats, class Doubles>
__device__ void stage(const float4* in, double* out, Floats floats, Doubles doubles) {
  reinterpret_cast<float4*>(&floats[0])[threadIdx.x] = in[threadIdx.x];
  doubles[2 * threadIdx.x] = out[0];
  doubles[2 * threadIdx.x + 1] = out[1];
  __syncthreads();
  // Neighbouring elements, which the compiler joins only if it knows their alignment.
  const int other = static_cast<int>(blockDim.x - 1 - threadIdx.x);
  out[threadIdx.x] = floats[4 * other] + floats[4 * other + 1] + floats[4 * other + 2] +
                     floats[4 * other + 3] + doubles[2 * other] + doubles[2 * other + 1];
}

#ifdef BY_HAND
__global__ void kernel(const float4* in, double* out) {
  extern __shared__ __align__(16) float floats[];
  stage(in, out, floats, reinterpret_cast<double*>(floats + 1024));
}
#else
__global__ void kernel(const float4* in, double* out, preflight::shared_span<float> floats,
                       preflight::shared_span<double, 128> doubles) {
  stage(in, out, floats, doubles);
}
#endif
