// Wraps any kernel as a variant of the sweep.
#pragma once

#include <string>
#include <utility>

#include "matvec/sweep/variant.hpp"

namespace bench {

/// The kernel takes (const float* a, const float* x, float* y, int rows, int cols), and then any shared
/// spans. `options_for(rows, cols)` returns its `configure` options, but for the stream, as one pf::options.
template <auto Kernel, class... Traits, class Options>
variant make_variant(std::string name, preflight::kernel<Kernel, Traits...> descriptor, Options options_for) {
  namespace pf = preflight;
  const auto add_to = [=](sweep_tuner& tuner) {
    tuner.add(name, descriptor, [=](const float*, const float*, float*, int rows, int cols) {
      return options_for(rows, cols);
    });
  };
  const auto dry_run = [=](int rows, int cols, dry_run_device device) {
    const auto with = [&](const auto& all) {
      return pf::dry_run(descriptor, all, pf::pretend<float>(1LL * rows * cols), pf::pretend<float>(cols),
                         pf::pretend<float>(rows), rows, cols);
    };
    return device == dry_run_device::this_gpu ? with(options_for(rows, cols))
                                              : with(pf::options(options_for(rows, cols), pf::profile(90)));
  };
  return {std::move(name), add_to, dry_run};
}

}  // namespace bench
