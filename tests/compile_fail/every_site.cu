// With MISTAKES, the compiler must report as many bad arguments on a line as its trailing comment says.
#include <preflight/preflight.cuh>

namespace pf = preflight;

__global__ void three(int /*x*/, int /*y*/, int /*z*/) {}
__global__ void two(float /*real*/, short /*small*/) {}

#ifdef MISTAKES
#define WIDE(value) (value)
#define AND_THIRD(value)
#else
#define WIDE(value) pf::narrow(value)
#define AND_THIRD(value) , value
#endif

void launch(long n, double real) {
  const auto first = pf::kernel<three>{}.configure(pf::grid(1), pf::block(1));
  const auto second = pf::kernel<two>{}.configure(pf::grid(1), pf::block(1));
  first(WIDE(n), WIDE(n), WIDE(n));  // 3
  first(WIDE(n), WIDE(n), WIDE(n));  // 3
  first(WIDE(n), 0, 0);              // 1
  second(WIDE(real), WIDE(n));       // 2
  first(0, 0 AND_THIRD(0));          // 1
  first(0, 0 AND_THIRD(0));          // 1
}
