#include <preflight/dry_run.hpp>

namespace pf = preflight;

__global__ void clear(float* out) { out[threadIdx.x] = 0; }

int main() {
  const auto options = pf::options(pf::grid(1), pf::block(32), pf::profile(75));
  return pf::dry_run(pf::kernel<clear>{}, options, pf::pretend<float>(31)).status().code() ==
                 pf::errc::pointer
             ? 0
             : 1;
}
