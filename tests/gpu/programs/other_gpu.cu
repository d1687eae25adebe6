// Built as machine code for one architecture, which is not the GPU's.
#include <gpu/programs/parts.hpp>

namespace pf = preflight;

__global__ void wrong_architecture() {}

pf::status configure_for_other_gpu() {
  return pf::kernel<wrong_architecture>{}.configure(pf::grid(1), pf::block(1)).status();
}
