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

struct stream_owner {
  cudaStream_t get() const;
};

struct array_owner {
  operator float*() const;
};

void take_every_form(const pf::matvec<float>& product, pf::buffer<float> array, array_owner owner,
                     stream_owner stream) {
  product(1, array, owner, 0, array, 0);  // NOLINT(modernize-use-nullptr): as users write the null stream
  product(1, NULL, {}, 0, owner, {});     // NOLINT(modernize-use-nullptr)
  product(1, array, array, 0, array, nullptr, pf::call_site());
#ifdef FAIL_DENSE_OPTION
  product(1, array, array, 0, array, pf::grid(1), stream);
#else
  product(1, array, array, 0, array, pf::overlap_previous(), stream);
#endif
}

#ifdef FAIL_STENCIL_TYPE
static_assert(sizeof(pf::block_stencil<__half>) > 1);
#else
static_assert(sizeof(pf::block_stencil<double>) > 1);
#endif
