// Built as compute_75 PTX alone, which the driver compiles.
#include <gpu/programs/parts.hpp>

namespace pf = preflight;

__global__ void old_code() {}

pf::status configure_old_ptx(bool overlap) {
  return pf::kernel<old_code>{}
      .configure(pf::grid(1), pf::block(1), pf::overlap_previous(overlap))
      .try_launch();
}
