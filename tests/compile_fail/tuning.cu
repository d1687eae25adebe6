#define PREFLIGHT_SEPARATE_ENGINE
#include <preflight/tune.hpp>

namespace pf = preflight;

__global__ void fill(float* /*out*/, int /*n*/) {}
__global__ void fill_doubles(double* /*out*/, int /*n*/) {}
__global__ void fill_in_steps(float* /*out*/, int /*n*/, int /*step*/) {}
__global__ void fill_with(float* /*out*/, int /*n*/, float* /*workspace*/) {}

void measure(pf::buffer<float> out) {
  const auto plan = pf::kernel<fill>{}.configure(pf::grid(1), pf::block(1));
#ifdef FAIL_MEASURE_BARE_POINTER  // a bare pointer | pf::buffer
  pf::measure(plan, out.data(), 1);
#else
  pf::measure(plan, out, 1);
#endif
  const auto callable = [](cudaStream_t, auto) {};
#ifdef FAIL_MEASURE_CALLABLE_BARE_POINTER  // a bare pointer | pf::buffer
  pf::measure(pf::warm, callable, out.data());
#else
  pf::measure(pf::warm, callable, out);
#endif
#ifdef FAIL_MEASURE_DESCRIPTOR  // Give a descriptor its configure
  pf::measure(pf::kernel<fill>{}, out, 1);
#endif
}

void tune(pf::tuner<void(float*, int)>& tuner, pf::buffer<float> out) {
  const auto options = [](auto, int n) { return pf::options(pf::cover(n), pf::block(32)); };
#ifdef FAIL_CANDIDATE_OTHER_PARAMETERS  // exactly the tuner's parameters
  tuner.add("fill", pf::kernel<fill_doubles>{}, options);
#else
  tuner.add("fill", pf::kernel<fill>{}, options);
#endif
#ifdef FAIL_CANDIDATE_OWN_OTHER_TYPE  // then those of its std::tuple
  tuner.add("in steps", pf::kernel<fill_in_steps>{}, options, std::tuple(4.0));
#else
  tuner.add("in steps", pf::kernel<fill_in_steps>{}, options, std::tuple(4));
#endif
#ifdef FAIL_CANDIDATE_OWN_POINTER  // no pointer
  tuner.add("with a workspace", pf::kernel<fill_with>{}, options, std::tuple(out.data()));
#endif
#ifdef FAIL_CANDIDATE_WITHOUT_SHARED_SIZE  // the launch gives no size
  tuner.add("shared", pf::kernel<fill, pf::extern_shared<float>>{}, options);
#endif
#ifdef FAIL_TUNE_BARE_POINTER  // a bare pointer | pf::buffer
  tuner.tune(out.data(), 1);
#else
  tuner.tune(out, 1);
#endif
}
