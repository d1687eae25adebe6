// Built as machine code for one architecture, which is not the GPU's.
#include <gpu/programs/parts.hpp>

namespace pf = preflight;

__global__ void stranded() {}

pf::status configure_for_other_gpu() {
  return pf::kernel<stranded>{}.configure(pf::grid(1), pf::block(1)).status();
}
