// The second file that compile_time.sh times: 100 kernels, each with its own traits and one launch.
// With EQUAL_TRAITS all have the same traits, and with OWN_BLOCKS each launch has its own constant block too.
#ifndef CHEVRONS
#include <preflight/preflight.cuh>
namespace pf = preflight;
#endif

#ifdef EQUAL_TRAITS
#define MOST_THREADS(number) 256
#else
#define MOST_THREADS(number) (156 + (number))
#endif

#ifdef OWN_BLOCKS
#define THREADS(number) (156 + (number))
#else
#define THREADS(number) 256
#endif

#ifdef CHEVRONS
#define LAUNCH(number) \
  scale_##number<<<(n + THREADS(number) - 1) / THREADS(number), THREADS(number), 1024, stream>>>(values, n)
#else
#define LAUNCH(number)                                                                                     \
  pf::kernel<scale_##number, pf::max_threads<MOST_THREADS(number)>, pf::extern_shared<float>>{}.configure( \
      pf::cover(n), pf::block<THREADS(number)>(), pf::shared<float>(256), stream)(values, n)
#endif

#define ONE(number)                                      \
  __global__ void scale_##number(float* values, int n) { \
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \
    if (i < n) values[i] *= (number);                    \
  }                                                      \
  void run_##number(float* values, int n, cudaStream_t stream) { LAUNCH(number); }

// clang-format off
#define TEN(start) ONE(start##0) ONE(start##1) ONE(start##2) ONE(start##3) ONE(start##4) \
                   ONE(start##5) ONE(start##6) ONE(start##7) ONE(start##8) ONE(start##9)
TEN(10) TEN(11) TEN(12) TEN(13) TEN(14) TEN(15) TEN(16) TEN(17) TEN(18) TEN(19)
    // clang-format on
