#define PREFLIGHT_REQUIRE_STREAM
#include <preflight/preflight.cuh>

namespace pf = preflight;

__global__ void captured() {}

void launch_in_capture([[maybe_unused]] cudaStream_t stream) {
#ifdef FAIL_NO_STREAM  // names no stream | PREFLIGHT_REQUIRE_STREAM
  pf::kernel<captured>{}.configure(pf::grid(1), pf::block(1))();
#else
  pf::kernel<captured>{}.configure(pf::grid(1), pf::block(1), stream)();
#endif
}
