// Enters any kernel in the sweep.
#pragma once

#include <preflight/preflight.cuh>
#include <string>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "matvec/sweep/variant.hpp"

namespace bench {

template <class... Parameters>
preflight::detail::type_list<Parameters...> parameters_of(void (*kernel)(Parameters...));

template <class... Options>
preflight::detail::block_search search_of(const std::tuple<Options...>& /*options*/) {
  return preflight::detail::search_among(preflight::detail::flat_options<Options...>{});
}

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
  const auto request = [options](int rows, int cols) {
    return std::apply([](auto... each) { return pf::detail::make_request(each...); }, options(rows, cols));
  };
  using parameters = decltype(parameters_of(Kernel));
  return {std::move(name),
          plan_on_gpu,
          pf::detail::describe(parameters{}, pf::detail::type_list<Traits...>{}),
          request,
          search_of(options(1, 1)),
          typeid(pf::kernel<Kernel, Traits...>).name()};
}

}  // namespace bench
