#ifdef PREFLIGHT_HEADER
#include PREFLIGHT_HEADER
#else
#include <preflight/preflight.cuh>
#endif

namespace pf = preflight;

__global__ void copy_first(const float* in, float* out, pf::shared_span<float> staged) {
  staged[threadIdx.x] = *in;
  __syncthreads();
  *out = staged[0];
}

pf::status run(const float* in, float* out) {
  const auto plan =
      pf::kernel<copy_first>{}.configure(pf::grid(1), pf::auto_block(), pf::shared<float>(1024));
  return plan.try_launch(in, out);
}
