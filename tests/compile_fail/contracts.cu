#include <preflight/dry_run/call.hpp>

namespace pf = preflight;

__global__ void scale(const float* /*in*/, float* /*out*/, int /*n*/) {}

void right(pf::needs& /*need*/, pf::buffer<const float> /*in*/, pf::buffer<float> /*out*/, int /*n*/) {}
void too_few(pf::needs& /*need*/, pf::buffer<const float> /*in*/, pf::buffer<float> /*out*/) {}
void bare(pf::needs& /*need*/, const float* /*in*/, float* /*out*/, int /*n*/) {}
void other_number(pf::needs& /*need*/, pf::buffer<const float> /*in*/, pf::buffer<float> /*out*/,
                  long /*n*/) {}
void other_element(pf::needs& /*need*/, pf::buffer<const double> /*in*/, pf::buffer<float> /*out*/,
                   int /*n*/) {}

#ifdef FAIL_CONTRACT_TOO_FEW  // the contract's parameters do not match
constexpr pf::kernel<scale, pf::contract<too_few>> scale_kernel{};
#else
#ifdef FAIL_CONTRACT_BARE_POINTER  // the contract's parameters do not match | pf::buffer<T> for each T*
constexpr pf::kernel<scale, pf::contract<bare>> scale_kernel{};
#else
#ifdef FAIL_CONTRACT_OTHER_NUMBER  // the contract's parameters do not match
constexpr pf::kernel<scale, pf::contract<other_number>> scale_kernel{};
#else
#ifdef FAIL_CONTRACT_OTHER_ELEMENT  // the contract's parameters do not match
constexpr pf::kernel<scale, pf::contract<other_element>> scale_kernel{};
#else
constexpr pf::kernel<scale, pf::contract<right>> scale_kernel{};
#endif
#endif
#endif
#endif

void pass_buffers(pf::buffer<const float> in, pf::buffer<float> out,
                  [[maybe_unused]] pf::buffer<double> doubles) {
  const auto plan = scale_kernel.configure(pf::grid(1), pf::block(1));
#ifdef FAIL_BUFFER_OF_OTHER_TYPE  // another type | Position=2
  plan(in, doubles, 1);
#else
  plan(in, out, 1);
#endif

#ifdef FAIL_BUFFER_DROPS_CONST  // const | Position=2
  plan(in, in, 1);
#else
  plan(out, out, 1);
#endif

#ifdef FAIL_PRETEND_IN_LAUNCH  // pf::pretend | Position=1
  plan(pf::pretend<float>(1), out, 1);
#else
  static_cast<void>(
      pf::dry_run(scale_kernel, pf::options(pf::grid(1), pf::block(1)), pf::pretend<float>(1), out, 1));
#endif

#ifdef FAIL_PROFILE_IN_CONFIGURE  // a profile is for dry_run
  static_cast<void>(scale_kernel.configure(pf::grid(1), pf::block(1), pf::profile(90)));
#else
  static_cast<void>(
      pf::dry_run(scale_kernel, pf::options(pf::grid(1), pf::block(1), pf::profile(90)), in, out, 1));
#endif
}
