// Enters any kernel in the sweep.
#pragma once

#include <string>
#include <tuple>
#include <utility>

#include "matvec/sweep/variant.hpp"

namespace bench {

/// The kernel takes (const float* a, const float* x, float* y, int rows, int cols), and then any shared
/// spans. `options(rows, cols)` returns its `configure` options, but for the stream, as a tuple.
template <auto Kernel, class... Traits, class Options>
variant make_variant(std::string name, preflight::kernel<Kernel, Traits...> /*descriptor*/, Options options) {
  namespace pf = preflight;
  const auto plan_on_gpu = [options](int rows, int cols, cudaStream_t stream) -> planned_variant {
    const auto configure = [&](auto... each) {
      return pf::kernel<Kernel, Traits...>{}.configure(each..., stream);
    };
    const auto plan = std::apply(configure, options(rows, cols));
    if (!plan) throw pf::error(plan.status());
    return {[=](const float* a, const float* x, float* y) { plan(a, x, y, rows, cols); }, plan.occupancy()};
  };
  const auto dry_run = [options](int rows, int cols) {
    const auto on_h100 = [](auto... each) { return pf::options(each..., pf::profile(90)); };
    return pf::dry_run(pf::kernel<Kernel, Traits...>{}, std::apply(on_h100, options(rows, cols)),
                       pf::pretend<float>(1LL * rows * cols), pf::pretend<float>(cols),
                       pf::pretend<float>(rows), rows, cols);
  };
  return {std::move(name), plan_on_gpu, dry_run};
}

}  // namespace bench
