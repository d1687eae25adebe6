// Each macro turns one line into a mistake that must not compile.
#define PREFLIGHT_REQUIRE_STREAM
#include <preflight/matvec.cuh>

namespace pf = preflight;

void multiply(const pf::matvec<float>& product, const float* a, const float* x, float* y) {
#ifdef FAIL_DENSE_STREAM
  product(1, a, x, 0, y);
#else
  product(1, a, x, 0, y, cudaStreamPerThread);
#endif
}

void apply(const pf::block_stencil<float>& stencil, const float* blocks, const float* x, float* y) {
#ifdef FAIL_STENCIL_STREAM
  stencil(blocks, x, y);
#else
  stencil(blocks, x, y, cudaStreamPerThread);
#endif
}

#ifdef FAIL_STENCIL_TYPE
static_assert(sizeof(pf::block_stencil<__half>) > 1);
#else
static_assert(sizeof(pf::block_stencil<double>) > 1);
#endif
