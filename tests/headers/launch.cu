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

void copy_needs(pf::needs& need, pf::buffer<const float> in, pf::buffer<float> out,
                pf::shared_span<float> staged) {
  need.length(in, 1);
  need.apart(in, out);
  need.length(staged, 32);
}

pf::status run(const float* in, float* out) {
  const auto plan = pf::kernel<copy_first, pf::contract<copy_needs>>{}.configure(
      pf::grid(1), pf::auto_block(), pf::shared<float>(1024));
  return plan.try_launch(pf::buffer(in, 1), out);
}
