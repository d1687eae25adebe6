#include <preflight/dry_run.hpp>

namespace pf = preflight;

static void no_kernel() {}

// Only the engine can find that the function has no PTX.
bool reaches_engine() {
  const auto options = pf::options(pf::grid(1), pf::block(32), pf::profile(90));
  return pf::dry_run(pf::kernel<no_kernel>{}, options).status().code() == pf::errc::image;
}
